import dataclasses
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from marks import slow_to_compile
from shallow_reference import blobs
from shiftax import ShiftaxError, tuning
from shiftax.methods import registry
from shiftax.methods.config import MethodConfig
from shiftax.problem import Problem
from shiftax.tuning import sweeps

SOURCE, LABELS, TARGET, _ = blobs()
DATA = (SOURCE, LABELS, TARGET)


def single(name, member, **shared):
    settings = shared | member
    seed, problem = settings.pop("seed", 0), Problem.of(*DATA, num_classes=3)
    return MethodConfig.of(name, (), **settings).fit(problem, seed=seed).predict(TARGET)


@pytest.fixture
def traces(monkeypatch):
    """Makes `pca` list the `dim` of each trace."""
    seen, pca = [], registry.SHALLOW["pca"]

    def fit(*data, **settings):
        seen.append(settings["dim"])
        return pca.fit(*data, **settings)

    monkeypatch.setitem(registry.SHALLOW, "pca", dataclasses.replace(pca, fit=fit))
    return seen


@slow_to_compile
def test_one_trace_a_static_group_over_several_chunks(traces, monkeypatch):
    monkeypatch.setattr(sweeps, "_MAX_MEMBERS_PER_DEVICE", 2)
    members = tuning.grid(cost=[0.01, 0.1, 1], dim=[2, 3])
    outcomes = list(tuning.sweep("pca", *DATA, num_classes=3, members=members, classifier="svm"))
    assert traces == [2, 3]
    assert sorted(members.index(outcome.member) for outcome in outcomes) == list(range(6))
    for member, probabilities, _ in outcomes:
        np.testing.assert_allclose(
            probabilities, single("pca", member, classifier="svm"), atol=1e-3
        )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "values", "shared"),
    [
        ("jda", {"regularization": [0.01, 1.0]}, {"dim": 3}),
        ("score", {"budget": [0.3, 0.9], "seed": [0, 1]}, {"rule": "random"}),
        ("dan_dc", {"mmd_weight": [0.1, 2.0], "seed": [0, 1]}, {"steps": 10}),
    ],
)
def test_each_member_equals_its_single_run(name, values, shared):
    outcomes = list(
        tuning.sweep(name, *DATA, num_classes=3, members=tuning.grid(**values), **shared)
    )
    assert not np.allclose(outcomes[0].probabilities, outcomes[1].probabilities, atol=1e-3)
    for member, probabilities, diverged in outcomes:
        np.testing.assert_allclose(probabilities, single(name, member, **shared), atol=1e-3)
        assert not diverged


@slow_to_compile
def test_a_member_that_diverges_is_marked_and_harms_no_other():
    members = tuning.grid(learning_rate=[0.01, 1e20])
    sound, broken = tuning.sweep("dan", *DATA, num_classes=3, members=members, steps=5)
    assert (sound.diverged, broken.diverged) == (False, True)
    np.testing.assert_allclose(sound.probabilities.sum(axis=1), 1, rtol=1e-5)


@pytest.mark.slow
def test_a_member_whose_threshold_keeps_nothing_is_marked():
    outcomes = tuning.sweep("score", *DATA, num_classes=3, members=tuning.grid(threshold=[-9, 9]))
    assert [outcome.diverged for outcome in outcomes] == [False, True]


def test_chunks_shrink_to_fit_in_memory(monkeypatch):
    sizes, lower = [], sweeps._run_chunk.lower

    class Watched:
        @staticmethod
        def lower(method, fixed, varied, *rest):
            sizes.append(len(varied["cost"]))
            return lower(method, fixed, varied, *rest)

    monkeypatch.setattr(sweeps, "_run_chunk", Watched)
    members = tuning.grid(cost=[0.1, 1.0, 10.0])
    outcomes = tuning.sweep("source_only", *DATA, num_classes=3, members=members, max_bytes=1)
    assert [outcome.member for outcome in outcomes] == members
    assert sizes == [3, 1]


@pytest.mark.slow
def test_members_spread_over_four_devices():
    script = """
import jax, numpy as np
from shallow_reference import blobs
from shiftax import tuning
from shiftax.shallow import jda

assert jax.device_count() == 4
data = blobs()[:3]
members = tuning.grid(regularization=[0.01, 0.1, 1.0, 3.0, 10.0], dim=[3])
outcomes = list(tuning.sweep("jda", *data, num_classes=3, members=members))
assert len(outcomes) == 5
for member, probabilities, _ in outcomes:
    alone = jda.predict_proba(jda.fit(*data, num_classes=3, **member), data[2])
    np.testing.assert_allclose(probabilities, alone, atol=1e-3)
"""
    environment = {**os.environ, "JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    tests = Path(__file__).parents[1]
    subprocess.run([sys.executable, "-c", script], cwd=tests, env=environment, check=True)


def test_random_draws_are_seeded_and_in_range():
    values = {"cost": [0.001, 1000.0], "balance": [0.0, 1.0], "dim": [2, 5]}
    members = tuning.random_draws(400, seed=1, **values)
    assert members == tuning.random_draws(400, seed=1, **values)
    assert {member["dim"] for member in members} == {2, 5}
    assert np.mean([member["cost"] < 1 for member in members]) == pytest.approx(0.5, abs=0.1)
    assert np.mean([member["balance"] for member in members]) == pytest.approx(0.5, abs=0.1)


def test_a_bad_member_is_refused_before_any_work():
    with pytest.raises(ShiftaxError, match="regularization must be above 0"):
        tuning.sweep("jda", *DATA, num_classes=3, members=tuning.grid(regularization=[1.0, 0.0]))
