"""Adapt between two real digit sets that are already installed. It needs no network."""

from pathlib import Path

from absl import flags

from shiftax.errors import ShiftaxError

_NEXT_STEPS = """\
To adapt your own tables or image folders:
  shiftax fit --source=source.csv --target=target.csv --label=label --workdir=out
or, in Python:
  shiftax.adapt(source_x, source_y, target_x).predict(target_x)
`shiftax list` shows the papers' experiments."""


def define_flags(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "output", "shiftax_demo.png", "Where the picture goes.", flag_values=flag_values
    )


def main(flag_values: flags.FlagValues) -> None:
    from shiftax.benchmarks import demo

    picture = Path(flag_values.output).expanduser()
    if picture.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ShiftaxError("--output must end in .png, .pdf or .svg.")
    demo.show(picture)
    print(f"{picture} shows both domains before and after JDA.\n\n{_NEXT_STEPS}")
