"""The JDA paper's twenty tasks on CMU PIE faces. Its published JDA mean is 60.24.

    shiftax run --config=jda_pie

The settings are those of jda_digits.
"""

from ml_collections import ConfigDict

from shiftax import benchmarks


def get_config() -> ConfigDict:
    config = benchmarks.get_config("jda_digits")
    config.suites = ("pie",)
    del config.published
    return config
