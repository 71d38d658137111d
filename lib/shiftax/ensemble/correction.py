"""Learns from a few target labels: the members' weights, and a Gaussian process on residuals.

Each label raises the weight of the members that got it right. A Gaussian process then corrects the
ensemble near the labelled rows, and where it predicted alike. At most 2,000 labels are used.

The label-free ensemble keeps up to 60% of each probability, times the ratio of its error on the
source to its error on the labels. If it errs no more than on the source, a label that disagrees is
likelier noise than shift. Past twenty labels its part falls with the square root of their number,
and it keeps none if the labels have a new class.

In regression the Gaussian process works alone. It corrects an offset, a gain, the members'
differences and a smooth remainder.
"""

from typing import NamedTuple

import numpy as np
import scipy.special

from shiftax.diagnostics import calibration, constants
from shiftax.methods.predictors import MemberOutputs
from shiftax.problem import Problem
from shiftax.pytrees import pytree
from shiftax.shallow.heads.folds import stratified_folds

FOLDS = 10
# Saved models rely on this value.
NEIGHBOURS = 7
# It is added to both error rates, so that their ratio is defined where there is no error.
_ERROR_FLOOR = 0.02


class KernelInputs(NamedTuple):
    """The Gaussian process's inputs for n rows.

    Attributes:
      outputs: The ensemble's outputs, [n, C].
      embeddings: The neighbour embeddings, [n, d].
      linear: In regression, the terms of a linear correction, [n, 1 + M].
    """

    outputs: np.ndarray
    embeddings: np.ndarray
    linear: np.ndarray


@pytree
class Kernel:
    """The prior covariance of the residuals: a sum of parts, each with its variance.

    Attributes:
      offset: A constant.
      nearby, width: exp(−d² / width) between neighbour embeddings.
      alike: exp(−2d²) between the ensemble's outputs.
      gain: In regression, linear in the ensemble's output.
      differences: In regression, linear in each member's difference from that output.
    """

    offset: float
    nearby: float
    width: float
    alike: float
    gain: float
    differences: float

    def inputs(self, members: MemberOutputs, embeddings: np.ndarray) -> KernelInputs:
        if members.outputs.shape[2] > 1:
            # The members are far too confident, which would leave the labels no say.
            outputs = members._replace(outputs=calibration.tempered(members.outputs, 0.5)).pooled()
            return KernelInputs(outputs, embeddings, outputs[:, :0])
        outputs = members.pooled()
        gaps = (members.outputs - outputs)[..., 0].T * np.sqrt(self.differences * members.weights)
        return KernelInputs(outputs, embeddings, np.hstack([np.sqrt(self.gain) * outputs, gaps]))

    def __call__(self, first: KernelInputs, second: KernelInputs) -> np.ndarray:
        from sklearn.metrics.pairwise import rbf_kernel

        alike = rbf_kernel(first.outputs, second.outputs, gamma=2)
        nearby = rbf_kernel(first.embeddings, second.embeddings, gamma=1 / self.width)
        linear = first.linear @ second.linear.T
        return self.offset + self.alike * alike + self.nearby * nearby + linear


@pytree
class NeighbourEmbedding:
    """Maps a row's features to the mean of `values` over its nearest `anchors`."""

    anchors: np.ndarray
    values: np.ndarray

    @staticmethod
    def fit(features: np.ndarray) -> "NeighbourEmbedding":
        """Two steps along the neighbour graph draw each cluster together."""
        spread = np.sqrt(features.var(axis=0).sum()) or 1
        one_step = NeighbourEmbedding(features, features / spread)
        return NeighbourEmbedding(features, one_step(features))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        from sklearn.neighbors import NearestNeighbors

        search = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(self.anchors)), algorithm="brute")
        return self.values[search.fit(self.anchors).kneighbors(features)[1]].mean(axis=1)


@pytree
class Correction:
    """The members' outputs under new weights, plus the posterior mean of their residuals.

    Attributes:
      embedding: Gives the neighbour embeddings.
      kernel: Of the Gaussian process.
      weights: The members' new weights, [M].
      labelled: The kernel's inputs at the k labelled rows.
      coefficients: (K + noise · I)⁻¹ · residuals, [k, C].
    """

    embedding: NeighbourEmbedding
    kernel: Kernel
    weights: np.ndarray
    labelled: KernelInputs
    coefficients: np.ndarray

    def __call__(self, outputs: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Corrects the members' outputs [M, n, C], given the rows' features [n, d]."""
        # A row that overflowed stays NaN, and is reported where the result is used.
        is_finite = np.isfinite(outputs).all(axis=(0, 2)) & np.isfinite(features).all(axis=1)
        result = np.full(outputs.shape[1:], np.nan)
        if is_finite.any():
            embeddings = self.embedding(features[is_finite])
            result[is_finite] = self.at_embeddings(outputs[:, is_finite], embeddings)
        return result

    def at_embeddings(self, outputs: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
        inputs = self.kernel.inputs(MemberOutputs(outputs, self.weights), embeddings)
        result = inputs.outputs + self.kernel(inputs, self.labelled) @ self.coefficients
        if result.shape[1] == 1:
            return result
        return calibration.normalised(np.maximum(result, 1e-3 / result.shape[1]))


def fit(
    problem: Problem, members: MemberOutputs, features: np.ndarray, source_error: float
) -> tuple[Correction, np.ndarray]:
    """Fits a correction to the problem's k target labels.

    Args:
      problem: It has target labels.
      members: The members' outputs on its target.
      features: The target's adapted features, [m, d].
      source_error: In regression, the mean squared error on held-out source rows.

    Returns:
      The correction, and the labelled rows' out-of-fold outputs, [k, C].
    """
    embedding, is_labelled = NeighbourEmbedding.fit(features), problem.is_labelled
    outputs, embeddings = members.outputs[:, is_labelled], embedding(features[is_labelled])
    labels = problem.given_labels

    def fit_to(rows: np.ndarray) -> Correction:
        if problem.num_classes:
            hits = np.sum(outputs[:, rows].argmax(axis=2) == labels[rows], axis=1)
            logits = np.log(members.weights + 1e-4) / 2 + constants.LOG_WEIGHT_PER_HIT * hits
            weights = scipy.special.softmax(logits)
            kernel, noise = Kernel(*constants.CLASS_KERNEL), constants.CLASS_NOISE
            wanted = np.eye(problem.num_classes)[labels[rows]]
        else:
            weights, wanted = members.weights, labels[rows, None]
            kernel = Kernel(*constants.REGRESSION_KERNEL)
            noise = constants.REGRESSION_NOISE * source_error + 1e-6
        inputs = kernel.inputs(MemberOutputs(outputs[:, rows], weights), embeddings[rows])
        covariance = kernel(inputs, inputs) + noise * np.eye(len(wanted))
        coefficients = np.linalg.solve(covariance, wanted - inputs.outputs)
        return Correction(embedding, kernel, weights, inputs, coefficients)

    held_out = members._replace(outputs=outputs).pooled()
    folds = stratified_folds(labels, FOLDS, problem.labelled_groups)
    for fold in np.unique(folds) if folds.any() else ():
        held = folds == fold
        held_out[held] = fit_to(~held).at_embeddings(outputs[:, held], embeddings[held])
    return fit_to(folds >= 0), held_out


def label_free_part(problem: Problem, label_free: np.ndarray, source_accuracy: float) -> float:
    """The part of each probability that the label-free ensemble keeps, given its outputs [m, C].

    If it errs no more on the labelled rows than on the source, a label that disagrees is likelier
    noise than shift. It keeps none if the labels have a new class, which it cannot predict.
    """
    labels = problem.given_labels
    if not problem.num_classes or not problem.source_shares[labels].all():
        return 0.0
    error = np.mean(label_free[problem.is_labelled].argmax(axis=1) != labels)
    ratio = min((1 - source_accuracy + _ERROR_FLOOR) / (error + _ERROR_FLOOR), 1)
    return constants.MOST_LABEL_FREE * ratio * min(constants.FEW_LABELS / len(labels), 1) ** 0.5
