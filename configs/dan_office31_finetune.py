"""DAN with domain confusion on Office-31, fine-tuning the backbone too.

    shiftax run --config=dan_office31_finetune [--config.bfloat16=true]

It needs a GPU to finish in hours. Its accuracy has not been measured.
"""

from ml_collections import ConfigDict

from shiftax import benchmarks


def get_config() -> ConfigDict:
    config = benchmarks.get_config("dan_office31")
    config.methods = ("source_only", "dan", "dan_dc")
    config.network = "backbone"
    config.bfloat16 = False
    config.preprocessing = ()
    config.steps = 5000
    config.batch_size = 32
    config.learning_rate = 0.01
    config.weight_decay = 0.0005
    config.augmentation = "crop_flip"
    config.layer_rates = (("backbone", 0.1),)
    return config
