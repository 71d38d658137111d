"""Several devices and hosts. Each needs a process of its own: JAX counts its devices once."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tiny_training
from shiftax.benchmarks.plots import read_metrics
from tiny_training import TRAINING, fit, flat

pytestmark = pytest.mark.slow

ENVIRONMENT = {
    "JAX_PLATFORMS": "cpu",
    "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",
    "PYTHONPATH": str(Path(tiny_training.__file__).parent),
}


def run_together(*commands):
    environment = os.environ | ENVIRONMENT
    processes = [
        subprocess.Popen([sys.executable, *command], env=environment, stdout=subprocess.PIPE)
        for command in commands
    ]
    try:
        outputs = [process.communicate(timeout=600)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert not any(process.returncode for process in processes)
    return outputs


def test_four_devices_train_and_sweep_as_one_does(tmp_path):
    run_together([Path(__file__).with_name("four_devices.py"), tmp_path / "results.npz"])
    results = np.load(tmp_path / "results.npz")
    np.testing.assert_allclose(results["parallel"], flat(fit()), atol=1e-4)
    np.testing.assert_allclose(results["swept"], [flat(fit(seed=s)) for s in range(4)], atol=1e-4)


def test_two_hosts_read_half_the_rows_each_and_resume_to_the_result_of_one(tmp_path):
    def run_hosts(*options, late=0):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            meeting = f"--coordinator=127.0.0.1:{probe.getsockname()[1]}"
        command = [tiny_training.__file__, tmp_path, meeting, "--lazy", *options]
        run_together([*command, "--process=0", f"--late={late}"], [*command, "--process=1"])

    run_hosts("--stop_at=25")
    run_hosts(late=35)  # Devices give up on connecting after 30 seconds.
    for process in range(2):
        results = np.load(tmp_path / f"process{process}.npz")
        np.testing.assert_allclose(results["fitted"], flat(fit()), atol=1e-4)
        assert results["reads"].tolist() == [TRAINING.batch_size // 2] * (TRAINING.steps - 25)
    steps = [record["step"] for record in read_metrics(tmp_path / "metrics.jsonl")]
    assert steps == list(range(1, TRAINING.steps + 1))
