"""Learn to label a target from labelled sources: tables, signals, or folders of images.

Writes predictions.csv, model/, report.html and to_label.csv in the work folder, and prints a
summary.
"""

import shlex
import sys
from pathlib import Path

from absl import flags

from shiftax.benchmarks.configs import parse_setting, run_file
from shiftax.cli import file_flags
from shiftax.errors import ShiftaxError

_KINDS = ("numbers", "categories", "text")


def define_flags(flag_values: flags.FlagValues) -> None:
    for name, default, text in (
        ("target", None, "The table or folder to label. Any labels in it only measure accuracy."),
        ("workdir", None, "Where the results go. Earlier ones are replaced only on success."),
        ("label", "label", "The column that holds the labels."),
        ("domain", None, "A column that says which source, or target domain, each row is from."),
        ("group", None, "A column whose rows belong together. By default an id that repeats."),
        ("time", None, "For a continuous recording: the column of the times."),
        ("task", None, "classification or regression. By default the labels decide."),
        ("metric", "accuracy", "Among classes: accuracy, balanced_accuracy or roc_auc."),
        ("target_shares", None, "The target's class mix, if known: source, equal or a=0.9,b=0.1."),
        ("unknown", None, "A label for target rows that are like no class, such as other."),
        ("method", "auto", "A name from `shiftax list`, or FILE.py:NAME. auto chooses for you."),
        (
            "backbone",
            None,
            "For images, one of `shiftax embed`'s, or for an array pixels. For text, minilm.",
        ),
    ):
        flags.DEFINE_string(name, default, text, flag_values=flag_values)
    flags.DEFINE_integer("seed", 0, "Decides everything random.", flag_values=flag_values)
    text = "Cuts recordings into windows this long, in the units of --time, or else in rows."
    flags.DEFINE_float("window", None, text, flag_values=flag_values)
    text = "Whether signals whose windows are longer in one domain have a higher rate there."
    flags.DEFINE_boolean("resample", None, text, flag_values=flag_values)
    for name, text in (
        ("source", "A labelled table, or a folder with a folder of images for each class."),
        ("source_labels", "For a source that has no labels in it, such as .npy: a file of them."),
        ("target_labels", "Labels to learn from: a filled-in to_label.csv, or ids and labels."),
        ("set", "KEY=VALUE, a setting of a named method, such as dim=20"),
        ("as_is", "Columns to take as written: none left out, no value blanked or respelled."),
        ("merge_spellings", "Columns, or the label's, in which cat and Cat are always the same."),
        *((kind, f"Columns to take for {kind}, with commas between.") for kind in _KINDS),
    ):
        flags.DEFINE_multi_string(name, [], text, flag_values=flag_values)
    file_flags.define_reading(flag_values)


def main(flag_values: flags.FlagValues) -> None:
    *sources, target, workdir = file_flags.paths(flag_values, "source", "target", "workdir")
    source_labels, target_labels = (
        file_flags.paths(flag_values, name) if flag_values[name].value else []
        for name in ("source_labels", "target_labels")
    )
    reading = file_flags.reading(flag_values)
    shares = _shares(flag_values)
    declared = {
        name: file_flags.listed(flag_values, name)
        for name in (*_KINDS, "missing", "as_is", "merge_spellings")
    }
    settings = {}
    for setting in flag_values.set:
        key, equals, value = setting.partition("=")
        if not equals:
            raise ShiftaxError(f"--set={setting} needs a value: --set={setting}=VALUE.")
        settings[key.strip()] = parse_setting(key.strip(), value)

    from shiftax.api import on_files
    from shiftax.api.reading import Reader
    from shiftax.data.encoding.looks import Declared
    from shiftax.methods.config import MethodConfig
    from shiftax.model.fitting import check_seed

    steps = settings.pop("preprocessing", None)
    check_seed(flag_values.seed)
    config = MethodConfig.of(_method(flag_values.method), steps, **settings)
    for name in ("label", "backbone", "domain", "group", "time", "window"):
        reading[name] = flag_values[name].value
    summary, to_label = on_files.fit(
        *(sources, target, workdir, config, Reader(**reading, source_labels=source_labels)),
        seed=flag_values.seed,
        declared=Declared(**declared, resample=flag_values.resample),
        task=flag_values.task,
        target_labels=target_labels,
        target_shares=shares,
        metric=flag_values.metric,
        unknown=flag_values.unknown,
    )
    print(summary, file=file_flags.utf8_output())
    print(f"Wrote predictions.csv, model/ and report.html in {workdir}.", file=sys.stderr)
    if to_label:
        print(_next_step(to_label, target_labels), file=sys.stderr)


def _method(text: str) -> object:
    """A name as it is, or the method that a file of the user's own defines."""
    file, _, name = text.rpartition(":")
    if not file.endswith(".py") and not name.endswith(".py"):
        return text
    remedy = "Give a Python file and a method's variable in it, as in --method=mine.py:METHOD."
    if not file.endswith(".py") or not (path := Path(file).expanduser()).is_file():
        raise ShiftaxError(f"--method={text} is not a file and a name. {remedy}")
    try:
        defined = run_file(path)
    except Exception as error:
        raise ShiftaxError(f"{path} failed ({type(error).__name__}: {error}).") from error
    if name not in defined:
        raise ShiftaxError(f"{path} does not define {name!r}. {remedy}")
    return defined[name]


def _shares(flag_values: flags.FlagValues) -> str | dict[str, float] | None:
    text = flag_values.target_shares
    if not text or text in ("source", "equal"):
        return text or None
    try:
        pairs = [item.rpartition("=") for item in flags.ListParser().parse(text)]
        shares = {label.strip(): float(share.rstrip("% ")) for label, _, share in pairs}
    except ValueError:
        shares = {}
    if not shares or "" in shares or len(shares) < len(pairs):
        raise ShiftaxError(
            f"--target_shares cannot be {text!r}. Give source, equal, or each class once with "
            "its share, as in cat=0.9,dog=0.1."
        )
    return shares


def _next_step(to_label: Path, used: list[Path]) -> str:
    again = " ".join(f"--target_labels={shlex.quote(str(path))}" for path in (*used, to_label))
    return f"To do better, label any rows of {to_label}, and fit again with {again}"
