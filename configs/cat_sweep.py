"""A sweep of CAT's weight α, margin m and threshold p, on frozen Office-31 features.

    shiftax run --config=cat_sweep

It takes about 2 minutes on two cores once the images are embedded.
"""

from ml_collections import ConfigDict

from shiftax import benchmarks


def get_config() -> ConfigDict:
    config = benchmarks.get_config("cat_office31")
    config.tasks = ("amazon->webcam",)
    config.methods = ("source_only", "rrevgrad_cat")
    config.seeds = (0,)
    config.sweep = {
        "cluster_weight": (0.1, 0.3, 1.0),
        "margin": (3.0, 10.0, 30.0),
        "threshold": (0.5, 0.9),
    }
    return config
