"""The SVM with a Gaussian kernel, as a head."""

from typing import ClassVar

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.kernels import spread
from shiftax.pytrees import pytree
from shiftax.shallow.classifiers import LinearSVM
from shiftax.shallow.kernel_ridge import Basis, KernelMachine

MAX_LANDMARKS = 1280


@pytree
class KernelSVM:
    """`LinearSVM` on the features of the kernel exp(−d² / the rows' spread)."""

    name: ClassVar[str] = "kernel_svm"
    cost: ArrayLike = 1.0

    def fit(
        self, x: jax.Array, y: jax.Array, *, num_classes: int, weights: jax.Array
    ) -> KernelMachine:
        basis = Basis.of(x, weights, jnp.sqrt(spread(x, weights) / 2), MAX_LANDMARKS)
        svm = LinearSVM(self.cost)
        linear = svm.fit(basis.features(x), y, num_classes=num_classes, weights=weights)
        return basis.machine(linear.weights, linear.bias)
