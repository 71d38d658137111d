"""The work folder of an experiment: its config, the package versions and the results so far.

The folder is `--workdir`, by default `runs/<config>`. It holds these files.

`results.csv`
    A row for each run, with `suite`, `task`, `method`, `seed`, `diverged`, `classifier` and the
    scores. These are `accuracy` and `balanced_accuracy` in percent, with `h_score` if the target
    has unknown classes, or `relative_rmse`, `rmse` and `r2`. A single run adds `seconds` and its
    method's own figures. A sweep adds a column for each swept setting and for each scorer.
`table.md`, `table.tex`
    The tables of the last finished command, as Markdown and as LaTeX for `booktabs`.
`config.json`
    The config. Under `resolved` it has every row's settings with their defaults, and a digest of
    the user's own data.
`versions.json`
    The package versions and the device. Under `earlier` it has any others that wrote here, each
    with the count of runs that were finished by then.
`training/<suite>/<task>/<method>/seed_<n>/`
    A deep run's logs and checkpoints. The first seed also gets `curves.png` and `features.png`.

The same command resumes, and does not repeat a finished run. Between commands, `suites`, `tasks`,
`methods` and `seeds` may change, and new rows may join. So may the keys that move no result:
`baseline`, `published`, `also_show`, `evaluations` and `checkpoint_seconds`. Any other change is
refused, whether of a setting, a default, a sweep's values or the user's data. If the config has
changed since, `--config=FOLDER/config.json --workdir=FOLDER` goes on with the folder's own, unless
that held Python objects. The folder records an object's type and values but not its code, so an
edit to the code needs a new folder.

Folders of both formats can be resumed. Format 1 has no number. Format 2 adds `resolved` to
`config.json`, and `earlier` to `versions.json`.
"""

import dataclasses
import functools
import hashlib
import importlib.metadata
import inspect
import json
import platform
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd

from shiftax.api.outputs import as_text
from shiftax.benchmarks import experiments
from shiftax.benchmarks.experiments import SELECTION, Experiment, Run
from shiftax.errors import ShiftaxError, printable
from shiftax.methods import Method
from shiftax.runtime.files import locked, replacing

FORMAT = 2
_PACKAGES = ("shiftax", "jax", "jaxlib", "flax", "optax", "numpy", "scipy", "scikit-learn")
# These change which runs are made, or how they are shown and kept, but no run's result.
_FREE_TO_CHANGE = (
    *(*SELECTION, "baseline", "published", "also_show"),
    *("evaluations", "checkpoint_seconds"),
)


class Workdir:
    """Opens a folder, which is refused if it holds another experiment.

    Several jobs may share it. Each write takes the lock, and first reads what the others wrote.
    """

    def __init__(self, folder: Path, experiment: Experiment) -> None:
        self.folder = folder
        self._results = folder / "results.csv"
        self._config_path = folder / "config.json"
        self._versions_path = folder / "versions.json"
        self._config = describe(experiment.config())
        self._resolved = _resolved(experiment)
        self._swept = tuple(experiment.sweep)
        self._records: list[dict[str, str]] = []
        self._versions: dict[str, Any] = {}
        self._resume()

    def _resume(self) -> None:
        if not (self._results.exists() or self._config_path.exists()):
            return
        try:
            stored = describe(Experiment().config()) | _read(self._config_path)
            if stored.pop("format", 1) > FORMAT:
                raise ValueError("a later version of shiftax wrote it")
            resolved = dict(stored.pop("resolved", {}))
            versions = _read(self._versions_path) if self._versions_path.exists() else {}
            if self._results.exists():
                table = pd.read_csv(self._results, dtype=str, keep_default_na=False)
                self._records = table.to_dict("records")
                self._keys()
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise ShiftaxError(
                f"{self.folder} holds a results.csv, config.json or versions.json that cannot be "
                f"resumed ({type(error).__name__}: {error}). Choose another --workdir."
            ) from error
        if not (self._records or (self.folder / "training").exists()):
            return
        self._check_same(stored, resolved)
        # The folder's config goes on describing the runs that this command does not ask for.
        idle = set(stored["methods"]) - set(self._config["methods"])
        rows = {name: row for name, row in self._config["rows"].items() if name not in idle}
        rows |= {name: row for name, row in stored["rows"].items() if name in idle}
        self._config["rows"] = rows
        for key in SELECTION:
            union = list(dict.fromkeys([*stored[key], *self._config[key]]))
            self._config[key] = union if stored[key] and self._config[key] else []
        self._resolved = _merged(resolved, self._resolved)
        self._versions = versions

    def _check_same(self, stored: dict, resolved: dict) -> None:
        """Refuses any change that could move a result that the folder holds."""
        differing = sorted(
            key
            for key in (stored.keys() | self._config.keys()) - {*_FREE_TO_CHANGE, "rows"}
            if _comparable(stored.get(key)) != _comparable(self._config.get(key))
        )
        # A row that has no run here yet is free to come and to change.
        used = [row for row in stored["methods"] if row in self._config["methods"]]
        if any(_differs(row, stored, self._config, resolved) for row in used):
            differing.append("rows")
        if differing := differing or list(_changes(resolved, self._resolved)):
            remedy = f"go on with --config={self._config_path}"
            if '{"type": ' in json.dumps(stored):  # JSON cannot bring an object back.
                remedy = "undo the change"
            raise ShiftaxError(
                f"{self.folder} holds a different config (it differs in "
                f"{', '.join(differing[:6])}). Choose another --workdir, or {remedy}."
            )

    def write_config(self) -> None:
        with locked(self.folder):
            self._resume()
            self._write_config()

    def _write_config(self) -> None:
        versions = {name: importlib.metadata.version(name) for name in _PACKAGES}
        versions |= {"python": platform.python_version(), "device": jax.devices()[0].device_kind}
        last = dict(self._versions)
        earlier = last.pop("earlier", [])
        if last and last != versions:
            earlier = [*earlier, last | {"finished_runs": len(self._records)}]
        for path, content in (
            (self._config_path, {"format": FORMAT, **self._config, "resolved": self._resolved}),
            (self._versions_path, versions | {"earlier": earlier}),
        ):
            with replacing(path) as draft:
                draft.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")

    def _key(self, record: Mapping[str, object]) -> tuple[str, ...]:
        identity = [record[name] for name in ("suite", "task", "method", "seed")]
        return tuple(map(_cell, identity + [record.get(name, "") for name in self._swept]))

    def _keys(self) -> list[tuple[str, ...]]:
        return [self._key(record) for record in self._records]

    def finished(self, runs: list[Run]) -> list[bool]:
        keys = set(self._keys())
        return [self._key(run._asdict() | dict(run.swept)) in keys for run in runs]

    def add(self, run: Run, measured: Mapping[str, object]) -> None:
        record = {"task": run.task, "method": run.method, "seed": run.seed}
        record |= {**measured, "suite": run.suite, **dict(run.swept)}
        with locked(self.folder):
            self._resume()
            if self._key(record) in self._keys():  # Another job made the same run.
                return
            self._write_config()
            self._records.append({name: _cell(value) for name, value in record.items()})
            with replacing(self._results) as draft:
                pd.DataFrame(self._records).to_csv(draft, index=False)

    def results(self, runs: list[Run]) -> pd.DataFrame:
        """The rows of these runs, in their order. Other jobs only ever add rows after them."""
        position = {key: row for row, key in enumerate(self._keys())}
        rows = [position[self._key(run._asdict() | dict(run.swept))] for run in runs]
        names = {key: [getattr(run, key) for run in runs] for key in ("suite", "task", "method")}
        return pd.read_csv(self._results).iloc[rows].reset_index(drop=True).assign(**names)

    def training_folder(self, run: Run) -> Path:
        names = (run.suite, run.task.replace("->", "_to_"), run.method, f"seed_{run.seed}")
        return self.folder.joinpath("training", *(re.sub(r"[/\\:]|^\.", "_", one) for one in names))


def _cell(value: object) -> str:
    """A value as results.csv holds it: a name is text, in a spreadsheet and in a terminal."""
    return as_text(printable(value)) if isinstance(value, str) else str(value)


def _resolved(experiment: Experiment) -> object:
    """Each row's settings with their defaults filled in, and a digest of the user's own data."""
    rows: dict[str, dict] = {}
    for run in experiments.runs(experiment):
        kind = "regression" if experiment.found[run.suite].regresses else "classification"
        by_task = experiment.rows.get(run.method, {}).get("by_task", {})
        case = f"{kind}, {run.task}" if run.task in by_task else kind
        if case not in rows.setdefault(run.method, {}):
            config = experiments.method_config(experiment, run)
            fixed = {key: one for key, one in config.settings.items() if key not in dict(run.swept)}
            named = {"method": config.method.name, "preprocessing": config.preprocessing}
            rows[run.method][case] = experiments.options(experiment, run) | named | fixed
    files = {
        name: {path.name: digest(path) for path in suite.files}
        for name, suite in experiment.found.items()
        if suite.files
    }
    return describe({"rows": rows, "files": files})


def _read(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_text(encoding="utf-8")))


def _comparable(value: object) -> object:
    """With NaN as text, so that it equals itself, and without an object's fields that are off.

    So a folder still resumes when a class gains a field whose default is 0, False or None.
    """

    def without_unset(fields: dict[str, object]) -> dict[str, object]:
        return {name: one for name, one in fields.items() if one} if "type" in fields else fields

    return json.loads(json.dumps(value), parse_constant=str, object_hook=without_unset)


def _differs(row: str, stored: dict, given: dict, resolved: dict) -> bool:
    """Whether a row has changed. If `resolved` has its preprocessing, that is compared there."""
    old, new = (dict(config["rows"].get(row, {})) for config in (stored, given))
    if row in resolved.get("rows", {}):
        old["preprocessing"] = new["preprocessing"] = None
    return _comparable(old) != _comparable(new)


def _changes(old: object, new: object, path: str = "resolved") -> Iterator[str]:
    """Where both have a value, and not the same: a default or a file that has changed."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in filter(new.__contains__, old):
            yield from _changes(old[key], new[key], f"{path}.{key}")
    elif _comparable(old) != _comparable(new):
        yield path


def _merged(old: object, new: object) -> object:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: _merged(old.get(key), value) for key, value in new.items()}


_LISTED_VALUES = 1000


def describe(value: object, inside: tuple = ()) -> Any:
    """An object becomes its type's name and its values, and a function those that it closes over.

    Code is not described, so an edit to it goes unseen. `inside` holds the objects around this one.
    """
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, type) or inspect.ismodule(value) or any(value is one for one in inside):
        return _name(value)
    inner = functools.partial(describe, inside=(*inside, value))
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        is_key = jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)
        array = np.asarray(jax.random.key_data(value) if is_key else value)  # type: ignore[arg-type]
        if array.size > _LISTED_VALUES:
            sha256 = hashlib.sha256(array.tobytes()).hexdigest()
            return {"shape": list(array.shape), "sha256": sha256}
        return inner(array.tolist())
    if isinstance(value, Mapping):
        return {str(key): inner(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [inner(item) for item in value]
    if isinstance(value, Method):
        return {"type": "Method", "name": value.name}
    if isinstance(value, str | Path):
        return str(value)
    return {"type": _name(value), **inner(_parts(value))}


def _name(value: object) -> str:
    """Without its module, which changes between versions of a library."""
    if isinstance(value, type) or inspect.isroutine(value) or inspect.ismodule(value):
        return value.__name__
    return type(value).__name__


def _parts(value: object) -> Mapping[str, object]:
    if isinstance(value, functools.partial):
        return {"function": value.func, "arguments": value.args, **value.keywords}
    if inspect.isfunction(value):
        return inspect.getclosurevars(value).nonlocals
    nnx = sys.modules.get("flax.nnx")  # Slow to import, and loaded if any NNX module exists.
    if nnx and isinstance(value, nnx.Module):
        return {"state": nnx.to_pure_dict(nnx.state(value))}
    if hasattr(value, "get_params"):
        # Only what was set, as scikit-learn's defaults come and go.
        defaults = inspect.signature(type(value)).parameters
        return {
            name: given
            for name, given in value.get_params(deep=False).items()
            if name not in defaults or repr(given) != repr(defaults[name].default)
        }
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return {name: one for name, one in getattr(value, "__dict__", {}).items() if name[0] != "_"}


def digest(path: Path) -> str:
    """Of a file's bytes, or of the names and sizes of the visible files in a folder."""
    if path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    files = sorted(one for one in path.rglob("[!.]*") if one.is_file())
    listing = [(one.relative_to(path).as_posix(), one.stat().st_size) for one in files]
    return hashlib.sha256(ascii(listing).encode()).hexdigest()
