import dataclasses
import os
import signal
import struct
import subprocess
import sys

import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

import tiny_training
from shiftax.benchmarks.monitor import TrainingMonitor
from shiftax.benchmarks.plots import read_metrics
from shiftax.errors import ShiftaxError
from tiny_training import OBJECTIVE, SOURCE_X, TRAINING, LazyRows, fit, flat

ALL_STEPS = list(range(1, TRAINING.steps + 1))


def tensorboard_losses(folder):
    losses = []
    for path in (folder / "tensorboard").iterdir():
        data = path.read_bytes()
        while data:  # A record is its length, a checksum, the event and another checksum.
            (length,) = struct.unpack_from("Q", data)
            event, data = Event.FromString(data[12 : 12 + length]), data[16 + length :]
            losses += [(event.step, v.simple_value) for v in event.summary.value if v.tag == "loss"]
    return losses


def checkpoints(folder):
    return [path.name for path in (folder / "checkpoints").iterdir()]


def checkpoint_at(folder, saved_step, interrupted_step=None):
    """A monitor whose time to save comes at one step, and that may be interrupted at another."""

    def progress(step, steps):
        monitor._checkpoint_every = 0 if step + 1 == saved_step else 1e9
        if step == interrupted_step:
            raise KeyboardInterrupt

    monitor = TrainingMonitor(folder, progress=progress)
    return monitor


def test_a_short_run_logs_every_term_and_some_metrics_and_saves_no_checkpoint(tmp_path):
    calls = []
    monitor = TrainingMonitor(
        tmp_path,
        progress=lambda *call: calls.append(call),
        evaluate=lambda fitted: {"bias": fitted.params["fc8"]["bias"][0]},
        evaluations=3,
    )
    fitted = fit(monitor=monitor)
    np.testing.assert_array_equal(flat(fitted), flat(fit()))
    records = read_metrics(tmp_path / "metrics.jsonl")
    assert calls == [(step, 40) for step in ALL_STEPS]
    assert {"alignment", "adversarial", "loss", "confident_share"} < records[0].keys()
    assert [record["step"] for record in records if "bias" in record] == [14, 27, 40]
    assert records[-1]["bias"] == fitted.params["fc8"]["bias"][0]
    assert tensorboard_losses(tmp_path) == [(row["step"], row["loss"]) for row in records]
    assert not (tmp_path / "checkpoints").exists()


def test_a_resumed_run_equals_an_unbroken_one_and_logs_each_step_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    unbroken = fit(monitor=TrainingMonitor("unbroken"))
    with pytest.raises(KeyboardInterrupt):
        fit(monitor=checkpoint_at("broken", 10, interrupted_step=15))
    broken = tmp_path / "broken"
    with (broken / "metrics.jsonl").open("a") as log:
        log.write('{"step": 16, "lo')
    for steps_left in (ALL_STEPS[10:], []):
        steps = []
        monitor = TrainingMonitor("broken", progress=lambda step, _, seen=steps: seen.append(step))
        np.testing.assert_array_equal(flat(fit(monitor=monitor)), flat(unbroken))
        assert steps == steps_left
        assert read_metrics("broken/metrics.jsonl") == read_metrics("unbroken/metrics.jsonl")
        assert tensorboard_losses(broken) == tensorboard_losses(tmp_path / "unbroken")
        assert checkpoints(broken) == ["40"]


def test_a_checkpoint_of_other_code_is_refused(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        fit(monitor=checkpoint_at(tmp_path, 2, interrupted_step=3))
    with pytest.raises(ShiftaxError, match="another network, objective or optimizer"):
        fit(optimizer="adam", monitor=TrainingMonitor(tmp_path))


def test_a_loss_that_turns_nan_keeps_the_last_good_checkpoint(tmp_path):
    class Spoils(LazyRows):
        def __getitem__(self, rows):
            return super().__getitem__(rows) * (np.nan if len(self.reads) >= 3 else 1)

    with pytest.raises(ShiftaxError, match=r"step 3: .*classification became nan"):
        fit(Spoils(SOURCE_X), monitor=TrainingMonitor(tmp_path, checkpoint_every=0))
    assert checkpoints(tmp_path) == ["2"]
    np.testing.assert_allclose(flat(fit(monitor=TrainingMonitor(tmp_path))), flat(fit()), atol=1e-5)


def test_weights_spoiled_by_a_finite_loss_are_not_saved(tmp_path):
    objective = dataclasses.replace(OBJECTIVE, adversarial_weight=np.nan)  # only in the gradient
    with pytest.raises(ShiftaxError, match="step 2"):
        fit(objective=objective, monitor=TrainingMonitor(tmp_path, checkpoint_every=0))
    assert not (tmp_path / "checkpoints").exists()


@pytest.mark.slow
def test_a_run_killed_twice_ends_as_an_unbroken_one(tmp_path):
    def start(folder):
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "compiled")}
        command = [sys.executable, tiny_training.__file__, tmp_path / folder]
        return subprocess.Popen(command, stdout=subprocess.PIPE, env=environment)

    for _ in range(2):
        with start("killed") as process:
            steps = [int(process.stdout.readline()) for _ in range(5)]
            # It saves at every step, so this is in the middle of writing a checkpoint.
            while process.poll() is None and len(checkpoints(tmp_path / "killed")) < 2:
                pass
            process.kill()
        assert process.returncode == -signal.SIGKILL
    assert steps[0] > 5
    for folder in ("killed", "unbroken"):
        with start(folder) as process:
            process.communicate()
        assert process.returncode == 0
    killed, unbroken = tmp_path / "killed", tmp_path / "unbroken"
    np.testing.assert_array_equal(
        *(np.load(f / "process0.npz")["fitted"] for f in (killed, unbroken))
    )
    assert read_metrics(killed / "metrics.jsonl") == read_metrics(unbroken / "metrics.jsonl")
    assert [step for step, _ in tensorboard_losses(killed)] == ALL_STEPS
    assert checkpoints(killed) == ["40"]
