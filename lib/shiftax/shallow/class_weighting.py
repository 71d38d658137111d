"""Partial domain adaptation, where the target lacks some classes (after Cao et al. 2018)."""

import dataclasses

import jax
import jax.numpy as jnp

from shiftax.kernels import as_counts, mean_row, shares_of
from shiftax.problem import Problem
from shiftax.settings import Share
from shiftax.shallow.classifiers import Classifier, LogisticRegression, class_balanced
from shiftax.shallow.graph import ANCHORS
from shiftax.shallow.heads.kernel import evenly_spaced
from shiftax.shallow.heads.neighbour_graph import Graph
from shiftax.shallow.stages import (
    Fit,
    TargetShares,
    TrainingSet,
    on_arrays,
    predict_proba,
    transform,
)

__all__ = ["fit", "predict_proba", "transform"]

NEIGHBOURS, ROUNDS = 10, 10
# Each round raises the probabilities to this power, before and after it smooths them.
SHARPNESS = 2


@on_arrays()
def fit(
    problem: Problem,
    *,
    strength: Share = 0.7,
    smoothing: Share = 0.8,
    classifier: Classifier = LogisticRegression(),
) -> Fit:
    """Class weighting: fades the classes that the target lacks, for partial domain adaptation.

    Each round multiplies the target's probabilities by a power of their mean, smooths them over the
    neighbour graph and sharpens them. The head is then trained again, on the source weighted by
    those class shares and on the pseudo-labelled target.

    The data is given as to `Problem.of`.

    Args:
      strength: The power of the mean probabilities. Traced.
      smoothing: The neighbours' part in a row's probabilities. Traced.
      classifier: What is trained.

    Returns:
      A `Fit` whose `details` holds the estimated `target_shares`.
    """
    num_classes = problem.num_classes or 0
    balanced = class_balanced(problem.source_y, problem.source_weights, num_classes)
    first = Fit.train(problem, classifier, source_weights=balanced)
    places, is_used = evenly_spaced(problem.target_weights, ANCHORS)
    anchors, weights = problem.target_x[places], problem.target_weights[places] * is_used
    graph, margins = Graph.of(anchors, weights, NEIGHBOURS), first.classifier.margins(anchors)
    # A small target says little of its shares, and each of its rows is a neighbour of most others.
    trust = jnp.minimum(jnp.sum(as_counts(weights)) / (3 * NEIGHBOURS), 1)
    strength, smoothing = trust * strength, trust * smoothing

    def next_round(_: int, labels: jax.Array) -> jax.Array:
        offsets = strength * jnp.log(mean_row(labels, weights) + 1e-9)
        weighted = jax.nn.softmax(SHARPNESS * margins + offsets)
        smooth = graph.smoothed(weighted, weights, smoothing)
        return shares_of(smooth.T**SHARPNESS).T

    labels = jax.lax.fori_loop(0, ROUNDS, next_round, jax.nn.softmax(margins))
    shares, rows = mean_row(labels, weights), len(problem.source_y)
    given = TrainingSet.of(
        problem, balanced * ((shares / jnp.max(shares)) ** trust)[problem.source_y]
    )
    is_free = is_used & ~jnp.asarray(problem.is_labelled)[places]
    training = TrainingSet(
        given.labels.at[rows + places].add(
            is_free * labels.argmax(axis=1).astype(given.labels.dtype)
        ),
        given.weights.at[rows + places].add(is_free * weights),
    )
    head = classifier.fit(
        problem.pooled()[0], training.labels, num_classes=num_classes, weights=training.weights
    )
    return dataclasses.replace(
        first,
        classifier=head,
        target_labels=head.predict(problem.target_x),
        details=TargetShares(shares),
        training=training,
    )
