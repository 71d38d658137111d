"""Score-based selection and landmarks against the paper's baselines, on its nine SURF tasks.

    shiftax run --config=score_surf

It takes about 4 minutes on two cores. Every method trains an SVM on rows of unit length. It is a
kernel SVM for `landmarks` and its three controls, and a linear one for the others.
"""

from ml_collections import ConfigDict

from shiftax.benchmarks.suites import SUITES


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.suites = ("surf",)
    config.tasks = tuple(task for task in SUITES["surf"].tasks if not task.startswith("dslr"))
    config.methods = (
        *("source_only", "tca", "gfs", "gfk", "scl"),
        *("score", "score_plain", "random_selection"),
        *("kernel_svm", "gfk_kernel_svm", "random_landmarks", "landmarks"),
    )
    config.seeds = (0, 1, 2)  # Only random_selection and random_landmarks use the seed.
    config.preprocessing = ("unit_sum", "domain_zscore", "unit_length")
    config.classifier = "svm"
    config.unit_length = True
    config.budget = 0.8
    config.rows = {
        "tca": {"dim": 100, "kernel": "linear"},
        # Scaling the rows first would hide which counts are zero.
        "scl": {"preprocessing": ("domain_zscore",)},
        "score_plain": {"method": "score", "keep_class_shares": False},
        "random_selection": {"method": "score", "rule": "random"},
        "kernel_svm": {"method": "source_only", "classifier": "kernel_svm"},
        "gfk_kernel_svm": {"method": "gfk", "classifier": "kernel_svm"},
        "random_landmarks": {"method": "landmarks", "classifier": "kernel_svm", "rule": "random"},
        "landmarks": {"classifier": "kernel_svm"},
    }
    return config
