"""JDA's accuracy over λ and k on two SURF tasks.

    shiftax run --config=jda_sweep

λ is `regularization` and k is `dim`. It takes about 30 seconds on two cores, since all values of
λ for one k run together under `vmap`.
"""

from ml_collections import ConfigDict

from shiftax import benchmarks


def get_config() -> ConfigDict:
    config = benchmarks.get_config("jda_surf")
    config.tasks = ("caltech->amazon", "amazon->webcam")
    config.methods = ("jda",)
    config.sweep = {"regularization": (0.001, 0.01, 0.1, 1.0, 10.0, 100.0), "dim": (10, 30, 100)}
    return config
