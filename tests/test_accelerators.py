"""The core lowers for GPUs and TPUs, in single precision and with no call back to the host."""

import functools
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import shiftax
from marks import slow_to_compile
from shallow_reference import blobs
from shiftax import deep, losses, models
from shiftax.data.encoding import signals
from shiftax.methods import registry
from shiftax.methods.config import MethodConfig
from shiftax.problem import Problem

X = np.random.default_rng(0).normal(size=(600, 4)).astype(np.float32)  # More than a CPU's tile.
Y = np.arange(600, dtype=np.int32) % 2
LOSSES = {
    "adversarial": lambda x: losses.adversarial(x[:, 0], x[:, 1]),
    "centroid_alignment": lambda x: losses.centroid_alignment(x, Y, 2 * x, Y, num_classes=2),
    "conditional_mmd": lambda x: losses.conditional_mmd(x, Y, 2 * x, Y, num_classes=2),
    "coral": lambda x: losses.coral(x, 2 * x),
    "discriminative_clustering": lambda x: losses.discriminative_clustering(x, Y, margin=1.0),
    "domain_classification": lambda x: losses.domain_classification(x[:, :2], Y),
    "domain_confusion": lambda x: losses.domain_confusion(x[:, :2]),
    "entropy": losses.entropy,
    "information_maximization": losses.information_maximization,
    "joint_mmd": lambda x: losses.joint_mmd([x, x], [2 * x, x]),
    "learn_kernel_weights": lambda x: losses.learn_kernel_weights(x, 2 * x)[0],
    "minimum_class_confusion": losses.minimum_class_confusion,
    "mk_mmd": lambda x: losses.mk_mmd(x, 2 * x),
    "mmd": lambda x: losses.mmd(x, 2 * x, bandwidth="median"),
    "reverse_gradient": lambda x: losses.reverse_gradient(x).sum(),
    "solve_kernel_weights": lambda x: losses.solve_kernel_weights(x[0], x.T @ x)[0],
    "two_sample_test": lambda x: losses.two_sample_test(jax.random.key(0), x, 2 * x).p_value,
}
SOURCE, LABELS, TARGET, _ = blobs(rows=(40, 30), columns=6, classes=2, noise=1)
PROBLEM = Problem.of(SOURCE.astype("f4"), LABELS, TARGET.astype("f4"), num_classes=2)


def faults(function, *arguments):
    """What in its program an accelerator could not run, or only slowly."""
    exported = jax.export.export(jax.jit(function), platforms=["cuda", "tpu"])(*arguments)
    return set(re.findall(r"f64>|python_\w+_callback|lapack_", exported.mlir_module()))


def test_the_check_sees_double_precision_and_callbacks():
    with jax.enable_x64():
        assert faults(lambda x: x.astype(float) + 1, X) == {"f64>"}
    with pytest.raises((NotImplementedError, ValueError), match=r"(?i)callback"):
        faults(lambda x: jax.pure_callback(np.negative, x, x), X)


@pytest.mark.parametrize("name", sorted({*losses.__all__} - {"TwoSampleResult"}))
def test_a_loss_lowers_with_its_gradient(name):
    assert not faults(jax.value_and_grad(LOSSES[name]), X)


@pytest.mark.parametrize("name", registry.SHALLOW)
def test_a_shallow_fit_lowers(name):
    config = MethodConfig.of(name)
    fit = functools.partial(config.method.fit, **config.settings, seed=0)
    assert not faults(lambda problem: jax.tree.leaves(fit(problem)), PROBLEM)


@slow_to_compile
@pytest.mark.parametrize(
    ("name", "network", "shape", "augmentation"),
    [
        *((name, models.DenseHead, (6,), "none") for name in deep.OBJECTIVES),
        ("cat", models.DigitNetwork, (16, 16, 1), "scale_shift"),
        ("dan", models.SignalNetwork, (16, 2), "signal"),
    ],
)
def test_training_lowers(name, network, shape, augmentation):
    settings = {"mmd_layers": ("pooled",)} if network is models.SignalNetwork else {}
    fit = functools.partial(
        deep.fit,
        num_classes=2,
        objective=deep.OBJECTIVES[name](**settings),
        seed=0,
        network=network,
        training=deep.Training(steps=2, batch_size=4, augmentation=augmentation),
    )
    x = np.zeros((8, *shape), np.float32)
    assert not faults(lambda x: fit(x, Y[:8], x).params, x)


def test_the_signal_features_lower():
    features = functools.partial(signals._features, dilations=(1, 2), segments=2)
    shapes = (3, 1, 16), (3,), (2, 1, 9, 4), (2, 1, 4), (5,)
    assert not faults(features, *(np.ones(shape, np.float32) for shape in shapes))


def test_the_core_never_asks_for_the_hosts_backend():
    folders = [
        Path(shiftax.__file__).parent / name for name in ("losses", "shallow", "deep", "models")
    ]
    sources = [path for folder in folders for path in folder.rglob("*.py")]
    assert sources and not [
        path for path in sources if "default_backend" in path.read_text("utf-8")
    ]


@pytest.mark.slow
def test_shallow_fits_shard_their_rows_and_give_one_devices_result():
    subprocess.run([sys.executable, Path(__file__).with_name("sharded_fits.py")], check=True)
