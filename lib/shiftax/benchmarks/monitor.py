"""The files of one training run: its logs, and the checkpoints from which it resumes.

`metrics.jsonl`
    A line for each 1% of the run, and at least one every 50 steps. It has each term's unweighted
    mean since the last line, and their weighted sum `loss`. A few lines add the scores on the
    target, which never affect training.
`tensorboard/`
    The same figures, for `tensorboard --logdir`.
`checkpoints/`
    The latest Orbax checkpoint, as a list of the state's leaves. A state that is not finite is
    never saved, so a run that diverges keeps its last finite checkpoint.

A resumed run drops what was logged after its checkpoint, and so ends with the same parameters and
logs as an uninterrupted one.
"""

import json
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from tensorboardX import SummaryWriter

from shiftax.benchmarks.plots import read_metrics
from shiftax.deep import Fitted, Monitor, placement
from shiftax.deep.monitor import is_finite
from shiftax.deep.state import Setup, State, as_fitted
from shiftax.errors import ShiftaxError
from shiftax.runtime.files import replacing


class TrainingMonitor(Monitor):
    """Keeps `metrics.jsonl`, `tensorboard/` and `checkpoints/` in a folder, and resumes from them.

    The folder must belong to one run: the same data, settings and seed. Of several hosts, only the
    first touches it.

    Args:
        folder: created if need be.
        progress: called with (step, steps).
        evaluate: gives metrics of the network so far. They are logged, and decide nothing.
        evaluations: how often it is called, at even intervals that end with the last step.
        checkpoint_every: seconds between checkpoints. A shorter run writes none.
    """

    def __init__(
        self,
        folder: str | Path,
        *,
        progress: Callable[[int, int], object] | None = None,
        evaluate: Callable[[Fitted], dict[str, float]] | None = None,
        evaluations: int = 5,
        checkpoint_every: float = 60.0,
    ) -> None:
        super().__init__(progress=progress)
        self._folder = Path(folder).resolve()  # Orbax refuses relative paths.
        self.metrics_path = self._folder / "metrics.jsonl"
        self._checkpoints = self._folder / "checkpoints"
        self._tensorboard = self._folder / "tensorboard"
        self._evaluate = evaluate
        self._evaluations = evaluations
        self._checkpoint_every = checkpoint_every

    def start(self, state: State) -> State:
        state = super().start(state)
        if jax.process_index() == 0:
            state = self._restore(state)
            self._rewind_logs(int(state.step))
        if jax.process_count() > 1:
            placement.wait_for_hosts()
            state = placement.map_arrays(multihost_utils.broadcast_one_to_all, state)
        self._reported_step = int(state.step)
        self._saved_at = time.monotonic()
        return state

    def report(self, step: int, problem: Setup, state: State, terms: dict[str, float]) -> None:
        if jax.process_index() != 0:
            return
        steps = problem.training.steps
        record = {"step": step, **terms}
        evaluations_due = step * self._evaluations // steps
        if self._evaluate and evaluations_due > self._reported_step * self._evaluations // steps:
            metrics = self._evaluate(placement.local_copy(as_fitted(problem, state)))
            record |= {name: float(value) for name, value in metrics.items()}
        self._reported_step = step
        # The log comes first: a resumed run can drop lines past its checkpoint, but not add any.
        with self.metrics_path.open("a", encoding="utf-8") as log:
            log.write(json.dumps(record) + "\n")
        self._write_events(record)
        overdue = time.monotonic() - self._saved_at >= self._checkpoint_every
        if overdue or (step == steps and self._checkpoints.exists()):
            self._save(step, placement.local_copy(state))

    def close(self) -> None:
        if jax.process_index() == 0:
            self._events.close()

    def _rewind_logs(self, step: int) -> None:
        """Drops what was logged after `step`, which the run is about to log again."""
        records = read_metrics(self.metrics_path) if step and self.metrics_path.exists() else []
        records = [record for record in records if record["step"] <= step]
        with replacing(self.metrics_path) as draft:
            draft.write_text("".join(json.dumps(record) + "\n" for record in records), "utf-8")
        shutil.rmtree(self._tensorboard, ignore_errors=True)
        self._events = SummaryWriter(str(self._tensorboard), flush_secs=10)
        for record in records:
            self._write_events(record)

    def _write_events(self, record: dict[str, float]) -> None:
        for name, value in record.items():
            if name != "step":
                self._events.add_scalar(name, value, record["step"])

    def _manager(self) -> Any:
        import orbax.checkpoint as ocp  # Slow to load, and most runs are too short to need it.

        self._checkpoints.mkdir(exist_ok=True)
        options = ocp.CheckpointManagerOptions(
            max_to_keep=1,
            create=False,
            cleanup_tmp_directories=True,
            enable_async_checkpointing=False,
            multiprocessing_options=ocp.options.MultiprocessingOptions(active_processes={0}),
        )
        return ocp.CheckpointManager(
            self._checkpoints, options=options, item_handlers=ocp.StandardCheckpointHandler()
        )

    def _save(self, step: int, state: State) -> None:
        if is_finite(state):  # If not, the next step's loss stops the run.
            with self._manager() as manager:
                manager.save(step, _stored(state))
        self._saved_at = time.monotonic()

    def _restore(self, state: State) -> State:
        if not self._checkpoints.exists():
            return state
        try:
            with self._manager() as manager:
                if manager.latest_step() is None:
                    return state
                leaves = manager.restore(manager.latest_step())
        except Exception as error:  # Orbax and TensorStore raise many kinds.
            raise ShiftaxError(
                f"The checkpoint in {self._checkpoints} is damaged ({type(error).__name__}). "
                "Delete this folder to start the run again."
            ) from error
        if [*map(np.shape, leaves)] != [*map(np.shape, _stored(state))]:
            raise ShiftaxError(
                f"{self._checkpoints} was written for another network, objective or optimizer. "
                "Restore that code, or delete this folder to start the run again."
            )
        remaining = iter(leaves)
        return placement.map_arrays(lambda leaf: next(remaining) if leaf.size else leaf, state)


def _stored(state: State) -> list[np.ndarray]:
    """The leaves of a checkpoint. Orbax takes no empty array, and a key goes as its integers."""
    leaves = jax.tree.leaves(state)
    plain = (jax.random.key_data(leaf) if placement.is_key(leaf) else leaf for leaf in leaves)
    return [np.asarray(leaf) for leaf in plain if leaf.size]
