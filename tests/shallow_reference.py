"""The shallow methods' equations in float64 NumPy, and small data to run them on."""

import numpy as np
import scipy.linalg
from scipy.spatial.distance import cdist

TOY = np.array([[1, 0], [1, 0.1], [0, 1], [0.1, 1]])
TOY_LABELS = np.array([0, 0, 1, 1])


def blobs(seed=0, *, rows=(60, 45), columns=8, classes=3, noise=0.6, shift=0.5):
    """Source rows and labels, then the target's, which is moved by `shift`."""
    random = np.random.default_rng(seed)
    centres = random.normal(size=(classes, columns))
    y, truth = (random.permutation(count) % classes for count in rows)
    source, target = (
        centres[labels] + noise * random.normal(size=(len(labels), columns))
        for labels in (y, truth)
    )
    return source, y, target + shift * random.normal(size=columns), truth


def unit(x):
    lengths = np.linalg.norm(x, axis=1, keepdims=True)
    return x / np.where(lengths > 0, lengths, 1)


def gaussian(x, y, bandwidth):
    return np.exp(-cdist(x, y, "sqeuclidean") / (2 * bandwidth**2))


def mmd(x, y, bandwidth):
    terms = [(1, x, x), (1, y, y), (-2, x, y)]
    return sum(sign * gaussian(a, b, bandwidth).mean() for sign, a, b in terms)


def jda_matrices(features, y, pseudo_labels, classes, regularization):
    """XᵀMX + λI and XᵀHX, from a dense M."""

    def contrast(in_source, in_target):
        return np.r_[in_source / max(in_source.sum(), 1), -(in_target / max(in_target.sum(), 1))]

    overall = contrast(np.ones(len(y)), np.ones(len(features) - len(y)))
    m = classes * np.outer(overall, overall)
    for label in range(classes) if pseudo_labels is not None else ():
        within = contrast(y == label, pseudo_labels == label)
        m += np.outer(within, within)
    h = np.eye(len(features)) - 1 / len(features)
    gap = features.T @ (m / np.linalg.norm(m)) @ features
    return gap + regularization * np.eye(len(gap)), features.T @ h @ features


def jda(features, y, classes, dim, regularization, iterations):
    """The adapted rows and the pseudo-labels of each iteration."""
    labels, history = None, []
    for _ in range(iterations):
        gap, scatter = jda_matrices(features, y, labels, classes, regularization)
        vectors = scipy.linalg.eigh(scatter, gap)[1][:, -dim:]
        adapted = unit(features @ unit(vectors.T).T)
        labels = y[cdist(adapted[len(y) :], adapted[: len(y)]).argmin(axis=1)]
        history.append((adapted, labels))
    return history
