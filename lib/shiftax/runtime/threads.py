"""Threads that work under the caller's JAX, NumPy and scikit-learn settings.

Compiling, XLA and scikit-learn's trees all release Python's global lock, so fits can overlap.
"""

import collections
import contextlib
import contextvars
import os
import sys
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_Result = TypeVar("_Result")
# More than two cores need: a thread often waits for a program that another is compiling.
THREADS = 4
# scikit-learn's modules import each other, so two threads that load it at once can deadlock.
IMPORTING = threading.Lock()


def limit() -> int | None:
    """The most threads that the user allows, by OMP_NUM_THREADS."""
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(outermost) or None if outermost.isdecimal() else None


class Pool(ThreadPoolExecutor):
    """JAX and scikit-learn keep their settings for each thread, so this hands the caller's on."""

    def __init__(self, threads: int | None = None) -> None:
        super().__init__(min(filter(None, [threads, limit()]), default=None))

    def submit(
        self, job: Callable[..., _Result], /, *args: object, **kwargs: object
    ) -> Future[_Result]:
        import jax  # The command line reads `limit` before JAX may load.

        # Every setting that JAX offers as a context manager, such as `default_matmul_precision`.
        settings = [one for one in [*vars(jax).values()] if isinstance(one, type(jax.enable_x64))]
        managers = [setting(setting.value) for setting in settings]
        managers.append(jax.disable_jit(jax.config.jax_disable_jit))  # type: ignore[attr-defined]
        if "sklearn" in sys.modules:  # Otherwise it has no settings yet, and is slow to load.
            import sklearn

            managers.append(sklearn.config_context(**sklearn.get_config()))

        def under_settings() -> _Result:
            with contextlib.ExitStack() as stack:
                for manager in managers:
                    stack.enter_context(manager)
                return job(*args, **kwargs)

        return super().submit(contextvars.copy_context().run, under_settings)


def run(jobs: Collection[Callable[[], _Result]], threads: int = THREADS) -> Iterator[_Result]:
    """Yields the jobs' results, in order."""
    if len(jobs) == 1:
        yield from (job() for job in jobs)
        return
    with Pool(threads) as pool:
        yield from pool.map(lambda job: job(), jobs)


def in_order(jobs: Iterable[Callable[[], _Result]], threads: int) -> Iterator[_Result]:
    """As `run`, but it starts only a few jobs ahead of the results that have been taken."""
    if threads == 1:
        yield from (job() for job in jobs)
        return
    pending: collections.deque[Future[_Result]] = collections.deque()
    with Pool(threads) as pool:
        for job in jobs:
            pending.append(pool.submit(job))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
