"""CAT's released recipe for digits: 40,000 steps with no augmentation, SVHN included.

    shiftax run --config=cat_digits

It wants a GPU: a run takes about an hour on two cores. This project has not run it to the end.
The weight decay and the decay of the learning rate are shiftax's defaults.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.suites = ("digits",)
    config.methods = ("source_only", "revgrad", "cat", "revgrad_cat", "rrevgrad_cat")
    config.network = "digits"
    config.preprocessing = ()
    config.steps = 40_000
    config.batch_size = 128
    config.learning_rate = 0.01
    config.margin = 30.0
    config.cluster_start = 5000 / config.steps
    config.cluster_ramp = 10_000 / config.steps
    config.adversarial_weight = 0.1
    config.discriminator_width = 500

    earlier = {"cluster_start": 2000 / config.steps, "cluster_ramp": 5000 / config.steps}
    config.rows = {name: {"by_task": {"mnist->usps": earlier}} for name in config.methods[2:]}
    config.published = {
        "revgrad": {"svhn->mnist": 73.9, "mnist->usps": 77.1, "usps->mnist": 73.0},
        "rrevgrad_cat": {"svhn->mnist": 98.8, "mnist->usps": 94.0, "usps->mnist": 96.0},
    }
    return config
