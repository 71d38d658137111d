"""Kernel ridge with JDA's MMD term and a neighbour graph on the target (after Wang et al. 2018).

Each round gives every target row a leave-one-out prediction, because its own pseudo-label would
only confirm itself. A new row gets the ridge model's output, combined with those of its nearest
target rows. The kernel has at most 640 Nyström landmarks and the graph at most 5,120 rows, so
memory is linear in the number of rows. A copy of a row would be its nearest neighbour, so a weight
is equivalent to copies only at `smoothing=0`.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import cho_solve, solve_triangular
from jax.typing import ArrayLike

from shiftax.errors import ShiftaxError
from shiftax.kernels import cholesky, matmul, mean_row, shares_of, spread
from shiftax.problem import Problem
from shiftax.settings import NonNegative, Positive, Share
from shiftax.shallow.classifiers import never_if_absent
from shiftax.shallow.heads.kernel import LANDMARKS, Nystrom, evenly_spaced
from shiftax.shallow.heads.neighbour_graph import Graph, Smoothed
from shiftax.shallow.stages import (
    Fit,
    TargetShares,
    TrainingSet,
    on_arrays,
    predict_proba,
    transform,
)

__all__ = ["fit", "predict_proba", "transform"]

ANCHORS = 5120
# A typical row's lead, in log-odds, in the first round and in the last.
SHARPNESS = (4.0, 8.0)
SCALING_STEPS = 10
_ROWS_FOR_UNIT_RIDGE = 1500


class _Ridge(NamedTuple):
    """The ridge problem, in coordinates in which its matrix is the identity.

    Attributes:
      rows: The anchors [m, L].
      free_weights: Their weights, and 0 for those that have labels.
      moments: The labelled rows' part of the right-hand side, [L, C].
      class_means: Of the source, [L, C].
    """

    rows: jax.Array
    free_weights: jax.Array
    moments: jax.Array
    class_means: jax.Array

    def solve(self, labels: jax.Array, alignment: ArrayLike) -> jax.Array:
        """The coefficients [L, C] for soft labels. The MMD term has rank C + 1: Woodbury's rule."""
        weighted = labels * self.free_weights[:, None]
        moments, counts = matmul(self.rows.T, weighted), jnp.sum(weighted, axis=0)
        gaps = moments - self.class_means * counts
        # A class counts by its size, and the overall means are compared in the target's own mix.
        gaps = jnp.concatenate([gaps, jnp.sum(gaps, axis=1, keepdims=True)], axis=1)
        gaps *= jnp.sqrt(alignment / (jnp.append(counts, jnp.sum(counts)) + 1e-6))
        inner = matmul(gaps.T, gaps) + jnp.eye(gaps.shape[1], dtype=gaps.dtype)
        plain = self.moments + moments
        return plain - matmul(gaps, cho_solve((cholesky(inner), True), matmul(gaps.T, plain)))

    def left_out(self, labels: jax.Array, coefficients: jax.Array) -> jax.Array:
        """Each anchor's outputs without its own guessed label, which would only confirm itself."""
        leverage = (jnp.sum(self.rows**2, axis=1) * jnp.minimum(self.free_weights, 1))[:, None]
        return (matmul(self.rows, coefficients) - leverage * labels) / (1 - leverage)


def _offsets(
    margins: jax.Array, weights: jax.Array, wanted: jax.Array, balance: ArrayLike, start: jax.Array
) -> jax.Array:
    """Sinkhorn's scaling of the classes towards the wanted shares: all the way at balance 1."""

    def rescale(_: int, offsets: jax.Array) -> jax.Array:
        shares = mean_row(jax.nn.softmax(margins + offsets), weights)
        return (offsets + jnp.log((wanted + 1e-9) / (shares + 1e-9))) * balance

    return jax.lax.fori_loop(0, SCALING_STEPS, rescale, start)


@on_arrays("neighbours", "iterations")
def fit(
    problem: Problem,
    *,
    neighbours: int = 6,
    iterations: int = 20,
    smoothing: Share = 0.3,
    alignment: NonNegative = 0.6,
    balance: Share = 0.88,
    own_shares: Share = 0.0,
    regularization: Positive = 1.0,
) -> Fit:
    """Graph: self-training of a kernel ridge, smoothed over the target's nearest neighbours.

    Each round predicts every target row from all other rows, smooths that over the graph,
    sharpens it, and scales it towards the expected class shares. Known shares are met in full.

    The data is given as to `Problem.of`.

    Args:
      neighbours: Of each target row, in the graph.
      iterations: The number of rounds.
      smoothing: The neighbours' part in a row's outputs. Traced, as are all that follow.
      alignment: The weight of the MMD between the domains' outputs, overall and in each class.
      balance: How firmly the expected shares are held, from 0 (not at all) to 1.
      own_shares: 0 expects the source's shares, and 1 those that it predicts before any round.
      regularization: The ridge for 1,500 rows in all. It follows their number, up to fourfold.

    Returns:
      A `Fit` whose `details` holds the predicted `target_shares`.
    """
    if min(iterations, neighbours) < 1:
        raise ShiftaxError("iterations and neighbours must be at least 1.")
    classes, sources = problem.num_classes or 0, len(problem.source_y)
    given = TrainingSet.of(problem)
    pooled, counts = problem.pooled()
    basis = Nystrom.of(pooled, counts, jnp.sqrt(spread(pooled, counts)), LANDMARKS)
    places, is_used = evenly_spaced(problem.target_weights, ANCHORS)
    anchors, weights = problem.target_x[places], problem.target_weights[places] * is_used
    is_labelled = jnp.asarray(problem.is_labelled)[places]

    def features(x: jax.Array) -> jax.Array:
        return jnp.pad(basis.features(x), ((0, 0), (0, 1)), constant_values=1)

    taught = sources if problem.target_y is None else len(pooled)
    labelled, rows = jnp.split(features(jnp.concatenate([pooled[:taught], anchors])), [taught])
    one_hot = jax.nn.one_hot(given.labels, classes, dtype=pooled.dtype)
    members = (one_hot * given.weights[:, None])[:taught]
    moments, free_weights = matmul(labelled.T, members), weights * ~is_labelled
    gram = matmul(labelled.T * given.weights[:taught], labelled)
    regularization *= jnp.clip(jnp.sum(counts) / _ROWS_FOR_UNIT_RIDGE, 0.25, 4)
    gram += regularization * jnp.eye(len(gram), dtype=gram.dtype)
    first = matmul(rows, cho_solve((cholesky(gram), True), moments))

    factor = cholesky(gram + matmul(rows.T * free_weights, rows))
    class_means = matmul(labelled[:sources].T, shares_of(members[:sources]))
    whitened = solve_triangular(factor, jnp.hstack([rows.T, moments, class_means]), lower=True)
    by_column, *by_class = jnp.split(whitened, [len(rows), len(rows) + classes], axis=1)
    ridge = _Ridge(by_column.T, free_weights, *by_class)

    graph, never = Graph.of(anchors, weights, neighbours), never_if_absent(one_hot, given.weights)
    wanted = problem.target_shares
    if wanted is None:
        own = mean_row(
            jax.nn.softmax(SHARPNESS[0] * first / _lead(first, weights) + never), weights
        )
        wanted = own_shares * own + (1 - own_shares) * shares_of(jnp.sum(members, axis=0))
    else:
        balance = 1.0

    def next_round(state: tuple, sharpness: jax.Array) -> tuple[tuple, None]:
        outputs, offsets = state[:2]
        outputs = jnp.where(is_labelled[:, None], one_hot[sources + places], outputs)
        smooth = graph.smoothed(outputs, weights, smoothing)
        scale = sharpness / _lead(smooth, weights)
        offsets = _offsets(scale * smooth + never, weights, wanted, balance, offsets)
        labels = jax.nn.softmax(scale * smooth + never + offsets)
        coefficients = ridge.solve(labels, alignment)
        state = ridge.left_out(labels, coefficients), offsets, coefficients, smooth, scale, labels
        return state, None

    start = (first, jnp.zeros_like(never), moments, first, jnp.ones_like(first[0, 0]), first)
    ramp = jnp.linspace(*SHARPNESS, iterations, dtype=pooled.dtype)
    (_, offsets, coefficients, smooth, scale, labels), _ = jax.lax.scan(next_round, start, ramp)

    coefficients = solve_triangular(factor, coefficients, lower=True, trans="T")
    coefficients *= scale * (1 - smoothing)
    machine = basis.machine(coefficients[:-1], coefficients[-1] + offsets + never)
    values = scale * smoothing * smooth
    head = Smoothed(machine, anchors, weights, values, graph.reach, graph.nearest.shape[1])
    shares = TargetShares(mean_row(labels, weights))
    return Fit((), (), head, head.predict(problem.target_x), shares, given)


def _lead(outputs: jax.Array, weights: jax.Array) -> jax.Array:
    """How far a typical row's best class is above its mean."""
    leads = jnp.max(outputs, axis=1) - jnp.mean(outputs, axis=1)
    return jnp.sqrt(mean_row(leads**2, weights) + 1e-8)
