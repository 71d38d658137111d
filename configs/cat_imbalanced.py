"""CAT beside RevGrad when the source's rare class is the target's common one.

    shiftax run --config=cat_imbalanced

About 2 minutes on two cores. Always predicting the target's majority scores 90.9, so balanced
accuracy is shown too.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.suites = ("digits_imbalanced",)
    config.tasks = ("usps->mnist", "mnist->usps")
    config.methods = ("source_only", "revgrad", "cat")
    config.seeds = (0, 1, 2)
    config.also_show = ("balanced_accuracy",)
    config.network = "digits"
    config.preprocessing = ()
    config.steps = 300
    config.margin = 30.0
    config.adversarial_weight = 0.1  # As released. At 1, RevGrad can diverge here.
    config.discriminator_width = 128
    return config
