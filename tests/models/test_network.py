import flax.linen as nn
import jax
import numpy as np
import pytest
from flax import nnx

from marks import slow_to_compile
from shiftax import deep
from shiftax.errors import ShiftaxError
from shiftax.models import DenseHead, from_linen, from_nnx
from tiny_training import SOURCE_X, SOURCE_Y, TARGET_X, Tiny, fit, flat

KEY = jax.random.key(0)


class Widths(nn.Module):
    widths: list[int]
    name_of_output: str | None = None

    @nn.compact
    def __call__(self, x, *, training):
        for width in self.widths:
            x = nn.Dense(width)(x)
        return {self.name_of_output: x} if self.name_of_output else x


class TinyNnx(nnx.Module):
    def __init__(self, rngs):
        uniform = nn.initializers.lecun_uniform()
        self.layers = nnx.List([nnx.Linear(5, n, kernel_init=uniform, rngs=rngs) for n in (5, 3)])
        self.norm = nnx.BatchNorm(5, momentum=0.5, rngs=rngs)
        self.dropout = nnx.Dropout(0.1, rngs=rngs)

    def __call__(self, x, *, training):
        x = self.norm(self.layers[0](x), use_running_average=not training)
        return self.layers[1](self.dropout(x, deterministic=not training))


class PlainNnx(TinyNnx):
    def __call__(self, x):
        return self.layers[1](self.dropout(self.norm(self.layers[0](x))))


def activation_shapes(network):
    def run(key):
        variables = network.initial_variables(key, SOURCE_X)
        return network.activations(variables, SOURCE_X, key, training=True)[0]

    return {name: value.shape for name, value in jax.eval_shape(run, KEY).items()}


def test_equal_modules_give_equal_networks_unless_their_weights_differ():
    assert len({from_linen(DenseHead(3)), from_linen(DenseHead(3)), from_linen(DenseHead(4))}) == 2
    zeros, ones = (
        from_linen(DenseHead(3), variables={"params": {"fc8": {"bias": fill(3)}}})
        for fill in (np.zeros, np.ones)
    )
    assert len({zeros, ones}) == 2
    assert jax.tree.structure(zeros) == jax.tree.structure(ones)  # so they share compiled code


def test_the_hidden_layer_is_the_last_that_is_not_the_logits():
    assert activation_shapes(from_linen(DenseHead(3, width=7)))["hidden"] == (60, 7)
    assert activation_shapes(from_linen(Widths([4, 3]))) == {"logits": (60, 3), "hidden": (60, 3)}


@pytest.mark.parametrize(
    ("module", "params", "message"),
    [
        (Tiny(), {"fc9": {"bias": np.zeros(3)}}, "no variable params/fc9/bias"),
        (Tiny(), {"fc8": {"bias": np.zeros(1000)}}, r"\(1000,\), but the network needs \(3,\)"),
        (Widths([3], "scores"), {}, "scores but no 'logits'"),
    ],
)
def test_mistakes_are_named(module, params, message):
    with pytest.raises(ShiftaxError, match=message):
        activation_shapes(from_linen(module, variables={"params": params}))


@pytest.mark.slow
def test_an_nnx_module_trains_from_its_own_values_and_is_left_as_it_was():
    module = TinyNnx(nnx.Rngs(0))
    before = flat(nnx.state(module, (nnx.Param, nnx.BatchStat)))
    network = from_nnx(module)
    training = deep.Training(steps=40, learning_rate=0.1, frozen=("layers/0",))
    fitted = fit(network=network, objective=deep.OBJECTIVES["source_only"](), training=training)
    assert (deep.predict_proba(fitted, SOURCE_X).argmax(1) == SOURCE_Y).all()
    np.testing.assert_array_equal(
        fitted.params["layers"][0]["kernel"], module.layers[0].kernel[...]
    )
    assert fitted.source_state["state"]["norm"]["mean"].all()
    np.testing.assert_array_equal(flat(nnx.state(module, (nnx.Param, nnx.BatchStat))), before)

    def logits(seed):
        return network.apply(network.pretrained, SOURCE_X, jax.random.key(seed), True)[0]

    np.testing.assert_array_equal(logits(1), logits(1))
    assert not np.allclose(logits(1), logits(2))


@slow_to_compile
def test_an_nnx_module_with_no_flag_trains_and_comes_back_whole(tmp_path):
    fitted = fit(network=PlainNnx(nnx.Rngs(0)), objective=deep.OBJECTIVES["mcc"]())
    deep.save(fitted, tmp_path / "network")
    loaded = deep.load(tmp_path / "network", PlainNnx(nnx.Rngs(1)))
    for domain in ("source", "target"):
        module = loaded.module(domain=domain)
        assert module.norm.mean[...].all()
        module.eval()
        expected = deep.predict_proba(fitted, TARGET_X, domain=domain)
        np.testing.assert_allclose(jax.nn.softmax(module(TARGET_X)), expected, atol=1e-5)


def test_a_linen_module_may_use_any_of_the_usual_flags_or_none():
    class Train(nn.Module):
        def __call__(self, x, train=False):
            return x * train

    class Deterministic(nn.Module):
        def __call__(self, x, deterministic):
            return x * (not deterministic)

    class Masked(nn.Module):
        def __call__(self, x, mask):
            return x * mask

    for module in (Train(), Deterministic()):
        assert [from_linen(module).apply({}, 1, KEY, flag)[0] for flag in (False, True)] == [0, 1]
    assert activation_shapes(from_linen(nn.Dense(3)))["logits"] == (60, 3)
    with pytest.raises(ShiftaxError, match=r"'mask'.*Give it __call__"):
        from_linen(Masked())
