"""The JDA paper's table on USPS and MNIST.

    shiftax run --config=jda_digits

It takes about 15 seconds on two cores.
"""

from ml_collections import ConfigDict

from shiftax.benchmarks import published


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.suites = ("digits16",)
    config.methods = published.METHODS
    config.preprocessing = ("unit_length",)
    config.classifier = "nearest_neighbour"
    config.dim = 100
    config.regularization = 0.1
    config.rows = {"gfk": {"dim": 20}}
    config.published = published.figures("digits16")
    return config
