import os
import socket
from pathlib import Path

import jax
import pytest


def pytest_configure(config):
    """Compiling is most of the tests' time, so all workers and all runs share their programs."""
    folder = config.rootpath / ".compiled_cache"
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`make test` needs no data folder, so a test that reads one is slow."""
    for item in items:
        if "benchmark_data" in item.fixturenames and not item.get_closest_marker("slow"):
            item.add_marker(pytest.mark.slow(optimised=False))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the tests, and the commands that they start, out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHIFTAX_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def benchmark_data():
    """Gives the data folder, once it is known to hold the named sets. CI may not skip."""

    def folder_with(*names):
        folder = os.environ.get("SHIFTAX_DATA_DIR")
        missing = [name for name in names if not folder or not (Path(folder) / name).exists()]
        if missing:
            give_up = pytest.fail if os.environ.get("SHIFTAX_REQUIRE_DATA") else pytest.skip
            give_up(f"SHIFTAX_DATA_DIR does not hold {', '.join(missing)}")
        return Path(folder).resolve()

    return folder_with


@pytest.fixture
def float64():
    with jax.enable_x64():
        yield


@pytest.fixture
def unused_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(autouse=True)
def quick_compilation(request):
    """Most tests spend their time compiling for tiny arrays. Slow ones may need the optimiser."""
    marks = request.node.iter_markers("slow")
    is_optimised = any(mark.kwargs.get("optimised", True) for mark in marks)
    flag = "jax_disable_most_optimizations"
    before = jax.config.read(flag)
    jax.config.update(flag, not is_optimised)
    yield
    jax.config.update(flag, before)


@pytest.fixture(scope="module", autouse=True)
def room_for_programs():
    """Compiled programs hold memory mappings, and Linux aborts a process at 65,530 of them."""
    yield
    if (maps := Path("/proc/self/maps")).exists() and maps.read_bytes().count(b"\n") > 25_000:
        jax.clear_caches()
