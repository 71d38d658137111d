"""What must hold for every method. The cases share shapes, to compile once."""

import chex
import jax
import numpy as np
import pytest
from absl.testing import parameterized

from marks import slow_to_compile
from shallow_reference import TOY, TOY_LABELS, blobs
from shiftax import ShiftaxError, methods
from shiftax.methods import registry
from shiftax.methods.compiled import unpadded
from shiftax.methods.config import MethodConfig
from shiftax.problem import Problem
from shiftax.runtime import jit_cache

pytestmark = pytest.mark.filterwarnings("ignore::shiftax.ShiftaxWarning")

ANSWER = [0, 0, 1, 1]
SMALL = {"dim": 2, "steps": 8, "batch_size": 16, "discriminator_width": 4, "cluster_start": 0.0}
SOURCE, LABELS, TARGET, TRUTH = blobs(rows=(40, 30), columns=6, classes=2, noise=1)
PROBLEM = Problem.of(SOURCE, LABELS, TARGET, num_classes=2)


def cases(chosen):
    return [
        pytest.param(
            one,
            id=one.name + one.is_deep * " network",
            marks=[pytest.mark.slow] * (one.is_deep or one.fit is None),
        )
        for one in chosen
    ]


every_method = pytest.mark.parametrize("method", cases(registry.every()))
every_shallow_method = pytest.mark.parametrize("method", cases(registry.SHALLOW.values()))


def settings_of(method, **given):
    return {name: value for name, value in SMALL.items() if name in method.settings} | given


def fit(method, problem, **given):
    """With no preprocessing, which would adapt by itself."""
    return MethodConfig.of(method, (), **settings_of(method, **given)).fit(problem, seed=0)


def long_enough(method):
    return {"steps": 150} if method.is_deep else {}


def toy(source, target, labels=TOY_LABELS):
    return Problem.of(source, labels, target, num_classes=2)


def with_columns(extra):
    source = np.c_[TOY, extra]
    return source, source + 0.05 * np.any(source != source[0], axis=0)


CASES = {
    "plain": with_columns(np.zeros((4, 2))),
    "repeated columns": with_columns(TOY),
    "constant columns": with_columns(np.ones((4, 2))),
}


def follows_the_target(method):
    moved = PROBLEM.replace(target_x=TARGET[:, ::-1] * 2 + 1)
    # In so few steps, TENT's default weight moves the biases too little to see.
    given = {"entropy_weight": 10.0} if method.name == "tent" else {}
    first, second = (fit(method, one, **given).predict(TARGET) for one in (PROBLEM, moved))
    return np.abs(first - second).max() > 1e-4


@slow_to_compile
@every_method
def test_only_the_baseline_ignores_the_target(method):
    assert follows_the_target(method) == (method.name not in ("source_only", "scaling_only"))


def test_a_method_that_never_adapts_fails_that():
    idle = methods.Method.of(
        "idle", lambda problem, classifier="svm": methods.Fit.train(problem, classifier)
    )
    assert not follows_the_target(idle)


@slow_to_compile
@every_method
def test_rows_of_weight_zero_change_nothing(method):
    junk = np.full((3, 6), 1e30)
    padded = Problem.of(
        np.r_[junk, SOURCE],
        np.r_[[0, 1, 1], LABELS],
        np.r_[TARGET, junk],
        num_classes=2,
        source_weights=np.arange(43) >= 3,
        target_weights=np.arange(33) < 30,
    )
    plain, ours = (fit(method, problem).predict(TARGET) for problem in (PROBLEM, padded))
    np.testing.assert_allclose(ours, plain, atol=2e-3)


@pytest.mark.slow
@every_shallow_method
def test_padding_changes_nothing(method):
    settings = method.defaults | settings_of(method)
    bare, padded = (
        jit_cache.run(method.fit, problem, seed=np.uint32(0), **settings)
        for problem in (PROBLEM, PROBLEM.padded())
    )
    np.testing.assert_allclose(padded.predict(TARGET), bare.predict(TARGET), atol=2e-3)
    np.testing.assert_array_equal(bare.target_labels, bare.predict(TARGET).argmax(axis=1))
    details = map(jax.tree.leaves, (unpadded(padded, PROBLEM).details, bare.details))
    for ours, wanted in zip(*details, strict=True):
        np.testing.assert_allclose(ours, wanted, atol=2e-3, rtol=2e-3)


@every_method
def test_a_row_of_weight_two_is_that_row_twice(method):
    source_counts, target_counts = 1 + (np.arange(40) % 3 == 0), 1 + (np.arange(30) % 4 == 0)
    weighted = PROBLEM.replace(
        source_weights=1.0 * source_counts, target_weights=1.0 * target_counts
    )
    repeated = PROBLEM.rows(
        np.repeat(range(40), source_counts), np.repeat(range(30), target_counts)
    )
    # A budget could keep one copy of a row and drop the other, which no weight can say.
    given = {"threshold": -0.02} if "budget" in method.settings else {}
    # A copy would be its row's nearest neighbour.
    given |= {"smoothing": 0.0} if "smoothing" in method.settings else {}
    ours, wanted = (fit(method, one, **given).predict(TARGET) for one in (weighted, repeated))
    np.testing.assert_allclose(ours, wanted, atol=3e-3)


@every_method
def test_a_number_is_predicted_or_the_methods_that_can_are_named(method):
    source, _, target, _ = blobs(rows=(40, 30), columns=6, classes=2, noise=0.3, shift=0.05)
    problem, truth = Problem.of(source, source.sum(1), target, num_classes=None), target.sum(1)
    if not method.regresses:
        able = dict.fromkeys(one.name for one in registry.every() if one.regresses)
        with pytest.raises(ShiftaxError, match=f"needs classes.*{', '.join(able)}"):
            fit(method, problem)
        return
    pipeline = fit(method, problem, **long_enough(method))
    predicted = pipeline.predict(target)
    assert predicted.shape == (30, 1)
    error = np.mean((predicted[:, 0] - truth) ** 2)
    assert error < truth.var() / 2, "Even at dim=2, the features must keep the main direction."


@slow_to_compile
@pytest.mark.parametrize("method", cases(one for one in registry.SHALLOW.values() if one.regresses))
def test_in_regression_the_target_labels_are_the_predicted_numbers(method):
    problem = Problem.of(SOURCE, SOURCE.sum(1), TARGET, num_classes=None)
    settings = MethodConfig.of(method, (), **settings_of(method)).suited_to(problem).settings
    fitted = jit_cache.run(method.fit, problem, seed=np.uint32(0), **settings)
    np.testing.assert_allclose(fitted.target_labels, fitted.predict(TARGET)[:, 0], atol=1e-4)


@slow_to_compile
@every_method
def test_the_targets_own_labels_are_trained_on(method):
    """The target has a class that the source lacks, and five of its rows are labelled."""
    source, y, target, truth = blobs(rows=(40, 30), columns=6, noise=0.2, shift=0.05)
    known = np.where(np.cumsum(truth == 2) * (truth == 2) % 2 == 1, 2, -1)
    problem = Problem.of(
        source, y, target, num_classes=3, source_weights=y != 2, target_y=known.astype(np.int32)
    )
    labels = fit(method, problem, **long_enough(method)).predict(target).argmax(axis=1)
    assert np.mean(labels[(truth == 2) & (known < 0)] == 2) > 0.5


@slow_to_compile
@every_shallow_method
def test_the_toy_and_its_degenerate_forms(method):
    for name, (source, target) in CASES.items():
        pipeline = fit(method, toy(source, target))
        probabilities = pipeline.predict(target)
        assert probabilities.argmax(axis=1).tolist() == ANSWER, name
        np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-5)
        for domain in "source", "target":
            assert np.isfinite(pipeline.transform(target, domain=domain)).all(), name


@slow_to_compile
@every_shallow_method
def test_a_zero_row_leaves_the_others_their_answer(method):
    source, target = CASES["plain"]
    target = target * [[1], [0], [1], [1]]
    probabilities = fit(method, toy(source, target)).predict(target)
    assert np.isfinite(probabilities).all()
    assert np.delete(probabilities.argmax(axis=1), 1).tolist() == [0, 1, 1]


@every_shallow_method
def test_the_order_of_rows_does_not_matter(method):
    (source, target), order = CASES["plain"], np.array([2, 0, 3, 1])
    fitted = fit(method, toy(source[order], target[order[::-1]], TOY_LABELS[order]))
    np.testing.assert_array_equal(fitted.predict(target).argmax(axis=1), TOY_LABELS)


@every_method
def test_rows_are_predicted_one_at_a_time_as_in_the_fit(method):
    pipeline = fit(method, PROBLEM)
    alone = [pipeline.predict(row[None])[0] for row in TARGET[:4]]
    np.testing.assert_allclose(alone, pipeline.predict(TARGET)[:4], atol=1e-5)


@pytest.mark.slow
@every_shallow_method
def test_bytes_give_what_floats_give(method):
    source, target = (np.round(100 * x) for x in CASES["plain"])
    as_floats = fit(method, toy(source, target)).predict(target)
    source, target = source.astype(np.uint8), target.astype(np.uint8)
    as_bytes = fit(method, toy(source, target)).predict(target)
    np.testing.assert_allclose(as_bytes, as_floats, atol=1e-5)
    assert as_bytes.argmax(axis=1).tolist() == ANSWER


@pytest.mark.slow
@every_shallow_method
def test_more_columns_than_rows_in_float64(method, float64):
    source, y, target, truth = blobs(rows=(12, 12), columns=100, classes=2, shift=0.1)
    pipeline = fit(method, toy(source, target, y))
    probabilities = pipeline.predict(target)
    assert probabilities.dtype == np.float64
    assert np.isfinite(pipeline.transform(target)).all()
    np.testing.assert_array_equal(probabilities.argmax(axis=1), truth)


@pytest.mark.slow
class TestTracing(chex.TestCase):
    @chex.variants(with_jit=True, without_jit=True)
    @parameterized.parameters("source_only", "coral", "tca")
    def test_a_method_gives_the_same_with_and_without_jit(self, name):
        method = registry.get(name)
        settings = method.defaults | settings_of(method)
        predict = self.variant(
            lambda one: method.fit(one, seed=0, **settings).predict(one.target_x)
        )
        np.testing.assert_allclose(
            predict(PROBLEM), fit(method, PROBLEM).predict(TARGET), atol=2e-3
        )
