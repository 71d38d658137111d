"""A small problem that the training tests share, so that they share its compiled steps too.

As a script, it trains on it: `tiny_training.py FOLDER [--help]`.
"""

import argparse
import time
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np

from shiftax import deep, models
from shiftax.benchmarks.monitor import TrainingMonitor

CLASSES = 3
TRAINING = deep.Training(steps=40, batch_size=16, learning_rate=0.05)
# The temporal ensemble, the discriminator and batch norm give a run every kind of state.
OBJECTIVE = deep.OBJECTIVES["rrevgrad_cat"](teacher="temporal", discriminator_width=4)

_random = np.random.default_rng(0)
SOURCE_Y = np.repeat(np.arange(CLASSES), 20)  # sorted by class, as folders of images are
TARGET_Y = np.repeat(np.arange(CLASSES), 4)  # fewer rows than a batch
SOURCE_X = np.float32(3 * np.eye(5)[SOURCE_Y] + 0.3 * _random.normal(size=(60, 5)))
TARGET_X = np.float32(3 * np.eye(5)[TARGET_Y] + 0.3 * _random.normal(size=(12, 5)) + 4)


class Tiny(nn.Module):
    @nn.compact
    def __call__(self, x, *, training):
        uniform = nn.initializers.lecun_uniform()  # compiles faster than a truncated normal
        fc6 = nn.Dense(8, kernel_init=uniform, name="fc6")(x)
        fc7 = nn.relu(
            nn.BatchNorm(not training, momentum=0.5, use_fast_variance=False, name="norm")(fc6)
        )
        x = nn.Dropout(0.1, deterministic=not training)(fc7)
        logits = nn.Dense(CLASSES, kernel_init=uniform, name="fc8")(x)
        return {"fc6": fc6, "fc7": fc7, "fc8": logits, "logits": logits}


class LazyRows:
    """Gives rows only for an array of row numbers, and counts them."""

    def __init__(self, array):
        self._array, self.shape, self.dtype = array, array.shape, array.dtype
        self.reads = []

    def __len__(self):
        return len(self._array)

    def __getitem__(self, rows):
        self.reads.append(len(rows))
        return self._array[rows]


def fit(source_x=SOURCE_X, source_y=SOURCE_Y, target_x=TARGET_X, **options):
    defaults = {
        "num_classes": CLASSES,
        "objective": OBJECTIVE,
        "seed": 0,
        "network": models.from_linen(Tiny()),
        "training": TRAINING,
    }
    return deep.fit(source_x, source_y, target_x, **defaults | options)


def flat(tree):
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(tree)])


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--devices", type=int, default=1)
    parser.add_argument("--coordinator", help="address that two processes meet at")
    parser.add_argument("--process", type=int, default=0)
    parser.add_argument("--lazy", action="store_true")
    parser.add_argument("--stop_at", type=int, help="step after which it exits")
    parser.add_argument("--late", type=float, default=0, help="seconds before fit and its restore")
    arguments = parser.parse_args()
    jax.config.update("jax_num_cpu_devices", arguments.devices)
    if arguments.coordinator:
        jax.distributed.initialize(
            arguments.coordinator,
            2,
            arguments.process,
            cluster_detection_method="deactivate",
            coordinator_bind_address=arguments.coordinator,
        )
    source = LazyRows(SOURCE_X) if arguments.lazy else SOURCE_X

    def progress(step, steps):
        print(step, flush=True)
        if step == arguments.stop_at:
            raise SystemExit

    monitor = TrainingMonitor(
        arguments.folder,
        progress=progress,
        evaluate=lambda fitted: {"top": deep.predict_proba(fitted, TARGET_X).max()},
        checkpoint_every=0,
    )
    restore = monitor._restore
    monitor._restore = lambda state: time.sleep(arguments.late) or restore(state)
    time.sleep(arguments.late)
    fitted = fit(source, monitor=monitor)
    np.savez(
        arguments.folder / f"process{arguments.process}.npz",
        fitted=flat(fitted),
        probabilities=deep.predict_proba(fitted, TARGET_X),
        reads=getattr(source, "reads", []),
    )


if __name__ == "__main__":
    main()
