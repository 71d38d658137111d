"""The work of `shiftax fit` and `shiftax predict`: paths in, files out.

A fit writes predictions.csv, report.html, the folder model, and to_label.csv. The first three are
written in full before any replaces an earlier one, so a fit that fails or is killed before then
leaves the earlier results. If one cannot be replaced, all are put back. A folder without file locks
is refused before the fit. Fits that share a folder take turns to write.

Predictions are CSV in UTF-8, with a row for each row or window of the input, and these columns:

* `prediction`, and `confidence`, which is the calibrated probability that it is right. In
  regression, `low` and `high` take the place of `confidence`, and are the ends of a 90% interval.
* The columns that are no features, such as ids, an image's `path`, or a window's `start` and `end`.
  One that has the name of an output column gets the prefix `input_`.
* `outlier`, which is 1 for a row that is out of range in columns that matter.
* `probability_CLASS` for each class.

In a fit's predictions.csv, a row that was labelled keeps its label, with a confidence of 1 or an
interval of no width. `shiftax predict` gives the model's own answer for every row.

Only the labels of `--target_labels` reach the fit. A label column in the target only measures, on
the rows that were not handed over, so the model is the same with or without it.
"""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from shiftax.api import outputs, to_label
from shiftax.api.adapting import fit_model, rows_to_label
from shiftax.api.reading import Reader
from shiftax.data.encoding import labels, recordings
from shiftax.data.encoding.looks import Declared
from shiftax.data.encoding.preparing import domain_names, prepare
from shiftax.data.encoding.tally import Tally
from shiftax.data.reading import tables
from shiftax.data.reading.table import Table
from shiftax.diagnostics.evidence import COVERAGE
from shiftax.errors import check_choice, warn
from shiftax.methods.config import MethodConfig
from shiftax.model.fitted import EncodedRows, Model, finite, load
from shiftax.problem import METRICS
from shiftax.report import gathering, page
from shiftax.report.checkup import Checkup
from shiftax.runtime import files
from shiftax.runtime.progress import progress_bar

_digits = "{:.6g}".format


def fit(
    sources: Sequence[Path],
    target_path: Path,
    workdir: Path,
    config: MethodConfig,
    reader: Reader,
    *,
    seed: int = 0,
    declared: Declared = Declared(),
    task: str | None = None,
    target_labels: Sequence[Path] = (),
    target_shares: str | Mapping[str, float] | None = None,
    metric: str = "accuracy",
    unknown: str | None = None,
) -> tuple[str, Path | None]:
    """Writes the work folder. Gives the report's summary, and the file of rows to label."""
    labels.check(task)
    check_choice("metric", metric, METRICS)
    inputs = (*sources, target_path, *target_labels, *reader.source_labels)
    for name in ("predictions.csv", "report.html", "model/model.json"):
        outputs.check_writable(workdir / name, flag="--workdir", inputs=inputs)
    reader = dataclasses.replace(reader.suited_to(sources, target_path), declared=declared)
    reading = reader.to_save(target_path)

    source, domains, target = reader.both(sources, target_path)
    if reader.backbone:  # Embeddings need no search for ids or missing-value codes.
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
        unknown=unknown,
        backbone=reader.column_backbone,
        group=reader.group,
    )
    as_written = target.select(prepared.target.columns)  # With its codes, as to_label.csv has them.
    target = reader.with_left_out(target_path, prepared.target, prepared.inputs)
    as_written = dataclasses.replace(as_written, carried=target.carried)
    prepared, earlier = to_label.read(target_labels, prepared, as_written, reader)
    truth, on_truth = prepared.labels.to_measure(target)
    warnings = [*prepared.warnings, *on_truth, *to_label.unused(workdir, target_labels)]
    prepared = dataclasses.replace(prepared, target=target, warnings=warnings)
    if config.aligns:
        prepared = prepared.with_target_domains(domain_names(None, target, reader.domain))
    with_earlier = prepared.with_earlier(earlier)
    with progress_bar(f"Fitting {config.method.name}") as progress:
        model, result = fit_model(config, with_earlier, seed=seed, progress=progress)
    result = result._replace(outputs=result.outputs[: len(target)])
    wanted = rows_to_label(model, prepared.problem)
    facts = gathering.gather(
        model,
        result,
        prepared,
        truth=truth,
        to_label=wanted,
        domain_names=pd.unique(domains),
        backbone=reader.backbone,
        is_command=True,
        seed=seed,
    )
    html, summary = page.as_html(facts), page.as_text(facts)

    problem = prepared.problem
    if len(wanted):
        to_fill = to_label.as_bytes(wanted, reader.cells(target_path, target, wanted), reader)

    results = "predictions.csv", "report.html", "model/[!.]*", "to_label*.csv", ".to_label.sha256"
    with files.locked(workdir), files.restoring(workdir, results):  # All are one fit's.
        files.clear_drafts(workdir, r"predictions|report|\.?to_label.*")
        # Nothing takes the place of an earlier result until all three are written.
        with outputs.replacing_text(workdir / "report.html") as report_file:
            print(html, file=report_file, flush=True)
            with outputs.replacing_text(workdir / "predictions.csv") as stream:
                encoded = EncodedRows(problem.target_x, problem.target_blanks)
                write_rows(stream, model, encoded, result.outputs, target, given=problem.target_y)
                dataclasses.replace(model, _reading=reading).save(workdir / "model")
        return summary, to_label.write(workdir, to_fill) if len(wanted) else None


def predict(
    model_folder: Path,
    path: Path,
    stream: TextIO,
    reader: Reader,
    missing: Sequence[str] = (),
    *,
    allow_drift: bool = False,
    report: Path | None = None,
) -> str:
    """Writes the prediction of each row or image, holding only a piece of them at a time.

    Gives a summary: the drift, the accuracy that is expected or measured, and what was filled in.
    """
    model = load(model_folder)
    encoder = model._encoder.with_codes(missing)
    tally, checkup = Tally(encoder, str(path)), Checkup(model, str(path))
    pieces = reader.as_saved(model._reading, path).pieces(path, **model._wanted())
    if model._cutting:  # A window may span two pieces, and the rows of a recording be far apart.
        pieces = iter([recordings.cut(tables.joined(pieces), model._cutting, encoder.codes)])
    for piece in pieces:
        plain = encoder.without_codes(piece)
        rows = model._encoded(plain)
        if not allow_drift:
            model._check_drift(rows, str(path), "--allow_drift")
        predicted = finite(model._outputs(rows)[0], name=str(path), rows_before=tally.rows)
        write_rows(stream, model, rows, predicted, plain, header=not tally.rows)
        tally.add(piece)
        checkup.add(plain, rows, predicted)

    warnings = [*piece.warnings, *tally.surprises(), *checkup.warnings]
    notes = [*piece.notes, *tally.filled()]
    warn(warnings)
    if report:
        with outputs.replacing_text(report) as file:
            print(checkup.as_html(notes, warnings), file=file)
    return page.as_lines(checkup.answers(), notes)


def write_rows(
    stream: TextIO,
    model: Model,
    rows: EncodedRows,
    predicted: np.ndarray,
    table: Table,
    *,
    header: bool = True,
    given: np.ndarray | None = None,
) -> None:
    """Writes the model's outputs on the encoded rows of `table`. A full disk shows here.

    A row with no value in any feature keeps its place, with an empty prediction.
    A row that was `given` a label, as `Problem.target_y` holds them, keeps it as a certainty.
    """
    results: dict[str, Iterable[object]]
    last: dict[str, Iterable[object]] = {}
    if not model._summary.is_empty:
        last["outlier"] = model._summary.checked(rows.x)[1].astype(int)
    if model.classes is None:
        numbers = predicted[:, 0]
        columns = np.array([numbers, *model._interval(rows, numbers, COVERAGE)])
        if given is not None:
            columns = np.where(np.isnan(given), columns, given)
        named = zip(("prediction", "low", "high"), columns, strict=True)
        results = {name: map(_rounded, values, columns[2] - columns[1]) for name, values in named}
    else:
        codes = model._predictor.decide(predicted)
        if given is not None:
            codes = np.where(given < 0, codes, given)
            is_given = given[:, None] == np.arange(len(model.classes))
            predicted = np.where(given[:, None] < 0, predicted, is_given)
        confidence = predicted[np.arange(len(codes)), codes]
        results = {"prediction": model.classes[codes], "confidence": map(_digits, confidence)}
        for label, column in zip(model.classes, predicted.T, strict=True):
            last[f"probability_{label}"] = map(_digits, column)
    is_empty = table.is_empty()
    if given is not None:
        is_empty &= np.isnan(given) if model.classes is None else given < 0

    def shown(values: Iterable[object]) -> Iterable[object]:
        return ("" if is_blank else value for value, is_blank in zip(values, is_empty, strict=True))

    results, last = ({name: shown(one) for name, one in part.items()} for part in (results, last))
    outputs.write_predictions(stream, results, table.carried, last, header=header)
    stream.flush()


def _rounded(value: float, width: float) -> str:
    """With more digits for a value that is far from zero beside its interval's width."""
    digits = 6 + int(math.log10(max(abs(value) / width, 1))) if width > 0 else 15
    return f"{value:.{min(digits, 17)}g}"
