"""The classifiers that a shallow method can end in.

Each is a pytree of its settings, so `vmap` sweeps `cost`. Its `fit` takes features [n, d],
labels [n] in 0..C−1 and optional row weights [n]. A row of weight 0 counts for nothing, and a
class with no weight is never predicted. What `fit` returns has `predict(x)` and `margins(x)`.

A pure `predict_proba` is the softmax of the margins, and is not calibrated. For 1-NN those are the
scaled negative squared distances to each class, and a tie goes to the lowest class.
"""

import dataclasses
import functools
from typing import ClassVar

import chex
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.kernels import as_float, in_blocks, matmul, mean_row, spread
from shiftax.pytrees import pytree, static
from shiftax.shallow.linalg import convex

__all__ = ["ExtremeLearningMachine", "LinearSVM", "LogisticRegression", "NearestNeighbour"]

_jit_fit = functools.partial(jax.jit, static_argnames="num_classes")


@pytree
class Neighbours:
    """Training rows about their centre. `lengths` is squared, and infinite for unused rows."""

    centre: jax.Array
    rows: jax.Array
    lengths: jax.Array
    labels: jax.Array
    temperature: jax.Array
    num_classes: int = static()

    def _distances(self, x: jax.Array) -> jax.Array:
        """Squared distances [training rows, queries], less each query's own squared length."""
        return self.lengths[:, None] - 2 * matmul(self.rows, (x - self.centre).T)

    def predict(self, x: jax.Array) -> jax.Array:
        # A sweep's members take turns, since all their distances together overflow the CPU's cache.
        one_by_one = jax.custom_batching.sequential_vmap(Neighbours._nearest_labels)
        return one_by_one(*jax.lax.stop_gradient((self, x)))

    def _nearest_labels(self, x: jax.Array) -> jax.Array:
        def nearest(queries: jax.Array) -> jax.Array:
            # Two minima vectorise where argmin does not, and a tie goes to the lowest class.
            distances = self._distances(queries)
            is_nearest = distances == jnp.min(distances, axis=0)
            labels = self.labels[:, None].astype(distances.dtype)
            return jnp.min(jnp.where(is_nearest, labels, self.num_classes - 1), axis=0)

        return in_blocks(nearest, x).astype(jnp.int32)

    def margins(self, x: jax.Array) -> jax.Array:
        def by_class(queries: jax.Array) -> jax.Array:
            nearest = jax.ops.segment_min(self._distances(queries), self.labels, self.num_classes)
            return (jnp.min(nearest, axis=0) - nearest).T / self.temperature

        return in_blocks(by_class, x)

    def times(self, factor: float) -> "Neighbours":
        return dataclasses.replace(self, temperature=self.temperature / factor)


@pytree
class Linear:
    weights: jax.Array
    bias: jax.Array

    def predict(self, x: jax.Array) -> jax.Array:
        return jnp.argmax(self.margins(x), axis=1).astype(jnp.int32)

    def margins(self, x: jax.Array) -> jax.Array:
        return matmul(x, self.weights) + self.bias

    def times(self, factor: ArrayLike) -> "Linear":
        return Linear(self.weights * factor, self.bias * factor)


@pytree
class RandomLayer:
    hidden: Linear
    output: Linear

    def predict(self, x: jax.Array) -> jax.Array:
        return self.output.predict(jnp.tanh(self.hidden.margins(x)))

    def margins(self, x: jax.Array) -> jax.Array:
        return self.output.margins(jnp.tanh(self.hidden.margins(x)))


def class_balanced(labels: jax.Array, weights: jax.Array, num_classes: int) -> jax.Array:
    """Rescales row weights, keeping their sum, so that each class present has an equal part."""
    totals = jnp.bincount(labels, weights, length=num_classes)
    part = jnp.sum(weights) / jnp.sum(totals > 0)
    return weights * part / jnp.where(totals > 0, totals, 1)[labels]


def _rows(x: ArrayLike, weights: ArrayLike | None) -> tuple[jax.Array, jax.Array]:
    x = as_float(x)
    weights = jnp.ones(len(x), x.dtype) if weights is None else jnp.asarray(weights, x.dtype)
    chex.assert_rank([x, weights], [2, 1])
    chex.assert_equal_shape_prefix([x, weights], 1)
    return x, weights


def never_if_absent(one_hot: jax.Array, weights: jax.Array) -> jax.Array:
    """A margin offset [C]: minus infinity for each class that has no weight."""
    present = matmul(weights, one_hot) > 0
    return jnp.where(present | ~jnp.any(present), 0, -jnp.inf).astype(one_hot.dtype)


@pytree
class NearestNeighbour:
    """The label of the nearest training row. Weights matter only by being zero or not."""

    name: ClassVar[str] = "nearest_neighbour"

    @_jit_fit
    def fit(
        self, x: ArrayLike, y: ArrayLike, *, num_classes: int, weights: ArrayLike | None = None
    ) -> Neighbours:
        x, weights = _rows(x, weights)
        centre, variance = mean_row(x, weights), spread(x, weights)
        lengths = jnp.where(weights > 0, jnp.sum((x - centre) ** 2, axis=1), jnp.inf)
        return Neighbours(centre, x - centre, lengths, jnp.asarray(y), variance / 10, num_classes)


@pytree
class LinearSVM:
    """LIBLINEAR's default: one against the rest, squared hinge, with the bias penalised."""

    name: ClassVar[str] = "svm"
    cost: ArrayLike = 1.0

    @_jit_fit
    def fit(
        self, x: ArrayLike, y: ArrayLike, *, num_classes: int, weights: ArrayLike | None = None
    ) -> Linear:
        x, weights = _rows(x, weights)
        one_hot = jax.nn.one_hot(y, num_classes, dtype=x.dtype)
        signs = 2 * one_hot.T - 1
        matrix, bias = convex.minimise(
            lambda margins: -2 * signs * jnp.maximum(1 - signs * margins, 0),
            x,
            jnp.asarray(self.cost * weights, x.dtype),
            outputs=num_classes,
            penalise_bias=True,
        )
        return Linear(matrix, bias + never_if_absent(one_hot, weights))


@pytree
class LogisticRegression:
    """Multinomial, with scikit-learn's objective: `cost` is its C, and the bias is free."""

    name: ClassVar[str] = "logistic"
    cost: ArrayLike = 1.0

    @_jit_fit
    def fit(
        self, x: ArrayLike, y: ArrayLike, *, num_classes: int, weights: ArrayLike | None = None
    ) -> Linear:
        x, weights = _rows(x, weights)
        one_hot = jax.nn.one_hot(y, num_classes, dtype=x.dtype)
        never = never_if_absent(one_hot, weights)
        # Two classes share one weight vector there, whose penalty is twice that of its halves.
        cost = jnp.where(jnp.sum(never == 0) == 2, 0.5, 1) * self.cost
        matrix, bias = convex.minimise(
            lambda margins: jax.nn.softmax(margins + never[:, None], axis=0) - one_hot.T,
            x,
            (cost * weights).astype(x.dtype),
            outputs=num_classes,
            penalise_bias=False,
        )
        return Linear(matrix, bias + never)


@pytree
class ExtremeLearningMachine:
    """A random tanh layer of `width` units, then ridge regression with the ridge 1 / `cost`."""

    name: ClassVar[str] = "elm"
    seed: ArrayLike
    cost: ArrayLike = 1.0
    width: int = static(default=1000)

    @_jit_fit
    def fit(
        self, x: ArrayLike, y: ArrayLike, *, num_classes: int, weights: ArrayLike | None = None
    ) -> RandomLayer:
        x, weights = _rows(x, weights)
        centre, variance = mean_row(x, weights), spread(x, weights)
        draws = jax.random.normal(jax.random.key(self.seed), (x.shape[1] + 1, self.width), x.dtype)
        matrix = draws[:-1] * jax.lax.rsqrt(variance)
        hidden = Linear(matrix, draws[-1] - matmul(centre, matrix))

        units = jnp.tanh(hidden.margins(x))
        one_hot = jax.nn.one_hot(y, num_classes, dtype=x.dtype)
        weighted = (units * weights[:, None]).T
        gram = matmul(weighted, units) + jnp.eye(self.width, dtype=x.dtype) / self.cost
        output = jnp.linalg.solve(gram, matmul(weighted, 2 * one_hot - 1)).astype(x.dtype)
        return RandomLayer(hidden, Linear(output, never_if_absent(one_hot, weights)))


Classifier = NearestNeighbour | LinearSVM | LogisticRegression | ExtremeLearningMachine
