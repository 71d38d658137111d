"""Finds a config by name or path, and lays command-line overrides on it.

A config is a name from `shiftax list`, a Python file, or the `config.json` of a work folder. A
Python file defines `get_config()`, which returns an `ml_collections.ConfigDict`, and it may import
the files beside it. To start from a bundled config, call `shiftax.benchmarks.get_config` and change
what it returns.

`--config.KEY=VALUE` overrides or adds any key, with dots between the levels, as in
`--config.rows.jda.dim=30`. The value is a Python literal, `true`, `false`, `none`, a list with
commas, or else plain text. `--config.preprocessing=none` means no preprocessing. A task must be
quoted, since `>` is a redirection in the shell.
"""

import ast
import json
import runpy
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shiftax.errors import ShiftaxError, check_choice

if TYPE_CHECKING:
    from ml_collections import ConfigDict

_PACKAGE = Path(__file__).resolve().parents[1]


def bundled() -> dict[str, Path]:
    """The configs that come with shiftax. A checkout's own win over an installed copy."""
    checkout = _PACKAGE.parents[1]
    is_checkout = _PACKAGE.parent.name == "lib" and (checkout / "pyproject.toml").exists()
    folder = (checkout if is_checkout else _PACKAGE) / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.py"))}


def summary(path: Path) -> str:
    docstring = ast.get_docstring(ast.parse(path.read_text(encoding="utf-8"))) or ""
    return docstring.partition("\n")[0]


def get_config(name: str) -> "ConfigDict":
    """A new copy of a bundled config, or of a config file, for your own config to start from.

    >>> get_config("jda_surf").dim
    100
    """
    from ml_collections import ConfigDict

    return ConfigDict(load(name))


def load(name_or_path: str, overrides: Mapping[str, str] | None = None) -> dict[str, Any]:
    """Gives a config as nested dicts. An override's key is dotted, as in `rows.jda.dim`."""
    path = Path(name_or_path).expanduser()
    if path.suffix not in (".py", ".json"):
        check_choice("--config", name_or_path, bundled())
        path = bundled()[name_or_path]
    elif not path.is_file():
        raise ShiftaxError(f"The config {path} does not exist. `shiftax list` shows those that do.")
    try:
        is_stored = path.suffix == ".json"
        config = _stored(path) if is_stored else run_file(path)["get_config"]().to_dict()
    except Exception as error:
        raise ShiftaxError(
            f"{path} did not give a config ({type(error).__name__}: {error}).\n"
            "It must define get_config(), which returns an ml_collections.ConfigDict, or be the "
            "config.json of a work folder."
        ) from error
    # ml_collections' `config_flags` cannot add a key that the config lacks, such as a new sweep.
    for key, text in (overrides or {}).items():
        *parents, last = key.split(".")
        section = config
        for parent in parents:
            section = section.setdefault(parent, {})
            if not isinstance(section, dict):
                raise ShiftaxError(f"--config.{key} cannot be set: {parent} is not a section.")
        value = parse_setting(last, text)
        section[last] = _with_objects(value, config.get(key, ())) if key == "methods" else value
    return config


def _with_objects(names: object, listed: object) -> object:
    """Lets an override of `methods` name the objects that the config lists among its own."""
    from shiftax.methods import registry  # These load JAX, which `--help` does without.
    from shiftax.settings import as_tuple

    own = {registry.get(one).name: one for one in as_tuple(listed) if not isinstance(one, str)}
    return tuple(own.get(name, name) for name in as_tuple(names)) if own else names


def _stored(path: Path) -> dict[str, Any]:
    """A work folder's own config, with which it resumes whatever has become of the original."""
    stored = json.loads(path.read_bytes())
    # A method's default preprocessing may have changed since.
    for name, cases in stored.get("resolved", {}).get("rows", {}).items():
        steps = {tuple(case["preprocessing"]) for case in cases.values()}
        if len(steps) == 1 and () not in steps:
            stored["rows"].setdefault(name, {}).setdefault("preprocessing", [*steps.pop()])
    return {key: value for key, value in stored.items() if key not in ("format", "resolved")}


def run_file(path: Path) -> dict[str, Any]:
    """The names that a Python file defines. It may import the files beside it."""
    if path not in bundled().values() and (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    return runpy.run_path(str(path))


def parse_setting(name: str, text: str) -> object:
    value = parse_value(text)
    # In Python, None asks for a method's own steps; a user who types "none" wants no steps.
    return () if value is None and name == "preprocessing" else value


def parse_value(text: str) -> object:
    """A Python literal, true or false, a list with commas, or else the text itself."""
    text = text.strip()
    try:
        value = ast.literal_eval(text)
        json.dumps(value)  # The work folder keeps the config as JSON, which has no sets or bytes.
        return value
    except (ValueError, SyntaxError, TypeError):
        if not text or "," in text:
            items = text.strip("()[]{}").split(",")
            return tuple(parse_value(item) for item in items if item.strip())
        return {"true": True, "false": False, "none": None}.get(text.lower(), text.strip("()[]"))
