"""Office-31 with new and missing classes, on a frozen backbone's features.

    shiftax run --config=open_office31 [--config.protocol=universal] --workdir=runs/open

The protocol may be open, universal or partial, each in a work folder of its own. Each takes about
two minutes on two cores once the images are embedded.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.suites = ("office31",)
    config.protocol = "open"
    config.methods = ("source_only", "threshold", "class_weighting", "novelty")
    config.seeds = (0, 1, 2)
    config.backbone = "dinov2_small"
    config.preprocessing = ("unit_length",)
    config.cost = 10.0
    config.rows = {
        "threshold": {"method": "source_only", "unknown": "threshold"},
        "novelty": {"method": "class_weighting", "unknown": "mixture"},
    }
    return config
