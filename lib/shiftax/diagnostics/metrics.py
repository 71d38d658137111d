"""Metrics on labelled rows, and the paired test of whether adapting helped."""

import numpy as np
import pandas as pd
import scipy.special

from shiftax.diagnostics import dependence

# "helped" and "hurt" need this probability of being true.
SURE = 0.95
_FEWEST_ROWS_FOR_A_T_TEST = 5
_RESAMPLES, _RESAMPLED_ROWS = 100, 2000


def score(truth: np.ndarray, predicted: np.ndarray, metric: str) -> float:
    """Scores labels [n] or, for "roc_auc", probabilities [n, C].

    "balanced_accuracy" and "roc_auc" are means over the classes in `truth`.
    """
    # scikit-learn's metrics are slow to load, and refuse the predictions of a fit that diverged.
    if metric == "rmse":
        return float(np.sqrt(np.mean(np.square(truth - predicted))))
    if metric == "roc_auc":
        return soft_score(_one_hot(truth, predicted), predicted, metric)
    if metric == "accuracy":
        return float(np.mean(truth == predicted))
    _, classes, sizes = np.unique(truth, return_inverse=True, return_counts=True)
    return float(np.mean(np.bincount(classes, truth == predicted) / sizes))


def soft_score(truth: np.ndarray, outputs: np.ndarray, metric: str) -> float:
    """As `score`, where each row's weight is spread over the classes as `truth` [n, C] says.

    `outputs` holds one-hot labels, or probabilities for "roc_auc". scikit-learn takes no
    soft labels.
    """
    totals, weights = truth.sum(axis=0), truth.sum(axis=1)
    if metric == "accuracy":
        return float(np.sum(truth[:, : outputs.shape[1]] * outputs) / totals.sum())
    present = np.flatnonzero(totals[: outputs.shape[1]] > 1e-4 * totals.sum())
    if metric == "balanced_accuracy":
        return float(recalls(truth, outputs)[present].mean())
    areas = []
    for label in present:  # Each class against the rest.
        ranks = np.unique(outputs[:, label], return_inverse=True)[1]
        inside = np.bincount(ranks, truth[:, label])
        outside = np.bincount(ranks, weights - truth[:, label])
        if outside.sum() > 0:
            areas.append(inside @ (np.cumsum(outside) - outside / 2) / inside.sum() / outside.sum())
    return float(np.mean(areas)) if areas else 0.5


def recalls(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Each class's recall, with the arguments of `soft_score`."""
    return np.sum(truth * predicted, axis=0) / np.maximum(truth.sum(axis=0), 1e-300)


def _one_hot(truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """With a last column for the classes that the source lacks."""
    classes = probabilities.shape[1]
    return np.eye(classes + 1)[np.minimum(truth, classes)]


def paired_test(
    truth: np.ndarray,
    adapted: np.ndarray,
    unadapted: np.ndarray,
    *,
    metric: str,
    groups: np.ndarray | None = None,
) -> str:
    """Says "helped", "hurt" or "unknown", from rows that neither prediction learned from.

    For classes it is a Bayesian sign test on the rows that only one of them gets right. For the
    RMSE it is a t-test of the squared errors, and for the ROC AUC a Bayesian bootstrap. Each allows
    for the rows' `groups`.
    """

    def design_effect(gains: np.ndarray) -> np.ndarray:
        return dependence.design_effect(groups, dependence.intraclass_correlation(gains, groups))

    if metric == "rmse":
        gains = np.square(unadapted - truth) - np.square(adapted - truth)
        if len(gains) < _FEWEST_ROWS_FOR_A_T_TEST or not gains.std():
            return "unknown"
        size = len(gains) / design_effect(gains)
        statistic = gains.mean() / gains.std(ddof=1) * np.sqrt(size)
        probability = scipy.special.stdtr(max(size - 1, 1), statistic)
    elif metric == "roc_auc":
        random = np.random.default_rng(0)
        rows = random.permutation(len(truth))[:_RESAMPLED_ROWS]
        labels, pair = _one_hot(truth[rows], adapted), (adapted[rows], unadapted[rows])
        units = np.arange(len(rows)) if groups is None else pd.factorize(groups[rows])[0]
        resamples = (
            labels * random.exponential(size=(len(rows), 1))[units] for _ in range(_RESAMPLES)
        )
        areas = np.array([[soft_score(one, side, metric) for side in pair] for one in resamples])
        probability = (1 + np.sign(areas[:, 0] - areas[:, 1]).mean()) / 2
    else:
        weights = (adapted != unadapted).astype(float)
        if metric == "balanced_accuracy":
            sizes = np.bincount(truth)[truth]
            weights *= sizes.min() / sizes
        weights /= design_effect(1.0 * (adapted == truth) - (unadapted == truth))
        wins, losses = (weights @ (labels == truth) for labels in (adapted, unadapted))
        probability = scipy.special.betainc(1 + losses, 1 + wins, 0.5)
    return "helped" if probability >= SURE else "hurt" if probability <= 1 - SURE else "unknown"
