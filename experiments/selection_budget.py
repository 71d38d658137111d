"""The selection paper's figure: accuracy against the budget B, in accuracy_by_budget.png.

python experiments/selection_budget.py [--config.tasks='caltech->amazon'] [--workdir=DIR]
"""

from absl import flags

from shiftax.cli import run, script

DEFAULTS = (
    "methods=score,score_plain,random_selection",
    "seeds=0",
    "sweep.budget=0.1,0.2,0.3,0.4,0.5,0.6,0.7,0.8,0.9,1.0",
)


def study(flag_values: flags.FlagValues) -> None:
    flag_values.override = [*DEFAULTS, *flag_values.override]
    flag_values.workdir = flag_values.workdir or "runs/selection_budget"
    run.main(flag_values)


if __name__ == "__main__":
    script.start(study, config="score_surf")
