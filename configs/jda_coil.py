"""The JDA paper's table on COIL-20.

    shiftax run --config=jda_coil

It takes about 15 seconds on two cores.
"""

from ml_collections import ConfigDict

from shiftax.benchmarks import configs


def get_config() -> ConfigDict:
    config = ConfigDict(configs.load("jda_digits"))
    config.suites = ("coil",)
    config.published = {
        "source_only": {"coil1->coil2": 83.61, "coil2->coil1": 82.78},
        "pca": {"coil1->coil2": 84.72, "coil2->coil1": 84.03},
        "gfk": {"coil1->coil2": 72.50, "coil2->coil1": 74.17},
        "tca": {"coil1->coil2": 88.47, "coil2->coil1": 85.83},
        "jda": {"coil1->coil2": 89.31, "coil2->coil1": 88.47},
    }
    return config
