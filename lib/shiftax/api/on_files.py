"""The work of `shiftax fit` and `shiftax predict`: paths in, files out."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from shiftax import files
from shiftax.api import fitting, outputs, reports, tasks, to_label
from shiftax.api.model import Encoded, finite, load
from shiftax.api.preparing import prepare
from shiftax.api.reading import Reader
from shiftax.encoding.kinds import Declared
from shiftax.encoding.tally import Tally
from shiftax.errors import check_choice, warn
from shiftax.problem import METRICS
from shiftax.reporting import report
from shiftax.reporting.progress import progress_bar
from shiftax.tuning.plans import Plan

_ROWS_TO_LABEL = 20


def fit(
    sources: Sequence[Path],
    target_path: Path,
    workdir: Path,
    plan: Plan,
    reader: Reader,
    *,
    declared: Declared = Declared(),
    task: str | None = None,
    target_labels: Sequence[Path] = (),
    target_shares: Any = None,
    metric: str = "accuracy",
) -> tuple[str, Path | None]:
    """Writes the work folder. Gives the report's summary, and the file of rows to label."""
    tasks.check(task)
    check_choice("metric", metric, METRICS)
    inputs = (*sources, target_path, *target_labels, *reader.source_labels)
    for name in ("predictions.csv", "report.html", "model/model.json"):
        outputs.check_writable(workdir / name, flag="--workdir", inputs=inputs)
    reader = reader.suited_to(sources, target_path)
    reading = reader.to_save()

    source, domains, target = reader.both(sources, target_path)
    if reader.backbone:  # A network's features are no ids or codes.
        declared = dataclasses.replace(declared, as_is=[*declared.as_is, *source.columns])
    prepared = prepare(
        source,
        target,
        task=task,
        declared=declared,
        label=reader.label,
        ignore=reader.ignore,
        source_domains=domains,
        target_shares=target_shares,
        metric=metric,
    )
    as_written = target.select(prepared.target.columns)  # With its codes, as to_label.csv has them.
    target = reader.with_left_out(target_path, prepared.target, prepared.inputs)
    as_written = dataclasses.replace(as_written, carried=target.carried)
    truth, on_truth = prepared.task.to_measure(target)
    target_y, on_labels = to_label.read(
        target_labels, target_path, as_written, prepared.task, reader
    )
    on_labels += [*on_truth, *to_label.unused(workdir, target_labels)]
    prepared = dataclasses.replace(prepared, target=target).with_labels(target_y, on_labels)
    warn(prepared.warnings)
    with progress_bar(f"Fitting {plan.method}") as progress:
        fitted = fitting.fit(plan, prepared, progress)
    warn(fitted.warnings)
    model, predicted = fitted.model, finite(fitted.outputs, name=target.name)
    facts = reports.gather(
        fitted,
        prepared,
        truth=truth,
        domain_names=pd.unique(domains),
        backbone=reader.backbone,
        is_command=True,
        seed=plan.seed,
    )
    page, summary = report.as_html(facts), report.as_text(facts)

    problem = prepared.problem
    live = np.flatnonzero(problem.target_weights)
    rows = problem.target_x if problem.target_weights.all() else problem.target_x[live]
    wanted = live[model.rows_to_label(Encoded(rows), _ROWS_TO_LABEL)]
    if len(wanted):
        to_fill = to_label.as_bytes(wanted, reader.cells(target_path, target, wanted), reader)

    with files.locked(workdir):  # So that all the files are one fit's.
        files.clear_drafts(workdir, r"predictions|report|\.?to_label.*")
        # Nothing takes the place of an earlier result until all three are written.
        with outputs.replacing_text(workdir / "report.html") as report_file:
            print(page, file=report_file, flush=True)
            with outputs.replacing_text(workdir / "predictions.csv") as stream:
                x, given = problem.target_x, problem.target_y
                outputs.write_rows(stream, model, x, predicted, target, given=given)
                dataclasses.replace(model, _reading=reading).save(workdir / "model")
        return summary, to_label.write(workdir, to_fill) if len(wanted) else None


def predict(
    model_folder: Path, path: Path, stream: TextIO, reader: Reader, missing: Sequence[str] = ()
) -> list[str]:
    """Writes the prediction of each row or image, holding only a piece of them at a time.

    Gives sentences on what was filled in.
    """
    model = load(model_folder)
    encoder = model._encoder.with_codes(missing)
    tally = Tally(encoder, str(path))
    for piece in reader.as_saved(model._reading, path).pieces(path, **model._wanted()):
        plain = encoder.without_codes(piece)
        x = encoder(plain)
        predicted = finite(model._vote.predict(x), name=str(path), rows_before=tally.rows)
        outputs.write_rows(stream, model, x, predicted, plain, header=not tally.rows)
        tally.add(piece)
    warn([*piece.warnings, *tally.surprises()])
    return [*piece.notes, *tally.filled()]
