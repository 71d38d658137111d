"""CAT's released settings cut to 6,000 steps, with an ablation of its loss terms.

    shiftax run --config=cat_digits_short [--config.methods=rrevgrad_cat]

There are 42 runs in all. rrevgrad_cat has a recipe of its own, which is steadier across seeds.
docs/results.md says why, and gives the time of a run.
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
    config.rows.rrevgrad_cat = {
        "steps": 3000,
        "learning_rate": 0.02,
        "share_statistics": False,
        # The discriminator pulls harder, on all rows, and has longer before the clusters set.
        "adversarial_weight": 0.5,
        "discriminator_weight": 1.0,
        "discriminator_width": 128,
        "threshold": 0.0,
        "cluster_start": 0.2,
        "cluster_ramp": 0.6,
    }
    return config
