"""Run an experiment, or resume it, and print its table.

--config.KEY=VALUE overrides the config, as in --config.tasks='caltech->amazon',
--config.methods=source_only,jda, --config.rows.jda.dim=30 or --config.sweep.regularization=0.1,1.
--config.suites=FOLDER runs it on a folder of your own, which holds a table for each domain.
"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from absl import flags

from shiftax.errors import ShiftaxError

if TYPE_CHECKING:
    import pandas as pd

    from shiftax.benchmarks.experiments import Experiment


def define_flags(flag_values: flags.FlagValues) -> None:
    for name, text in (
        ("config", "A name from `shiftax list`, or a config file."),
        ("data_dir", "The benchmarks' folder. By default $SHIFTAX_DATA_DIR, or downloads."),
        ("workdir", "Where the results go. By default runs/<config>."),
        ("coordinator", "On several hosts: the first one's host:port."),
    ):
        flags.DEFINE_string(name, None, text, flag_values=flag_values)
    for name, text in (("num_processes", "how many there are"), ("process_id", "this one, from 0")):
        flags.DEFINE_integer(name, None, f"On several hosts: {text}.", flag_values=flag_values)
    for name, default, text in (
        ("jobs", 1, "how many jobs there are"),
        ("job", 0, "this one, from 0"),
    ):
        flags.DEFINE_integer(name, default, f"In a job array: {text}.", flag_values=flag_values)
    flags.DEFINE_bool(
        "status", False, "Run nothing: show what is finished and missing.", flag_values=flag_values
    )
    flags.DEFINE_multi_string(
        "override", [], "KEY=VALUE, the same as --config.KEY=VALUE.", flag_values=flag_values
    )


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


def main(flag_values: flags.FlagValues) -> "pd.DataFrame | None":
    job, jobs = flag_values.job, flag_values.jobs
    if not 0 <= job < jobs:
        raise ShiftaxError(f"--job counts from 0, and must be under --jobs, which is {jobs}.")
    if flag_values.coordinator:
        _join_hosts(flag_values)
    asked, folder = experiment(flag_values), workdir(flag_values)

    from shiftax.benchmarks import execution, experiments, summary

    progress = (
        execution.status(asked, folder)
        if flag_values.status
        else execution.execute(asked, folder, data_dir(flag_values), job=job, jobs=jobs)
    )
    if progress is None:
        return None
    results, missing = progress
    if results is not None and not missing:
        summary.present(asked, results, folder)
        print(f"Wrote results.csv, table.md and table.tex in {folder}.", file=sys.stderr)
    elif flag_values.status:
        runs = experiments.runs(asked)
        owners = dict(zip(runs, execution.jobs_of(runs, jobs).tolist(), strict=True))
        summary.present_unfinished(asked, results, {run: owners[run] for run in missing})
    else:
        print(
            f"Job {job} is done. Others lack {len(missing):,} runs: see --status.", file=sys.stderr
        )
    return results


def _join_hosts(flag_values: flags.FlagValues) -> None:
    import jax

    if flag_values.num_processes is None or flag_values.process_id is None:
        raise ShiftaxError("--coordinator needs --num_processes and --process_id as well.")
    jax.distributed.initialize(
        flag_values.coordinator,
        flag_values.num_processes,
        flag_values.process_id,
        cluster_detection_method="deactivate",
    )
