"""Label new rows or images with a saved model.

Writes CSV: prediction, confidence (in regression, low and high), the columns that are no features
or each image's path, and outlier.
"""

import re
import sys
from typing import TextIO

from absl import flags

from shiftax import files
from shiftax.cli import file_flags
from shiftax.errors import printable


def define_flags(flag_values: flags.FlagValues) -> None:
    for name, text in (
        ("model", "The folder model/ that `shiftax fit` wrote."),
        ("input", "A table, or a folder of images, from the target domain."),
        ("output", "The CSV file to write. By default, standard output."),
    ):
        flags.DEFINE_string(name, None, text, flag_values=flag_values)
    text = "Predict even if columns that the model relies on are stuck or out of range."
    flags.DEFINE_bool("allow_drift", False, text, flag_values=flag_values)
    file_flags.define_reading(flag_values)


def main(flag_values: flags.FlagValues) -> None:
    model, path = file_flags.paths(flag_values, "model", "input")
    reading, missing = file_flags.reading(flag_values), file_flags.listed(flag_values, "missing")

    from shiftax.api import on_files
    from shiftax.api.reading import Reader
    from shiftax.io import outputs

    def predict(stream: TextIO) -> list[str]:
        return on_files.predict(
            model, path, stream, Reader(**reading), missing, allow_drift=flag_values.allow_drift
        )

    if flag_values.output:
        (output,) = file_flags.paths(flag_values, "output")
        outputs.check_writable(output, flag="--output", inputs=(path, model / "model.json"))
        files.clear_drafts(output.parent, re.escape(output.stem))
        with outputs.replacing_text(output) as stream:
            notes = predict(stream)
    else:
        notes = predict(file_flags.utf8_output())
    for note in notes:
        print(printable(note), file=sys.stderr)
