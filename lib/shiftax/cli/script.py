"""Starts a study in experiments/ as an absl script that takes the flags of `shiftax run`."""

from collections.abc import Callable, Sequence

from absl import app, flags, logging

from shiftax.cli import run
from shiftax.cli.main import guarded


def start(
    study: Callable[[flags.FlagValues], object],
    *,
    config: str,
    workdir: str | None = None,
    overrides: Sequence[str] = (),
) -> None:
    """Calls `study` with the parsed flags. The keywords are defaults that the user's flags beat."""
    run.define_flags(flags.FLAGS)
    flags.adopt_module_key_flags(run)
    flags.FLAGS.set_default("config", config)
    flags.FLAGS.set_default("workdir", workdir)

    def parse(argv: list[str]) -> list[str]:
        defaults = [f"--override={override}" for override in overrides]
        return app.parse_flags_with_usage([argv[0], *defaults, *run.gather_arguments(argv[1:])])

    def main(_: list[str]) -> None:
        if not flags.FLAGS["verbosity"].present:
            logging.set_verbosity(logging.WARNING)  # JAX logs a missing TPU as INFO.
        guarded(lambda: study(flags.FLAGS))

    app.run(main, flags_parser=parse)
