"""Reports the progress of a run, and stops it if it diverges. It writes no files."""

import math
from collections.abc import Callable

import jax
import numpy as np

from shiftax.deep import placement
from shiftax.deep.state import Setup, State
from shiftax.errors import ShiftaxError

_REPORTS_PER_RUN = 100
_MAX_STEPS_PER_REPORT = 50
_REMEDY = "Lower learning_rate or the loss weights, and check that the inputs are finite."


class Monitor:
    """Calls `progress(step, steps)` as training goes, and raises `ShiftaxError` if it diverges."""

    def __init__(self, *, progress: Callable[[int, int], object] | None = None) -> None:
        self._progress = progress
        self._unread: list[dict[str, jax.Array]] = []

    def start(self, state: State) -> State:
        """Returns the state to start from. A subclass may return one from a checkpoint."""
        self._unread = []
        return state

    def after_step(
        self, step: int, problem: Setup, state: State, terms: dict[str, jax.Array]
    ) -> None:
        """Receives the terms of step number `step`, counted from 1, and the state after it."""
        steps = problem.training.steps
        self._unread.append(terms)
        # Reading a value waits for the device, so several steps are read at once.
        interval = min(math.ceil(steps / _REPORTS_PER_RUN), _MAX_STEPS_PER_REPORT)
        if step % interval and step < steps:
            return
        window, self._unread = jax.device_get(self._unread), []
        for number, values in enumerate(window, start=step - len(window) + 1):
            _check_terms(number, values)
        if step == steps and not is_finite(placement.local_copy(state)):
            raise ShiftaxError(f"The weights were not finite after step {step}. {_REMEDY}")
        means = {name: sum(float(row[name]) for row in window) / len(window) for name in terms}
        self.report(step, problem, state, means)
        if self._progress is not None:
            self._progress(step, steps)

    def report(self, step: int, problem: Setup, state: State, terms: dict[str, float]) -> None:
        """For subclasses: gets each term's mean over the steps since the last report."""

    def close(self) -> None:
        """For subclasses: called when a started run ends, for whatever reason."""


def is_finite(state: State) -> bool:
    """Of the network and the heads. An optimizer or an objective may well keep an infinity."""
    trained = state.params, state.heads, state.source_state, state.target_state
    return all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(trained))


def _check_terms(step: int, values: dict[str, np.ndarray]) -> None:
    broken = [name for name, value in values.items() if not math.isfinite(value)]
    if broken:
        causes = [name for name in broken if name != "loss"] or broken
        described = ", ".join(f"{name} became {values[name]}" for name in causes)
        raise ShiftaxError(f"Training diverged at step {step}: {described}.\n{_REMEDY}")
