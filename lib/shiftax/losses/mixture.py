"""A weighted sum of kernels whose scales double, as a function of the squared distance."""

import jax
import jax.numpy as jnp

from shiftax.losses.fusion import fenced
from shiftax.pytrees import pytree, static

KERNELS = ("gaussian", "laplacian", "linear")
NUM_SCALES = 5


@pytree
class Mixture:
    """Σᵤ weights[u]·kᵤ, narrowest first. The middle kernel has 2·bandwidth² = scale."""

    kernel: str = static()
    scale: jax.Array
    weights: jax.Array

    def components(self, squared_distance: jax.Array) -> list[jax.Array]:
        """Each kernel's values."""
        if self.kernel == "linear":
            # x·y and −d²/2 differ by terms in x or y alone, which cancel in every MMD.
            return [-squared_distance / 2] * len(self.weights)
        if self.kernel == "laplacian":
            distance = _root(squared_distance)
            return [jnp.exp(-distance * jnp.sqrt(2 * rate)) for rate in self._rates()]
        # Halving a Gaussian's scale squares it, so one exp serves them all.
        values = [fenced(jnp.exp(-squared_distance * self._rates()[-1]))]
        while len(values) < len(self.weights):
            values.insert(0, values[0] ** 2)
        return values

    def __call__(self, squared_distance: jax.Array) -> jax.Array:
        first, *rest = (
            weight * values
            for weight, values in zip(self.weights, self.components(squared_distance), strict=True)
        )
        return sum(rest, first)

    def _rates(self) -> list[jax.Array]:
        middle = len(self.weights) // 2
        return [2.0 ** (middle - u) / self.scale for u in range(len(self.weights))]


def _root(squared_distance: jax.Array) -> jax.Array:
    """The square root, with slope 0 at 0, where the true slope is infinite."""
    zero = squared_distance == 0
    return jnp.where(zero, 0, jnp.sqrt(jnp.where(zero, 1, squared_distance)))
