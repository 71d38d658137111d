"""The losses' equations as float64 NumPy loops, and the batches that the tests share."""

import itertools

import numpy as np
import pytest


def slow(value):
    """A case left out of the quick run, in which compiling takes nearly all the time."""
    return pytest.param(value, marks=pytest.mark.slow)


def batches(seed=0, n=9, m=6, features=3):
    """One default shape throughout, so that the tests share compiled code."""
    rng = np.random.default_rng(seed)
    return np.float32(rng.normal(size=(n, features))), np.float32(rng.normal(1, 2, (m, features)))


def padded(rows, at=(0, 4, 4)):
    """The rows with NaN and infinite ones among them, and the weights that hide those."""
    filler = np.resize([np.nan, np.inf, -np.inf], (len(at), *rows.shape[1:]))
    return np.insert(rows, at, filler, axis=0), np.insert(np.ones(len(rows), np.float32), at, 0)


def scale_by_rule(x, y, average=np.mean):
    rows = np.concatenate([x, y]).astype(float)
    return average([np.sum((u - v) ** 2) for u, v in itertools.combinations(rows, 2)])


def kernel_function(scale, kernel="gaussian", beta=(0, 0, 1, 0, 0)):
    def one(u, v, scale):
        if kernel == "linear":
            return u @ v
        if kernel == "laplacian":
            return np.exp(-np.linalg.norm(u - v) / np.sqrt(scale / 2))
        return np.exp(-np.sum((u - v) ** 2) / scale)

    return lambda u, v: sum(b * one(u, v, scale * 2.0**j) for j, b in enumerate(beta, -2) if b)


def quadruples(k, x, y):
    x, y = np.float64(x), np.float64(y)
    return [
        k(x[i], x[i + 1]) + k(y[i], y[i + 1]) - k(x[i], y[i + 1]) - k(x[i + 1], y[i])
        for i in range(0, min(len(x), len(y)) - 1, 2)
    ]


def mmd(k, x, y, estimator="biased", a=None, b=None):
    if estimator == "linear":
        return np.mean(quadruples(k, x, y))
    x = list(zip(np.float64(x), np.ones(len(x)) if a is None else np.float64(a), strict=True))
    y = list(zip(np.float64(y), np.ones(len(y)) if b is None else np.float64(b), strict=True))

    def mean(pairs):
        values, weights = zip(*((k(u, v), p * q) for (u, p), (v, q) in pairs), strict=True)
        return np.average(values, weights=weights)

    def within(rows):
        biased = estimator == "biased"
        return mean(itertools.product(rows, rows) if biased else itertools.permutations(rows, 2))

    return within(x) + within(y) - 2 * mean(itertools.product(x, y))


def finite_differences(function, point, step=1e-5):
    point = np.array(point, float)
    nudges = step * np.eye(point.size).reshape(point.size, *point.shape)
    slopes = [(function(point + nudge) - function(point - nudge)) / (2 * step) for nudge in nudges]
    return np.reshape(slopes, point.shape)
