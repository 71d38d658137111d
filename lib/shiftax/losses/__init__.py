"""Domain adaptation losses as pure functions, for any JAX training step.

The quadratic MMD estimators visit the pairs of rows in tiles, of 512 × 512 on a CPU and 4,096 ×
4,096 elsewhere, and accumulate the gradient in the same pass. With explicit mesh axes, every device
gathers the rows and computes the whole loss. Inside `shard_map`, a loss covers the local rows.
"""

from shiftax.losses.clustering import centroid_alignment, discriminative_clustering
from shiftax.losses.confidence import entropy, information_maximization, minimum_class_confusion
from shiftax.losses.discrepancy import conditional_mmd, coral, joint_mmd, mk_mmd, mmd
from shiftax.losses.discriminator import (
    adversarial,
    domain_classification,
    domain_confusion,
    reverse_gradient,
)
from shiftax.losses.kernel_weights import learn_kernel_weights, solve_kernel_weights
from shiftax.losses.two_sample import TwoSampleResult, two_sample_test

__all__ = [
    "TwoSampleResult",
    "adversarial",
    "centroid_alignment",
    "conditional_mmd",
    "coral",
    "discriminative_clustering",
    "domain_classification",
    "domain_confusion",
    "entropy",
    "information_maximization",
    "joint_mmd",
    "learn_kernel_weights",
    "minimum_class_confusion",
    "mk_mmd",
    "mmd",
    "reverse_gradient",
    "solve_kernel_weights",
    "two_sample_test",
]
