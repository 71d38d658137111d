"""DAN and CAT between MNIST and USPS, with augmentation, in about a minute a run.

    shiftax run --config=digits_quick

It takes about 35 minutes in all on two cores. It is not CAT's protocol, which cat_digits has: it is
shorter, augments, takes the Π-model as the teacher, and predicts with the target's batch-norm
statistics. Its weights were tuned on these tasks, with seeds 0 to 2.
"""

import functools

from ml_collections import ConfigDict

from shiftax import models


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.suites = ("digits",)
    config.tasks = ("usps->mnist", "mnist->usps")
    config.methods = ("source_only", "dan", "dan_dc", "cat", "rrevgrad_cat", "cat_aligned")
    config.seeds = (0, 1, 2)
    config.network = "digits"
    config.preprocessing = ()

    config.steps = 1800
    config.batch_size = 64
    config.learning_rate = 0.04
    config.decay_rate = 2.0
    config.augmentation = "scale_shift"
    config.max_log_scale = 0.1
    config.max_slant = 0.4

    config.mmd_layers = ("fc3", "fc4")
    config.mmd_weight = 0.2
    config.confusion_layer = "fc3"
    config.confusion_weight = 1.0

    config.teacher = "pi"
    config.margin = 30.0
    config.cluster_weight = 0.5
    config.cluster_start = 0.0
    config.adversarial_weight = 1.0
    config.discriminator_width = 128

    aligned = functools.partial(models.DigitNetwork, align_moments=True)
    longer = {"steps": 3600, "schedule": "cosine", "max_log_scale": 0.15}
    config.rows = {"cat_aligned": {"method": "cat", "network": aligned, **longer}}
    return config
