import jax
import numpy as np
import optax
import pytest

from shiftax.deep import Training
from shiftax.deep.objective import delayed_ramp
from shiftax.deep.optimizers import check_layers, join_frozen, optimizer, split_frozen
from shiftax.errors import ShiftaxError

PARAMS = {"body": {"conv1": {"w": 1.0}, "conv10": {"w": 2.0}}, "top": {"w": 3.0}}


def test_updates_follow_sgd_with_decay_and_a_rate_for_each_layer():
    training = Training(weight_decay=0.1, layer_rates=(("body", 0.1), ("body/conv10", 10.0)))

    @jax.jit
    def train(params):
        state = optimizer(training, 0.0).init(params)
        for progress in (0.0, 0.5):
            gradients = jax.tree.map(lambda _: 1.0, params)
            updates, state = optimizer(training, progress).update(gradients, state, params)
            params = optax.apply_updates(params, updates)
        return jax.tree.leaves(params)

    expected, velocity = np.array([1.0, 2, 3, 4]), 0
    for progress in (0, 0.5):
        velocity = 0.9 * velocity + 1 + 0.1 * expected
        expected -= 0.01 * (1 + 10 * progress) ** -0.75 * np.array([0.1, 10, 1, 1]) * velocity
    np.testing.assert_allclose(train((PARAMS, {"body": 4.0})), expected, rtol=1e-6)


def first_update(training, progress=0.0):
    """For a kernel and a bias of 2, with a gradient of 1."""
    params = ({"top": {"bias": 2.0, "kernel": 2.0}}, {})
    chosen = optimizer(training, np.float32(progress))
    updates, _ = chosen.update(jax.tree.map(np.ones_like, params), chosen.init(params), params)
    return -np.array(jax.tree.leaves(updates)) / 0.01


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"schedule": "constant"}, [2, 2]),
        ({"schedule": "linear"}, [1.5, 1.5]),
        ({"schedule": "cosine"}, [1 + 0.5**0.5] * 2),
        ({"warmup": 0.7, "steps": 10}, [1, 1]),
        ({"bias_rate": 3.0, "decay_biases": False}, [3, 2]),
        ({"optimizer": "adam"}, [1, 1]),
        ({"optimizer": "adamw", "decay_biases": False}, [1, 2]),
        ({"optimizer": "rmsprop"}, [10**0.5] * 2),
        ({"optimizer": optax.sgd, "schedule": "linear"}, [0.75, 0.75]),
        ({"optimizer": optax.sgd(0.04), "layer_rates": (("top", 0.5),)}, [2, 2]),
    ],
)
def test_optimizers_and_schedules_worked_by_hand(settings, expected):
    training = Training(weight_decay=0.5, decay_rate=0.0, **settings)
    np.testing.assert_allclose(first_update(training, 0.25), expected, rtol=1e-4)


def test_frozen_layers_are_matched_by_whole_names():
    trained, frozen = split_frozen(PARAMS, ("body/conv1", "top"))
    assert trained == {"body": {"conv10": {"w": 2.0}}}
    assert join_frozen(trained, frozen) == PARAMS


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"frozen": ("body/conv2",)}, "It has: body/conv1, body/conv10."),
        ({"layer_rates": (("head/w", 2.0),)}, "layer_rates.*It has: body, top."),
        ({"optimizer": "adma"}, "Did you mean 'adam'"),
        ({"schedule": "step"}, "inverse, constant, cosine, linear"),
        ({"steps": 0}, "steps is 0"),
        ({"augmentation": "flip"}, "none, scale_shift, crop_flip"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(ShiftaxError, match=message):
        training = Training(**settings)
        check_layers("frozen", training.frozen, PARAMS)
        check_layers("layer_rates", dict(training.layer_rates), PARAMS)


def test_the_delayed_ramp_may_have_no_length():
    ramp = jax.jit(delayed_ramp)
    progress = np.float32([0, 0.25, 0.5, 0.75, 1])
    np.testing.assert_allclose(ramp(progress, 0.25, 0.5), [0, np.exp(-10), np.exp(-5), 1, 1], 1e-5)
    np.testing.assert_array_equal(ramp(progress, 0.25, 0.0), [0, 1, 1, 1, 1])
