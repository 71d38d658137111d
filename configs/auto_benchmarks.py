"""The `auto` ensemble against no adaptation, on the raw features of five benchmarks.

shiftax run --config=auto_benchmarks
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.suites = ("surf", "amazon_reviews", "digits16", "coil", "office31")
    config.methods = ("source_only", "auto")
    config.backbone = "dinov2_small"
    return config
