"""What a vote learns from a few target labels: whom to trust, the class mix, and local mends."""

import dataclasses
from typing import NamedTuple

import numpy as np
import scipy.special

from shiftax.problem import Problem
from shiftax.tuning import polls, shares, validation
from shiftax.tuning.polls import Poll

FOLDS = 10
NEIGHBOURS = 7
# A candidate's log-weight is halved, and rises by this for each label that it gets right.
CREDIT = 0.5


class Variances(NamedTuple):
    """The prior variances of the parts of a mend.

    Attributes:
      offset: The same for all rows. Among classes it corrects the mix.
      nearby: Shared by rows of a like place, within a squared distance of about `width`.
      alike: Shared by rows on which the vote is alike.
      gain: For a number, in proportion to the vote.
      differences: For a number, in proportion to each candidate's difference from the vote.
      noise: Of a label. For a number it is a multiple of the error on held-out source rows.
    """

    offset: float
    nearby: float
    width: float
    alike: float
    gain: float
    differences: float
    noise: float


# Saved lessons are read with these, so a change to any but `noise` needs a new format.
FOR_CLASSES = Variances(0.2, nearby=0.12, width=0.4, alike=0.2, gain=0, differences=0, noise=0.15)
FOR_NUMBERS = Variances(1, nearby=0.1, width=2, alike=0, gain=0.1, differences=0.5, noise=2)


@dataclasses.dataclass(frozen=True)
class Places:
    """Takes a row's features to the mean of `values` over its nearest `anchors`."""

    anchors: np.ndarray
    values: np.ndarray

    @staticmethod
    def of(features: np.ndarray) -> "Places":
        """Two steps along the neighbour graph draw each cluster together."""
        spread = np.sqrt(features.var(axis=0).sum()) or 1
        return Places(features, Places(features, features / spread)(features))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        from sklearn.neighbors import NearestNeighbors

        search = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(self.anchors)), algorithm="brute")
        return self.values[search.fit(self.anchors).kneighbors(features)[1]].mean(axis=1)


@dataclasses.dataclass(frozen=True)
class Lesson:
    """A vote with new `weights`, and a Gaussian process on its errors at the labelled rows.

    `taught` holds those rows as the kernel takes them, and `coefficients` is [labels, C].
    """

    weights: np.ndarray
    taught: tuple[np.ndarray, ...]
    coefficients: np.ndarray

    def __call__(self, opinions: np.ndarray, places: np.ndarray) -> np.ndarray:
        traits = _traits(opinions, places, self.weights)
        outputs = traits[0] + _kernel(traits, self.taught) @ self.coefficients
        if outputs.shape[1] == 1:
            return outputs
        return shares.normalised(np.maximum(outputs, 1e-3 / outputs.shape[1]))


def learn(
    problem: Problem, poll: Poll, weights: np.ndarray, source_error: float
) -> tuple[Places, Lesson, np.ndarray]:
    """From the problem's target labels. `source_error` is a number's mean squared error there.

    Also gives, for each labelled row, the outputs of a lesson that lacked its label.
    """
    find, labelled = Places.of(poll.features), np.flatnonzero(problem.is_labelled)
    opinions, places = poll.opinions[:, labelled], find(poll.features[labelled])
    labels = problem.target_y[labelled]

    def teach(rows: np.ndarray) -> Lesson:
        if problem.num_classes:
            hits = np.sum(opinions[:, rows].argmax(axis=2) == labels[rows], axis=1)
            trust = scipy.special.softmax(np.log(weights + 1e-4) / 2 + CREDIT * hits)
            wanted, noise = np.eye(problem.num_classes)[labels[rows]], FOR_CLASSES.noise
        else:
            trust, wanted = weights, labels[rows, None]
            noise = FOR_NUMBERS.noise * source_error + 1e-6
        taught = _traits(opinions[:, rows], places[rows], trust)
        covariance = _kernel(taught, taught) + noise * np.eye(len(wanted))
        return Lesson(trust, taught, np.linalg.solve(covariance, wanted - taught[0]))

    held_out, dealt = polls.pooled(opinions, weights), validation.folds(labels, FOLDS)
    for fold in np.unique(dealt) if len(labels) > 1 else ():
        held = dealt == fold
        held_out[held] = teach(~held)(opinions[:, held], places[held])
    return find, teach(dealt >= 0), held_out


def _traits(
    opinions: np.ndarray, places: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Of each row: the vote on it, its place, and its terms of a linear mend."""
    if opinions.shape[2] > 1:
        # Candidates are far too sure of themselves, which would leave the labels no say.
        outputs = polls.pooled(shares.sharpened(opinions, 0.5), weights)
        return outputs, places, outputs[:, :0]
    outputs = polls.pooled(opinions, weights)
    differences = (opinions - outputs)[..., 0].T * np.sqrt(FOR_NUMBERS.differences * weights)
    return outputs, places, np.hstack([np.sqrt(FOR_NUMBERS.gain) * outputs, differences])


def _kernel(first: tuple[np.ndarray, ...], second: tuple[np.ndarray, ...]) -> np.ndarray:
    from sklearn.metrics.pairwise import rbf_kernel

    sizes = FOR_CLASSES if first[0].shape[1] > 1 else FOR_NUMBERS
    alike = rbf_kernel(first[0], second[0], gamma=2)
    nearby = rbf_kernel(first[1], second[1], gamma=1 / sizes.width)
    return sizes.offset + sizes.alike * alike + sizes.nearby * nearby + first[2] @ second[2].T
