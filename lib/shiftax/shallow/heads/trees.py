"""scikit-learn's extremely randomised trees as a head, kept as plain arrays."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse

from shiftax.runtime import threads

NUM_TREES = 64
# This bounds a saved model at about 10 MB, however long the table.
_MAX_LEAVES = 2048


@dataclasses.dataclass(frozen=True)
class Forest:
    """The nodes of all trees. A leaf has the column −1, and what it predicts is a sparse row.

    Attributes:
      roots: Each tree's first node.
      columns, thresholds: A row goes to a node's first child unless its value is greater.
      children: [nodes, 2].
      values, value_columns, starts: The leaves' predictions, as the three arrays of a CSR matrix.
      width: The number of outputs.
    """

    roots: np.ndarray
    columns: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    values: np.ndarray
    value_columns: np.ndarray
    starts: np.ndarray
    width: int

    def outputs(self, x: np.ndarray) -> np.ndarray:
        """Class probabilities [n, C], or numbers [n, 1]: the mean over the trees."""
        cells, trees = np.ravel(x.astype(np.float32)), len(self.roots)
        nodes, children = np.tile(self.roots, len(x)), self.children.ravel()
        moving = np.arange(len(nodes))
        while len(moving := moving[self.columns[nodes[moving]] >= 0]):
            at = nodes[moving]
            value = cells[moving // trees * x.shape[1] + self.columns[at]]
            nodes[moving] = children[2 * at + (value > self.thresholds[at])]
        reached = (np.full(len(nodes), 1 / trees), nodes, np.arange(len(x) + 1) * trees)
        return (
            scipy.sparse.csr_array(reached, (len(x), len(self.columns))) @ self._leaves()
        ).toarray()

    def apply(self, x: jax.Array) -> jax.Array:
        """`outputs` as a pure JAX function. It is piecewise constant, so its gradient is 0."""
        x, columns = jax.lax.stop_gradient(x), jnp.asarray(self.columns)

        def descend(nodes: jax.Array) -> jax.Array:
            values = jnp.take_along_axis(x, jnp.maximum(columns[nodes], 0), axis=1)
            sides = (values > jnp.asarray(self.thresholds)[nodes]).astype(int)
            return jnp.where(columns[nodes] < 0, nodes, jnp.asarray(self.children)[nodes, sides])

        roots = jnp.broadcast_to(self.roots, (x.shape[0], len(self.roots)))
        reached = jax.lax.while_loop(lambda nodes: jnp.any(columns[nodes] >= 0), descend, roots)
        return jnp.asarray(self._leaves().toarray())[reached].mean(axis=1)

    def _leaves(self) -> scipy.sparse.csr_array:
        shape = len(self.columns), self.width
        return scipy.sparse.csr_array((self.values, self.value_columns, self.starts), shape)


@dataclasses.dataclass(frozen=True)
class Trees:
    seed: Any
    count: int = NUM_TREES

    def fit(
        self, x: np.ndarray, y: np.ndarray, *, num_classes: int | None, weights: np.ndarray
    ) -> Forest:
        with threads.IMPORTING:
            from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

        used = weights > 0
        rows = np.asfortranarray(x[used], np.float32), y[used], weights[used].astype(np.float64)
        kind = ExtraTreeClassifier if num_classes else ExtraTreeRegressor
        limit = _MAX_LEAVES if used.sum() > _MAX_LEAVES else None
        seeds = np.random.default_rng(self.seed).integers(2**31, size=self.count)
        # More than the usual √d where columns are few, or noise would decide most splits.
        columns = x.shape[1]
        tried = max(columns**0.5, min(0.4 * columns, 12)) if num_classes else min(columns, 64)
        shape = {"max_features": max(round(tried), 1), "max_leaf_nodes": limit}
        blank = [kind(**shape, random_state=seed) for seed in seeds]
        with threads.Pool() as pool:
            trees = list(pool.map(functools.partial(_grown, rows, num_classes or 1), blank))
        split_on, thresholds, children, values = zip(*trees, strict=True)
        roots = np.cumsum([0, *map(len, split_on[:-1])], dtype=np.int32)
        joined = np.concatenate([one + root for one, root in zip(children, roots, strict=True)])
        leaves = scipy.sparse.vstack(values, format="csr")
        splits = np.concatenate(split_on), np.concatenate(thresholds), joined
        return Forest(roots, *splits, leaves.data, leaves.indices, leaves.indptr, num_classes or 1)


def _grown(rows: tuple, width: int, estimator: Any) -> tuple:
    """One tree's arrays. Its dense table of nodes × classes is dropped at once."""
    tree = estimator.fit(*rows, check_input=False).tree_
    is_leaf = tree.children_left < 0
    values = np.zeros((tree.node_count, width), np.float32)
    values[:, getattr(estimator, "classes_", [0])] = tree.value[:, 0] * is_leaf[:, None]
    columns = np.where(is_leaf, -1, tree.feature).astype(np.int32)
    children = np.stack([tree.children_left, tree.children_right], axis=1).astype(np.int32)
    return columns, tree.threshold.copy(), children, scipy.sparse.csr_array(values)
