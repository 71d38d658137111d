"""Wang and Sun's figure: target accuracy against the training step, in accuracy_by_step.png.

    python experiments/accuracy_by_step.py [--config.tasks='webcam->amazon'] [--workdir=DIR]

The curves are only drawn. No step is ever picked from them.
"""

from absl import flags

from shiftax.cli import run, script

DEFAULTS = ("tasks=amazon->webcam", "methods=source_only,dan,dan_dc", "evaluations=25")


def study(flag_values: flags.FlagValues) -> None:
    import pandas as pd

    from shiftax.benchmarks import experiments, plots
    from shiftax.benchmarks.workdir import Workdir

    run.main(flag_values)

    experiment = run.experiment(flag_values)
    workdir = Workdir(run.workdir(flag_values), experiment)
    logs = {
        one: workdir.training_folder(one) / "metrics.jsonl" for one in experiments.runs(experiment)
    }
    records = [
        one._asdict() | record
        for one, log in logs.items()
        if log.exists()
        for record in plots.read_metrics(log)
        if "accuracy" in record
    ]
    if records:
        figure = plots.curves(pd.DataFrame(records), "step", lines="method")
        plots.save(figure, workdir.folder / "accuracy_by_step.png")


if __name__ == "__main__":
    script.start(study, config="dan_office31", workdir="runs/accuracy_by_step", overrides=DEFAULTS)
