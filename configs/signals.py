"""`auto` against deep objectives that train on the raw windows of a signal.

    shiftax run --config=signals [--config.suites=signals --config.methods=auto]

It reads the group `signals` from the data folder; see docs/data.md.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.suites = ("signals/hapt_inertial",)
    config.methods = ("source_only", "dan", "revgrad", "cat", "auto")
    config.seeds = (0, 1, 2)
    config.network = "signals"
    config.preprocessing = ()
    config.augmentation = "signal"
    config.max_log_scale = 0.1
    config.mmd_layers = ("pooled", "logits")
    config.steps = 600
    config.batch_size = 32
    config.optimizer = "adam"
    config.learning_rate = 0.002
    return config
