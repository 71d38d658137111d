"""Learn to label a target from a labelled source: two tables, or two folders of images.

Writes predictions.csv, model/ and report.html in the work folder, and prints a summary.
"""

import sys

from absl import flags

from shiftax.cli import file_flags
from shiftax.errors import ShiftaxError
from shiftax.runner.configs import parse_setting


def define_flags(flag_values: flags.FlagValues) -> None:
    for name, default, text in (
        ("source", None, "The labelled table, or a folder with a folder of images for each class."),
        ("target", None, "The table or folder to label. Any labels in it only measure accuracy."),
        ("workdir", None, "Where the results go. Earlier ones are replaced only on success."),
        ("label", "label", "The column that holds the labels."),
        ("method", "auto", "A name from `shiftax list`. auto chooses without target labels."),
        ("backbone", None, "For images: dinov2_small (default), dinov2_base, resnet50 or alexnet."),
    ):
        flags.DEFINE_string(name, default, text, flag_values=flag_values)
    flags.DEFINE_integer("seed", 0, "Decides everything random.", flag_values=flag_values)
    flags.DEFINE_multi_string(
        "set", [], "KEY=VALUE, a setting of a named method, such as dim=20", flag_values=flag_values
    )
    file_flags.define_reading(flag_values)


def main(flag_values: flags.FlagValues) -> None:
    source, target, workdir = file_flags.paths(flag_values, "source", "target", "workdir")
    reading, settings = file_flags.reading(flag_values), {}
    for setting in flag_values.set:
        key, equals, value = setting.partition("=")
        if not equals:
            raise ShiftaxError(f"--set={setting} needs a value: --set={setting}=VALUE.")
        settings[key.strip()] = parse_setting(key.strip(), value)

    from shiftax.api import on_files
    from shiftax.api.reading import Reader
    from shiftax.tuning.plans import Plan

    steps = settings.pop("preprocessing", None)
    plan = Plan.of(flag_values.method, flag_values.seed, steps, settings)
    reader = Reader(label=flag_values.label, backbone=flag_values.backbone, **reading)
    summary = on_files.fit(source, target, workdir, plan, reader)
    print(summary, file=file_flags.utf8_output())
    print(f"Wrote predictions.csv, model/ and report.html in {workdir}.", file=sys.stderr)
