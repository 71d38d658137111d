"""Losses on the predictions for unlabelled rows: entropy, information maximisation and MCC."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.kernels import as_float, matmul
from shiftax.losses.batches import (
    WeightedRows,
    checked,
    checked_rows,
    ratio,
    weighted_mean,
    without_padding,
)


def entropy(logits: ArrayLike, *, weights: ArrayLike | None = None) -> jax.Array:
    """The mean over rows of the entropy of softmax(logits), in nats.

    From Grandvalet and Bengio, "Semi-supervised Learning by Entropy Minimization", NeurIPS 2004.
    One class for every row minimises it too, which `information_maximization` does not allow.

    >>> print(f"{entropy([[0.0, 0.0], [0.0, 99.0]]):.4f}")
    0.3466

    Args:
        logits: [n, classes]. A class may be ruled out with −∞.
        weights: Row weights, [n], as in `mmd`.
    """
    return _entropy(checked_rows("logits", logits, weights, "classes"))


def information_maximization(logits: ArrayLike, *, weights: ArrayLike | None = None) -> jax.Array:
    """The mean entropy of the predictions, minus the entropy of the mean prediction.

    It is minus the mutual information of row and class, so it lies between −ln(classes) and 0. From
    Liang et al., "Do We Really Need to Access the Source Data?", ICML 2020. It favours classes of
    equal size, and so does harm where they are not.

    >>> print(f"{information_maximization([[99.0, 0.0], [0.0, 99.0]]):.4f}")
    -0.6931

    Args:
        logits: [n, classes].
        weights: Row weights, [n], as in `mmd`.
    """
    return _information(checked_rows("logits", logits, weights, "classes"))


def minimum_class_confusion(
    logits: ArrayLike, *, temperature: ArrayLike = 2.5, weights: ArrayLike | None = None
) -> jax.Array:
    """How much of each class's probability is shared with other classes, from 0 to 1.

    With P = softmax(logits / temperature), and W holding each row's 1 + exp(−entropy), it scales
    the rows of PᵀWP to sum to 1, and gives the sum off the diagonal over the number of classes.
    From Jin et al., "Minimum Class Confusion for Versatile Domain Adaptation", ECCV 2020. No
    gradient flows through W. A class with no probability at all adds nothing.

    >>> print(f"{minimum_class_confusion([[0.0, 0.0], [0.0, 0.0]]):.4f}")
    0.5000

    Args:
        logits: [n, classes].
        temperature: Positive; may be traced.
        weights: Row weights, [n], as in `mmd`.
    """
    batch = checked_rows("logits", logits, weights, "classes")
    return _class_confusion(batch, checked("temperature", temperature))


def entropies(probabilities: jax.Array) -> jax.Array:
    """−Σ p·ln p over the last axis, with a finite gradient where p is 0."""
    floored = jnp.maximum(probabilities, jnp.finfo(probabilities.dtype).tiny)
    return -jnp.sum(probabilities * jnp.log(floored), axis=-1)


def entropy_weights(probabilities: jax.Array) -> jax.Array:
    """The row weights of MCC and CDAN, 1 + exp(−entropy), [n]. They have no gradient."""
    return 1 + jnp.exp(-entropies(jax.lax.stop_gradient(probabilities)))


def _softmax(logits: WeightedRows, temperature: ArrayLike = 1) -> WeightedRows:
    rows = without_padding(as_float(logits.rows), logits.weights)
    return WeightedRows(jax.nn.softmax(rows / jnp.asarray(temperature, rows.dtype)), logits.weights)


@jax.jit
def _entropy(logits: WeightedRows) -> jax.Array:
    return weighted_mean(entropies(_softmax(logits).rows), logits.weights)


@jax.jit
def _information(logits: WeightedRows) -> jax.Array:
    return _entropy(logits) - entropies(_softmax(logits).mean)


@jax.jit
def _class_confusion(logits: WeightedRows, temperature: jax.Array) -> jax.Array:
    batch = _softmax(logits, temperature)
    weights = batch.shares * entropy_weights(batch.rows)
    # A row of P sums to 1, so PᵀWP's row sums and diagonal need no classes × classes matrix.
    totals, diagonal = matmul(weights, batch.rows), matmul(weights, batch.rows**2)
    # The gradient divides by a total's square, which must not underflow.
    totals = jnp.where(totals < jnp.finfo(totals.dtype).tiny ** 0.5, 0, totals)
    return jnp.mean(ratio(totals - diagonal, totals))
