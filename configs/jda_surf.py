"""The JDA paper's table on Office-Caltech SURF features.

    shiftax run --config=jda_surf

It takes about 90 seconds on two cores.
"""

from ml_collections import ConfigDict

from shiftax.benchmarks import published


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.suites = ("surf",)
    config.methods = published.METHODS
    config.preprocessing = ("unit_sum", "domain_zscore")
    config.classifier = "nearest_neighbour"
    config.dim = 100
    config.regularization = 1.0
    config.kernel = "linear"
    config.rows = {"gfk": {"dim": 20}}
    config.published = published.figures("surf")
    return config
