"""Joint distribution adaptation (Long, Wang, Ding, Sun and Yu, ICCV 2013).

docs/methods.md derives the form that is solved here, which needs no rows × rows matrix.
"""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.errors import ShiftaxError, check_choice
from shiftax.kernels import gaussian, matmul, mean_bandwidth, unit_rows
from shiftax.shallow import maps, spectral
from shiftax.shallow.classifiers import Classifier, NearestNeighbour
from shiftax.shallow.contract import Fit, as_arrays, predict_proba, transform

__all__ = ["fit", "predict_proba", "transform"]

KERNELS = ("primal", "linear", "rbf")


class History(NamedTuple):
    """One value an iteration. The distances are squared, between means of the adapted rows."""

    changed: jax.Array
    marginal: jax.Array
    conditional: jax.Array


class Problem(NamedTuple):
    """All that the iterations and the members of a λ sweep share.

    In the scatter's axes, the kernel is the inner product P = diag(metric) + shift·shiftᵀ: the
    identity in the primal form, and XᵀX in the linear form.
    """

    features: jax.Array
    scatter: spectral.Scatter
    metric: jax.Array
    shift: jax.Array

    def apply_metric(self, vectors: jax.Array) -> jax.Array:
        return self.metric[:, None] * vectors + matmul(self.shift, matmul(self.shift.T, vectors))


def prepare(features: jax.Array, *, linear_kernel: bool) -> Problem:
    scatter = spectral.decompose_scatter(features)
    mean = matmul(jnp.mean(features, axis=0, keepdims=True), scatter.axes).T
    if linear_kernel:
        return Problem(features, scatter, scatter.values, len(features) ** 0.5 * mean)
    return Problem(features, scatter, jnp.ones_like(scatter.values), mean[:, :0])


def mean_contrasts(
    source_y: jax.Array, target_y: jax.Array, num_classes: int, dtype: jnp.dtype
) -> jax.Array:
    """The columns e₀, e₁ … e_C: each takes rows to a source mean less a target mean.

    A target label of −1 means none yet, which leaves e₀ alone.
    """

    def averagers(labels: jax.Array) -> jax.Array:
        members = jax.nn.one_hot(labels, num_classes, dtype=dtype)
        members = jnp.concatenate([jnp.ones_like(members[:, :1]), members], axis=1)
        return members / jnp.maximum(jnp.sum(members, axis=0), 1)

    source_y = jnp.where(jnp.any(target_y >= 0), source_y, -1)
    return jnp.concatenate([averagers(source_y), -averagers(target_y)])


def solve(problem: Problem, contrasts: jax.Array, dim: int, regularization: ArrayLike) -> jax.Array:
    """The projection [d, dim] of one iteration: unit eigenvectors, zero past the rank."""
    values, axes = problem.scatter
    terms = contrasts.shape[1]
    contrasts = contrasts.at[:, 0].multiply((terms - 1) ** 0.5)
    contrasts = contrasts * jax.lax.rsqrt(jnp.linalg.norm(matmul(contrasts.T, contrasts)))
    gaps = matmul(matmul(contrasts.T, problem.features), axes).T

    # An eigendecomposition, not Cholesky: the gaps are dependent, and λ may be below rounding.
    overlaps, rotation = jnp.linalg.eigh(matmul(gaps.T, problem.apply_metric(gaps)))
    floor = jnp.finfo(values.dtype).eps * overlaps[-1]
    whitening = jax.lax.rsqrt(jnp.maximum(overlaps, floor) + regularization)
    gaps = matmul(gaps, rotation) * whitening.astype(values.dtype)
    metric_gaps = problem.apply_metric(gaps)

    roots = jnp.sqrt(values)[:, None]
    vectors = roots * spectral.leading_eigenvectors(
        values * problem.metric,
        roots * jnp.concatenate([problem.shift, metric_gaps], axis=1),
        jnp.array([1] * problem.shift.shape[1] + [-1] * terms, values.dtype),
        dim,
    )
    vectors = vectors - matmul(gaps, matmul(metric_gaps.T, vectors))
    directions = problem.apply_metric(vectors)
    lengths = jnp.sum(vectors * directions, axis=0)
    kept = (values[:dim] > 0) & (lengths > 0)
    return matmul(axes, directions * jnp.where(kept, jax.lax.rsqrt(lengths), 0))


@functools.partial(jax.jit, static_argnames=("num_classes", "dim", "kernel", "iterations"))
def fit(
    source_x: ArrayLike,
    source_y: ArrayLike,
    target_x: ArrayLike,
    *,
    num_classes: int,
    dim: int,
    regularization: ArrayLike,
    kernel: str = "primal",
    iterations: int = 10,
    bandwidth: ArrayLike | None = None,
    classifier: Classifier = NearestNeighbour(),
) -> Fit:
    """Finds a projection that keeps variance and brings the domains' class means together.

    >>> source = jnp.array([[1.0, 0.0], [1.0, 0.1], [0.0, 1.0], [0.1, 1.0]])
    >>> labels = jnp.array([0, 0, 1, 1])
    >>> fitted = fit(source, labels, source + 0.05, num_classes=2, dim=2, regularization=1.0)
    >>> fitted.target_labels.tolist()
    [0, 0, 1, 1]

    Args:
      source_x: Source rows [n, d]. Rows are scaled to unit length, but not centred.
      source_y: Their classes [n], in 0..C−1.
      target_x: Target rows [m, d].
      num_classes: C.
      dim: The paper's k, capped at the number of columns and of rows.
      regularization: The paper's λ, above 0. Traced.
      kernel: "primal", "linear" or "rbf". Only "rbf" holds (n + m)² numbers.
      iterations: Rounds of pseudo-labelling. The first aligns the overall means alone.
      bandwidth: Of the RBF kernel, between unit rows; by default the mean rule. Traced.
      classifier: Gives the pseudo-labels and the final labels.

    Returns:
      A `Fit`. Its `details` holds, for each iteration, the share of labels that `changed`, and
      the `marginal` and `conditional` distances.
    """
    source_x, source_y, target_x = as_arrays(source_x, source_y, target_x)
    check_choice("kernel", kernel, KERNELS)
    if min(dim, iterations) < 1:
        raise ShiftaxError(f"dim and iterations must be at least 1, not {dim} and {iterations}.")
    rows = unit_rows(jnp.concatenate([source_x, target_x]))
    width = mean_bandwidth(rows) if bandwidth is None else jnp.asarray(bandwidth, rows.dtype)
    features = gaussian(rows, rows, width) if kernel == "rbf" else rows
    problem = prepare(features, linear_kernel=kernel == "linear")

    def iterate(labels: jax.Array) -> Fit:
        contrasts = mean_contrasts(source_y, labels, num_classes, rows.dtype)
        matrix = solve(problem, contrasts, min(dim, *features.shape), regularization)
        adapted = unit_rows(matmul(features, matrix))
        trained = classifier.fit(adapted[: len(source_y)], source_y, num_classes=num_classes)
        new_labels = trained.predict(adapted[len(source_y) :])

        contrasts = mean_contrasts(source_y, new_labels, num_classes, rows.dtype)
        distances = jnp.sum(matmul(contrasts.T, adapted) ** 2, axis=1)
        in_both = jnp.any(contrasts < 0, axis=0)
        history = History(
            jnp.mean(new_labels != labels, dtype=rows.dtype),
            distances[0],
            jnp.sum(distances[1:], where=in_both[1:]),
        )
        step = maps.KernelProject(rows, width, matrix) if kernel == "rbf" else maps.Project(matrix)
        feature_map = (maps.UnitRows(), step, maps.UnitRows())
        return Fit(feature_map, feature_map, trained, new_labels, history)

    def advance(carry: tuple[jax.Array, Fit]) -> tuple[jax.Array, Fit]:
        done, previous = carry
        latest = iterate(previous.target_labels)
        history = jax.tree.map(
            lambda old, new: jnp.where(jnp.arange(iterations) < done, old, new),
            previous.details,
            latest.details,
        )
        return done + 1, dataclasses.replace(latest, details=history)

    unlabelled = jnp.full(len(target_x), -1, jnp.int32)
    start = dataclasses.replace(
        jax.tree.map(jnp.zeros_like, jax.eval_shape(iterate, unlabelled)),
        target_labels=unlabelled,
        details=History(*jnp.ones((3, iterations), rows.dtype)),
    )
    # Once no label changes, every later iteration would repeat the last, as the history says.
    return jax.lax.while_loop(
        lambda carry: (carry[0] < iterations) & (carry[1].details.changed[-1] > 0),
        advance,
        (jnp.array(0), start),
    )[1]
