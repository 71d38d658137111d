"""Score-based selection on a source that is half USPS and half MNIST with random labels.

    shiftax run --config=score_polluted

It takes about 10 seconds on two cores. The budget is the true share of clean rows.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.suites = ("polluted",)
    config.methods = ("source_only", "score")
    config.seeds = (0, 1, 2, 3, 4)
    config.also_show = ("clean_percent",)
    config.preprocessing = ("unit_length",)
    config.classifier = "svm"
    config.rows = {"score": {"budget": 0.5, "keep_class_shares": False}}
    return config
