"""Objectives that read more than activations, and what users put in the training state."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import scipy.special
from flax import nnx, traverse_util

from marks import slow_to_compile
from shallow_reference import blobs
from shiftax import ShiftaxError, deep, models
from shiftax.benchmarks.monitor import TrainingMonitor
from shiftax.pytrees import pytree

SOURCE, LABELS, TARGET, TRUTH = blobs()
SHORT = deep.Training(steps=4, batch_size=8)


class Normalised(nn.Module):
    @nn.compact
    def __call__(self, x, *, training):
        return nn.Dense(3)(nn.relu(nn.BatchNorm(not training, momentum=0.5)(nn.Dense(16)(x))))


def fit(objective, training=SHORT, seed=0, **given):
    return deep.fit(
        SOURCE,
        LABELS,
        TARGET,
        num_classes=3,
        objective=objective,
        seed=seed,
        training=training,
        **given,
    )


class Recording(deep.Monitor):
    def report(self, step, problem, state, terms):
        self.seen = [*getattr(self, "seen", []), terms]


def test_a_batch_holds_the_inputs_their_rows_and_domains_a_key_and_the_network():
    @pytree
    class Probe(deep.Objective):
        def metrics(self, heads, batch):
            again = batch.forward(batch.target_inputs, batch.key)["logits"]
            gaps = {
                "source": batch.source_inputs - jnp.float32(SOURCE)[batch.source_rows],
                "target": batch.target_inputs - jnp.float32(TARGET)[batch.target_rows],
                "domains": batch.source_domains - batch.source_rows % 4,
                "again": again - batch.target["logits"],
            }
            return jax.tree.map(lambda gap: abs(gap).max(), gaps) | {
                "drawn": jax.random.uniform(batch.key)
            }

    monitor = Recording()
    fit(Probe(), network=Normalised(), monitor=monitor, source_domains=np.arange(len(SOURCE)) % 4)
    assert len({terms["drawn"] for terms in monitor.seen}) == 4
    assert (
        max(terms[n] for terms in monitor.seen for n in ("source", "target", "domains", "again"))
        < 1e-5
    )


@slow_to_compile
def test_the_terms_of_fixmatch_infomax_and_mdd_are_their_equations():
    random = np.random.default_rng(0)
    logits, hidden = (
        random.normal(size=(2, 8, 3)).astype("f"),
        random.normal(size=(2, 8, 5)).astype("f"),
    )
    weak = scipy.special.softmax(4 * logits[1], axis=1)
    views = ({"logits": one, "hidden": other} for one, other in zip(logits, hidden, strict=True))
    batch = deep.Batch(*views, LABELS[:8], weak, np.float32(1), target_inputs=hidden[1])
    batch = batch._replace(key=jax.random.key(0), forward=lambda x, key: {"logits": logits[0]})
    errors = -scipy.special.log_softmax(logits[0], axis=1)[range(8), weak.argmax(axis=1)]
    found = deep.OBJECTIVES["fixmatch"]().terms({}, batch)["consistency"].value
    assert found > 0 and found == pytest.approx(np.mean(errors * (weak.max(axis=1) >= 0.95)))

    own = scipy.special.softmax(logits[1], axis=1)
    expected = scipy.special.entr(own).sum(axis=1).mean() - scipy.special.entr(own.mean(0)).sum()
    found = deep.OBJECTIVES["infomax"]().terms({}, batch)["information"]
    assert found == pytest.approx((0.3 * np.tanh(5), expected), rel=1e-4)

    mdd = deep.OBJECTIVES["mdd"]()
    heads = mdd.init_heads(jax.random.key(0), batch)
    first, last = heads["auxiliary"]["params"].values()
    last, first = sorted((first, last), key=lambda layer: layer["bias"].size)
    auxiliary = scipy.special.softmax(
        np.maximum(hidden @ first["kernel"], 0) @ last["kernel"], axis=2
    )
    source, target = np.take_along_axis(auxiliary, logits.argmax(axis=2)[..., None], 2)
    expected = np.mean(-4 * np.log(source) - np.log(1 - target))
    assert mdd.terms(heads, batch)["disparity"].value == pytest.approx(expected, rel=1e-4)


@slow_to_compile
def test_tent_adapts_on_a_stream_and_trains_only_the_normalisation():
    trained = fitted = fit(
        deep.OBJECTIVES["source_only"](), deep.Training(steps=150), network=Normalised()
    )
    moved, step = 3 * TARGET + 6, deep.Training(steps=2, batch_size=32)
    for rows in np.array_split(moved, 3):
        given = {"num_classes": 3, "seed": 0, "training": step, "network": fitted.as_network()}
        fitted = deep.fit(None, None, rows, objective=deep.OBJECTIVES["tent"](), **given)
    before, after = (traverse_util.flatten_dict(one.params) for one in (trained, fitted))
    changed = {path for path in before if np.any(before[path] != after[path])}
    assert changed == {("BatchNorm_0", "scale"), ("BatchNorm_0", "bias")}
    plain, adapted = (np.mean(deep.predict(one, moved) == TRUTH) for one in (trained, fitted))
    assert adapted > plain + 0.1


@slow_to_compile
def test_an_nnx_class_is_accepted_and_each_seed_draws_its_own_weights():
    class Model(nnx.Module):
        def __init__(self, outputs, rngs):
            self.layer = nnx.Linear(SOURCE.shape[1], outputs, rngs=rngs)

        def __call__(self, x):
            return self.layer(x)

    still = deep.Training(steps=1, learning_rate=1e-9)
    first, second = (
        fit(deep.OBJECTIVES["source_only"](), still, seed, network=Model) for seed in (0, 1)
    )
    assert np.abs(first.params["layer"]["kernel"] - second.params["layer"]["kernel"]).max() > 0.1
    assert isinstance(first.module(), Model)


@pytree
class Stateful(deep.Objective):
    def init_state(self, key, batch):
        return {"key": key, "nothing": jnp.zeros((0, 3)), "best": jnp.float32(jnp.inf)}

    def next_state(self, heads, batch):
        return {"key": jax.random.fold_in(heads["key"], 1)}


@slow_to_compile
def test_keys_empty_arrays_and_infinities_are_checkpointed_and_damage_is_named(tmp_path):
    plateau = optax.chain(optax.sgd(0.1), optax.contrib.reduce_on_plateau(accumulation_size=9))

    def run():
        monitor = TrainingMonitor(tmp_path, checkpoint_every=0)
        return fit(Stateful(), optimizer=plateau, monitor=monitor).params

    jax.tree.map(np.testing.assert_array_equal, run(), run())
    for path in (tmp_path / "checkpoints").rglob("*"):
        if path.is_file():
            path.write_bytes(b"damaged")
    with pytest.raises(ShiftaxError, match=r"is damaged .* Delete this folder"):
        run()


@pytest.mark.parametrize(("platform", "convolves"), [("cpu", False), ("cuda", True)])
def test_the_digit_network_is_lowered_for_the_platform_and_not_the_host(platform, convolves):
    network, x = models.DigitNetwork(3), jnp.zeros((2, 16, 16, 1))
    variables = jax.eval_shape(lambda: network.init(jax.random.key(0), x, training=False))
    apply = jax.jit(lambda variables: network.apply(variables, x, training=False)["logits"])
    lowered = jax.export.export(apply, platforms=[platform])(variables).mlir_module()
    assert ("stablehlo.convolution" in lowered) == convolves
