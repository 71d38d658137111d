"""What a researcher brings to `fit`: sums of objectives, state, teachers, optimizers, weights."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
import scipy.special

from marks import slow_to_compile
from shiftax import deep, models
from shiftax.benchmarks.monitor import TrainingMonitor
from shiftax.benchmarks.plots import read_metrics
from shiftax.errors import ShiftaxError
from shiftax.pytrees import pytree, static
from tiny_training import SOURCE_X, SOURCE_Y, TARGET_X, TARGET_Y, TRAINING, LazyRows, fit, flat

SOURCE_ONLY = deep.OBJECTIVES["source_only"]()
LINEAR = models.from_linen(nn.Dense(3, kernel_init=nn.initializers.zeros))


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


def sam(**options):
    ascent = optax.chain(optax.contrib.normalize(), optax.sgd(0.5))
    return optax.contrib.sam(optax.sgd(0.1, 0.5), ascent, **options)


def linear_fit(optimizer, steps, **options):
    given = {"objective": SOURCE_ONLY, "network": LINEAR, "optimizer": optimizer}
    training = deep.Training(steps=steps, batch_size=4)
    return fit(SOURCE_X[:1], SOURCE_Y[:1], training=training, **given, **options).params


@slow_to_compile
@pytest.mark.parametrize(
    ("optimizer", "steps"),
    [(sam(), 2), (optax.chain(optax.identity(), sam(opaque_mode=True)), 1)],
)
def test_sam_steps_by_the_gradient_at_the_moved_parameters(optimizer, steps):
    x = np.r_[np.float64(SOURCE_X[0]), 1]

    def gradient(weights):
        return np.outer(x, scipy.special.softmax(x @ weights) - np.eye(3)[SOURCE_Y[0]])

    first = gradient(np.zeros((6, 3)))
    expected = -0.1 * gradient(0.5 * first / np.linalg.norm(first))
    params = linear_fit(optimizer, steps)
    np.testing.assert_allclose(np.vstack([params["kernel"], params["bias"]]), expected, atol=1e-5)


@slow_to_compile
def test_sam_resumes_between_its_two_halves(tmp_path):
    def stop(step, steps):
        if step == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        linear_fit(sam(), 8, monitor=TrainingMonitor(tmp_path, progress=stop, checkpoint_every=0))
    resumed = linear_fit(sam(), 8, monitor=TrainingMonitor(tmp_path))
    np.testing.assert_array_equal(flat(resumed), flat(linear_fit(sam(), 8)))


@slow_to_compile
def test_an_optimizer_gets_the_loss_as_obj_fn_and_no_argument_that_is_unknown():
    assert linear_fit(optax.contrib.sophia(0.1), 2)["bias"].argmax() == SOURCE_Y[0]
    needy = optax.GradientTransformationExtraArgs(lambda _: (), lambda *_, wind, **__: wind)
    with pytest.raises(ShiftaxError, match=r"'wind'.*value, grad, value_fn"):
        linear_fit(needy, 1)


@pytree
class Passes(deep.Objective):
    target_pass_every: int = static(default=2)

    def init_state(self, key, batch):
        assert (batch.source_size, batch.target_size) == (60, 24)
        return {"last": jnp.int32(-1), "logits": jnp.zeros((batch.target_size, 3))}

    def after_target_pass(self, heads, target, step):
        return {"last": step, "logits": heads["logits"].at[:].set(target["logits"])}

    def metrics(self, heads, batch):
        error = heads["logits"][batch.target_rows] - batch.target["logits"]
        return {"last": heads["last"], "error": abs(error).max(), "all": heads["logits"].sum()}


@slow_to_compile
@pytest.mark.parametrize("form", [np.asarray, LazyRows])
def test_each_part_gets_its_passes_over_the_target_and_no_row_of_weight_0(form, tmp_path):
    fit(
        target_x=form(np.r_[TARGET_X * np.nan, TARGET_X]),
        target_weights=np.repeat([0, 1], 12),
        objective=Passes(2) + Counter() + Passes(3),
        network=LINEAR,
        training=deep.Training(steps=7, batch_size=4),
        monitor=TrainingMonitor(tmp_path),
    )
    log = pd.DataFrame(read_metrics(tmp_path / "metrics.jsonl"))
    assert log["last"].tolist() == [0, 0, 2, 2, 4, 4, 6]
    assert log["last_2"].tolist() == [0, 0, 0, 3, 3, 3, 6]
    assert (log["error"] < 1e-5).tolist() == [True, False] * 3 + [True]
    assert np.isfinite(log["all"]).all()


@pytree
class Misspelt(Counter):
    def next_state(self, heads, batch):
        return {"cuont": 1.0}


@pytree
class NeverCalled(Counter):
    def after_target_pass(self, heads, target, step):
        return {"cuont": 1.0}


@pytree
class MisspeltInAPass(NeverCalled):
    target_pass_every: int = static(default=5)


@slow_to_compile
@pytest.mark.parametrize("kind", [Misspelt, MisspeltInAPass, NeverCalled])
def test_state_that_would_silently_stay_as_it_is_is_refused(kind):
    message = "never be called" if kind is NeverCalled else r"'cuont'.* gives: count"
    for objective in kind(), SOURCE_ONLY + kind():
        with pytest.raises(ShiftaxError, match=message):
            fit(objective=objective, network=LINEAR)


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
