"""Probabilities, class shares and intervals when the population changes."""

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import shiftax
from marks import slow_to_compile
from shiftax.diagnostics import calibration, class_shares, metrics, rmse
from shiftax.problem import Problem

pytestmark = pytest.mark.filterwarnings("ignore:Label shift is ambiguous")


def population(seed, share, separation=1.5, rows=600):
    random = np.random.default_rng(seed)
    labels = (random.random(rows) < share).astype(int)
    x = random.normal(size=(rows, 6))
    x[:, 0] += separation * labels
    return x, labels


@slow_to_compile
def test_a_target_of_one_class_is_not_aligned():
    target, truth = population(1, 0, 3.5)
    model = shiftax.adapt(*population(0, 0.5, 3.5), target)
    assert np.mean(model.predict(target) == truth) > 0.96 and model.estimate.value > 0.95
    assert "Other class shares explain" in model.reasons[0]


@pytest.fixture(scope="module")
def fallen():
    target, truth = population(1, 0.1)
    models = {
        metric: shiftax.adapt(*population(0, 0.5), target, metric=metric)
        for metric in ("accuracy", "balanced_accuracy", "roc_auc")
    }
    return models, target, truth


@slow_to_compile
def test_a_fallen_share_is_found_saved_and_reported(fallen, tmp_path):
    models, target, truth = fallen
    models["accuracy"].save(tmp_path)
    model = shiftax.load(tmp_path)
    assert model.shares.low[1] < truth.mean() < model.shares.high[1] < 0.3
    assert model.shares.value[1] == pytest.approx(truth.mean(), abs=0.05)
    assert model.predict_proba(target)[:, 1].mean() == pytest.approx(truth.mean(), abs=0.05)
    shiftax.adapt(*population(0, 0.5), target, report=tmp_path / "report.html")
    counts = [round(600 * share[1]) for share in model.shares]
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Only the class shares differ" in page and "{} ({} to {})".format(*counts) in page


@slow_to_compile
def test_the_metric_moves_only_the_threshold(fallen):
    models, target, truth = fallen
    probabilities = models["accuracy"].predict_proba(target)
    for model in models.values():
        np.testing.assert_array_equal(model.predict_proba(target), probabilities)
    found = {metric: model.predict(target)[truth == 1].mean() for metric, model in models.items()}
    assert found["balanced_accuracy"] > found["accuracy"] + 0.25
    estimate = models["roc_auc"].estimate
    assert estimate.metric == "roc_auc"
    assert estimate.low < roc_auc_score(truth, probabilities[:, 1]) < estimate.high


@slow_to_compile
def test_a_rare_class_is_not_inflated_under_a_drift():
    target, truth = population(1, 0.04)
    target += np.array([0, 1, -1, 1, 0, 2])
    model = shiftax.adapt(*population(0, 0.04), target)
    assert model.predict_proba(target)[:, 1].mean() == pytest.approx(truth.mean(), abs=0.025)


@slow_to_compile
def test_confidence_falls_only_where_a_blank_matters():
    source, (target, truth) = population(0, 0.5, 3.5), population(1, 0.5, 3.5)
    holed = target.copy()
    holed[:360, 0], holed[480:, 5] = np.nan, np.nan
    rising = shiftax.adapt(*source, holed)
    assert rising.estimate.low < np.mean(rising.predict(holed) == truth) < rising.estimate.high
    for model in rising, shiftax.adapt(*source, target):
        probabilities, hits = model.predict_proba(holed), model.predict(holed) == truth
        for rows in slice(360), slice(480, None):
            confidence = probabilities[rows].max(axis=1).mean()
            assert confidence == pytest.approx(hits[rows].mean(), abs=0.1)
        served = jax.jit(model.apply)(model.encode(holed))
        np.testing.assert_allclose(served, probabilities, atol=1e-4)


def test_the_rmse_allows_for_blanks_in_a_column_that_matters():
    x = np.random.default_rng(0).normal(size=(600, 3))
    y, target = x @ [3, 1, 0] + x[:, 2] ** 2 / 4, x[300:].copy()
    target[30:, 0] = np.nan
    model = shiftax.adapt(x[:300], y[:300], target, method="source_only")
    rmse = np.sqrt(np.mean(np.square(model.predict(target) - y[300:])))
    assert model.estimate.value == pytest.approx(rmse, rel=0.3)


def test_shrinking_keeps_every_label_and_the_shares_themselves():
    random, shares = np.random.default_rng(0), np.array([0.9, 0.09, 0.01])
    rows = np.r_[[shares], random.dirichlet([1, 1, 1], 200)]
    for power in 0.1, 0.6, 1.0:
        shrunk = calibration.shrunk(rows, shares, power, random.exponential(20, 201))
        np.testing.assert_array_equal(shrunk.argmax(axis=1), rows.argmax(axis=1))
        np.testing.assert_allclose(shrunk[0], shares, atol=1e-5)


def test_the_interval_of_a_share_holds_under_label_shift():
    def holds(seed):
        (source, labels), (target, truth) = population(seed, 0.5), population(seed + 500, 0.2)
        held_out, outputs = (np.eye(2)[1 * (x[:, 0] > 0.75)] for x in (source, target))
        problem = Problem.of(source, labels, target, num_classes=2)
        mean, deviation = class_shares.posterior(problem, held_out, outputs, None)
        return abs(mean[1] - truth.mean()) < 1.645 * deviation[1]

    assert 0.85 <= np.mean([*map(holds, range(200))]) <= 0.99


def test_the_roc_auc_is_scikit_learns_and_a_clear_gain_in_it_is_seen():
    random = np.random.default_rng(0)
    truth, noise = random.integers(3, size=200), random.dirichlet([1, 1, 1], 200)
    good = (np.eye(3)[random.permutation(truth)] + np.eye(3)[truth]) / 2
    for one in good, noise:
        expected = roc_auc_score(truth, one, multi_class="ovr")
        assert metrics.score(truth, one, "roc_auc") == pytest.approx(expected)
    assert metrics.paired_test(truth, good, noise, metric="roc_auc") == "helped"
    assert metrics.paired_test(truth, noise, good, metric="roc_auc") == "hurt"


@slow_to_compile
@pytest.mark.parametrize("zeros", [0, 0.5])
def test_intervals_follow_the_level_and_amounts_are_never_negative(zeros):
    random = np.random.default_rng(0)
    x = random.normal(size=(1200, 6))
    y = np.exp(x[:, 0] + random.normal(0, 0.3, 1200)) * (x[:, 0] > np.quantile(x[:, 0], zeros))
    model = shiftax.adapt(x[:600], y[:600], x[600:])
    predicted, (low, high) = model.predict(x[600:]), model.predict_interval(x[600:])
    bottom, *_, top = np.array_split(np.argsort(predicted), 5)
    assert min(predicted.min(), low.min(), model.apply(model.encode(x[600:])).min()) >= 0
    assert ((low <= y[600:]) & (y[600:] <= high))[top].mean() > 0.82
    assert (high - low)[top].mean() > 3 * (high - low)[bottom].mean()


@pytest.mark.parametrize(
    ("labels", "ends"),
    [
        (np.linspace(-1, 5, 100), [-np.inf, np.inf]),
        (np.linspace(-9, -5, 100), [-np.inf, 0]),
        (np.linspace(0.2, 0.97, 100), [0, 1]),
        (np.linspace(1, 9, 100).clip(2, 8), [2, 8]),
    ],
)
def test_the_support_is_what_the_labels_show(labels, ends):
    x = labels[:, None]
    assert rmse.support(Problem.of(x, labels, x, num_classes=None)).tolist() == ends


@slow_to_compile
@pytest.mark.parametrize("task", ["regression", "classification"])
def test_each_target_domain_is_aligned_apart(task, tmp_path):
    random = np.random.default_rng(0)
    x, sites = random.normal(size=(1200, 6)), np.arange(1200) // 300
    x[:, 0] += 2 * np.sign(x[:, 0])
    y = x[:, 0] - x[:, 1] if task == "regression" else x[:, 0] > x[:, 1]
    offsets = np.outer([0, 1, 3, -3], [1, 0, 1, 1, 0, 0])
    table = pd.DataFrame(x + offsets[sites]).assign(site=sites)
    source, target = table[:600], table[600:]
    known = {"source_domains": source.site, "target_domains": target.site}
    shiftax.adapt(source, y[:600], target, task=task, ignore="site", **known).save(tmp_path)
    model, rows = shiftax.load(tmp_path), target.drop(columns="site")
    named = model.predict(target)
    np.testing.assert_array_equal(named, model.predict(rows, target_domains=sites[600:]))
    for predicted in named, model.predict(rows):
        assert np.mean(np.square(predicted - 1.0 * y[600:])) < 0.3 * y.var()


def test_blanks_and_numbered_names_keep_their_place_in_a_target_domain():
    (source, labels), (target, _) = population(0, 0.5), population(1, 0.5)
    sites = np.arange(600) % 2
    target[:, 1] += 16 * sites
    target[:100, 1] = np.nan
    model = shiftax.adapt(source, labels, target, method="coral", target_domains=sites)
    rows = model.encode(target, target_domains=[f"0{site}" for site in sites])
    np.testing.assert_array_equal(rows, model.encode(target, target_domains=1.0 * sites))
    np.testing.assert_allclose(rows[:100, 1], rows[100:, 1].mean(), atol=0.2)


@slow_to_compile
def test_a_class_with_no_rows_is_never_predicted_and_one_label_gives_a_small_share():
    (source, labels), (target, _) = population(0, 0.5), population(1, 0.5)
    dates = np.datetime64("2020-01-01", "ns") + (labels + 2 * (np.arange(600) < 9)).astype("m8[D]")
    options = {"method": "source_only", "metric": "balanced_accuracy"}
    model = shiftax.adapt(source, dates, target, sample_weight=np.arange(600) >= 9, **options)
    assert len(set(model.predict(target))) == 2
    given = [pd.Timestamp("2031-05-05"), *[None] * 599]
    with pytest.warns(shiftax.ShiftaxWarning, match="no class"):
        model = shiftax.adapt(
            source, dates, target, target_y=given, target_shares="equal", **options
        )
    assert model.classes.dtype == dates.dtype and model.shares.value[-1] < 0.1


def test_no_adaptation_keeps_to_the_support_too(tmp_path):
    x = population(0, 0.5)[0]
    y, page = np.maximum(3 * x[:, 1], 0), tmp_path / "report.html"
    shiftax.adapt(x[:300], y[:300], x[300:], method="source_only", report=page)
    assert "Almost nothing changed" in page.read_text("utf-8")
