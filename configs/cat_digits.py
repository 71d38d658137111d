"""CAT on MNIST, USPS and SVHN with its released settings: 40,000 steps, no augmentation.

    shiftax run --config=cat_digits

The clustering and alignment terms ramp up earlier on mnist->usps than on the other tasks.
cat_digits_short is a quicker version. A run takes about half an hour on two cores. SVHN's task
adapts to all of MNIST.
"""

import functools

import flax.linen as nn
from ml_collections import ConfigDict

from shiftax import models


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.suites = ("digits",)
    config.methods = ("source_only", "revgrad", "cat", "revgrad_cat", "rrevgrad_cat")
    glorot = nn.initializers.glorot_uniform()
    config.network = functools.partial(models.DigitNetwork, kernel_init=glorot)
    config.preprocessing = ()
    config.share_statistics = True

    config.steps = 40_000
    config.batch_size = 128
    config.learning_rate = 0.01
    config.schedule = "constant"
    config.bias_rate = 2.0
    config.weight_decay = 5e-4 / 4  # The released code averages it over the four kernels.
    config.decay_biases = False

    config.margin = 30.0
    config.cluster_start = 5000 / config.steps
    config.cluster_ramp = 10_000 / config.steps
    config.adversarial_weight = 0.1
    config.discriminator_weight = 0.1
    config.discriminator_width = 500

    # On mnist->usps the ramp covers steps 2,000 to 7,000, instead of 5,000 to 15,000.
    earlier = {"cluster_start": 2000 / config.steps, "cluster_ramp": 5000 / config.steps}
    config.rows = {name: {"by_task": {"mnist->usps": earlier}} for name in config.methods[2:]}
    config.published = {
        "revgrad": {"svhn->mnist": 73.9, "mnist->usps": 77.1, "usps->mnist": 73.0},
        "rrevgrad_cat": {"svhn->mnist": 98.8, "mnist->usps": 94.0, "usps->mnist": 96.0},
    }
    return config
