"""Label new rows or images with a saved model.

Writes CSV: prediction, confidence, and then the ignored columns or each image's path.
"""

from absl import flags

from shiftax.cli import file_flags


def define_flags(flag_values: flags.FlagValues) -> None:
    for name, text in (
        ("model", "The folder model/ that `shiftax fit` wrote."),
        ("input", "A table, or a folder of images, from the target domain."),
        ("output", "The CSV file to write. By default, standard output."),
    ):
        flags.DEFINE_string(name, None, text, flag_values=flag_values)
    file_flags.define_reading(flag_values)


def main(flag_values: flags.FlagValues) -> None:
    model, path = file_flags.paths(flag_values, "model", "input")
    reading = file_flags.reading(flag_values)

    from shiftax.api import on_files, outputs
    from shiftax.api.reading import Reader

    if not flag_values.output:
        on_files.predict(model, path, file_flags.utf8_output(), Reader(**reading))
        return
    (output,) = file_flags.paths(flag_values, "output")
    outputs.check_writable(output, flag="--output", inputs=(path, model / "model.json"))
    with outputs.replacing_text(output) as stream:
        on_files.predict(model, path, stream, Reader(**reading))
