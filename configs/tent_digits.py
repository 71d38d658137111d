"""TENT between MNIST and USPS: 600 steps on the source, and then 150 on the target alone.

    shiftax run --config=tent_digits

It takes about five minutes on two cores. `statistics` adapts only those of the batch norm.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.suites = ("digits",)
    config.tasks = ("usps->mnist", "mnist->usps")
    config.methods = ("source_only", "statistics", "tent")
    config.seeds = (0, 1, 2)
    config.network = "digits"
    config.preprocessing = ()
    config.steps = 750
    config.learning_rate = 0.04
    config.source_share = 0.8
    config.rows = {
        "source_only": {"steps": 600},
        "statistics": {"method": "tent", "entropy_weight": 0.0},
    }
    return config
