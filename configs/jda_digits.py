"""The JDA paper's table on USPS and MNIST.

    shiftax run --config=jda_digits

It takes about 15 seconds on two cores.
"""

from ml_collections import ConfigDict

METHODS = ("source_only", "pca", "gfk", "tca", "jda")

# Long et al. 2013: accuracy for each of METHODS.
PUBLISHED = {
    "usps->mnist": (44.70, 44.95, 46.45, 51.05, 59.65),
    "mnist->usps": (65.94, 66.22, 67.22, 56.28, 67.28),
}


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.suites = ("digits16",)
    config.methods = METHODS
    config.preprocessing = ("unit_length",)
    config.classifier = "nearest_neighbour"
    config.dim = 100
    config.regularization = 0.1
    config.rows = {"gfk": {"dim": 20}}
    config.published = {
        method: {task: figures[column] for task, figures in PUBLISHED.items()}
        for column, method in enumerate(METHODS)
    }
    return config
