"""Losses on the logits of a domain discriminator, and gradient reversal."""

from typing import TypeVar

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.kernels import as_float
from shiftax.losses.batches import (
    checked,
    checked_if_given,
    checked_rows,
    weighted_mean,
    without_padding,
)

Tree = TypeVar("Tree")


def domain_classification(
    domain_logits: ArrayLike, domains: ArrayLike, *, weights: ArrayLike | None = None
) -> jax.Array:
    """The cross-entropy of a domain classifier: the mean of −log softmax(logits)[domain].

    From Tzeng et al., "Simultaneous Deep Transfer Across Domains and Tasks", ICCV 2015. It should
    train only the classifier, so compute the logits from `jax.lax.stop_gradient(features)`.
    A domain with no rows adds nothing.

    >>> print(f"{domain_classification([[0.0, 0.0], [0.0, 0.0]], [0, 1]):.4f}")
    0.6931

    Args:
        domain_logits: [n, 2].
        domains: Each row's true domain, 0 or 1, [n]. Any other value gives NaN.
        weights: Row weights, [n], as in `mmd`.
    """
    logits = checked_rows("domain_logits", domain_logits, weights, 2)
    return _classification(*logits, checked("domains", domains, len(logits.rows)))


@jax.jit
def _classification(logits: jax.Array, weights: jax.Array | None, domains: jax.Array) -> jax.Array:
    first, second = jax.nn.log_softmax(without_padding(as_float(logits), weights)).T
    domains = without_padding(domains, weights)
    chosen = jnp.where(domains == 0, first, jnp.where(domains == 1, second, jnp.nan))
    return weighted_mean(-chosen, weights)


def domain_confusion(domain_logits: ArrayLike, *, weights: ArrayLike | None = None) -> jax.Array:
    """The cross-entropy against a uniform guess: the mean of −½·Σ log softmax(logits).

    From Tzeng et al., "Simultaneous Deep Transfer Across Domains and Tasks", ICCV 2015. Its least
    value is ln 2. It should train only the features, so compute the logits with
    `jax.lax.stop_gradient` on the classifier's parameters.

    >>> print(f"{domain_confusion([[0.0, 0.0]]):.4f}")
    0.6931

    Args:
        domain_logits: [n, 2], for the rows of both domains.
        weights: Row weights, [n], as in `mmd`.
    """
    return _confusion(*checked_rows("domain_logits", domain_logits, weights, 2))


@jax.jit
def _confusion(logits: jax.Array, weights: jax.Array | None) -> jax.Array:
    log_probabilities = jax.nn.log_softmax(without_padding(as_float(logits), weights))
    return weighted_mean(-jnp.mean(log_probabilities, axis=1), weights)


def adversarial(
    source_logits: ArrayLike,
    target_logits: ArrayLike,
    *,
    target_confidence: ArrayLike | None = None,
    threshold: ArrayLike = 0.9,
    source_weights: ArrayLike | None = None,
    target_weights: ArrayLike | None = None,
) -> jax.Array:
    """A discriminator's binary cross-entropy, with the source as class 1.

    The mean of −log σ(logit) over source rows, plus the mean of −log(1 − σ(logit)) over confident
    target rows. With no confident row, it is the source term alone. Feed the discriminator
    `reverse_gradient(features)`, and one descent step trains it and trains the features to fool it.
    This is the loss of DANN (Ganin and Lempitsky, ICML 2015); the threshold is from Deng et al.,
    ICCV 2019.

    >>> print(f"{adversarial([0.0], [0.0, 9.0], target_confidence=[0.95, 0.5]):.4f}")
    1.3863

    Args:
        source_logits: [n].
        target_logits: [m].
        target_confidence: A teacher's top class probability for each target row, [m]; it gets no
            gradient. By default every row counts.
        threshold: The confidence that a row must exceed; may be traced.
        source_weights: Row weights, [n], as in `mmd`.
        target_weights: Row weights, [m].
    """
    source = checked("source_logits", source_logits, "rows")
    target = checked("target_logits", target_logits, "rows")
    return _adversarial(
        source,
        target,
        checked_if_given("target_confidence", target_confidence, len(target)),
        checked("threshold", threshold),
        checked_if_given("source_weights", source_weights, len(source)),
        checked_if_given("target_weights", target_weights, len(target)),
    )


@jax.jit
def _adversarial(
    source: jax.Array,
    target: jax.Array,
    confidence: jax.Array | None,
    threshold: jax.Array,
    source_weights: jax.Array | None,
    target_weights: jax.Array | None,
) -> jax.Array:
    def mean_softplus(logits: jax.Array, weights: jax.Array | None) -> jax.Array:
        return weighted_mean(jax.nn.softplus(without_padding(logits, weights)), weights)

    if confidence is not None:
        confident = as_float(confidence) > threshold
        target_weights = confident if target_weights is None else confident * target_weights
    source_term = mean_softplus(-as_float(source), source_weights)
    return source_term + mean_softplus(as_float(target), target_weights)


def reverse_gradient(x: Tree, scale: ArrayLike = 1.0) -> Tree:
    """The identity, with its derivative multiplied by −scale.

    From Ganin and Lempitsky, "Unsupervised Domain Adaptation by Backpropagation", ICML 2015.

    >>> print(jax.grad(lambda x: 3 * reverse_gradient(x, 0.5))(1.0))
    -1.5

    Args:
        x: An array of any shape, or a pytree of them.
        scale: A scalar, which may be traced and gets no gradient.
    """
    factor = checked("scale", scale)
    return jax.tree.map(lambda leaf: _reversed(leaf, factor), x)


# `optax.scale_gradient` is not used, so that the losses need only JAX.
@jax.custom_jvp
def _reversed(x: jax.Array, scale: jax.Array) -> jax.Array:
    return x


@_reversed.defjvp
def _reversed_jvp(
    primals: tuple[jax.Array, jax.Array], tangents: tuple[jax.Array, jax.Array]
) -> tuple[jax.Array, jax.Array]:
    (x, scale), (tangent, _) = primals, tangents
    if jnp.result_type(tangent) == jax.dtypes.float0:
        return x, tangent
    factor = -jax.lax.stop_gradient(scale)
    return _reversed(x, scale), (factor * tangent).astype(jnp.result_type(tangent))
