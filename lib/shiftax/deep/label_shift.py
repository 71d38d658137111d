"""`reweight_classes`: each source batch is given the target's estimated mix of classes.

Matching two whole distributions forces rows into the wrong class when the classes' shares differ.
Weighted DAN (Yan et al. 2017) and importance-weighted DANN (Tachet des Combes et al. 2020) weigh
each source row by its class's share of the target over its share of the source. Here the batch is
resampled by those weights, so that no objective needs to know of them.

Each step draws the source's classes equally often before that. The target's shares are estimated
as three quarters the teacher's mean prediction on the target batch, and one quarter the source's
own shares, which keeps a class from vanishing. It cannot help a class that the network does not
recognise in the target at all.
"""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.deep.objective import Batch

# The network is trained toward its own estimate, so a class that it starts to miss could vanish.
# To prevent that, the source's shares make up this part of the estimate.
_SHRINKAGE = 0.25
_OF_SOURCE_ROWS = ("source", "source_labels", "source_inputs", "source_rows", "source_domains")


def balanced(
    labels: jax.Array, weights: ArrayLike | None, num_classes: int
) -> tuple[jax.Array, jax.Array]:
    """Row weights [n] under which a batch seldom lacks a class, and the classes' shares [C]."""
    weights = jnp.ones(len(labels)) if weights is None else jnp.asarray(weights, jnp.float32)
    totals = jax.ops.segment_sum(weights, labels, num_classes)
    return jnp.where(weights > 0, weights / totals[labels], 0), totals / totals.sum()


def resampled(batch: Batch, source_shares: jax.Array) -> Batch:
    """Repeats and drops source rows, so that the classes' shares follow the teacher's mean."""
    labels, count = batch.source_labels, len(batch.source_labels)
    predicted = batch.teacher_probabilities.mean(axis=0)
    shares = (1 - _SHRINKAGE) * predicted + _SHRINKAGE * source_shares
    weights = shares[labels] / jnp.bincount(labels, length=len(shares))[labels]
    # Systematic resampling in the order of the classes puts each class's count within 1 of its aim.
    order = jnp.argsort(labels)
    ends = jnp.cumsum(weights[order])
    starting, shuffling = jax.random.split(jax.random.fold_in(batch.key, count))
    start = jax.random.uniform(starting, dtype=jnp.float32)
    places = jnp.searchsorted(ends, (start + jnp.arange(count)) / count * ends[-1])
    # The linear estimator of MMD pairs neighbouring rows, so they must not stay sorted.
    rows = jax.random.permutation(shuffling, order[jnp.minimum(places, count - 1)])
    of_source = {name: getattr(batch, name) for name in _OF_SOURCE_ROWS}
    return batch._replace(**jax.tree.map(lambda x: x[rows], of_source))
