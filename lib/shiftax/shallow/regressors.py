"""The linear heads that predict a number. Each picks its own complexity on held-out rows."""

from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from shiftax.kernels import matmul, mean_row, spread
from shiftax.pytrees import pytree
from shiftax.shallow import spectral
from shiftax.shallow.classifiers import Linear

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
        root = jnp.sqrt(weights)[:, None]
        _, singular, axes = jnp.linalg.svd(root * (x - centre), full_matrices=False)
        scores = matmul(x - centre, axes.T)
        moments = matmul(weights * (y - level), scores)
        penalties = PENALTIES.astype(x.dtype) * spread(x, weights) / x.shape[1]
        inverses = 1 / (singular[:, None] ** 2 + penalties)
        residuals = (y - level)[:, None] - matmul(scores * moments, inverses)
        leverages = matmul(scores**2, inverses) + 1 / jnp.sum(weights)
        kept = jnp.maximum(1 - jnp.minimum(weights, 1)[:, None] * leverages, 1e-3)
        penalty = penalties[jnp.argmin(matmul(weights, (residuals / kept) ** 2))] / self.cost
        slopes = matmul(moments / (singular**2 + penalty), axes)
        return Linear(slopes[:, None], (level - matmul(centre, slopes))[None])


@pytree
class PartialLeastSquares:
    """PLS with up to 20 components: as many as predict best in five folds."""

    name: ClassVar[str] = "pls"

    def fit(self, x: jax.Array, y: jax.Array, *, num_classes: None, weights: jax.Array) -> Linear:
        # Rows are dealt to the folds in the order of their labels.
        order = jnp.argsort(jnp.where(weights > 0, y, jnp.inf))
        held_out = jnp.argsort(order) % _FOLDS == jnp.arange(_FOLDS + 1)[:, None]
        slopes, biases = jax.vmap(_by_components, (None, None, 0))(x, y, weights * ~held_out)
        residuals = matmul(slopes, x.T) + biases[..., None] - y
        best = jnp.argmin(jnp.sum((weights * held_out)[:, None] * residuals**2, axis=(0, 2)))
        return Linear(slopes[-1, best][:, None], biases[-1, best][None])


def _by_components(x: jax.Array, y: jax.Array, weights: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The slopes [k, d] and biases [k] with 1 to k components, by NIPALS."""
    centre, level, root = mean_row(x, weights), mean_row(y, weights), jnp.sqrt(weights)
    rows, count = root[:, None] * (x - centre), min(_MAX_COMPONENTS, x.shape[1])
    rounding = spectral.ROUNDING * jnp.finfo(x.dtype).eps ** 2 * jnp.sum(rows**2)

    def add(state: tuple, index: jax.Array) -> tuple[tuple, jax.Array]:
        left, residuals, rotations, loadings = state
        direction = matmul(residuals, left)
        direction /= jnp.maximum(jnp.linalg.norm(direction), jnp.finfo(x.dtype).tiny)
        score = matmul(left, direction)
        size = matmul(score, score)
        dual = score / jnp.where(size > 100 * rounding, size, jnp.inf)
        loading, slope = matmul(dual, left), matmul(dual, residuals)
        rotation = direction - matmul(matmul(loadings, direction), rotations)
        left, residuals = left - jnp.outer(score, loading), residuals - slope * score
        state = left, residuals, rotations.at[index].set(rotation), loadings.at[index].set(loading)
        return state, slope * rotation

    blank = jnp.zeros((count, x.shape[1]), x.dtype)
    steps = jax.lax.scan(add, (rows, root * (y - level), blank, blank), jnp.arange(count))[1]
    slopes = jnp.cumsum(steps, axis=0)
    return slopes, level - matmul(slopes, centre)
