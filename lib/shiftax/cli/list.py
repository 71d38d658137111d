"""List the configs, methods and data sets."""

import io
import sys

from absl import flags


def define_flags(flag_values: flags.FlagValues) -> None:
    """This command has none."""


def main(flag_values: flags.FlagValues) -> None:
    from shiftax.benchmarks import configs
    from shiftax.benchmarks.suites import IN_DATA_FOLDER, SUITES
    from shiftax.benchmarks.tables import show
    from shiftax.methods import registry

    if isinstance(sys.stdout, io.TextIOWrapper):  # Not every encoding has Greek letters.
        sys.stdout.reconfigure(errors="replace")
    listed = {
        "config": {name: configs.summary(path) for name, path in configs.bundled().items()},
        "method": {name: registry.get(name).summary for name in registry.names()},
    }
    for kind, summaries in listed.items():
        show(f"{kind.capitalize()}s", ["name", "what it is"], summaries.items(), text=True)
    data = [(name, suite.summary, "downloads") for name, suite in SUITES.items()]
    data += [(name, summary, "needs --data_dir") for name, summary in IN_DATA_FOLDER.items()]
    show("Data sets", ["name", "what it is", "data"], data, text=True)
