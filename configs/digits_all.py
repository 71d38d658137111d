"""One recipe for every pair of MNIST, USPS, SVHN and MNIST-M, in colour and with augmentation.

    shiftax run --config=digits_all [--config.tasks='svhn->usps'] [--config.methods=rrevgrad_cat]

Every task and method gets the same network, settings and augmentation. They were developed on
svhn->mnist, mnist->mnistm and usps->mnist. A run takes about two minutes on one core.

It is not CAT's protocol, which cat_digits has. It augments and standardises, since the domains
differ in size, colour and contrast, and ignores polarity, since SVHN has dark and light digits.
Adam and batch norm on fc3 let it train in minutes. `infomax` is left out, since it harms a target
whose classes differ in size. The weights of `dan` and `dan_dc` were not tuned for this recipe.
"""

import functools

import flax.linen as nn
from ml_collections import ConfigDict

from shiftax import models


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.suites = ("digits_rgb",)
    config.tasks = ("svhn->mnist", "mnist->mnistm", "usps->mnist")
    config.methods = (
        *("source_only", "revgrad", "dan", "dan_dc"),
        *("cat", "revgrad_cat", "rrevgrad_cat"),
    )
    config.max_rows = 12_000
    config.network = functools.partial(
        models.DigitNetwork,
        kernel_init=nn.initializers.glorot_uniform(),
        dropout=0.1,
        ignore_polarity=True,
        normalize_hidden=True,
    )
    config.preprocessing = ()
    config.evaluations = 1

    config.steps = 3200
    config.optimizer = "adam"
    config.learning_rate = 0.003
    config.schedule = "cosine"
    config.weight_decay = 5e-4 / 4

    config.augmentation = ("scale_shift", "photometric")
    config.max_log_scale = 0.15
    config.max_slant = 0.3
    config.standardize = True

    config.mmd_layers = ("fc3", "fc4")
    config.mmd_weight = 0.2
    config.confusion_layer = "fc3"
    config.confusion_weight = 1.0

    config.teacher = "pi"
    config.augment_teacher = False
    config.margin = 30.0
    config.cluster_start = 0.1
    config.cluster_ramp = 0.5
    config.adversarial_weight = 0.5
    config.discriminator_width = 128
    return config
