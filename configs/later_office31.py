"""Later deep methods beside DAN and CAT on Office-31, on frozen DINOv2-small features.

    shiftax run --config=later_office31 [--config.backbone=dinov2_base]

It takes about half an hour on one core, half of it for the embedding.
"""

from ml_collections import ConfigDict

from shiftax import benchmarks


def get_config() -> ConfigDict:
    config = benchmarks.get_config("cat_office31")
    config.methods = ("source_only", "dan", "cat", "jan", "cdan", "mcc", "shot", "mdd", "fixmatch")
    config.backbone = "dinov2_small"
    config.rows = {}
    return config
