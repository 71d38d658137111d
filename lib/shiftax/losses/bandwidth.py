"""The rules that set a kernel's scale, 2·bandwidth², from two batches."""

from numbers import Real

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from shiftax.errors import ShiftaxError, check_choice
from shiftax.kernels import squared_distances
from shiftax.losses.arguments import checked
from shiftax.losses.batches import Batch, normalized, ratio, squared_norms

MEDIAN_ROWS = 256


def checked_bandwidth(bandwidth: ArrayLike | str | None) -> tuple[str, jax.Array | None]:
    """Splits the argument into a static rule and a traced number."""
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


def kernel_scale(x: Batch, y: Batch, rule: str, bandwidth: jax.Array | None) -> jax.Array:
    """2·bandwidth². A given bandwidth has a gradient, and a rule has none."""
    if bandwidth is not None:
        return 2 * bandwidth.astype(x.rows.dtype) ** 2
    x, y = jax.lax.stop_gradient((x, y))
    scale = _mean_squared_distance(x, y)
    if rule == "median":
        # Where most rows are equal the median is 0, which would blind the kernel.
        median = _median_squared_distance(x, y)
        scale = jnp.where(median > 1e-5 * scale, median, scale)
    # Where all rows are equal, any scale gives the same answer.
    precision = jnp.finfo(scale.dtype)
    return jnp.where(scale < precision.tiny / precision.eps, 1, scale)


def _mean_squared_distance(x: Batch, y: Batch) -> jax.Array:
    """The mean over pairs of distinct rows, in linear time: it is twice the sample variance."""
    x_part, y_part = normalized(jnp.array([jnp.sum(x.live), jnp.sum(y.live)], x.rows.dtype))
    variance = -jnp.sum((x_part * x.mean + y_part * y.mean) ** 2)
    distinct_pairs = jnp.ones_like(variance)
    for batch, part in ((x, x_part), (y, y_part)):
        shares = part * batch.shares
        variance += jnp.sum(shares * squared_norms(batch.rows))
        distinct_pairs -= jnp.sum(shares**2)
    return ratio(2 * variance, distinct_pairs)


def _median_squared_distance(x: Batch, y: Batch) -> jax.Array:
    """The median over pairs of distinct rows, of at most MEDIAN_ROWS evenly spaced live rows."""
    live = jnp.concatenate([x.live, y.live])
    size = min(len(live), MEDIAN_ROWS)
    count = jnp.sum(live)
    slots = jnp.arange(size)
    spacing, remainder = jnp.divmod(jnp.maximum(count, size), size)
    chosen = slots * spacing + slots * remainder // size
    if x.weights is not None or y.weights is not None:
        chosen = jnp.flatnonzero(live, size=len(live), fill_value=jnp.argmax(live))[chosen]
    rows = jnp.concatenate([x.rows, y.rows])[chosen]
    earlier, later = np.triu_indices(size, 1)
    distances = squared_distances(rows, rows)[earlier, later]
    return jnp.nanmedian(jnp.where(later < count, distances, jnp.nan))
