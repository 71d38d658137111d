"""A paper's table, as an absl script with the flags of `shiftax run`.

python experiments/paper_table.py --config=jda_surf [--data_dir=DIR] [--workdir=DIR]
"""

from shiftax.cli import run, script

if __name__ == "__main__":
    script.start(run.main, config="jda_surf")
