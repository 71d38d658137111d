"""The linear heads that predict a number. Each picks its own complexity on held-out rows.

Ridge takes the best of 15 penalties by leave-one-out error, divided by `cost`. Partial least
squares takes up to 20 components, by five-fold cross-validation.
"""

from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from shiftax.kernels import matmul, mean_row, shares_of, spread
from shiftax.pytrees import pytree
from shiftax.shallow.classifiers import Linear
from shiftax.shallow.heads import folds
from shiftax.shallow.linalg import spectral

# In units of a column's mean variance.
PENALTIES = np.geomspace(1e-4, 1e3, 15)
_MAX_COMPONENTS = 20
_FOLDS = 5


@pytree
class Ridge:
    """Ridge regression. The penalty is the best by leave-one-out error, divided by `cost`."""

    name: ClassVar[str] = "ridge"
    cost: ArrayLike = 1.0

    def fit(self, x: jax.Array, y: jax.Array, *, num_classes: None, weights: jax.Array) -> Linear:
        centre, level = mean_row(x, weights), mean_row(y, weights)
        # The SVD, since squaring a spectrum's collinear columns would lose its weak directions.
        root = jnp.sqrt(weights)
        left, singular, axes = jnp.linalg.svd(root[:, None] * (x - centre), full_matrices=False)
        left, wanted = left * (singular > _rounding(x, weights)), root * (y - level)
        penalties = PENALTIES.astype(x.dtype) * spread(x, weights) / x.shape[1]
        errors = _left_out_errors(left, singular, wanted, weights, penalties)
        penalty = penalties[jnp.argmin(errors)] / self.cost
        slopes = matmul(matmul(wanted, left) * singular / (singular**2 + penalty), axes)
        return Linear(slopes[:, None], (level - matmul(centre, slopes))[None])


def _rounding(x: jax.Array, weights: jax.Array) -> jax.Array:
    """A singular value of the centred rows that is under this is rounding."""
    return spectral.ROUNDING * jnp.finfo(x.dtype).eps * jnp.sqrt(jnp.sum(matmul(weights, x**2)))


def _left_out_errors(
    left: jax.Array,
    singular: jax.Array,
    wanted: jax.Array,
    weights: jax.Array,
    penalties: jax.Array,
) -> jax.Array:
    """For each penalty, the squared error with one copy of each row left out in turn.

    A residual, and 1 − leverage, is what no penalty could fit plus what the penalty holds back.
    Taken as one difference, both would be rounding where there are more columns than rows.
    """
    held_back, moments = penalties / (singular[:, None] ** 2 + penalties), matmul(wanted, left)
    free = 1 - shares_of(weights) - jnp.sum(left**2, axis=1)
    is_free = free > 100 * jnp.finfo(left.dtype).eps
    unfitted = (wanted - matmul(left, moments)) * is_free
    residuals = unfitted[:, None] + matmul(left * moments, held_back)
    slack = (free * is_free)[:, None] + matmul(left**2, held_back)
    copies = jnp.maximum(weights, 1)[:, None]
    kept = (copies - 1 + slack) / copies
    return jnp.sum((residuals / jnp.where(kept > 0, kept, 1)) ** 2, axis=0)


@pytree
class PartialLeastSquares:
    """PLS with up to 20 components: as many as predict best in five folds."""

    name: ClassVar[str] = "pls"

    def fit(self, x: jax.Array, y: jax.Array, *, num_classes: None, weights: jax.Array) -> Linear:
        # A last fold, which holds out nothing, is the final fit.
        held_out = jnp.pad(folds.held_out(x, y, weights, _FOLDS), ((0, 1), (0, 0)))
        slopes, biases = jax.vmap(_by_components, (None, None, 0))(x, y, weights * ~held_out)
        residuals = matmul(slopes, x.T) + biases[..., None] - y
        best = jnp.argmin(jnp.sum((weights * held_out)[:, None] * residuals**2, axis=(0, 2)))
        return Linear(slopes[-1, best][:, None], biases[-1, best][None])


def _by_components(x: jax.Array, y: jax.Array, weights: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The slopes [k, d] and biases [k] with 1 to k components, by NIPALS."""
    centre, level, root = mean_row(x, weights), mean_row(y, weights), jnp.sqrt(weights)
    rows, count = root[:, None] * (x - centre), min(_MAX_COMPONENTS, x.shape[1])
    rounding = _rounding(x, weights) ** 2

    def add(state: tuple, index: jax.Array) -> tuple[tuple, jax.Array]:
        left, residuals, rotations, loadings = state
        direction = matmul(residuals, left)
        direction /= jnp.maximum(jnp.linalg.norm(direction), jnp.finfo(x.dtype).tiny)
        score = matmul(left, direction)
        size = matmul(score, score)
        dual = score / jnp.where(size > rounding, size, jnp.inf)
        loading, slope = matmul(dual, left), matmul(dual, residuals)
        rotation = direction - matmul(matmul(loadings, direction), rotations)
        left, residuals = left - jnp.outer(score, loading), residuals - slope * score
        state = left, residuals, rotations.at[index].set(rotation), loadings.at[index].set(loading)
        return state, slope * rotation

    blank = jnp.zeros((count, x.shape[1]), x.dtype)
    steps = jax.lax.scan(add, (rows, root * (y - level), blank, blank), jnp.arange(count))[1]
    slopes = jnp.cumsum(steps, axis=0)
    return slopes, level - matmul(slopes, centre)
