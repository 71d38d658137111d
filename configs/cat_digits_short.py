"""CAT's released settings cut to 6,000 steps, with an ablation of its loss terms.

    shiftax run --config=cat_digits_short [--config.methods=rrevgrad_cat]

There are 42 runs in all, and docs/results.md gives the time of one. On usps->mnist, rrevgrad_cat
is unstable across seeds, and the three seeds here understate its spread.
"""

from ml_collections import ConfigDict

from shiftax import deep
from shiftax.benchmarks import configs


def get_config() -> ConfigDict:
    config = ConfigDict(configs.load("cat_digits"))
    config.tasks = ("usps->mnist", "mnist->usps")
    config.seeds = (0, 1, 2)
    config.steps = 6000
    config.batch_size = 64

    cat = deep.OBJECTIVES["cat"]()
    ablations = {
        "cat_no_clustering": cat.without("source_clustering", "target_clustering"),
        "cat_no_alignment": cat.without("alignment"),
    }
    config.methods += tuple(ablations)
    # This drops the earlier mnist->usps ramp of cat_digits, so both directions use the same ramp.
    config.rows = {name: {"method": objective} for name, objective in ablations.items()}
    return config
