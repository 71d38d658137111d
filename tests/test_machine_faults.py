"""Too little memory, one thread, and a damaged or read-only cache, each in a process of its own."""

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


READ_ONLY_CACHE = """
import errno, os, sys
from shiftax.cli.main import main

def refuse(event, arguments):
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if writes and str(arguments[0]).startswith(os.environ["SHIFTAX_CACHE_DIR"]):
        print("refused")
        raise OSError(errno.EROFS, "Read-only file system")

sys.addaudithook(refuse)
main()
"""
THREAD_COUNTS = """
from shiftax.cli.main import prepare_process
prepare_process()

import pathlib, jax, threadpoolctl
jax.numpy.ones(3).block_until_ready()
names = [path.read_text() for path in pathlib.Path("/proc/self/task").glob("*/comm")]
print(sum("XLAEigen" in name for name in names))
print(max(pool["num_threads"] for pool in threadpoolctl.threadpool_info()))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux shows its threads' names.")
def test_xla_and_openblas_obey_omp_num_threads():
    environment = {key: value for key, value in os.environ.items() if "NUM_THREADS" not in key}
    script = "import os; os.cpu_count = lambda: 8" + THREAD_COUNTS
    assert python("-c", script, env=environment | {"OMP_NUM_THREADS": "1"}).stdout == "1\n1\n"


@pytest.mark.parametrize("cache", ["read_only", "source.csv/under_a_file"])
def test_a_cache_that_cannot_be_written_gets_no_warning(tmp_path, cache):
    (tmp_path / "source.csv").write_text(TOY_CSV)
    environment = {key: value for key, value in os.environ.items() if not key.startswith("JAX_")}
    environment["SHIFTAX_CACHE_DIR"] = str(tmp_path / cache)
    flags = "--source=source.csv", "--target=source.csv", "--workdir=out", "--method=source_only"
    done = python("-c", READ_ONLY_CACHE, "fit", *flags, cwd=tmp_path, env=environment)
    assert "cache" not in done.stderr and ("refused" in done.stdout or cache != "read_only")


def test_a_truncated_entry_of_the_compilation_cache_changes_no_output(tmp_path):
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
    assert entries and (second.stdout, second.stderr) == (first.stdout, first.stderr)
