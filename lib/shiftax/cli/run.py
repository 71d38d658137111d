"""Run an experiment, or resume it, and print its table.

--config.KEY=VALUE overrides the config, as in --config.tasks='caltech->amazon',
--config.methods=source_only,jda, --config.rows.jda.dim=30 or --config.sweep.regularization=0.1,1.
--config.suites=FOLDER runs it on a folder of your own, which holds a table for each domain.
"""

import functools
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from absl import flags

from shiftax.errors import ShiftaxError

if TYPE_CHECKING:
    from shiftax.benchmarks.experiments import Experiment


def define_flags(flag_values: flags.FlagValues) -> None:
    string = functools.partial(flags.DEFINE_string, flag_values=flag_values)
    string("config", None, "A name from `shiftax list`, or a config file.")
    string("data_dir", None, "The benchmarks' folder. By default $SHIFTAX_DATA_DIR, or downloads.")
    string("workdir", None, "Where the results go. By default runs/<config>.")
    string("coordinator", None, "On several hosts: the first one's host:port.")
    integer = functools.partial(flags.DEFINE_integer, flag_values=flag_values)
    integer("num_processes", None, "On several hosts: how many there are.")
    integer("process_id", None, "On several hosts: this one, from 0.")
    integer("jobs", 1, "In a job array: how many jobs there are.")
    integer("job", 0, "In a job array: this one, from 0.")
    text = "Run nothing: show what is finished and missing."
    flags.DEFINE_bool("status", False, text, flag_values=flag_values)
    text = "KEY=VALUE, the same as --config.KEY=VALUE."
    flags.DEFINE_multi_string("override", [], text, flag_values=flag_values)


def gather_arguments(arguments: list[str]) -> list[str]:
    """Rewrites --config.KEY=VALUE as --override, since a flag cannot be defined for every key."""
    gathered, remaining = [], iter(arguments)
    for argument in remaining:
        if argument.startswith("--config."):
            override = argument.removeprefix("--config.")
            if "=" not in override and not (value := next(remaining, "--")).startswith("--"):
                override = f"{override}={value}"
            argument = f"--override={override}"
        gathered.append(argument)
    return gathered


def workdir(flag_values: flags.FlagValues) -> Path:
    return Path(flag_values.workdir or Path("runs", Path(flag_values.config).stem)).expanduser()


def data_dir(flag_values: flags.FlagValues) -> Path | None:
    return Path(flag_values.data_dir).expanduser() if flag_values.data_dir else None


def experiment(flag_values: flags.FlagValues) -> "Experiment":
    if not flag_values.config:
        raise ShiftaxError("Name an experiment with --config=NAME. `shiftax list` shows them.")
    for override in flag_values.override:
        if "=" not in override:
            raise ShiftaxError(f"--config.{override} needs a value: --config.{override}=VALUE.")

    from shiftax.benchmarks import configs, experiments

    overrides = dict(override.split("=", 1) for override in flag_values.override)
    return experiments.read(configs.load(flag_values.config, overrides), data_dir(flag_values))


def main(flag_values: flags.FlagValues) -> None:
    job, jobs = flag_values.job, flag_values.jobs
    if not 0 <= job < jobs:
        raise ShiftaxError(f"--job counts from 0, and must be under --jobs, which is {jobs}.")
    if flag_values.coordinator:
        _join_hosts(flag_values)
    asked, folder = experiment(flag_values), workdir(flag_values)

    from shiftax.benchmarks import execution, summary

    status = (
        execution.status(asked, folder, jobs)
        if flag_values.status
        else execution.execute(asked, folder, data_dir(flag_values), job=job, jobs=jobs)
    )
    if status is None:  # Only the first of several hosts reports.
        return
    if status.results is not None and not status.missing:
        summary.present(asked, status.results, folder)
        print(f"Wrote results.csv, table.md and table.tex in {folder}.", file=sys.stderr)
    elif flag_values.status:
        summary.present_unfinished(asked, status)
    else:
        lacking = len(status.missing)
        print(f"Job {job} is done. Others lack {lacking:,} runs: see --status.", file=sys.stderr)


def _join_hosts(flag_values: flags.FlagValues) -> None:
    import jax

    if flag_values.num_processes is None or flag_values.process_id is None:
        raise ShiftaxError("--coordinator needs --num_processes and --process_id as well.")
    place = flag_values.coordinator, flag_values.num_processes, flag_values.process_id
    jax.distributed.initialize(*place, cluster_detection_method="deactivate")
