"""Too little memory and a damaged cache, each in a process of its own."""

import os
import subprocess
import sys

import pytest

from table_files import TOY_CSV
from toy_commands import TARGET_CSV

pytestmark = pytest.mark.slow

SPARSE_UNDER_A_CAP = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (6 * 10**9, 6 * 10**9))

import numpy as np, scipy.sparse, shiftax
x = scipy.sparse.random_array((6_000, 20_000), density=1e-3, rng=0, format="csr")
try:
    shiftax.adapt(x, np.arange(6_000) % 2, x, method="source_only")
except shiftax.ShiftaxError as error:
    # getrusage's peak would include that of the process that started this one.
    print(error, open("/proc/self/status").read().split("VmHWM:")[1].split()[0], sep="\\n")
"""


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces this cap.")
def test_a_sparse_matrix_too_large_to_make_dense_is_refused_before_it_is():
    message, peak_kilobytes = python("-c", SPARSE_UNDER_A_CAP).stdout.splitlines()
    assert "GB of memory" in message and "TruncatedSVD" in message
    assert int(peak_kilobytes) * 1024 < 6_000 * 20_000 * 8


def test_a_truncated_entry_of_the_compilation_cache_is_replaced(tmp_path):
    (tmp_path / "source.csv").write_text(TOY_CSV)
    (tmp_path / "target.csv").write_text(TARGET_CSV)
    environment = {key: value for key, value in os.environ.items() if not key.startswith("JAX_")}
    environment["SHIFTAX_CACHE_DIR"] = str(tmp_path / "cache")

    def fit():
        files = "--source=source.csv", "--target=target.csv", "--workdir=out"
        command = "-m", "shiftax", "fit", *files, "--method=source_only"
        return python(*command, cwd=tmp_path, env=environment)

    first, entries = fit(), list((tmp_path / "cache" / "compiled").glob("*-cache"))
    for entry in entries:
        os.truncate(entry, 20)
    second = fit()
    assert (second.stdout, second.stderr) == (first.stdout, first.stderr)
    assert entries and all(entry.stat().st_size > 20 for entry in entries)
