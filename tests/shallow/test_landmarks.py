import numpy as np
import pytest
import scipy.linalg
from scipy.spatial.distance import pdist

from shallow_reference import blobs, gaussian
from shiftax import ShiftaxError
from shiftax.methods import registry
from shiftax.methods.config import MethodConfig
from shiftax.problem import Problem
from shiftax.shallow import landmarks

SOURCE, LABELS, TARGET, _ = blobs(noise=1)
PROBLEM = Problem.of(SOURCE, LABELS, TARGET, num_classes=3)


def fit(seed=0, **settings):
    return MethodConfig.of(registry.get("landmarks"), (), dim=2, **settings).fit(PROBLEM, seed=seed)


def flow_kernel(source, target):
    """The mean of the projections along the geodesic, by quadrature."""
    start, end = (np.linalg.eigh(np.cov(x.T))[1][:, -2:] for x in (source, target))
    reflections = [2 * basis @ basis.T - np.eye(8) for basis in (end, start)]
    turn = scipy.linalg.logm(reflections[0] @ reflections[1]).real / 2
    nodes, weights = np.polynomial.legendre.leggauss(12)
    bases = [scipy.linalg.expm(turn * (node + 1) / 2) @ start for node in nodes]
    return sum(weight / 2 * basis @ basis.T for weight, basis in zip(weights, bases, strict=True))


def test_the_landmarks_their_flows_and_their_weights():
    values, axes = np.linalg.eigh(flow_kernel(SOURCE, TARGET))
    source, target = (x @ axes * np.sqrt(np.abs(values)) for x in (SOURCE, TARGET))
    width = np.sqrt(pdist(np.r_[source, target], "sqeuclidean").mean() / 2)
    masks = np.zeros((len(landmarks.SCALES), 60), bool)
    for mask, scale in zip(masks, landmarks.SCALES, strict=True):
        near, own = (gaussian(source, x, scale * width).mean(axis=1) for x in (target, source))
        for label in range(3):
            mask[np.argsort(np.where(label == LABELS, own - near, np.inf))[:6]] = True
    kernel = np.mean([flow_kernel(SOURCE[~m], np.r_[SOURCE[m], TARGET]) for m in masks], axis=0)

    ours = fit(landmark_weight=3)
    features = ours.transform(TARGET)
    np.testing.assert_allclose(features @ features.T, TARGET @ kernel @ TARGET.T, atol=2e-3)
    np.testing.assert_allclose(ours.fitted.details.chosen, masks.mean(axis=0), atol=1e-5)
    np.testing.assert_allclose(ours.fitted.training.weights[:60], 1 + 2 * masks.mean(0), atol=1e-5)


def test_random_landmarks_follow_the_seed_and_keep_each_classs_share():
    first, second = (fit(seed, rule="random").fitted.details.chosen for seed in (0, 1))
    assert (first != second).any()
    np.testing.assert_allclose(np.bincount(LABELS, first), 6, atol=1e-4)
    with pytest.raises(ShiftaxError, match="needs a seed"):
        landmarks.fit(SOURCE, LABELS, TARGET, num_classes=3, dim=2, rule="random")
