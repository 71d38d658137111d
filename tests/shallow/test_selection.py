import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from marks import slow_to_compile
from shallow_reference import blobs, gaussian, mmd
from shiftax.shallow import score, selection


def test_scores_follow_the_equations_across_blocks():
    source, _, target, _ = blobs(rows=(300, 270))
    affinity = gaussian(source, target, 2.0).mean(axis=1)
    witness = affinity - gaussian(source, source, 2.0).mean(axis=1)
    np.testing.assert_allclose(selection.affinity(source, target, bandwidth=2.0), affinity, 1e-4)
    np.testing.assert_allclose(selection.witness(source, target, bandwidth=2.0), witness, atol=1e-6)


def test_against_every_subset_of_a_small_source():
    """Half of each source is unlike the target. A rank is the share of subsets that do better."""
    ranks = {"witness": [], "affinity": [], "greedy": []}
    excess = []
    for seed in range(10):
        random = np.random.default_rng(seed)
        source, target = random.normal(size=(10, 2)), random.normal(size=(12, 2))
        source[:5] += 2.5
        subsets = itertools.combinations(range(10), 4)
        every = np.array([mmd(source[list(rows)], target, 1.0) for rows in subsets])
        masks = {
            "witness": selection.top(selection.witness(source, target, bandwidth=1.0), 4),
            "affinity": selection.top(selection.affinity(source, target, bandwidth=1.0), 4),
            "greedy": selection.greedy(source, target, 4, bandwidth=1.0),
        }
        reached = {name: mmd(source[np.array(mask)], target, 1.0) for name, mask in masks.items()}
        for name in ranks:
            ranks[name].append(np.mean(every < reached[name] - 1e-9))
        excess.append(reached["greedy"] / every.min())
    # A random subset has the rank 0.5 on average.
    assert np.mean(ranks["witness"]) < 0.2
    assert np.mean(ranks["affinity"]) < 0.25
    assert np.mean(ranks["greedy"]) < 0.01
    assert np.median(excess) < 1.02


def test_greedy_adds_the_row_that_lowers_the_exact_objective_most():
    source, _, target, _ = blobs()
    chosen = []
    for _ in range(6):
        rest = set(range(60)) - set(chosen)
        chosen.append(min(rest, key=lambda row: mmd(source[[*chosen, row]], target, 2.0)))
    kept = selection.greedy(source, target, 6, bandwidth=2.0)
    assert np.flatnonzero(kept).tolist() == sorted(chosen)


def test_vmap_sweeps_the_budget_and_classes_keep_their_shares():
    source, _, target, _ = blobs()
    labels = np.repeat([0, 1, 2], [30, 20, 10])
    scores = selection.witness(source, target, bandwidth=2.0)
    budgets = jnp.array([6, 7, 30, 60])
    by_score = jax.vmap(lambda budget: selection.top(scores, budget, labels=labels))(budgets)
    greedily = jax.vmap(
        lambda budget: selection.greedy(source, target, budget, bandwidth=2.0, labels=labels)
    )(budgets)
    for masks in by_score, greedily:
        counts = [np.bincount(labels[np.array(mask)]).tolist() for mask in masks]
        assert counts == [[3, 2, 1], [4, 2, 1], [15, 10, 5], [30, 20, 10]]
    kept = np.array(by_score[2])
    assert scores[kept & (labels == 1)].min() > scores[~kept & (labels == 1)].max()


@pytest.mark.parametrize(("budget", "rows"), [(1, 1), (1.0, 10), (0.3, 3)])
def test_an_integer_budget_is_a_count_and_a_float_is_a_share(budget, rows):
    assert selection.top(jnp.zeros(10), budget).sum() == rows


def test_the_fit_says_what_it_kept_and_how_the_mmd_moved():
    source, y, target, _ = blobs(shift=0)
    source[:20] += 5
    scores, kept, before, after = score.fit(
        source, y, target, num_classes=3, threshold=-0.05, bandwidth=2.0
    ).details
    np.testing.assert_array_equal(kept, scores > -0.05)
    assert not kept[:20].any()
    np.testing.assert_allclose(before, mmd(source, target, 2.0), atol=1e-5)
    np.testing.assert_allclose(after, mmd(source[np.array(kept)], target, 2.0), atol=1e-5)
    assert after < before


@slow_to_compile
def test_a_long_problem_gets_nearly_the_exact_scores_from_landmarks(monkeypatch):
    random = np.random.default_rng(0)
    source, target = random.normal(size=(2, 600, 5)) + np.array([0, 0.5])[:, None, None]
    data = source, np.arange(600) % 2, target
    exact = score.fit(*data, num_classes=2).details
    monkeypatch.setattr(score, "MOST_EXACT_ROWS", 1000)
    monkeypatch.setattr(score, "_LANDMARKS", 300)
    found = jax.jit(lambda: score.fit.__wrapped__(*data, num_classes=2).details)()
    assert not np.array_equal(found.scores, exact.scores)
    assert np.corrcoef(found.scores, exact.scores)[0, 1] > 0.99
    assert np.mean(found.kept == exact.kept) > 0.95
    np.testing.assert_allclose(found.mmd_before, exact.mmd_before, rtol=0.05)
