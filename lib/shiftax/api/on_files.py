"""The work of `shiftax fit` and `shiftax predict`: paths in, files out."""

import contextlib
import dataclasses
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from shiftax.api import labels, outputs
from shiftax.api.adapting import fit_model
from shiftax.api.model import finite, load
from shiftax.api.reading import Reader
from shiftax.errors import ShiftaxWarning
from shiftax.problem import Problem
from shiftax.reporting.progress import progress_bar
from shiftax.tuning.plans import Plan


def fit(source_path: Path, target_path: Path, workdir: Path, plan: Plan, reader: Reader) -> str:
    """Writes predictions.csv, model/ and report.html, and gives a summary of the report."""
    # Matplotlib is slow to load, and `predict` has no use for it.
    from shiftax.reporting import findings, plots, report

    for name in ("predictions.csv", "report.html", "model/model.json"):
        outputs.check_writable(workdir / name, flag="--workdir", inputs=(source_path, target_path))
    reader = reader.suited_to(source_path, target_path)
    reading = reader.to_save()

    with _noting_warnings() as notes:
        source, target = reader.both(source_path, target_path)
        classes, codes = labels.encode(source.labels, rows=len(source.x), name=str(source_path))
        truth = labels.match(target.labels, classes, name=str(target_path))
        problem = Problem.of(source.x, codes, target.x, num_classes=len(classes))
        data = (problem, classes, source.columns)
        with progress_bar(f"Fitting {plan.method}") as progress:
            model, probabilities = fit_model(plan, *data, progress)
    with warnings.catch_warnings(action="ignore", category=ShiftaxWarning):
        baseline, baseline_probabilities = fit_model(Plan.of("source_only"), *data)

    predicted = baseline_probabilities.argmax(axis=1), probabilities.argmax(axis=1)
    facts = report.Report(
        source=str(source_path),
        target=str(target_path),
        backbone=reader.backbone,
        method=plan.method,
        seed=plan.seed,
        ranking=model.ranking,
        reasons=model.reasons,
        warnings=notes,
        columns=source.columns,
        classes=[str(label) for label in classes],
        shift=findings.measure_shift(source.x, target.x),
        change=findings.compare(source.x, codes, target.x, *predicted),
        accuracy=None if truth is None else findings.score(truth, *predicted, len(classes)),
        before=plots.adapted_view(baseline.transform, source.x, target.x),
        after=plots.adapted_view(model.transform, source.x, target.x),
    )
    page, summary = report.as_html(facts), report.as_text(facts)

    # Nothing takes the place of an earlier file until all three are written.
    with (
        outputs.replacing_text(workdir / "report.html") as report_file,
        outputs.replacing_text(workdir / "predictions.csv") as predictions_file,
    ):
        print(page, file=report_file, flush=True)
        outputs.write_rows(predictions_file, classes, probabilities, target.carried)
        dataclasses.replace(model, _reading=reading).save(workdir / "model")
    return summary


def predict(model_folder: Path, path: Path, stream: TextIO, reader: Reader) -> None:
    """Writes the prediction of each row or image, holding only a piece of them at a time."""
    model, done = load(model_folder), 0
    for piece in reader.as_saved(model._reading, path).pieces(path, model.columns):
        probabilities = finite(model._vote.predict(piece.x), name=str(path), rows_before=done)
        outputs.write_rows(stream, model.classes, probabilities, piece.carried, header=not done)
        done += len(piece.x)


@contextlib.contextmanager
def _noting_warnings() -> Iterator[list[str]]:
    """Collects shiftax's warnings for the report. They are still shown as they come."""
    notes: list[str] = []
    show = warnings.showwarning

    def note(message: Any, category: type[Warning], *where: Any) -> None:
        if issubclass(category, ShiftaxWarning):
            notes.append(str(message))
        show(message, category, *where)

    with warnings.catch_warnings(action="default", category=ShiftaxWarning):
        warnings.showwarning = note  # type: ignore[assignment]
        yield notes
