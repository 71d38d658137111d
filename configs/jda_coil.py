"""The JDA paper's table on COIL-20.

    shiftax run --config=jda_coil

It takes about 15 seconds on two cores.
"""

from ml_collections import ConfigDict

from shiftax import benchmarks
from shiftax.benchmarks import published


def get_config() -> ConfigDict:
    config = benchmarks.get_config("jda_digits")
    config.suites = ("coil",)
    config.published = published.figures("coil")
    return config
