"""Shows an experiment's results: its tables, and a sweep's figures."""

from pathlib import Path

import pandas as pd

from shiftax.reporting import plots, tables
from shiftax.runner.plan import Experiment


def present(experiment: Experiment, results: pd.DataFrame, folder: Path) -> None:
    if not experiment.sweep:
        for measure in ("accuracy", *experiment.also_show):
            if measure in results:
                tables.show_results(results, experiment.published, measure=measure)
        return
    swept = list(experiment.sweep)
    tables.show_sweep(results, swept)
    is_plane = len(swept) == 2 and not experiment.draws
    for name, other in zip(swept, reversed(swept), strict=True):
        figure = plots.curves(results, name, lines=other if is_plane else "method")
        plots.save(figure, folder / f"accuracy_by_{name}.png")
    if is_plane:
        plots.save(plots.heat_map(results, swept), folder / "heat_map.png")
