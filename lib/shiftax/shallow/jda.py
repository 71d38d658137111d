"""Joint distribution adaptation (Long, Wang, Ding, Sun and Yu, ICCV 2013).

Let X hold the n + m rows at unit length, and S be their centred scatter matrix. JDA needs the
eigenvectors for the k largest θ in S a = θ (XᵀMX + λI) a. The MMD matrix M is a sum of C + 1 outer
products: one contrasts the domains' overall means and has weight C, and the others contrast each
class's means. So no (n + m) × (n + m) matrix is formed.

1. S = VΛVᵀ is decomposed once, for all iterations and all values of λ in a sweep. Eigenvalues
   under 10·eps·Λ₁ count as zero. If there are more columns than rows, a QR factorisation first
   reduces the columns.
2. By the Woodbury identity, each iteration is a standard eigenproblem for Λ minus a matrix of
   rank C + 1.
3. The Rayleigh–Ritz method solves it. A dense solver takes over if the problem is small, or if
   any relative residual exceeds 10⁻³.
4. The eigenvectors and the projected rows are scaled to unit length. The published figures depend
   on this, and not on the scaling in the paper's constraint.

The loop stops once no pseudo-label changes. Pseudo-labels can amplify rounding errors, so a few
predictions may differ between float32 and float64, or between machines.

`kernel="linear"` only changes the penalty to λ (XᵀX)⁺, and has the same solver. `kernel="rbf"`
runs the primal form on the kernel matrix, so `adapt`, configs and sweeps refuse it above 10,000
rows in all.

A derivative costs one dense eigenproblem, over the columns in the primal form and over the rows in
the others. It is of first order only, and is not defined where a kept eigenvalue equals another.
A head that an iterative solver trains, such as logistic regression, has no reverse derivative.
"""

import dataclasses
import functools
from typing import Any, Literal, NamedTuple, get_args

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.errors import ShiftaxError, check_choice
from shiftax.kernels import gaussian, matmul, mean_bandwidth, mean_row, unit_rows
from shiftax.preprocessing import MIN_ROWS
from shiftax.preprocessing.geometry import MIN_FEATURES_FOR_UNIT_LENGTH
from shiftax.problem import Problem
from shiftax.settings import Positive, Values
from shiftax.shallow import maps
from shiftax.shallow.classifiers import Classifier, NearestNeighbour
from shiftax.shallow.linalg.transfer_components import (
    mean_contrasts,
    perturbed,
    prepare,
    projection,
)
from shiftax.shallow.stages import Fit, on_arrays, predict_proba, transform

__all__ = ["fit", "predict_proba", "transform"]

Kernel = Literal["primal", "linear", "rbf"]
KERNELS = get_args(Kernel)
DEFAULTS = {"dim": 30, "regularization": 1.0}
# The RBF form holds about eight (n + m)² arrays: 3.2 GB in float32 at this limit.
MAX_RBF_ROWS = 10_000


class History(NamedTuple):
    """One value an iteration. The distances are squared, between means of the adapted rows."""

    changed: jax.Array
    marginal: jax.Array
    conditional: jax.Array


@on_arrays("dim", "kernel", "iterations")
def fit(
    problem: Problem,
    *,
    dim: int,
    regularization: Positive,
    kernel: Kernel = "primal",
    iterations: int = 10,
    bandwidth: Positive | None = None,
    classifier: Classifier = NearestNeighbour(),
) -> Fit:
    """Joint distribution adaptation (Long et al. 2013): keeps variance, and matches class means.

    Rows are scaled to unit length, but not centred. `jax.grad` reaches the rows, the weights, λ and
    the bandwidth, with the last round's pseudo-labels held fixed.

    >>> source = jnp.array([[1.0, 0.0], [1.0, 0.1], [0.0, 1.0], [0.1, 1.0]])
    >>> labels = jnp.array([0, 0, 1, 1])
    >>> fitted = fit(source, labels, source + 0.05, num_classes=2, dim=2, regularization=1.0)
    >>> fitted.target_labels.tolist()
    [0, 0, 1, 1]

    The data is given as to `Problem.of`.

    Args:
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
    check_choice("kernel", kernel, KERNELS)
    if min(dim, iterations) < 1:
        raise ShiftaxError(f"dim and iterations must be at least 1, not {dim} and {iterations}.")
    return _solve(_Shape(dim, kernel, iterations), problem, regularization, bandwidth, classifier)


class _Shape(NamedTuple):
    dim: int
    kernel: str
    iterations: int


class _Space(NamedTuple):
    """Both domains' unit rows, their weights and the roots of those, and the kernel's features."""

    rows: jax.Array
    weights: jax.Array
    roots: jax.Array
    bandwidth: jax.Array
    features: jax.Array

    @staticmethod
    def of(problem: Problem, kernel: str, bandwidth: ArrayLike | None) -> "_Space":
        pooled, weights = problem.pooled()
        rows = unit_rows(pooled)
        roots = jnp.sqrt(jnp.where(weights > 0, weights, 1)) * (weights > 0)
        width = (
            mean_bandwidth(rows, weights)
            if bandwidth is None
            else jnp.asarray(bandwidth, rows.dtype)
        )
        features = gaussian(rows, rows, width) * roots if kernel == "rbf" else rows
        return _Space(rows, weights, roots, width, features)


class _Round(NamedTuple):
    """After some rounds: the last one's fit, the labels that it was given, and its matrix."""

    done: jax.Array
    fitted: Fit
    labels: jax.Array
    matrix: jax.Array


def _trained(
    problem: Problem,
    kernel: str,
    space: _Space,
    matrix: jax.Array,
    labels: jax.Array,
    classifier: Classifier,
) -> Fit:
    """The fit of one round, from its projection and the pseudo-labels that gave that."""
    adapted = unit_rows(matmul(space.features, matrix))
    source, target = jnp.split(adapted, [len(problem.source_x)])
    fitted = Fit.train(problem.replace(source_x=source, target_x=target), classifier)

    contrasts = mean_contrasts(problem, fitted.target_labels)
    distances = jnp.sum(matmul(contrasts.T * space.weights, adapted) ** 2, axis=1)
    in_both = jnp.any(contrasts < 0, axis=0)
    history = History(
        mean_row((fitted.target_labels != labels).astype(matrix.dtype), problem.target_weights),
        distances[0],
        jnp.sum(distances[1:], where=in_both[1:]),
    )
    step: maps.Project | maps.KernelProject = maps.Project(matrix)
    if kernel == "rbf":
        step = maps.KernelProject(space.rows, space.bandwidth, space.roots[:, None] * matrix)
    steps = (maps.UnitRows(), step, maps.UnitRows())
    return dataclasses.replace(fitted, source_map=steps, target_map=steps, details=history)


def _rounds(
    shape: _Shape,
    problem: Problem,
    regularization: ArrayLike,
    bandwidth: ArrayLike | None,
    classifier: Classifier,
) -> _Round:
    space = _Space.of(problem, shape.kernel, bandwidth)
    basis = prepare(space.features, space.weights, linear_kernel=shape.kernel == "linear")
    dim = min(shape.dim, *space.features.shape)

    def iterate(done: jax.Array, labels: jax.Array) -> _Round:
        matrix = projection(basis, mean_contrasts(problem, labels), dim, regularization)
        fitted = _trained(problem, shape.kernel, space, matrix, labels, classifier)
        return _Round(done + 1, fitted, labels, matrix)

    def advance(previous: _Round) -> _Round:
        latest = iterate(previous.done, previous.fitted.target_labels)
        history = jax.tree.map(
            lambda old, new: jnp.where(jnp.arange(shape.iterations) < previous.done, old, new),
            previous.fitted.details,
            latest.fitted.details,
        )
        return latest._replace(fitted=dataclasses.replace(latest.fitted, details=history))

    unlabelled = jnp.full(len(problem.target_x), -1, problem.source_y.dtype)
    blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(iterate, jnp.int32(0), unlabelled))
    history = History(*jnp.ones((3, shape.iterations), space.rows.dtype))
    start = dataclasses.replace(blank.fitted, target_labels=unlabelled, details=history)
    # Once no label changes, every later iteration would repeat the last, as the history says.
    return jax.lax.while_loop(
        lambda state: (state.done < shape.iterations) & (state.fitted.details.changed[-1] > 0),
        advance,
        blank._replace(fitted=start),
    )


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _solve(shape: _Shape, *inputs: Any) -> Fit:
    return _rounds(shape, *inputs).fitted


@_solve.defjvp
def _solve_jvp(shape: _Shape, inputs: tuple, tangents: tuple) -> tuple[Fit, Fit]:
    """Differentiates the last round alone. Of the history, only the last entry has a derivative."""
    last = _rounds(shape, *jax.lax.stop_gradient(inputs))

    def last_round(
        problem: Problem,
        regularization: ArrayLike,
        bandwidth: ArrayLike | None,
        classifier: Classifier,
    ) -> Fit:
        space = _Space.of(problem, shape.kernel, bandwidth)
        terms = space.weights, mean_contrasts(problem, last.labels), regularization
        if shape.kernel == "linear":  # It is the primal form on the kernel's n + m columns.
            dual = space.rows.T * space.roots
            coefficients = jnp.linalg.lstsq(jax.lax.stop_gradient(dual), last.matrix)[0]
            matrix = matmul(dual, perturbed(coefficients, matmul(space.rows, dual), *terms))
        else:
            matrix = perturbed(last.matrix, space.features, *terms)
        fitted = _trained(problem, shape.kernel, space, matrix, last.labels, classifier)
        history = jax.tree.map(
            lambda old, new: old.at[-1].set(new), last.fitted.details, fitted.details
        )
        return dataclasses.replace(fitted, details=history)

    return last.fitted, jax.jvp(last_round, inputs, tangents)[1]


def padded_rows(columns: int, settings: Values) -> int:
    """Up to about this width, as many idle rows as columns cost less than another compilation."""
    return columns if columns <= 1280 and settings["kernel"] != "rbf" else 1


def check(problem: Problem, settings: Values) -> str | None:
    rows, features = len(problem.source_x) + len(problem.target_x), problem.source_x.shape[1]
    if settings["kernel"] == "rbf" and rows > MAX_RBF_ROWS:
        raise ShiftaxError(
            f"The RBF form takes at most {MAX_RBF_ROWS:,} rows in all, as its memory grows with "
            f"their square; here are {rows:,}. "
            "Use kernel='primal' or 'linear', which have no such limit."
        )
    if features < MIN_FEATURES_FOR_UNIT_LENGTH and len(problem.target_x) >= MIN_ROWS:
        return (
            f"This method keeps only each row's direction, which can lose much of {features} "
            "features. Compare it with source_only or auto."
        )
    return None
