"""A short CAT between USPS and MNIST that holds on any seed, beside the released settings.

    shiftax run --config=cat_digits_short [--config.methods=rrevgrad_cat]

`rrevgrad_cat` is the stable recipe. `statistics_only` trains its network on the source alone, and
then takes the target's moments and batch-norm statistics. The other rows keep the released
settings, and ablate the loss terms. None uses augmentation.

The released recipe fails on some seeds when it is cut short: MNIST's slanted 1s take a wrong label
before the clustering terms rise, and keep it. The stable recipe, which was developed on these
tasks, departs from the paper to prevent that:

- `align_moments` removes the gap in size, and needs batch-norm statistics for each domain. It does
  harm on SVHN and MNIST-M: for those, use digits_all.
- Dropout keeps the wrong labels from settling, and a temporal ensemble averages it out.
- The adversary rises early and has no threshold, since the rows that go wrong are uncertain ones.
- `infomax` keeps one class from absorbing another. It assumes classes of about equal size.
"""

import functools

from ml_collections import ConfigDict

from shiftax import benchmarks, deep


def get_config() -> ConfigDict:
    config = benchmarks.get_config("cat_digits")
    config.tasks = ("usps->mnist", "mnist->usps")
    config.seeds = (0, 1, 2)
    config.steps = 6000
    config.batch_size = 64

    training = {
        "network": functools.partial(config.network, dropout=0.5, align_moments=True),
        "share_statistics": False,
        "steps": 2400,
        "learning_rate": 0.03,
        "schedule": "cosine",
    }
    objective = {
        "method": deep.OBJECTIVES["rrevgrad_cat"]() + deep.OBJECTIVES["infomax"](),
        "teacher": "temporal",
        "cluster_start": 0.1,
        "cluster_ramp": 0.5,
        # The rows that are about to take a wrong label are the uncertain ones.
        "threshold": 0.0,
        "adversarial_weight": 0.5,
        "ramp_rate": 20.0,
        "discriminator_weight": 1.0,
        "discriminator_width": 128,
    }
    cat = deep.OBJECTIVES["cat"]()
    added = {
        "rrevgrad_cat_released": {"method": "rrevgrad_cat"},
        "statistics_only": {"method": "tent", "entropy_weight": 0, "source_share": 0.9, **training},
        "cat_no_clustering": {"method": cat.without("source_clustering", "target_clustering")},
        "cat_no_alignment": {"method": cat.without("alignment")},
    }
    config.methods += tuple(added)
    # This drops the earlier mnist->usps ramp of cat_digits, so both directions use the same ramp.
    config.rows = {"rrevgrad_cat": training | objective, **added}
    return config
