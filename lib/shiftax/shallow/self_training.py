"""Class-balanced self-training: retrain on the source and the surest target rows."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.errors import ShiftaxError
from shiftax.shallow import selection
from shiftax.shallow.classifiers import Classifier, LogisticRegression, class_balanced
from shiftax.shallow.contract import Fit, as_arrays, predict_proba, transform

__all__ = ["fit", "predict_proba", "transform"]


class TrainingSet(NamedTuple):
    """The labels and weights of the last round, over the source rows and then the target's."""

    labels: jax.Array
    weights: jax.Array


@functools.partial(jax.jit, static_argnames=("num_classes", "iterations"))
def fit(
    source_x: ArrayLike,
    source_y: ArrayLike,
    target_x: ArrayLike,
    *,
    num_classes: int,
    iterations: int = 10,
    balance: ArrayLike = 1.0,
    balance_classes: bool = True,
    classifier: Classifier = LogisticRegression(),
) -> Fit:
    """Trains on the source, then `iterations` more times with a growing part of the target.

    In round i, each class takes its most confident target rows, up to i / `iterations` of its
    quota. With `balance` = 1 the quotas are equal, which assumes a balanced target. With 0 they
    are the predicted counts. With `balance_classes`, every class weighs the same in training.

    The `details` of the result hold the last round's `labels` and `weights`.
    """
    source_x, source_y, target_x = as_arrays(source_x, source_y, target_x)
    if iterations < 1:
        raise ShiftaxError(f"iterations must be at least 1, not {iterations}.")
    pooled = jnp.concatenate([source_x, target_x])
    present = jnp.sum(jnp.bincount(source_y, length=num_classes) > 0)

    def retrain(iteration: jax.Array, previous: Fit) -> Fit:
        confidence = jnp.max(jax.nn.softmax(previous.classifier.margins(target_x)), axis=1)
        ranks, predicted = selection.ranks_in_class(confidence, previous.target_labels)
        quotas = balance * len(target_x) / present + (1 - balance) * predicted
        taken = ranks < quotas * iteration / iterations

        labels = jnp.concatenate([source_y, previous.target_labels])
        used = jnp.concatenate([jnp.ones(len(source_y), bool), taken]).astype(pooled.dtype)
        weights = jnp.where(balance_classes, class_balanced(labels, used, num_classes), used)
        trained = classifier.fit(pooled, labels, num_classes=num_classes, weights=weights)
        return Fit((), (), trained, trained.predict(target_x), TrainingSet(labels, weights))

    # Round 0 takes no target row, so it may start from a blank classifier.
    labels, weights = jnp.zeros(len(pooled), jnp.int32), jnp.zeros(len(pooled), pooled.dtype)
    train = functools.partial(classifier.fit, num_classes=num_classes)
    blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(train, pooled, labels))
    start = Fit((), (), blank, labels[len(source_y) :], TrainingSet(labels, weights))
    return jax.lax.fori_loop(0, iterations + 1, retrain, start)
