"""Did adapting help? Paired tests on labelled rows that neither prediction learned from."""

import numpy as np
import scipy.special

# "helped" and "hurt" need this chance of being true.
SURE = 0.95
_FEWEST_NUMBERS = 5


def of_classes(truth: np.ndarray, adapted: np.ndarray, unadapted: np.ndarray, metric: str) -> str:
    """From the rows that only one of them gets right."""
    worth = (adapted != unadapted).astype(float)
    if metric == "balanced_accuracy":
        sizes = np.bincount(truth)[truth]
        worth *= sizes.min() / sizes
    wins, losses = (worth @ (labels == truth) for labels in (adapted, unadapted))
    return _worded(scipy.special.betainc(1 + losses, 1 + wins, 0.5))


def of_numbers(truth: np.ndarray, adapted: np.ndarray, unadapted: np.ndarray) -> str:
    """A t-test of the squared errors."""
    gains = np.square(unadapted - truth) - np.square(adapted - truth)
    if len(gains) < _FEWEST_NUMBERS or not gains.std():
        return "unknown"
    statistic = gains.mean() / gains.std(ddof=1) * np.sqrt(len(gains))
    return _worded(scipy.special.stdtr(len(gains) - 1, statistic))


def _worded(chance: float) -> str:
    return "helped" if chance >= SURE else "hurt" if chance <= 1 - SURE else "unknown"
