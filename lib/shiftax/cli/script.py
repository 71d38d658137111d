"""Starts a study in experiments/ as an absl script that takes the flags of `shiftax run`."""

from collections.abc import Callable

from absl import app, flags, logging

from shiftax.cli import run
from shiftax.cli.main import guarded


def start(study: Callable[[flags.FlagValues], object], *, config: str) -> None:
    """Calls `study` with the parsed flags. `config` is the default of --config."""
    run.define_flags(flags.FLAGS, config=config)
    flags.adopt_module_key_flags(run)

    def main(_: list[str]) -> None:
        if not flags.FLAGS["verbosity"].present:
            logging.set_verbosity(logging.WARNING)  # JAX logs a missing TPU as INFO.
        guarded(lambda: study(flags.FLAGS))

    app.run(
        main,
        flags_parser=lambda argv: app.parse_flags_with_usage(run.gather_arguments(argv)),
    )
