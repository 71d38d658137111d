"""The JDA paper's table on Office-Caltech SURF features.

    shiftax run --config=jda_surf

It takes about 90 seconds on two cores.
"""

from ml_collections import ConfigDict

METHODS = ("source_only", "pca", "gfk", "tca", "jda")

# Long et al. 2013: accuracy for each of METHODS.
PUBLISHED = {
    "caltech->amazon": (23.70, 36.95, 41.02, 38.20, 44.78),
    "caltech->webcam": (25.76, 32.54, 40.68, 38.64, 41.69),
    "caltech->dslr": (25.48, 38.22, 38.85, 41.40, 45.22),
    "amazon->caltech": (26.00, 34.73, 40.25, 37.76, 39.36),
    "amazon->webcam": (29.83, 35.59, 38.98, 37.63, 37.97),
    "amazon->dslr": (25.48, 27.39, 36.31, 33.12, 39.49),
    "webcam->caltech": (19.86, 26.36, 30.72, 29.30, 31.17),
    "webcam->amazon": (22.96, 31.00, 29.75, 30.06, 32.78),
    "webcam->dslr": (59.24, 77.07, 80.89, 87.26, 89.17),
    "dslr->caltech": (26.27, 29.65, 30.28, 31.70, 31.52),
    "dslr->amazon": (28.50, 32.05, 32.05, 32.15, 33.09),
    "dslr->webcam": (63.39, 75.93, 75.59, 86.10, 89.49),
}


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.suites = ("surf",)
    config.methods = METHODS
    config.preprocessing = ("unit_sum", "domain_zscore")
    config.classifier = "nearest_neighbour"
    config.dim = 100
    config.regularization = 1.0
    config.kernel = "linear"
    config.rows = {"gfk": {"dim": 20}}
    config.published = {
        method: {task: figures[column] for task, figures in PUBLISHED.items()}
        for column, method in enumerate(METHODS)
    }
    return config
