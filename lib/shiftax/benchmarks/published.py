"""The JDA paper's accuracies (Long et al. 2013), for its configs and for the check of a device."""

METHODS = ("source_only", "pca", "gfk", "tca", "jda")
# For each task, the accuracy of each of METHODS.
_TABLES = {
    "surf": {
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
    },
    "digits16": {
        "usps->mnist": (44.70, 44.95, 46.45, 51.05, 59.65),
        "mnist->usps": (65.94, 66.22, 67.22, 56.28, 67.28),
    },
    "coil": {
        "coil1->coil2": (83.61, 84.72, 72.50, 88.47, 89.31),
        "coil2->coil1": (82.78, 84.03, 74.17, 85.83, 88.47),
    },
}


def figures(suite: str) -> dict[str, dict[str, float]]:
    """By method and then by task, as `config.published` takes them."""
    return {
        method: {task: row[column] for task, row in _TABLES[suite].items()}
        for column, method in enumerate(METHODS)
    }
