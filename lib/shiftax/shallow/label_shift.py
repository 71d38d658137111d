"""Corrections for a changed class mix (Saerens et al. 2002; Lipton, Wang and Smola 2018)."""

import dataclasses
from typing import Literal, NamedTuple, get_args

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.errors import check_choice
from shiftax.kernels import as_counts, matmul, shares_of
from shiftax.problem import Problem
from shiftax.settings import NonNegative
from shiftax.shallow.classifiers import Classifier, LogisticRegression
from shiftax.shallow.heads import folds
from shiftax.shallow.stages import Fit, TrainingSet, on_arrays, predict_proba, transform

__all__ = ["fit", "predict_proba", "transform"]

Correction = Literal["em", "confusion"]
FOLDS = 5
_MAX_ROUNDS = 1000
_TOLERANCE = 1e-6


class Priors(NamedTuple):
    """The classes' shares of the target, and of the rows that the head was trained on."""

    target_shares: jax.Array
    source_shares: jax.Array


def likeliest_shares(
    likelihoods: jax.Array, counts: jax.Array, prior: jax.Array, prior_rows: ArrayLike
) -> jax.Array:
    """The shares q that maximise Σ countsᵢ log(likelihoodsᵢ·q) + prior_rows · prior·log q, by EM.

    `likelihoods` [m, C] is each row's chance under each class, up to a factor for the row.
    """
    likelihoods = likelihoods + jnp.finfo(prior.dtype).eps ** 2  # No row is impossible.

    def improve(state: tuple) -> tuple:
        shares, _, rounds = state
        expected = shares * matmul(counts / matmul(likelihoods, shares), likelihoods)
        return shares_of(expected + prior_rows * prior).astype(prior.dtype), shares, rounds + 1

    def is_moving(state: tuple) -> jax.Array:
        shares, previous, rounds = state
        return (jnp.max(jnp.abs(shares - previous)) > _TOLERANCE) & (rounds < _MAX_ROUNDS)

    return jax.lax.while_loop(is_moving, improve, (prior, prior + 1, jnp.array(0)))[0]


def confusion_matrix(problem: Problem, classifier: Classifier) -> jax.Array:
    """The chance of each prediction, given each class, on held-out source rows. [C, C]."""
    x, y, weights = problem.source_x, problem.source_y, problem.source_weights
    classes = problem.num_classes or 0

    def counted(is_held: jax.Array) -> jax.Array:
        trained = classifier.fit(x, y, num_classes=classes, weights=weights * ~is_held)
        blank = jnp.zeros((classes, classes), x.dtype)
        return blank.at[trained.predict(x), y].add(weights * is_held)

    return shares_of(jnp.sum(jax.lax.map(counted, folds.held_out(x, y, weights, FOLDS)), axis=0))


@on_arrays("correction")
def fit(
    problem: Problem,
    *,
    correction: Correction = "em",
    regularization: NonNegative = 1.0,
    classifier: Classifier = LogisticRegression(),
) -> Fit:
    """Label shift: estimates the target's class shares, and moves the predictions to suit them.

    Shares that are known are used as they are.

    The data is given as to `Problem.of`.

    Args:
      correction: "em" estimates them from the head's probabilities, which must be calibrated.
        "confusion" needs only its labels, and its mistakes on held-out source rows.
      regularization: The estimate counts this many more rows for each class, in the source's
        mix. Traced.
      classifier: What is trained on the source.

    Returns:
      A `Fit` whose `details` holds `target_shares` and `source_shares`.
    """
    check_choice("correction", correction, get_args(Correction))
    fitted, classes = Fit.train(problem, classifier), problem.num_classes or 0
    margins = fitted.classifier.margins(problem.target_x)
    prior = shares_of(jnp.bincount(*TrainingSet.of(problem), length=classes))
    divisor = jnp.where(prior > 0, prior, 1)

    shares = problem.target_shares
    if shares is None:
        if correction == "em":
            likelihoods = jax.nn.softmax(margins) / divisor
        else:
            likelihoods = confusion_matrix(problem, classifier)[fitted.target_labels]
        if problem.target_y is not None:
            given = jax.nn.one_hot(problem.target_y, classes, dtype=prior.dtype)
            likelihoods = jnp.where(problem.is_labelled[:, None], given, likelihoods)
        counts, prior_rows = as_counts(problem.target_weights), regularization * jnp.sum(prior > 0)
        shares = likeliest_shares(likelihoods, counts, prior, prior_rows)

    offsets = jnp.log(shares / divisor)
    labels = jnp.argmax(margins + offsets, axis=1).astype(jnp.int32)
    return dataclasses.replace(
        fitted, target_labels=labels, correction=offsets, details=Priors(shares, prior)
    )
