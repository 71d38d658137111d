"""A run with every kind of state: frozen layers, momentum, a discriminator, a teacher's memory."""

from ml_collections import ConfigDict


def get_config():
    config = ConfigDict()
    config.suites = ("pie",)
    config.tasks = ("pie05->pie07",)
    config.methods = ("pca", "rrevgrad_cat")
    config.network = "dense"
    config.dim = 2
    config.steps = 40
    config.batch_size = 16
    config.frozen = ("fc7",)
    config.teacher = "temporal"
    config.threshold = 0.5
    config.discriminator_width = 4
    config.checkpoint_seconds = 0.0
    return config
