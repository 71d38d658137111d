"""Every name, argument, default and flag of the release still stands.

released_api.json is what `surface` gave for 0.2.0, commit 8ae6e7a. Take from it only
what CHANGELOG.md gives an upgrade step for.
"""

import dataclasses
import importlib
import inspect
import json
from pathlib import Path

from absl import flags

RECORD = Path(__file__).with_name("released_api.json")


def parameters(function):
    def default(value):
        is_plain = value is None or isinstance(value, bool | int | float | str | tuple)
        return repr(value) if is_plain else type(value).__name__

    return [
        [name, one.kind.name, None if one.default is one.empty else default(one.default)]
        for name, one in inspect.signature(function).parameters.items()
    ]


def callables(name, value):
    if isinstance(value, dict):
        for key, item in value.items():
            yield from callables(f"{name}[{key}]", item)
    elif inspect.ismodule(value) or (inspect.isclass(value) and issubclass(value, Exception)):
        yield name, lambda: None
    else:
        yield name, value
        for member, method in inspect.getmembers(value) if inspect.isclass(value) else ():
            is_ours = inspect.isfunction(method) and method.__module__.startswith("shiftax")
            if is_ours and not member.startswith("_"):
                yield f"{name}.{member}", method


def surface(modules):
    from shiftax.benchmarks import configs
    from shiftax.cli.main import COMMANDS
    from shiftax.methods import registry

    signatures = {}
    for module in map(importlib.import_module, modules):
        for name in module.__all__:
            for full, function in callables(f"{module.__name__}.{name}", getattr(module, name)):
                signatures[full] = parameters(function)
    offered = {f"config {name}" for name in configs.bundled()}
    for command in COMMANDS:
        values = flags.FlagValues()
        importlib.import_module(f"shiftax.cli.{command}").define_flags(values)
        offered |= {f"{command} --{name}={values[name].default or ''}" for name in values}
    for name in registry.names():
        offered |= {f"{name} {key}={value}" for key, value in registry.get(name).defaults.items()}
    model = importlib.import_module("shiftax").Model
    offered |= {f"Model.{f.name}" for f in dataclasses.fields(model) if f.name[0] != "_"}
    return {"modules": modules, "signatures": signatures, "offered": sorted(offered)}


def test_the_released_names_arguments_and_flags_still_stand():
    released = json.loads(RECORD.read_text("utf-8"))
    today = surface(released["modules"])
    assert not set(released["offered"]) - set(today["offered"])
    del released["signatures"]["shiftax.Model"]  # Only `adapt` and `load` make one.
    for name, old in released["signatures"].items():
        new = today["signatures"][name]
        positional = [one for one in old if one[1].startswith("POSITIONAL")]
        assert [one[0] for one in new[: len(positional)]] == [one[0] for one in positional], name
        by_name = {one[0]: one for one in new}
        for parameter, kind, default in old:
            if kind == "VAR_KEYWORD" and parameter not in by_name:  # Its keywords are now named.
                assert {"source_domains", "target_y", "target_shares", "metric"} <= {*by_name}
                continue
            _, new_kind, new_default = by_name.pop(parameter)
            assert new_kind in (kind, "POSITIONAL_OR_KEYWORD"), (name, parameter)
            assert default in (None, new_default), (name, parameter)
        assert all(default or "VAR" in kind for _, kind, default in by_name.values()), name
