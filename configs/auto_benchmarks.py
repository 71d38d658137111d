"""The automatic choice against no adaptation, on five suites, from the files' raw values.

    shiftax run --config=auto_benchmarks

docs/choosing.md gives the time that it takes.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.suites = ("surf", "amazon_reviews", "digits16", "coil", "office31")
    config.methods = ("source_only", "auto")
    config.backbone = "dinov2_small"
    return config
