"""CAT and JDA on Office-31, on a frozen backbone's features.

    shiftax run --config=cat_office31 [--config.backbone=dinov2_small]

It takes about 10 minutes on two cores, including the embedding, and twice that with dinov2_base.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.suites = ("office31",)
    config.methods = ("source_only", "jda", "cat", "rrevgrad_cat")
    config.seeds = (0, 1, 2)
    config.backbone = "resnet50"
    config.network = "dense"
    config.preprocessing = ("network_length",)
    config.steps = 600
    config.learning_rate = 0.05
    config.cluster_weight = 0.3
    config.margin = 10.0
    config.rows = {"jda": {"dim": 100}}
    return config
