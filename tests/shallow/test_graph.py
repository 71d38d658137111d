import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax

import shiftax
from shallow_reference import blobs
from shiftax.shallow import graph


def by_the_equations(source, y, target, *, neighbours, iterations, smoothing, alignment, balance):
    """The last round's soft labels, with dense matrices and a fresh solve in each round."""
    pooled, members = np.r_[source, target], np.eye(y.max() + 1)[y]
    kernel = np.exp(-cdist(pooled, pooled, "sqeuclidean") / (2 * pooled.var(axis=0).sum()))
    factor = np.linalg.cholesky(kernel + 1e-3 * np.eye(len(pooled)))
    features = np.c_[np.linalg.solve(factor, kernel).T, np.ones(len(pooled))]
    old, new = np.split(features, [len(source)])
    ridge = old.T @ old + 0.25 * np.eye(features.shape[1])
    leverage = np.diag(new @ np.linalg.solve(ridge + new.T @ new, new.T))[:, None]

    distances = cdist(target, target)
    ranks = distances.argsort(axis=1).argsort(axis=1)
    is_edge = (ranks > 0) & (ranks <= neighbours)
    edges = np.exp(-distances / distances[is_edge].mean()) * is_edge
    steps = (edges + edges.T) / (edges + edges.T).sum(axis=1, keepdims=True)

    outputs, offsets = new @ np.linalg.solve(ridge, old.T @ members), 0
    for sharpness in np.linspace(4, 8, iterations):
        smooth = outputs
        for _ in range(5):
            smooth = (1 - smoothing) * outputs + smoothing * steps @ smooth
        margins = sharpness * smooth / np.sqrt(np.mean((smooth.max(1) - smooth.mean(1)) ** 2))
        for _ in range(10):
            shares = softmax(margins + offsets, axis=1).mean(axis=0)
            offsets = balance * (offsets + np.log(members.mean(axis=0) / shares))
        labels = softmax(margins + offsets, axis=1)
        counts = labels.sum(axis=0)
        gaps = new.T @ labels / counts - old.T @ members / members.sum(axis=0)
        overall = gaps @ counts / counts.sum()
        mmd = (gaps * counts) @ gaps.T + counts.sum() * np.outer(overall, overall)
        matrix = ridge + new.T @ new + alignment * mmd
        fitted = new @ np.linalg.solve(matrix, old.T @ members + new.T @ labels)
        outputs = (fitted - leverage * labels) / (1 - leverage)
    return labels


def test_the_rounds_follow_their_equations(float64):
    source, y, target, _ = blobs(rows=(40, 30), noise=1.5)
    settings = {
        "neighbours": 4,
        "iterations": 5,
        "smoothing": 0.4,
        "alignment": 0.6,
        "balance": 0.5,
    }
    fitted = graph.fit(source, y, target, num_classes=3, **settings)
    labels = by_the_equations(source, y, target, **settings)
    np.testing.assert_allclose(fitted.details.target_shares, labels.mean(axis=0), atol=1e-6)
    assert np.mean(fitted.target_labels == labels.argmax(axis=1)) > 0.9


def test_it_follows_clusters_across_the_sources_boundary_and_labels_new_rows():
    random, y = np.random.default_rng(0), np.arange(300) % 2
    source, x = random.normal(0, [0.2, 1], (2, 300, 2)) + 2 * y[:, None] * [1, 0]
    x = x @ [[np.cos(0.8), np.sin(0.8)], [-np.sin(0.8), np.cos(0.8)]]
    data = source[:150], y[:150], x[:150]
    models = (
        shiftax.adapt(*data, method=method, preprocessing=["domain_centre"])
        for method in ("graph", "source_only")
    )
    adapted, plain = (np.mean(model.predict(x[150:]) == y[150:]) for model in models)
    assert adapted > max(0.9, plain + 0.05)


def test_it_needs_a_round_and_a_neighbour():
    with pytest.raises(shiftax.ShiftaxError, match="at least 1"):
        graph.fit(*blobs()[:3], num_classes=3, iterations=0)
