"""Office-31 by self-training on frozen SigLIP features, with one setting.

    shiftax run --config=best_office31

The method and its settings were chosen on amazon->webcam and webcam->amazon. It assumes classes of
about equal size, as Office-31 has. SigLIP was trained on images from the web, which may include
Amazon's, so this is no like-for-like comparison with a paper.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.suites = ("office31",)
    config.methods = ("source_only", "self_training")
    config.seeds = (1, 2, 3)
    config.backbone = "siglip"
    config.rows = {
        "self_training": {"preprocessing": ("unit_length", "domain_centre"), "cost": 5.0}
    }
    return config
