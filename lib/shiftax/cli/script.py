"""Starts a study in experiments/ as an absl script that takes the flags of `shiftax run`."""

from collections.abc import Callable

from absl import app, flags, logging

from shiftax.cli import run
from shiftax.cli.main import guarded


def start(study: Callable[[flags.FlagValues], object], *, config: str) -> None:
    """Calls `study` with the parsed flags. `config` is the default of --config."""
    run.define_flags(flags.FLAGS, config=config)
    flags.adopt_module_key_flags(run)
    flags.FLAGS.set_default("verbosity", logging.WARNING)  # JAX logs a missing TPU as INFO.
    app.run(
        lambda _: guarded(lambda: study(flags.FLAGS)),
        flags_parser=lambda argv: app.parse_flags_with_usage(run.gather_arguments(argv)),
    )
