"""CAT against RevGrad (DANN) when the source's minority class is the target's majority.

    shiftax run --config=cat_imbalanced

It takes about 2 minutes on two cores. Always predicting the target's majority class scores 90.9,
so balanced accuracy is shown too.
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
    config.adversarial_weight = 0.1  # CAT's released value. At 1, RevGrad can diverge here.
    config.discriminator_width = 128
    return config
