import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


def test_the_import_loads_no_heavy_package():
    program = "import sys, shiftax.losses; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "jax" in loaded
    assert not loaded & {"flax", "optax", "tensorflow_datasets", "pandas", "sklearn", "matplotlib"}


@pytest.mark.parametrize("axis_type", ["Auto", "Explicit"])
def test_sharded_rows_give_the_loss_of_the_whole_batch(axis_type):
    script = Path(__file__).with_name("sharded_checks.py")
    subprocess.run([sys.executable, script, axis_type], check=True)
