"""The JDA paper's table on COIL-20.

    shiftax run --config=jda_coil

About 15 seconds on two cores.
"""

from ml_collections import ConfigDict

METHODS = ("source_only", "pca", "gfk", "tca", "jda")

# Long et al. 2013: accuracy for each of METHODS.
PUBLISHED = {
    "coil1->coil2": (83.61, 84.72, 72.50, 88.47, 89.31),
    "coil2->coil1": (82.78, 84.03, 74.17, 85.83, 88.47),
}


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.suites = ("coil",)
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
