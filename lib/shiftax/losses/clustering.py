"""The two losses of Deng, Luo and Zhu, "Cluster Alignment with a Teacher", ICCV 2019."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.kernels import matmul, squared_distances
from shiftax.losses.batches import WeightedRows, checked, checked_rows
from shiftax.losses.discrepancy import conditional_mmd


def discriminative_clustering(
    features: ArrayLike, labels: ArrayLike, *, margin: ArrayLike, weights: ArrayLike | None = None
) -> jax.Array:
    """Draws the rows of one class together, and pushes those of different classes apart.

    The mean over all n² ordered pairs of d for a pair of one class and max(0, margin − d) for any
    other, where d is the squared distance, summed over the features. This is L_c of Deng et al.,
    "Cluster Alignment with a Teacher", ICCV 2019. An empty class has no pairs and adds nothing.

    >>> print(f"{discriminative_clustering([[0.0], [1.0], [3.0]], [0, 0, 1], margin=5.0):.4f}")
    0.4444

    Args:
        features: [n, d].
        labels: Classes or pseudo-labels, [n]. A negative label, such as −1, puts the row in no
            class: it is left out of the mean, like a row of weight 0.
        margin: The squared distance past which two classes stop repelling; may be traced.
        weights: Row weights, [n], as in `mmd`.
    """
    batch = checked_rows("features", features, weights, "features")
    return _clustering(batch, checked("labels", labels, len(batch.rows)), checked("margin", margin))


@jax.jit
def _clustering(batch: WeightedRows, labels: jax.Array, margin: jax.Array) -> jax.Array:
    weights = jnp.where(labels < 0, 0, 1 if batch.weights is None else batch.weights)
    batch = WeightedRows(batch.rows, weights)
    batch = batch.centred_on(batch.centre)
    distances = squared_distances(batch.rows, batch.rows)
    shortfall = jax.nn.relu(margin.astype(distances.dtype) - distances)
    costs = jnp.where(labels[:, None] == labels, distances, shortfall)
    return matmul(batch.shares, matmul(costs, batch.shares))


def centroid_alignment(
    source_features: ArrayLike,
    source_labels: ArrayLike,
    target_features: ArrayLike,
    target_labels: ArrayLike,
    *,
    num_classes: int,
    source_weights: ArrayLike | None = None,
    target_weights: ArrayLike | None = None,
) -> jax.Array:
    """The mean over classes of ‖source centroid − target centroid‖².

    This is L_a of Deng et al., "Cluster Alignment with a Teacher", ICCV 2019. As in their code, a
    class that is empty in either batch is left out of the mean. With no class left, the value and
    the gradient are 0.

    >>> source, target = [[0.0, 0.0], [2.0, 0.0], [0.0, 4.0]], [[1.0, 1.0], [0.0, 2.0]]
    >>> print(f"{centroid_alignment(source, [0, 0, 1], target, [0, 1], num_classes=3):.4f}")
    2.5000

    Features are [n, d] and [m, d], and labels [n] and [m]. Soft labels and row weights are as in
    `conditional_mmd`, of which this is the case with a linear kernel.
    """
    return conditional_mmd(
        source_features,
        source_labels,
        target_features,
        target_labels,
        num_classes=num_classes,
        kernel="linear",
        source_weights=source_weights,
        target_weights=target_weights,
    )
