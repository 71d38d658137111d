"""The limits that a user or a container sets on threads and memory."""

import threading

import numpy as np
import pytest

from shiftax import ShiftaxError
from shiftax.runtime import memory, threads

TWO_GIGABYTES = np.broadcast_to(0.0, (50_000, 1_000))


@pytest.mark.parametrize(
    ("value", "limit"), [("1", 1), (" 3,2", 3), ("", None), ("0", None), ("many", None)]
)
def test_omp_num_threads_is_read(monkeypatch, value, limit):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert threads.limit() == limit


@pytest.mark.parametrize(("limit", "count"), [("1", 1), ("2", 2), ("16", 4), ("", 4)])
def test_no_pool_has_more_threads_than_omp_num_threads(monkeypatch, limit, count):
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    before, may_end = set(threading.enumerate()), threading.Event()
    with threads.Pool(4) as pool:
        for _ in range(8):
            pool.submit(may_end.wait)
        started = set(threading.enumerate()) - before
        may_end.set()
    assert len(started) == count


@pytest.mark.parametrize(
    ("own", "limits"),
    [
        ("0::/", {"memory.max": 10**9}),
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": 10**9}),
        ("5:cpu,cpuacct:/\n4:memory:/docker/1f", {"memory/memory.limit_in_bytes": 10**9}),
    ],
    ids=["container", "a job's parent group", "version 1"],
)
def test_a_containers_limit_counts_but_not_its_cached_files(monkeypatch, tmp_path, own, limits):
    (tmp_path / "own").write_text(own)
    for name, limit in limits.items():
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{limit}\n")
        used = "anon" if path.name == "memory.max" else "total_rss"
        path.with_name("memory.stat").write_text(f"file 700000000\n{used} 200000000\nanon_thp 9\n")
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    memory.check_room(TWO_GIGABYTES[:10_000])
    with pytest.raises(ShiftaxError, match=r"2\.0 GB of memory, and 0\.8 GB is free"):
        memory.check_room(TWO_GIGABYTES)
