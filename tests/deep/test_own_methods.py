"""What a researcher brings to `fit`: sums of objectives, state, teachers, optimizers, weights."""

import dataclasses

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest

from marks import slow_to_compile
from shiftax import deep
from shiftax.benchmarks.monitor import TrainingMonitor
from shiftax.pytrees import pytree
from shiftax.report.plots import read_metrics
from tiny_training import SOURCE_X, SOURCE_Y, TARGET_X, TARGET_Y, TRAINING, fit, flat

SOURCE_ONLY = deep.OBJECTIVES["source_only"]()


@pytree
class Counter(deep.Objective):
    stride: float = 1.0

    def init_state(self, key, batch):
        return {"count": 0.0}

    def next_state(self, heads, batch):
        return {"count": heads["count"] + self.stride}

    def metrics(self, heads, batch):
        return {"count": heads["count"]}


@slow_to_compile
def test_a_sum_trains_as_the_class_with_the_same_terms():
    both = deep.OBJECTIVES["revgrad_cat"](teacher="temporal", discriminator_width=4)
    total = deep.OBJECTIVES["revgrad"](discriminator_width=4) + deep.OBJECTIVES["cat"](
        teacher=deep.TEACHERS["temporal"]()
    )
    np.testing.assert_allclose(flat(fit(objective=total)), flat(fit(objective=both)), atol=1e-5)


@slow_to_compile
def test_each_part_keeps_its_own_state_through_a_resume_with_a_noisy_optimizer(tmp_path):
    options = {"objective": Counter() + Counter(2.0), "optimizer": optax.noisy_sgd(0.05, key=0)}

    def stop(step, steps):
        if step == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(monitor=TrainingMonitor(tmp_path, progress=stop, checkpoint_every=0), **options)
    resumed = fit(monitor=TrainingMonitor(tmp_path), **options)
    np.testing.assert_array_equal(flat(resumed), flat(fit(**options)))
    counts = [(row["count"], row["count_2"]) for row in read_metrics(tmp_path / "metrics.jsonl")]
    assert counts == [(step, 2 * step) for step in range(40)]


def test_no_gradient_flows_through_a_teacher():
    @pytree
    class Pleases(deep.Objective):
        teacher: deep.Teacher = deep.TEACHERS["average"](0.5)

        def terms(self, heads, batch):
            pleasure = deep.Term(9.0, batch.teacher_probabilities[:, 0].mean())
            return super().terms(heads, batch) | {"pleasure": pleasure}

    expected = flat(fit(objective=SOURCE_ONLY).params)
    np.testing.assert_allclose(flat(fit(objective=Pleases()).params), expected, atol=1e-5)


@slow_to_compile
def test_an_optax_optimizer_honours_frozen_layers_and_rates_and_its_floats_sweep():
    training = dataclasses.replace(TRAINING, frozen=("norm",), layer_rates=(("fc6", 0.0),))

    def run(rate):
        optimizer = optax.adam(optax.cosine_decay_schedule(rate, 40))
        return fit(objective=SOURCE_ONLY, training=training, optimizer=optimizer).params

    swept, single = jax.vmap(run)(np.float32([0.01, 0.1])), run(0.1)
    np.testing.assert_allclose(flat(jax.tree.map(lambda x: x[1], swept)), flat(single), atol=1e-4)
    assert not np.allclose(*swept["fc8"]["kernel"])
    assert not single["fc6"]["bias"].any() and not single["norm"]["bias"].any()


@pytest.mark.slow
def test_an_optimizer_may_search_along_a_line():
    fitted = fit(objective=SOURCE_ONLY, optimizer=optax.lbfgs(), network=nn.Dense(3))
    assert (deep.predict(fitted, SOURCE_X) == SOURCE_Y).all()


@slow_to_compile
def test_padding_changes_nothing_and_weight_2_is_the_row_twice():
    twice = np.r_[0, :60]
    weighted = fit(
        np.r_[SOURCE_X, np.full((1, 5), np.nan, np.float32)],
        np.r_[SOURCE_Y, -1],
        np.r_[TARGET_X * np.nan, TARGET_X],
        source_weights=np.r_[2, np.ones(59), 0],
        target_weights=np.arange(24) >= 12,
    )
    np.testing.assert_allclose(flat(weighted), flat(fit(SOURCE_X[twice], SOURCE_Y[twice])), 1e-4)


def test_shot_adapts_a_trained_network_with_no_source_and_holds_its_classifier():
    trained = fit(objective=SOURCE_ONLY)
    shot = fit(None, None, objective=deep.OBJECTIVES["shot"](), network=trained.as_network())
    assert (deep.predict(trained, TARGET_X) == TARGET_Y).mean() < 0.9
    assert (deep.predict(shot, TARGET_X) == TARGET_Y).all()
    np.testing.assert_array_equal(flat(shot.params["fc8"]), flat(trained.params["fc8"]))
    assert not np.allclose(flat(shot.params["fc6"]), flat(trained.params["fc6"]), atol=1e-3)


@slow_to_compile
def test_the_domains_may_share_their_running_statistics():
    apart = fit()
    shared = fit(training=dataclasses.replace(TRAINING, share_statistics=True))
    np.testing.assert_allclose(flat(shared.params), flat(apart.params), atol=1e-5)
    np.testing.assert_array_equal(flat(shared.source_state), flat(shared.target_state))
    assert not np.allclose(flat(shared.target_state), flat(apart.target_state), atol=0.1)


@slow_to_compile
@pytest.mark.parametrize(
    "name",
    ["dan", *(pytest.param(one, marks=pytest.mark.slow) for one in ("dan_dc", "revgrad"))],
)
def test_regression_in_the_labels_own_units(name):
    def truth(x):
        return 5000 + 20 * (x[:, 0] - x[:, 1])

    fitted = fit(
        SOURCE_X,
        truth(SOURCE_X),
        SOURCE_X,
        num_classes=None,
        objective=deep.OBJECTIVES[name](**{"mmd_layers": ("fc7",)} if "dan" in name else {}),
        network=None,
        training=deep.Training(steps=300),
    )
    errors = deep.predict(fitted, SOURCE_X) - truth(SOURCE_X)
    assert np.sqrt(np.mean(errors**2)) < 0.3 * truth(SOURCE_X).std()
    with pytest.raises(ValueError, match=r"Use deep\.predict"):
        deep.predict_proba(fitted, SOURCE_X)
