"""A user's objective, network and optimizer in `adapt` and in sweeps."""

from pathlib import Path

import numpy as np
import optax
import pytest

import shiftax
from marks import slow_to_compile
from shiftax import ShiftaxError, deep, models, tuning
from shiftax.methods import registry
from shiftax.pytrees import pytree
from tiny_training import SOURCE_X, SOURCE_Y, TARGET_X, Tiny, fit

pytestmark = pytest.mark.filterwarnings("ignore::shiftax.ShiftaxWarning")

DATA = SOURCE_X, SOURCE_Y, TARGET_X
SHORT = {"steps": 40, "batch_size": 16, "learning_rate": 0.05}
SAVED = Path(__file__).with_name("saved_model")


@pytree
class Means(deep.Objective):
    mean_weight: float = 1.0

    def terms(self, heads, batch):
        source, target = batch.layer("fc6")
        gap = ((source.mean(axis=0) - target.mean(axis=0)) ** 2).mean()
        return super().terms(heads, batch) | {"means": deep.Term(self.mean_weight, gap)}


@slow_to_compile
def test_adapt_trains_what_fit_does_and_its_model_opens_given_the_network(tmp_path):
    own = {"network": Tiny(), "optimizer": optax.adam(0.02)}
    model = shiftax.adapt(*DATA, method=Means(0.1), preprocessing=(), **own, **SHORT)
    expected = deep.predict_proba(fit(objective=Means(0.1), **own), TARGET_X)
    np.testing.assert_allclose(model.predict_proba(TARGET_X), expected, atol=1e-4)
    assert model.method == "Means"

    model.save(tmp_path)
    loaded = shiftax.load(tmp_path, network=Tiny())
    np.testing.assert_array_equal(loaded.predict_proba(TARGET_X), model.predict_proba(TARGET_X))
    with pytest.raises(ShiftaxError, match=r"load\(folder, network="):
        shiftax.load(tmp_path)
    with pytest.raises(ShiftaxError, match="saved from another network"):
        shiftax.load(tmp_path, network=models.DenseHead(3))


def test_a_stored_model_with_a_network_still_opens():
    probabilities = shiftax.load(SAVED, network=Tiny()).predict_proba(TARGET_X)
    np.testing.assert_allclose(probabilities, np.loadtxt(SAVED / "expected.txt"), atol=1e-5)


@slow_to_compile
def test_a_sweep_of_a_class_gives_its_single_runs():
    members = tuning.grid(mean_weight=[0.0, 0.1])
    outcomes = tuning.sweep(Means, *DATA, num_classes=3, members=members, network=Tiny(), **SHORT)
    idle, ours = (outcome.probabilities for outcome in outcomes)
    single = deep.predict_proba(fit(objective=Means(0.1)), TARGET_X)
    np.testing.assert_allclose(ours, single, atol=1e-4)
    assert not np.allclose(idle, ours, atol=1e-3)


def test_a_sum_has_the_settings_of_its_parts_and_predicts_a_number_only_if_all_do():
    method = registry.get(deep.OBJECTIVES["cat"]().without("alignment") + Means(0.5) + Means())
    assert method.name == "cat without alignment + Means + Means"
    assert (method.defaults["mean_weight"], method.defaults["mean_weight_2"]) == (0.5, 1)
    assert not method.regresses and registry.get(Means).regresses


@slow_to_compile
def test_a_network_class_is_built_to_predict_a_number():
    y = 5000 + 20 * SOURCE_X[:, 0].astype(float)
    model = shiftax.adapt(
        SOURCE_X, y, SOURCE_X, method="source_only", network=models.DenseHead, **SHORT
    )
    assert np.sqrt(np.mean((model.predict(SOURCE_X) - y) ** 2)) < 0.5 * y.std()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"method": "jda", "network": Tiny()}, "not a deep method"),
        ({"method": "rrevgrad_cat", "threshold": 90}, "between 0 and 1"),
        ({"method": Means, "mean_wieght": 1}, "Did you mean 'mean_weight'"),
        ({"method": "dan", "optimizer": "adma"}, "Did you mean 'adam'"),
        ({"method": print}, "method cannot be"),
    ],
)
def test_mistakes_are_named(given, message):
    with pytest.raises(ShiftaxError, match=message):
        shiftax.adapt(*DATA, **given)
