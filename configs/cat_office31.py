"""CAT and JDA on Office-31, on a frozen backbone's features.

    shiftax run --config=cat_office31 [--config.backbone=dinov2_small]

docs/results.md gives the time that it takes.
"""

from ml_collections import ConfigDict

from shiftax.runner import configs


def get_config() -> ConfigDict:
    config = ConfigDict(configs.load("dan_office31"))
    config.methods = ("source_only", "jda", "cat", "rrevgrad_cat")
    config.rows = {"jda": {"dim": 100}}
    return config
