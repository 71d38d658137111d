"""Wang and Sun's grid of λ and γ, on a frozen backbone's Office-31 features.

    shiftax run --config=dan_sweep

λ is `mmd_weight` and γ is `confusion_weight`. It takes about 5 minutes on two cores once the
images are embedded. In the work folder, accuracy_by_mmd_weight.png and
accuracy_by_confusion_weight.png correspond to the paper's two plots.
"""

from ml_collections import ConfigDict

from shiftax import benchmarks


def get_config() -> ConfigDict:
    config = benchmarks.get_config("dan_office31")
    config.tasks = ("amazon->webcam", "webcam->amazon")
    config.methods = ("source_only", "dan_dc")
    config.seeds = (0,)
    config.sweep = {
        "mmd_weight": (0.1, 0.4, 0.7, 1.0, 1.4, 1.7, 2.0),
        "confusion_weight": (0.01, 0.05, 0.1, 0.15, 0.2),
    }
    return config
