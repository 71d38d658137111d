"""DAN with domain confusion on Office-31, fine-tuning ResNet-18's last stage, on a CPU.

    shiftax run --config=dan_office31_last_stage [--config.seeds=0]

The lower stages run once, and their output takes 0.4 GB in the cache.
"""

from ml_collections import ConfigDict

from shiftax import benchmarks


def get_config() -> ConfigDict:
    config = benchmarks.get_config("dan_office31")
    config.tasks = ("amazon->webcam", "dslr->amazon")
    config.methods = ("source_only", "dan", "dan_dc")
    config.backbone = "resnet18"
    config.network = "last_stage"
    config.preprocessing = ()
    config.steps = 400
    config.batch_size = 32
    config.layer_rates = (("backbone", 0.1),)
    # An evaluation costs as much as twenty steps, and the final network is evaluated anyway.
    config.evaluations = 0
    return config
