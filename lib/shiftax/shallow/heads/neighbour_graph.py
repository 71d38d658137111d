"""A graph of nearest neighbours among the target's rows, and a head that smooths over it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.kernels import in_blocks, matmul, mean_row
from shiftax.pytrees import pytree, static
from shiftax.shallow.heads.kernel import KernelMachine

_SMOOTHING_STEPS = 5


def _nearest(
    x: jax.Array, anchors: jax.Array, weights: jax.Array, count: int
) -> tuple[jax.Array, jax.Array]:
    """Each row's nearest anchors [n, count], and their distances. Those of weight 0 come last."""
    centre = mean_row(anchors, weights)
    anchors = anchors - centre
    lengths = jnp.where(weights > 0, jnp.sum(anchors**2, axis=1), jnp.inf)

    def places(rows: jax.Array) -> jax.Array:
        return jax.lax.top_k(2 * matmul(rows, anchors.T) - lengths, count)[1]

    nearest = in_blocks(places, x - centre)
    # From the differences, since the expansion cannot tell a near row from the row itself.
    squared = jnp.sum(((x - centre)[:, None] - anchors[nearest]) ** 2, axis=2)
    return nearest, jnp.sqrt(squared + jnp.finfo(x.dtype).tiny)


class Graph(NamedTuple):
    """Each row's `nearest` other rows [m, k], and the `strengths` of those edges."""

    nearest: jax.Array
    strengths: jax.Array
    reach: jax.Array

    @staticmethod
    def of(x: jax.Array, weights: jax.Array, count: int) -> "Graph":
        """An edge's strength is exp(−d / reach), where reach is the edges' mean length."""
        nearest, distances = _nearest(x, x, weights, min(count + 1, len(x)))
        is_edge = (nearest != jnp.arange(len(x))[:, None]) * weights[nearest] * weights[:, None] > 0
        reach = jnp.sum(distances * is_edge) / jnp.maximum(jnp.sum(is_edge), 1)
        reach = jnp.where(reach > 1e-12, reach, 1)
        return Graph(nearest, jnp.exp(-distances / reach) * is_edge, reach)

    def smoothed(self, values: jax.Array, weights: jax.Array, smoothing: ArrayLike) -> jax.Array:
        """Mixes each row's values [m, C] with its neighbours', along the edges either way."""

        def summed(values: jax.Array) -> jax.Array:
            values = values * weights[:, None]
            outward = jnp.sum(self.strengths[..., None] * values[self.nearest], axis=1)
            return outward.at[self.nearest].add(self.strengths[..., None] * values[:, None])

        degrees = summed(jnp.ones_like(values[:, :1]))
        part = jnp.where(degrees > 1e-20, smoothing, 0)
        factors = part / jnp.maximum(degrees, 1e-20)
        return jax.lax.fori_loop(
            0, _SMOOTHING_STEPS, lambda _, now: (1 - part) * values + factors * summed(now), values
        )


@pytree
class Smoothed:
    """Adds to a kernel machine's margins the mean of the `values` of a row's nearest anchors."""

    machine: KernelMachine
    anchors: jax.Array
    weights: jax.Array
    values: jax.Array
    reach: jax.Array
    count: int = static()

    def margins(self, x: jax.Array) -> jax.Array:
        nearest, distances = _nearest(x, self.anchors, self.weights, self.count)
        parts = jax.nn.softmax(jnp.log(self.weights[nearest]) - distances / self.reach)
        return self.machine.margins(x) + jnp.sum(parts[..., None] * self.values[nearest], axis=1)

    def predict(self, x: jax.Array) -> jax.Array:
        return jnp.argmax(self.margins(x), axis=1).astype(jnp.int32)
