"""The work folder of an experiment: its config, the package versions and the results so far."""

import importlib.metadata
import json
import platform
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import pandas as pd

from shiftax.errors import ShiftaxError
from shiftax.files import replacing
from shiftax.runner.plan import SELECTION, Experiment, Run

_PACKAGES = ("shiftax", "jax", "jaxlib", "flax", "optax", "numpy", "scipy", "scikit-learn")
# These change which runs are made, or how they are shown and kept, but no run's result.
_FREE_TO_CHANGE = (*SELECTION, "published", "also_show", "evaluations", "checkpoint_seconds")


class Workdir:
    """Opens a folder, which is refused if it holds another experiment."""

    def __init__(self, folder: Path, experiment: Experiment) -> None:
        self.folder = folder
        self._results = folder / "results.csv"
        self._config = folder / "config.json"
        resolved = experiment.config()
        self._resolved = json.loads(json.dumps(resolved, default=lambda array: array.tolist()))
        self._swept = tuple(experiment.sweep)
        self._records: list[dict[str, str]] = []
        if self._results.exists() or self._config.exists():
            self._resume()

    def _resume(self) -> None:
        try:
            stored = json.loads(json.dumps(Experiment().config())) | dict(
                json.loads(self._config.read_text(encoding="utf-8"))
            )
            if self._results.exists():
                table = pd.read_csv(self._results, dtype=str, keep_default_na=False)
                self._records = table.to_dict("records")
                self._keys()
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise ShiftaxError(
                f"{self.folder} holds a results.csv or config.json that cannot be resumed "
                f"({type(error).__name__}: {error}). Choose another --workdir."
            ) from error
        differing = sorted(
            key
            for key in stored.keys() | self._resolved.keys()
            if key not in _FREE_TO_CHANGE and stored.get(key) != self._resolved.get(key)
        )
        has_work = self._records or (self.folder / "training").exists()
        if differing and has_work:
            raise ShiftaxError(
                f"{self.folder} holds a different config (it differs in {', '.join(differing)}). "
                "Choose another --workdir, or delete this one."
            )
        for key in SELECTION if has_work else ():
            union = list(dict.fromkeys([*stored[key], *self._resolved[key]]))
            self._resolved[key] = union if stored[key] and self._resolved[key] else []

    def write_config(self) -> None:
        versions = {name: importlib.metadata.version(name) for name in _PACKAGES}
        versions |= {"python": platform.python_version(), "device": jax.devices()[0].device_kind}
        for path, content in (
            (self._config, self._resolved),
            (self.folder / "versions.json", versions),
        ):
            with replacing(path) as draft:
                draft.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")

    def _key(self, record: Mapping[str, Any]) -> tuple[str, ...]:
        identity = [record[name] for name in ("suite", "task", "method", "seed")]
        return tuple(map(str, identity + [record.get(name, "") for name in self._swept]))

    def _keys(self) -> list[tuple[str, ...]]:
        return [self._key(record) for record in self._records]

    def finished(self, runs: list[Run]) -> list[bool]:
        keys = set(self._keys())
        return [self._key(run._asdict() | dict(run.swept)) in keys for run in runs]

    def add(self, run: Run, measured: Mapping[str, Any]) -> None:
        record = {"task": run.task, "method": run.method, "seed": run.seed}
        record |= {**measured, "suite": run.suite, **dict(run.swept)}
        self._records.append({name: str(value) for name, value in record.items()})
        with replacing(self._results) as draft:
            pd.DataFrame(self._records).to_csv(draft, index=False)

    def results(self, runs: list[Run]) -> pd.DataFrame:
        """The rows of these runs, in their order."""
        position = {key: row for row, key in enumerate(self._keys())}
        rows = [position[self._key(run._asdict() | dict(run.swept))] for run in runs]
        return pd.read_csv(self._results).iloc[rows].reset_index(drop=True)

    def training_folder(self, run: Run) -> Path:
        task = run.task.replace("->", "_to_").replace("/", "_").replace(":", "_")
        return self.folder / "training" / run.suite / task / run.method / f"seed_{run.seed}"
