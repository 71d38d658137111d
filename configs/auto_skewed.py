"""The tasks of auto_benchmarks, with rare and missing classes in the target.

    shiftax run --config=auto_skewed

It takes about as long as auto_benchmarks. Its accuracy has not been measured.
"""

from ml_collections import ConfigDict

from shiftax import benchmarks


def get_config() -> ConfigDict:
    config = benchmarks.get_config("auto_benchmarks")
    config.suites = tuple(f"{suite}_skewed" for suite in config.suites)
    return config
