"""Label new rows or images with a saved model.

Writes CSV: prediction, confidence (in regression, low and high), the columns that are no features
or each image's path, outlier, and probability_CLASS for each class. Sums up on standard error how
far the rows have drifted, and what accuracy to expect. If they have labels, it scores them.
"""

import functools
import re
import sys

from absl import flags

from shiftax.cli import file_flags
from shiftax.errors import ShiftaxError
from shiftax.runtime import files


def define_flags(flag_values: flags.FlagValues) -> None:
    for name, text in (
        ("model", "The folder model/ that `shiftax fit` wrote."),
        ("input", "A table, or a folder of images, from the target domain."),
        ("output", "The CSV file to write. By default, standard output."),
        ("report", "An HTML file to write on the drift and the accuracy."),
    ):
        flags.DEFINE_string(name, None, text, flag_values=flag_values)
    text = "Predict even if columns that the model relies on are stuck or out of range."
    flags.DEFINE_bool("allow_drift", False, text, flag_values=flag_values)
    file_flags.define_reading(flag_values)


def main(flag_values: flags.FlagValues) -> None:
    model, path = file_flags.paths(flag_values, "model", "input")
    reading, missing = file_flags.reading(flag_values), file_flags.listed(flag_values, "missing")

    from shiftax.api import on_files, outputs
    from shiftax.api.reading import Reader

    report, inputs = None, [path, model / "model.json"]
    if flag_values.report:
        (report,) = file_flags.paths(flag_values, "report")
        outputs.check_writable(report, flag="--report", inputs=inputs)
    predict = functools.partial(
        on_files.predict,
        model,
        path,
        reader=Reader(**reading),
        missing=missing,
        allow_drift=flag_values.allow_drift,
        report=report,
    )
    if flag_values.output:
        (output,) = file_flags.paths(flag_values, "output")
        if report and report.resolve() == output.resolve():
            raise ShiftaxError("--report and --output name the same file. Choose another for one.")
        outputs.check_writable(output, flag="--output", inputs=inputs)
        files.clear_drafts(output.parent, re.escape(output.stem))
        with outputs.replacing_text(output) as stream:
            summary = predict(stream)
    else:
        summary = predict(file_flags.utf8_output())
    print(summary, file=sys.stderr)
