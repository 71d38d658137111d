"""Class-balanced self-training: retrain on the source and the surest target rows."""

import functools

import jax
import jax.numpy as jnp

from shiftax.errors import ShiftaxError
from shiftax.problem import Problem
from shiftax.settings import Share
from shiftax.shallow import selection
from shiftax.shallow.classifiers import Classifier, LogisticRegression, class_balanced
from shiftax.shallow.stages import Fit, TrainingSet, on_arrays, predict_proba, transform

__all__ = ["fit", "predict_proba", "transform"]


@on_arrays("iterations")
def fit(
    problem: Problem,
    *,
    iterations: int = 10,
    balance: Share = 1.0,
    balance_classes: bool = True,
    classifier: Classifier = LogisticRegression(),
) -> Fit:
    """Self-training: retrains on the source and a growing part of the target.

    >>> import numpy as np
    >>> source, labels = np.array([[0.0, 1], [1, 1], [4, 0], [5, 0]]), np.array([0, 0, 1, 1])
    >>> fitted = fit(source, labels, source + 0.1, num_classes=2)
    >>> fitted.target_labels.tolist()
    [0, 0, 1, 1]

    The data is given as to `Problem.of`.

    Args:
      iterations: The number of rounds. In round i, each class takes its most confident target
        rows, up to i / `iterations` of its quota.
      balance: At 1 the quotas are equal, which assumes a balanced target, or follow the target's
        shares if those are known. At 0 they are the predicted counts. Traced.
      balance_classes: Whether every class weighs the same in training. Traced.
      classifier: What is trained in each round.

    Returns:
      A `Fit` whose `details` holds the last round's `labels` and `weights`.
    """
    if iterations < 1:
        raise ShiftaxError(f"iterations must be at least 1, not {iterations}.")
    classes, counts = problem.num_classes or 0, problem.target_weights
    pooled, given, rows = problem.pooled()[0], TrainingSet.of(problem), len(problem.source_y)
    present = jnp.bincount(problem.source_y, problem.source_weights, length=classes) > 0
    even = jnp.full(classes, jnp.sum(counts) / jnp.sum(present))
    wanted = even if problem.target_shares is None else problem.target_shares * jnp.sum(counts)
    train = functools.partial(classifier.fit, pooled, num_classes=classes)

    def retrain(iteration: jax.Array, previous: Fit) -> Fit:
        guesses = previous.target_labels
        confidence = jnp.max(jax.nn.softmax(previous.classifier.margins(problem.target_x)), axis=1)
        ahead, predicted = selection.ranks_in_class(confidence, guesses, counts)
        quotas = (balance * wanted[guesses] + (1 - balance) * predicted) * iteration / iterations
        taken = jnp.clip(jnp.ceil(quotas) - ahead, 0, counts)

        labels = given.labels.at[rows:].add(jnp.where(problem.is_labelled, 0, guesses))
        used = given.weights.at[rows:].add(jnp.where(problem.is_labelled, 0, taken))
        weights = jnp.where(balance_classes, class_balanced(labels, used, classes), used)
        trained, training = train(labels, weights=weights), TrainingSet(labels, weights)
        return Fit((), (), trained, trained.predict(problem.target_x), training, training)

    # Round 0 takes no target row, so it may start from a blank classifier.
    blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(train, given.labels, weights=given.weights))
    start = Fit((), (), blank, given.labels[rows:], given, given)
    return jax.lax.fori_loop(0, iterations + 1, retrain, start)
