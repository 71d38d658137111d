"""Learns from a few target labels: member weights, a residual Gaussian process and a forest."""

from typing import NamedTuple

import numpy as np
import scipy.special

from shiftax.diagnostics import calibration, validation
from shiftax.pipeline import MemberOutputs
from shiftax.problem import Problem
from shiftax.pytrees import pytree
from shiftax.shallow.heads.trees import Forest, Trees

# These constants were developed on the suites of real tables, with experiments/label_study.py.
FOLDS = 10
NEIGHBOURS = 7
# A member's log-weight is halved, and rises by this for each label that it gets right.
CREDIT = 0.5
# The variance of a label's noise. In regression it is a multiple of the source's error.
CLASS_NOISE, REGRESSION_NOISE = 0.15, 2.0
# The label-free ensemble has at most this part of a probability, and less past so many labels.
MOST_LABEL_FREE, _FEW_LABELS = 0.6, 20
# The Gaussian process has this part of the rest, and the forest the other.
PROCESS_PART = 0.53
# It is added to both error rates, so that their ratio is defined where there is no error.
_ERROR_FLOOR = 0.02
# In the forest, the labelled rows together weigh at least this part of the source.
LABELLED_WEIGHT = 0.2
_FOREST_FOLDS, _TREES_IN_A_FOLD = 4, 8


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
      offset: A constant. Among classes it corrects the class shares.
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


FOR_CLASSES = Kernel(offset=0.2, nearby=0.12, width=0.4, alike=0.2, gain=0, differences=0)
FOR_REGRESSION = Kernel(offset=1, nearby=0.1, width=2, alike=0, gain=0.1, differences=0.5)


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
    labels = problem.target_y[is_labelled]

    def fit_to(rows: np.ndarray) -> Correction:
        if problem.num_classes:
            hits = np.sum(outputs[:, rows].argmax(axis=2) == labels[rows], axis=1)
            weights = scipy.special.softmax(np.log(members.weights + 1e-4) / 2 + CREDIT * hits)
            kernel, noise = FOR_CLASSES, CLASS_NOISE
            wanted = np.eye(problem.num_classes)[labels[rows]]
        else:
            weights, wanted = members.weights, labels[rows, None]
            kernel, noise = FOR_REGRESSION, REGRESSION_NOISE * source_error + 1e-6
        inputs = kernel.inputs(MemberOutputs(outputs[:, rows], weights), embeddings[rows])
        covariance = kernel(inputs, inputs) + noise * np.eye(len(wanted))
        coefficients = np.linalg.solve(covariance, wanted - inputs.outputs)
        return Correction(embedding, kernel, weights, inputs, coefficients)

    held_out = members._replace(outputs=outputs).pooled()
    folds = validation.stratified_folds(labels, FOLDS)
    for fold in np.unique(folds) if len(labels) > 1 else ():
        held = folds == fold
        held_out[held] = fit_to(~held).at_embeddings(outputs[:, held], embeddings[held])
    return fit_to(folds >= 0), held_out


def forest_inputs(x: np.ndarray, features: np.ndarray, *, is_target: bool) -> np.ndarray:
    """The rows as given and as adapted, and a column that tells the domains apart."""
    return np.c_[x, features, np.full(len(x), is_target)]


def fit_forest(
    problem: Problem, source_features: np.ndarray, features: np.ndarray, seed: int
) -> tuple[Forest, np.ndarray]:
    """Trains a forest on the source and the k labelled rows, so it can learn any class of theirs.

    Also gives the labelled rows' out-of-fold probabilities, [k, C].
    """
    is_labelled, rows = problem.is_labelled, len(problem.source_y)
    labelled = forest_inputs(problem.target_x[is_labelled], features[is_labelled], is_target=True)
    x = np.r_[forest_inputs(problem.source_x, source_features, is_target=False), labelled]
    y = np.r_[problem.source_y, problem.target_y[is_labelled]]
    each = max(LABELLED_WEIGHT * rows / len(labelled), 1) * problem.source_weights.mean()

    def fit_to(is_used: np.ndarray, trees: int) -> Forest:
        weights = np.r_[problem.source_weights, each * is_used]
        return Trees(seed, trees).fit(x, y, num_classes=problem.num_classes, weights=weights)

    held_out = np.zeros((len(labelled), problem.num_classes or 0))
    folds = validation.stratified_folds(y[rows:], _FOREST_FOLDS)
    for fold in np.unique(folds):
        held = folds == fold
        held_out[held] = fit_to(~held, _TREES_IN_A_FOLD).outputs(labelled[held])
    return fit_to(folds >= 0, 48), held_out


def label_free_part(is_wrong: np.ndarray, source_accuracy: float) -> float:
    """The label-free ensemble's part in `mixed`, from which of the k labelled rows it gets wrong.

    If it errs no more than on the source, a label that disagrees is likelier noise than shift.
    """
    ratio = (1 - source_accuracy + _ERROR_FLOOR) / (is_wrong.mean() + _ERROR_FLOOR)
    return float(MOST_LABEL_FREE * min(ratio, 1) * min(_FEW_LABELS / len(is_wrong), 1) ** 0.5)


def mixed(
    corrected: np.ndarray,
    forest: np.ndarray,
    label_free: np.ndarray,
    part: float,
    is_new: np.ndarray,
) -> np.ndarray:
    """A class that the source lacks gets the greater of its first two probabilities, undiluted."""
    learned = PROCESS_PART * corrected + (1 - PROCESS_PART) * forest
    mixture = (1 - part) * learned + part * label_free
    new = np.maximum(corrected, forest) * is_new
    others = calibration.normalised(mixture * ~is_new + 1e-12)
    return calibration.normalised(new + others * np.maximum(1 - new.sum(axis=1, keepdims=True), 0))
