"""JDA's projection, with class means and logistic regression in place of the nearest neighbour."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.kernels import matmul, shares_of, spread
from shiftax.problem import Problem
from shiftax.pytrees import pytree
from shiftax.settings import Positive
from shiftax.shallow import jda, maps
from shiftax.shallow.classifiers import Linear, LogisticRegression
from shiftax.shallow.heads.kernel import evenly_spaced
from shiftax.shallow.stages import Fit, on_arrays, predict_proba, transform

__all__ = ["fit", "predict_proba", "transform"]

# The projection is found on this many rows of each domain, since its pseudo-labels cost n × m.
ROWS = 2560


@on_arrays("dim")
def fit(problem: Problem, *, dim: int = 30, cost: Positive = 5.0, sharpness: Positive = 5.0) -> Fit:
    """JDA for embeddings: its projection, then class means and logistic regression together.

    The nearest neighbour gives JDA pseudo-labels that follow the target's clusters, but is a noisy
    classifier. Logistic regression neglects a class that is rare in the source, and the nearest
    class mean ignores how common a class is. So the head adds their margins.

    >>> source = jnp.array([[1.0, 0.0], [1.0, 0.1], [0.0, 1.0], [0.1, 1.0]])
    >>> fit(source, jnp.array([0, 0, 1, 1]), source + 0.05, num_classes=2).target_labels.tolist()
    [0, 0, 1, 1]

    The data is given as to `Problem.of`.

    Args:
      dim: Of the projection. It is raised to twice the number of classes.
      cost: Of the logistic regression. Traced.
      sharpness: Multiplies the squared distances to the class means, over the rows' spread. Traced.
    """
    projection = _projection(problem, max(dim, 2 * (problem.num_classes or 0)))
    return Fit.train(problem, _MeansAndLogistic(cost, sharpness), projection)


def _projection(problem: Problem, dim: int) -> maps.FeatureMap:
    source, in_source = evenly_spaced(problem.source_weights, ROWS)
    target, in_target = evenly_spaced(problem.target_weights, ROWS)
    return jda.fit(
        problem.source_x[source],
        problem.source_y[source],
        problem.target_x[target],
        num_classes=problem.num_classes,
        source_weights=problem.source_weights[source] * in_source,
        target_weights=problem.target_weights[target] * in_target,
        dim=dim,
        regularization=jda.DEFAULTS["regularization"],
    ).source_map


@pytree
class _MeansAndLogistic:
    cost: ArrayLike
    sharpness: ArrayLike

    def fit(self, x: jax.Array, y: jax.Array, *, num_classes: int, weights: jax.Array) -> Linear:
        logistic = LogisticRegression(self.cost).fit(x, y, num_classes=num_classes, weights=weights)
        members = jax.nn.one_hot(y, num_classes, dtype=x.dtype) * weights[:, None]
        means = matmul(x.T, shares_of(members))
        nearest = Linear(2 * means, -jnp.sum(means**2, axis=0))
        return jax.tree.map(jnp.add, logistic, nearest.times(self.sharpness / spread(x, weights)))
