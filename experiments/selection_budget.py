"""The selection paper's figure: accuracy against the budget B, in accuracy_by_budget.png.

python experiments/selection_budget.py [--config.tasks='caltech->amazon'] [--workdir=DIR]
"""

from shiftax.cli import run, script

DEFAULTS = (
    "methods=score,score_plain,random_selection",
    "seeds=0",
    "sweep.budget=0.1,0.2,0.3,0.4,0.5,0.6,0.7,0.8,0.9,1.0",
)


if __name__ == "__main__":
    script.start(run.main, config="score_surf", workdir="runs/selection_budget", overrides=DEFAULTS)
