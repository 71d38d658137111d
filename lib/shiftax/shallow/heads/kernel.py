"""Ridge regression with a Gaussian kernel, as a head for classes or for a number."""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import cho_solve, solve_triangular
from jax.typing import ArrayLike

from shiftax.kernels import cholesky, gaussian, matmul, mean_row, spread
from shiftax.pytrees import pytree
from shiftax.shallow import maps
from shiftax.shallow.classifiers import Linear, LinearSVM, never_if_absent

LANDMARKS = 640
RIDGE = 0.3
# A margin of 1 between two classes' outputs is this many log-odds.
SHARPNESS = 6.0
# Without it, near-equal landmarks leave no Cholesky factor in float32.
_JITTER = 1e-3


@pytree
class KernelMachine:
    outputs: maps.KernelProject
    bias: jax.Array

    def margins(self, x: jax.Array) -> jax.Array:
        return self.outputs(x) + self.bias

    predict = Linear.predict


def evenly_spaced(weights: jax.Array, most: int) -> tuple[jax.Array, jax.Array]:
    """The places of up to `most` of the rows that have weight, and which of these are in use."""
    count, slots = jnp.sum(weights > 0), jnp.arange(min(most, len(weights)))
    spacing, remainder = jnp.divmod(jnp.maximum(count, most), most)
    ranks = slots * spacing + slots * remainder // most
    is_used = ranks < count
    return jnp.argsort(weights <= 0)[jnp.where(is_used, ranks, 0)], is_used


class Nystrom(NamedTuple):
    """Nyström's features: their inner products are the kernel, exactly so among the landmarks."""

    landmarks: jax.Array
    is_used: jax.Array
    bandwidth: jax.Array
    factor: jax.Array

    @staticmethod
    def of(x: jax.Array, weights: jax.Array, bandwidth: jax.Array, most: int) -> "Nystrom":
        """The landmarks are all rows that have weight, or `most` of them, evenly spaced."""
        places, is_used = evenly_spaced(weights, most)
        landmarks = x[places]
        kernel = gaussian(landmarks, landmarks, bandwidth) * is_used * is_used[:, None]
        factor = cholesky(kernel + _JITTER * jnp.eye(len(places), dtype=x.dtype))
        return Nystrom(landmarks, is_used, bandwidth, factor)

    def features(self, x: jax.Array) -> jax.Array:
        kernel = gaussian(x, self.landmarks, self.bandwidth) * self.is_used
        return solve_triangular(self.factor, kernel.T, lower=True).T

    def machine(self, coefficients: jax.Array, bias: jax.Array) -> KernelMachine:
        """What predicts `features(x) @ coefficients + bias`."""
        matrix = solve_triangular(self.factor, coefficients, lower=True, trans="T")
        return KernelMachine(maps.KernelProject(self.landmarks, self.bandwidth, matrix), bias)


@pytree
class KernelRidge:
    """The kernel is exp(−d² / spread), where spread is the rows' mean squared distance from their
    centre, and the ridge is 0.3 / `cost`. Classes are predicted as one column each."""

    name: ClassVar[str] = "kernel_ridge"
    cost: ArrayLike = 1.0

    def fit(
        self, x: jax.Array, y: jax.Array, *, num_classes: int | None, weights: jax.Array
    ) -> KernelMachine:
        basis = Nystrom.of(x, weights, jnp.sqrt(spread(x, weights) / 2), LANDMARKS)
        features = basis.features(x)
        wanted = y[:, None]
        if num_classes:
            wanted = SHARPNESS * jax.nn.one_hot(y, num_classes, dtype=x.dtype)
        bias = mean_row(wanted, weights)
        weighted = features.T * weights
        ridge = RIDGE / self.cost * jnp.eye(len(weighted), dtype=x.dtype)
        factor = cholesky(matmul(weighted, features) + ridge)
        coefficients = cho_solve((factor, True), matmul(weighted, wanted - bias))
        never = never_if_absent(wanted, weights) if num_classes else 0
        return basis.machine(coefficients, bias + never)


SVM_LANDMARKS = 1280


@pytree
class KernelSVM:
    """`LinearSVM` on the features of the kernel exp(−d² / the rows' spread)."""

    name: ClassVar[str] = "kernel_svm"
    cost: ArrayLike = 1.0

    def fit(
        self, x: jax.Array, y: jax.Array, *, num_classes: int, weights: jax.Array
    ) -> KernelMachine:
        basis = Nystrom.of(x, weights, jnp.sqrt(spread(x, weights) / 2), SVM_LANDMARKS)
        svm = LinearSVM(self.cost)
        linear = svm.fit(basis.features(x), y, num_classes=num_classes, weights=weights)
        return basis.machine(linear.weights, linear.bias)
