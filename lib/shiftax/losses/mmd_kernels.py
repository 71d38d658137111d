"""The kernels of MMD: a mixture over several scales, and the rules that set its bandwidth."""

from numbers import Real

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from shiftax.errors import ShiftaxError, check_choice
from shiftax.kernels import matmul, squared_distances
from shiftax.losses.batches import WeightedRows, checked, normalized, ratio, squared_norms
from shiftax.pytrees import pytree, static

KERNELS = ("gaussian", "laplacian", "linear")
NUM_SCALES = 5  # The kernels of MK-MMD, as in DAN's code.
MEDIAN_ROWS = 256  # The median sorts all pairs, so a larger batch is subsampled.


@pytree
class KernelMixture:
    """The kernel Σᵤ weights[u]·kᵤ, as a function of the squared distance.

    The kernels come narrowest first. 2·bandwidth² doubles from each to the next, and is `scale` for
    the middle one.
    """

    kernel: str = static()
    scale: jax.Array
    weights: jax.Array

    def components(self, squared_distance: jax.Array) -> list[jax.Array]:
        """Evaluates each kernel, without its weight."""
        if self.kernel == "linear":
            # x·y and −d²/2 differ by terms in x or y alone, which cancel in every MMD.
            return [-squared_distance / 2] * len(self.weights)
        if self.kernel == "laplacian":
            distance = _root(squared_distance)
            return [jnp.exp(-distance * jnp.sqrt(2 * rate)) for rate in self._rates()]
        # Halving a Gaussian's scale squares it, so one exp serves them all.
        values = [fusion_barrier(jnp.exp(-squared_distance * self._rates()[-1]))]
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


def checked_bandwidth(bandwidth: ArrayLike | str | None) -> tuple[str, jax.Array | None]:
    """Splits the `bandwidth` argument into a static rule and, if one is given, a traced number."""
    if bandwidth is None:
        return "mean", None
    if isinstance(bandwidth, str):
        check_choice("`bandwidth`", bandwidth, ("mean", "median"))
        return bandwidth, None
    if isinstance(bandwidth, Real) and not 0 < float(bandwidth) < np.inf:
        raise ShiftaxError(
            f"`bandwidth` must be positive and finite, but is {bandwidth}. "
            "Leave it out to have it set from the data."
        )
    return "given", checked("bandwidth", bandwidth)


def kernel_scale(
    x: WeightedRows, y: WeightedRows, rule: str, bandwidth: jax.Array | None
) -> jax.Array:
    """Computes 2·bandwidth². A given bandwidth has a gradient, and one set by a rule has none."""
    if bandwidth is not None:
        return 2 * bandwidth.astype(x.rows.dtype) ** 2
    x, y = jax.lax.stop_gradient((x, y))
    scale = _mean_squared_distance(x, y)
    if rule == "median":
        # Where most rows are equal the median is 0, which is no usable scale.
        median = _median_squared_distance(x, y)
        scale = jnp.where(median > 1e-5 * scale, median, scale)
    # Where all rows are equal, any scale gives the same answer.
    precision = jnp.finfo(scale.dtype)
    return jnp.where(scale < precision.tiny / precision.eps, 1, scale)


def _mean_squared_distance(x: WeightedRows, y: WeightedRows) -> jax.Array:
    """The mean over pairs of distinct rows, in linear time: it is twice the sample variance."""
    x_part, y_part = normalized(jnp.array([jnp.sum(x.mask), jnp.sum(y.mask)], x.rows.dtype))
    variance = -jnp.sum((x_part * x.mean + y_part * y.mean) ** 2)
    distinct_pairs = jnp.ones_like(variance)
    for batch, part in ((x, x_part), (y, y_part)):
        shares = part * batch.shares
        variance += jnp.sum(shares * squared_norms(batch.rows))
        distinct_pairs -= jnp.sum(shares**2)
    return ratio(2 * variance, distinct_pairs)


def _median_squared_distance(x: WeightedRows, y: WeightedRows) -> jax.Array:
    """The median over pairs of distinct rows, of at most MEDIAN_ROWS evenly spaced rows."""
    mask = jnp.concatenate([x.mask, y.mask])
    size = min(len(mask), MEDIAN_ROWS)
    count = jnp.sum(mask)
    slots = jnp.arange(size)
    spacing, remainder = jnp.divmod(jnp.maximum(count, size), size)
    chosen = slots * spacing + slots * remainder // size
    if x.weights is not None or y.weights is not None:
        chosen = jnp.flatnonzero(mask, size=len(mask), fill_value=jnp.argmax(mask))[chosen]
    rows = jnp.concatenate([x.rows, y.rows])[chosen]
    earlier, later = np.triu_indices(size, 1)
    distances = squared_distances(rows, rows)[earlier, later]
    return jnp.nanmedian(jnp.where(later < count, distances, jnp.nan))


def fusion_barrier(values: jax.Array) -> jax.Array:
    """Returns its argument, in a form that XLA's CPU backend does not rewrite across.

    Without it, XLA turns exp(t)² back into exp(2t), and moves elementwise arithmetic into the next
    product or sum, where every scalar becomes a whole array. `optimization_barrier` is removed
    too early to stop the latter.
    """
    return jnp.where(jnp.isnan(values), jnp.nan, values)


def denoised_distances(x: jax.Array, y: jax.Array) -> jax.Array:
    """Squared distances [n, m] between rows around the origin, and exactly 0 for equal rows.

    A root or a narrow kernel would magnify their rounding, which grows as the root of the width.
    """
    norms = squared_norms(x)[:, None] + squared_norms(y)
    distances = norms - 2 * matmul(x, y.T)
    noise = (4 + x.shape[1] ** 0.5 / 2) * jnp.finfo(x.dtype).eps
    return jnp.where(distances <= noise * norms, 0, distances)
