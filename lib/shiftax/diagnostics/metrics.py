"""Metrics on labelled rows, and the paired test of whether adapting helped."""

import numpy as np
import scipy.special

# "helped" and "hurt" need this probability of being true.
SURE = 0.95
_FEWEST_ROWS_FOR_A_T_TEST = 5


def score(truth: np.ndarray, predicted: np.ndarray, metric: str) -> float:
    """The "accuracy", "rmse" or "balanced_accuracy", which is over the classes in `truth`."""
    from sklearn import metrics  # Slow to load, and `shiftax predict` measures nothing.

    if metric == "rmse":  # scikit-learn would refuse the predictions of a fit that diverged.
        return float(np.sqrt(np.mean(np.square(truth - predicted))))
    if metric == "accuracy":
        return float(metrics.accuracy_score(truth, predicted))
    return float(metrics.recall_score(truth, predicted, labels=np.unique(truth), average="macro"))


def paired_test(
    truth: np.ndarray, adapted: np.ndarray, unadapted: np.ndarray, *, metric: str
) -> str:
    """Says "helped", "hurt" or "unknown", from rows that neither prediction learned from.

    For classes it is a Bayesian sign test on the rows that only one of them gets right. For the
    RMSE it is a t-test of the squared errors.
    """
    if metric == "rmse":
        gains = np.square(unadapted - truth) - np.square(adapted - truth)
        if len(gains) < _FEWEST_ROWS_FOR_A_T_TEST or not gains.std():
            return "unknown"
        statistic = gains.mean() / gains.std(ddof=1) * np.sqrt(len(gains))
        probability = scipy.special.stdtr(len(gains) - 1, statistic)
    else:
        weights = (adapted != unadapted).astype(float)
        if metric == "balanced_accuracy":
            sizes = np.bincount(truth)[truth]
            weights *= sizes.min() / sizes
        wins, losses = (weights @ (labels == truth) for labels in (adapted, unadapted))
        probability = scipy.special.betainc(1 + losses, 1 + wins, 0.5)
    return "helped" if probability >= SURE else "hurt" if probability <= 1 - SURE else "unknown"
