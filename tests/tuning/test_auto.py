import numpy as np
import pytest
from sklearn.datasets import make_circles

from shallow_reference import TOY, TOY_LABELS, blobs
from shiftax.problem import Problem
from shiftax.tuning import auto, candidates

SOURCE, LABELS, TARGET, TRUTH = blobs(rows=(240, 240), columns=12, classes=4, noise=1.1, shift=0)


def accuracies(target, truth):
    """Of the automatic choice and of no adaptation. All targets share a shape, to compile once."""
    choice = auto.choose(SOURCE, LABELS, target, num_classes=4, seed=0)
    plain = candidates.BASELINE.fit(SOURCE, LABELS, target, num_classes=4, seed=0)
    predictions = (one.predict(target).argmax(axis=1) for one in (choice.vote, plain))
    return choice, *(np.mean(predicted == truth) for predicted in predictions)


@pytest.mark.slow
def test_a_drift_in_gain_and_offset_is_undone():
    random = np.random.default_rng(0)
    drifted = TARGET * random.uniform(0.3, 3, 12) + random.normal(0, 3, 12)
    choice, adapted, plain = accuracies(drifted, TRUTH)
    assert adapted > plain + 0.15
    assert "domain_" in choice.ranking[0]["candidate"]
    assert sum(row["weight"] for row in choice.ranking) == pytest.approx(1)


@pytest.mark.slow
@pytest.mark.parametrize("shares", [[0.7, 0.2, 0.05, 0.05], [0.5, 0.5, 0, 0], [0, 0, 1, 0]])
def test_skewed_and_missing_classes_do_no_harm(shares):
    odds = np.array(shares)[TRUTH]
    rows = np.random.default_rng(0).choice(240, 240, p=odds / odds.sum())
    choice, adapted, plain = accuracies(TARGET[rows], TRUTH[rows])
    assert adapted >= plain - 0.02
    assert "domain_" not in choice.ranking[0]["candidate"]


def two_classes(share, separation):
    random = np.random.default_rng(0)
    labels = (random.random(1200) < share).astype(np.int32)
    return random.normal(size=(1200, 2)) + separation * labels[:, None], labels


@pytest.mark.slow
@pytest.mark.parametrize(
    ("x", "labels", "offset", "least"),
    [
        pytest.param(*two_classes(0.1, 0.7), 0, 0.87, id="a rare class and no shift"),
        pytest.param(*two_classes(0.5, 3), 50, 0.95, id="an offset far past the source"),
        pytest.param(
            *make_circles(1200, noise=0.05, factor=0.5, random_state=0), 0, 0.99, id="rings"
        ),
    ],
)
def test_plain_tables_are_labelled_well(x, labels, offset, least):
    target = x[600:] + offset
    vote, *_ = auto.choose(x[:600], labels[:600].astype(np.int32), target, num_classes=2, seed=0)
    assert np.mean(vote.predict(target).argmax(axis=1) == labels[600:]) > least


@pytest.mark.slow
def test_voters_are_refitted_after_a_search_on_a_sample(monkeypatch):
    monkeypatch.setattr(auto, "SEARCH_ROWS", 240)
    source, labels, target, truth = blobs(rows=(480, 480), columns=12, classes=4, shift=3)
    vote, _, reasons = auto.choose(source, labels, target, num_classes=4, seed=0)
    assert {len(pipeline.fitted.target_labels) for pipeline in vote.pipelines} == {480}
    assert "about 240 rows" in reasons[0]
    assert np.mean(vote.predict(target).argmax(axis=1) == truth) > 0.9


def test_a_few_rows_are_left_unadapted():
    vote, ranking, reasons = auto.choose(
        Problem.of(TOY, TOY_LABELS, TOY + 0.05, num_classes=2), seed=0
    )[:3]
    assert vote.predict(TOY + 0.05).argmax(axis=1).tolist() == [0, 0, 1, 1]
    assert [row["candidate"] for row in ranking] == ["source_only after source_zscore"]
    assert "too few" in reasons[0]


def test_no_adaptation_wins_unless_it_is_clearly_beaten():
    assert auto.vote_weights(np.array([0.8, 0.805, 0.7])).tolist() == [1, 0, 0]
    weights = auto.vote_weights(np.array([0.5, *np.linspace(0.8, 0.81, 9)]))
    assert np.flatnonzero(weights).tolist() == [2, 3, 4, 5, 6, 7, 8, 9]


def test_a_sample_keeps_a_rare_class():
    labels = (np.arange(240) < 2).astype(np.int32)
    sample = auto.sample(candidates.Workbench(SOURCE, labels, TARGET, 2, seed=0), 40)
    assert np.bincount(sample.source_y).tolist() == [39, 2]
    assert len(sample.target_x) == 40
