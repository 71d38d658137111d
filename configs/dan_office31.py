"""Wang and Sun's DAN with domain confusion on Office-31, on a frozen backbone's features.

    shiftax run --config=dan_office31 [--config.backbone=dinov2_small]

The paper fine-tuned AlexNet instead, so compare only the differences between methods with its own.
"""

from ml_collections import ConfigDict

from shiftax.benchmarks.suites import SUITES


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.suites = ("office31",)
    config.methods = ("source_only", "dan", "dan_dc_fc6", "dan_dc", "dan_dc_oracle")
    config.seeds = (0, 1, 2)
    config.backbone = "resnet50"
    config.network = "dense"
    config.preprocessing = ("network_length",)
    config.steps = 600
    config.learning_rate = 0.03
    config.weight_decay = 0.005
    config.confusion_weight = 0.5
    config.rows = {
        "dan_dc_fc6": {"method": "dan_dc", "confusion_layer": "fc6"},
        # The paper picked these weights for each source with target labels.
        "dan_dc_oracle": {
            "method": "dan_dc",
            "mmd_weight": 1.0,
            "confusion_weight": 0.1,
            "by_task": {
                task: {"mmd_weight": 0.1, "confusion_weight": 0.01}
                for task in SUITES["office31"].tasks
                if not task.startswith("amazon")
            },
        },
    }
    return config
