"""A method from outside the package works wherever one of shiftax's own does."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io

import shiftax
import toy_commands
from shallow_reference import blobs
from shiftax import ShiftaxError, methods, tuning
from shiftax.cli.main import main
from shiftax.ensemble import combine
from shiftax.methods import registry
from shiftax.pytrees import pytree

pytestmark = pytest.mark.filterwarnings("ignore::shiftax.ShiftaxWarning")

SOURCE, LABELS, TARGET, TRUTH = blobs(noise=0.2, shift=5)
METHOD_FILE = '''
import jax.numpy as jnp
from ml_collections import ConfigDict

from shiftax.methods import Fit, Method, Project, Share, Translate, register


def solve(problem, *, strength: Share = 1.0, classifier="logistic"):
    """Moves the target's mean to the source's."""
    source = jnp.average(problem.source_x, axis=0, weights=problem.source_weights)
    target = jnp.average(problem.target_x, axis=0, weights=problem.target_weights)
    double = Project(2 * jnp.eye(len(source)))
    move = Translate(strength * (source - target))
    return Fit.train(problem, classifier, (double,), (move, double))


METHOD = register(Method.of("match_means", solve, preprocessing=()))


def get_config():
    chosen = {"suites": "pie", "tasks": "pie05->pie07", "methods": ("match_means", "idle")}
    return ConfigDict({**chosen, "rows": {"idle": {"method": "match_means", "strength": 0}}})
'''


@pytest.fixture(autouse=True)
def in_a_folder_with_the_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "_REGISTERED", {})
    Path("mine.py").write_text(METHOD_FILE)


@pytest.fixture
def method():
    return runpy.run_path("mine.py")["METHOD"]


def test_in_an_ensemble_that_is_registered(method):
    methods.register(combine("mixed", [method]))
    model = shiftax.adapt(SOURCE, LABELS, TARGET, method="mixed")
    assert "match_means after no preprocessing" in [row["candidate"] for row in model.ranking]
    assert np.mean(model.predict(TARGET) == TRUTH) > 0.9


def test_in_adapt_by_name_or_as_it_is_and_then_saved(method):
    model = shiftax.adapt(SOURCE, LABELS, TARGET, method="match_means")
    np.testing.assert_array_equal(model.predict(TARGET), TRUTH)
    idle = shiftax.adapt(SOURCE, LABELS, TARGET, method=method, strength=0)
    assert np.mean(idle.predict(TARGET) == TRUTH) < 0.7
    with pytest.raises(ShiftaxError, match="strength must be between 0 and 1"):
        shiftax.adapt(SOURCE, LABELS, TARGET, method=method, strength=2)

    model.save("model")
    registry._REGISTERED.clear()
    loaded = shiftax.load("model")
    assert loaded.method == "match_means"
    np.testing.assert_array_equal(loaded.predict_proba(TARGET), model.predict_proba(TARGET))


def test_in_a_sweep(method):
    members = tuning.grid(strength=[0.0, 1.0])
    outcomes = tuning.sweep("match_means", SOURCE, LABELS, TARGET, num_classes=3, members=members)
    idle, adapted = (np.mean(one.probabilities.argmax(axis=1) == TRUTH) for one in outcomes)
    assert idle < 0.7 and adapted == 1


def test_in_the_config_that_registers_it():
    Path("pie").mkdir()
    for name, x, y in ("PIE05", SOURCE, LABELS), ("PIE07", TARGET, TRUTH):
        scipy.io.savemat(f"pie/{name}.mat", {"fea": x, "gnd": y[:, None] + 1})
    main(["run", "--config=mine.py", "--data_dir=.", "--workdir=out"])
    accuracy = pd.read_csv("out/results.csv").set_index("method").accuracy
    assert accuracy["idle"] < 70 and accuracy["match_means"] == 100


def test_in_fit_by_its_file_which_predict_does_not_need():
    far = "x,y\n11,0\n11,0.1\n10,1\n10.1,1\n"
    fitted = toy_commands.fit("--method=mine.py:METHOD", "--set=strength=0.99", target=far)
    first, second, third, fourth = fitted["prediction"]
    assert first == second != third == fourth
    Path("mine.py").unlink()
    assert toy_commands.predict(new=far)["prediction"] == fitted["prediction"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mine.py", "mine.py:METHOD"),
        ("other.py:METHOD", "not a file and a name"),
        ("mine.py:match_means", "does not define 'match_means'"),
        ("mine.py:solve", "method cannot be"),
        ("broken.py:METHOD", "broken.py failed (NameError"),
    ],
)
def test_a_mistake_in_naming_the_file(text, message):
    Path("broken.py").write_text("METHOD = Method")
    assert message in toy_commands.refusal(toy_commands.fit, f"--method={text}")


@pytree
class Negate:
    def __call__(self, x):
        return -x


@pytree
class Backwards(methods.Translate):
    def __call__(self, x):
        return x - self.offset


@pytree
class Flipped(methods.Fit):
    def predict(self, x):
        return super().predict(x)[:, ::-1]


OTHER_PARTS = {
    "Negate": lambda *data: methods.Fit.train(*data, (Negate(),)),
    "Backwards": lambda *data: methods.Fit.train(*data, (Backwards(data[0].source_x[0]),)),
    "Flipped": lambda *data: Flipped(**vars(methods.Fit.train(*data))),
}


@pytest.mark.parametrize("part", OTHER_PARTS)
def test_other_parts_predict_but_are_refused_in_saving(part):
    def solve(problem, classifier="nearest_neighbour"):
        return OTHER_PARTS[part](problem, classifier)

    model = shiftax.adapt(SOURCE, LABELS, TARGET, method=methods.Method.of("other", solve))
    np.testing.assert_array_equal(model.predict(TARGET), 2 - TRUTH if part == "Flipped" else TRUTH)
    with pytest.raises(ShiftaxError, match=f"holds a {part}, which cannot be saved"):
        model.save("model")
    assert not Path("model/model.json").exists()


def test_a_name_of_shiftaxs_own_cannot_be_taken():
    with pytest.raises(ShiftaxError, match="has a method named 'jda'"):
        methods.register(methods.Method.of("jda", lambda problem: None))
