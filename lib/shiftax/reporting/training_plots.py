"""The curves of a training run."""

import json
import math
from pathlib import Path

from shiftax.files import replacing

_COLUMNS = 3


def read_metrics(metrics_jsonl: str | Path) -> list[dict[str, float]]:
    """The records of a run's log, without a last line that a kill cut short."""
    *complete_lines, _ = Path(metrics_jsonl).read_text(encoding="utf-8").split("\n")
    return [json.loads(line) for line in complete_lines]


def plot_curves(metrics_jsonl: str | Path, png: str | Path) -> None:
    """Draws each loss term and metric of a run's log against the step, in a panel of its own."""
    from matplotlib.figure import Figure

    records = read_metrics(metrics_jsonl)
    names = list(dict.fromkeys(name for record in records for name in record if name != "step"))
    rows = max(math.ceil(len(names) / _COLUMNS), 1)
    figure = Figure(figsize=(3.6 * _COLUMNS, 2.6 * rows))
    # Fixed margins: a layout engine would take longer than a short run does.
    figure.subplots_adjust(0.06, 0.2 / rows, 0.98, 1 - 0.14 / rows, wspace=0.25, hspace=0.55)
    for position, name in enumerate(names, start=1):
        steps, values = zip(
            *((row["step"], row[name]) for row in records if name in row), strict=True
        )
        axes = figure.add_subplot(rows, _COLUMNS, position, xlabel="step")
        axes.plot(steps, values, marker="o" if len(steps) <= 20 else None, markersize=3)
        axes.set_title(name, parse_math=False)
        axes.grid(alpha=0.3)
    with replacing(Path(png)) as draft:
        figure.savefig(draft, dpi=100)
