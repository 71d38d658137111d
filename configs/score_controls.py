"""Score-based selection beside a random selection, on PIE and on embedded images.

    shiftax run --config=score_controls

The settings are those of score_surf, but the features are not counts, so they are not divided by
their sum. The suite `images` must be in the data folder; see docs/data.md. It takes about 10
minutes on one core.
"""

from ml_collections import ConfigDict

from shiftax import benchmarks


def get_config() -> ConfigDict:
    config = benchmarks.get_config("score_surf")
    config.suites = ("pie", "images")
    del config.tasks
    config.backbone = "dinov2_small"
    config.methods = ("source_only", "score", "random_selection")
    config.preprocessing = ("domain_zscore", "unit_length")
    return config
