"""Two sets of rows in, a fitted model out."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from shiftax.api import outputs
from shiftax.data.encoding import labels, recordings
from shiftax.data.encoding.images import PIXELS
from shiftax.data.encoding.looks import Declared
from shiftax.data.encoding.preparing import Prepared, check_length, domain_names, prepare
from shiftax.data.reading import tables
from shiftax.data.reading.table import Table
from shiftax.data.reading.tabular import arrays, frames
from shiftax.diagnostics import checks
from shiftax.diagnostics.drift import Summary
from shiftax.ensemble.members import MethodLike
from shiftax.errors import ShiftaxError, warn
from shiftax.methods.config import MethodConfig
from shiftax.model import fitting
from shiftax.model.fitted import EncodedRows, Model, fingerprints, finite
from shiftax.problem import Problem
from shiftax.report import gathering
from shiftax.report.page import as_html
from shiftax.runtime import memory

# Names, or positions from 0 in an array.
Columns = str | int | Sequence[str | int]
# A value for each row.
PerRow = ArrayLike | Sequence[object]
# Carries the groups that were given as values.
_GROUP = "group"


def adapt(
    source_x: ArrayLike,
    source_y: PerRow,
    target_x: ArrayLike,
    *,
    method: MethodLike = "auto",
    seed: int = 0,
    preprocessing: Sequence[str] | None = None,
    progress: Callable[[int, int], None] | None = None,
    task: str | None = None,
    sample_weight: ArrayLike | None = None,
    source_domains: PerRow | None = None,
    target_domains: PerRow | None = None,
    target_y: PerRow | None = None,
    target_shares: object = None,
    metric: str = "accuracy",
    unknown: object = None,
    backbone: str | None = None,
    report: str | os.PathLike[str] | None = None,
    ignore: Columns = (),
    numbers: Columns = (),
    categories: Columns = (),
    text: Columns = (),
    missing: object = (),
    as_is: Columns = (),
    merge_spellings: Columns = (),
    resample: bool | None = None,
    group: PerRow | None = None,
    time: str | int | None = None,
    window: float | None = None,
    **settings: object,
) -> Model:
    """Learns to label the target from a labelled source.

    >>> source = np.array([[1.0, 0.0], [1.0, 0.1], [0.0, 1.0], [0.1, 1.0]])
    >>> model = adapt(source, ["a", "a", "b", "b"], source + 0.05, method="jda")
    >>> model.predict([[1.0, 0.05]]).tolist()
    ['a']

    Args:
      source_x: An array, or a pandas, polars or Arrow table, [n, d]. It may hold blanks,
        categories and free text. Ids, dates and leaked labels are left out. Or windows of a
        signal: [n, time, channels], or a list of [time, channels]. Or images: [n, height, width,
        channels], as bytes or from 0 to 1.
      source_y: The n labels, of any type. Predictions come back in that type.
      target_x: The unlabelled rows, [m, d]. A table's columns are matched by name.
      method: A name from `shiftax list`, or a `methods.Method`, ensemble or `deep.Objective` of
        your own. "auto" is an ensemble that suits itself to the data.
      seed: Decides everything random.
      preprocessing: Names of steps, in place of the method's own. See docs/methods.md.
      progress: Called with (done, total) by ensembles and deep methods.
      task: "classification" or "regression". By default regression, if the labels are numbers
        with many distinct values.
      sample_weight: For each source row, how many times it counts. Weights are scaled down if
        their mean is above 100.
      source_domains: For each source row, the name of its source, if there are several.
      target_domains: The same for each target row. A method that aligns then aligns each apart.
      target_y: For each target row, a label to learn from, or None or NaN. It may be a new class.
      target_shares: The classes' shares of the target, if you know them: "source", "equal" or
        {label: share}.
      metric: What to estimate, and to set the threshold for: "accuracy", "balanced_accuracy" or
        "roc_auc".
      unknown: A label for target rows that are like no class, such as "other".
      backbone: "minilm" also passes free text through that pretrained encoder, which it downloads.
        For images it is a pretrained network such as "dinov2_small", or "pixels". By default
        images of over 32 × 32 pixels get "siglip", unless there is a `network` for the pixels.
      report: A file to write the report of `shiftax fit` in, as HTML.
      ignore: Columns that are not features.
      numbers: Columns to take for numbers, whatever they look like.
      categories: Columns to take for categories.
      text: Columns to take for free text.
      missing: Codes for a missing value, for all columns or as {column: codes}. The column "label"
        stands for `source_y`, here and in the next two.
      as_is: Columns to take as written: not left out, with no value taken for a code for
        "missing", and with spellings kept apart.
      merge_spellings: Columns in which spellings such as "cat" and "Cat" are always the same.
      resample: For signals whose windows are longer in one domain: True if that domain has a
        higher sampling rate, and False if the rates are the same.
      group: Names the rows that are not independent, such as one patient's: a column, a value for
        each source row, or one for each row of the source and then of the target. By default it
        is an id that repeats, and "" is none.
      time: For continuous recordings, the column of the times: numbers, or dates.
      window: Cuts the rows, which are then samples, into windows of a signal. It is in the units
        of `time`, in seconds for dates, and in rows without `time`. What is given for each row
        is given for each sample, though `target_y` may be for each window. See `Model.windows`.
      **settings: The method's settings. `classifier` is a name from docs/methods.md or any
        scikit-learn classifier, which an ensemble takes as a member and as its baseline. A deep
        method also takes `network` and `optimizer`, as in `deep.fit`.
    """
    fitting.check_seed(seed)
    has_images = arrays.are_images(source_x)
    if has_images and settings.get("network") is not None and backbone in (None, PIXELS):
        backbone, preprocessing = PIXELS, preprocessing or ()
    config = MethodConfig.of(method, preprocessing, **settings)
    if report is not None:
        if not isinstance(report, str | os.PathLike):
            raise ShiftaxError(
                f"report must be a file's path, such as 'report.html', not {report!r}."
            )
        outputs.check_writable(page := Path(report).expanduser(), flag="report", inputs=())
    source_x, target_x, ignore = *map(frames.as_pandas, (source_x, target_x)), _names(ignore)
    if not has_images:  # A backbone may make their rows much shorter.
        memory.check_room(source_x, target_x)
    is_column = isinstance(group, str | int | np.integer) and not isinstance(group, bool)
    column = frames.column_name(group) if is_column else None
    carried = [*ignore, *filter(None, [column])]
    source = tables.from_frame(source_x, name="source_x", ignore=carried)
    target = tables.from_frame(
        target_x, name="target_x", ignore=carried, columns=source.columns, is_partial=True
    )
    given = labels.as_vector(source_y, rows=len(source), name="source_y")
    source = dataclasses.replace(source, labels=given)
    if group is not None and not is_column:
        column, (source, target) = _GROUP, _with_groups(source, target, group)
    domain = getattr(target_domains, "name", None)
    if target_y is not None:
        if isinstance(target_y, np.ndarray) and target_y.dtype.kind == "M":
            target_y = pd.Series(target_y.ravel())  # As objects, dates would be nanoseconds.
        target_y = np.asarray(frames.unmasked(target_y), object)

    declared = Declared(
        numbers=_names(numbers),
        categories=_names(categories),
        text=_names(text),
        missing=_codes(missing),
        as_is=_names(as_is),
        merge_spellings=_names(merge_spellings),
        resample=resample,
    )
    time = None if time is None else frames.column_name(time)
    recordings.check(time, window)
    if window is not None:
        if target_y is not None and len(target_y) == len(target):
            target = dataclasses.replace(target, labels=target_y.ravel())
        source = _carrying(source, sample_weight=sample_weight, source_domains=source_domains)
        target = _carrying(target, target_domains=target_domains)
        keys = column, "source_domains", "target_domains"
        source, target = recordings.cut_both(
            source, target, time=time, window=window, keys=keys, declared=declared
        )
        sample_weight, source_domains = map(source.carried.get, ("sample_weight", "source_domains"))
        target_domains = target.carried.get("target_domains")
        target_y = target_y if target.labels is None else target.labels

    prepared = prepare(
        source,
        target,
        task=task,
        declared=declared,
        ignore=ignore,
        sample_weight=sample_weight,
        source_domains=source_domains,
        target_shares=target_shares,
        metric=metric,
        unknown=unknown,
        backbone=backbone,
        group=column,
    )
    if target_y is not None:
        known = labels.as_vector(target_y, rows=len(target), name="target_y")
        place = "Row {} of target_y".format
        extended, on_new = prepared.labels.with_classes_of(known, place, "as_is='label'")
        to_learn, on_labels = extended.to_learn(known, place)
        prepared = prepared.with_labels(extended, to_learn, on_new + on_labels)
    names = domain_names(target_domains, target, None)
    prepared = prepared.with_target_domains(names) if config.aligns else prepared
    model, result = fit_model(config, prepared, seed=seed, progress=progress)
    if report is not None:
        sources = [] if source_domains is None else pd.unique(np.asarray(source_domains, object))
        drawn = rows_to_label(model, prepared.problem).tolist() if prepared.encoder.signals else []
        facts = gathering.gather(
            model, result, prepared, domain_names=sources, to_label=drawn, seed=seed
        )
        with outputs.replacing_text(page) as stream:
            print(as_html(facts), file=stream)
    # New rows that have the column of `target_domains` among those to ignore need not be told.
    domain = None if domain is None else frames.column_name(domain)
    return dataclasses.replace(model, _reading={"ignore": carried, "domain": domain})


def fit_model(
    config: MethodConfig,
    prepared: Prepared,
    *,
    seed: int,
    progress: Callable[[int, int], None] | None,
) -> tuple[Model, fitting.Result]:
    """Fits a model to prepared data, and shows the warnings: the data's first, then the fit's."""
    problem, classes = prepared.problem, prepared.labels.classes
    memory.check_room(problem.source_x, problem.target_x)
    warn(prepared.warnings, stacklevel=3)
    result = fitting.fit(
        config,
        problem,
        seed=seed,
        classes=classes,
        unknown=prepared.labels.unknown_class,
        columns=np.array([column for column, _ in prepared.encoder.pieces]),
        progress=progress,
    )
    if result.assessment is None or result.importance is None:
        raise ShiftaxError(
            "The fit gave values that are not finite. Scale the features with the method's "
            "default preprocessing, or choose milder settings."
        )
    warnings = [*checks.target_size(config, problem), *result.warnings]
    is_live = problem.target_weights > 0
    predicted = result.outputs[is_live].argmax(axis=1)
    warnings += checks.result(
        result.assessment, predicted, np.asarray(classes), has_chosen=result.teacher is not None
    )
    warn(warnings, stacklevel=3)
    metric = problem.metric if problem.num_classes else "rmse"
    columns = prepared.source.columns
    indices = np.pad(result.importance, (0, len(columns) - len(result.importance)))
    summary = _summary(prepared, result, indices, aligns=config.aligns)
    model = Model(
        method=config.method.name,
        classes=classes,
        columns=columns,
        ranking=result.ranking,
        reasons=result.reasons,
        details=result.details,
        notes=prepared.notes,
        estimate=result.assessment.estimates[metric].estimate,
        shares=result.assessment.shares,
        importance=dict(zip(columns, (indices / indices.sum()).tolist(), strict=True)),
        warnings=[*prepared.warnings, *warnings],
        _predictor=result.predictor,
        _encoder=prepared.encoder,
        _teacher=result.teacher,
        _summary=summary,
        _target_domains=prepared.target_domains,
        _inputs=prepared.inputs,
        _cutting=prepared.source.cutting,
        _group=prepared.group,
        _labelled=fingerprints(problem.target_x[problem.is_labelled]),
    )
    rows = EncodedRows(problem.target_x, problem.target_blanks)
    outputs = finite(model._outputs(rows)[0], name=prepared.target.name)
    totals = model._totals(rows.take(is_live), outputs[is_live])
    summary = dataclasses.replace(summary, confidence=totals.confidence / totals.rows)
    return dataclasses.replace(model, _summary=summary), result._replace(outputs=outputs)


def rows_to_label(model: Model, problem: Problem) -> np.ndarray:
    """The positions of the twenty rows of the fitted target whose labels would teach most."""
    is_live = problem.target_weights > 0
    groups = None if problem.target_groups is None else problem.target_groups[is_live]
    x = problem.target_x if is_live.all() else problem.target_x[is_live]
    return np.flatnonzero(is_live)[model._to_label(x, groups)]


def _summary(
    prepared: Prepared, result: fitting.Result, indices: np.ndarray, *, aligns: bool
) -> Summary:
    """`indices` are the total-effect indices of the table's columns."""
    texts: dict[int, tuple[int, int]] = {}
    for at, (column, piece) in enumerate(prepared.encoder.pieces):
        if piece == "wording":
            texts[column] = texts.get(column, [at])[0], at + 1
    watched = indices[[*prepared.encoder.numbers, *texts]]
    if prepared.encoder.images:  # Its features share the index of the one column evenly.
        width = prepared.problem.target_x.shape[1]
        watched = np.full(width, indices[0] / width)
    even = result.predictor.undecided(prepared.problem)
    summary = Summary.fit(prepared.problem, [*texts.values()], watched, even, aligns=aligns)
    # The rows of an indicated value share one fill, which is no stuck sensor.
    summary.least_spread[[place for place, _ in prepared.encoder.indicated]] = 0
    return summary


def _with_groups(source: Table, target: Table, group: PerRow) -> tuple[Table, Table]:
    values = np.asarray(frames.unmasked(group), object)
    if values.shape == (len(source),):
        return source.carrying(_GROUP, values), target
    if values.shape == (len(source) + len(target),):
        own, later = np.split(values, [len(source)])
        return source.carrying(_GROUP, own), target.carrying(_GROUP, later)
    raise ShiftaxError(
        f"group has the shape {values.shape}. Give a column's name, a value for each of the "
        f"{len(source):,} source rows, or those and then one for each of the target's."
    )


def _carrying(table: Table, **columns: PerRow | None) -> Table:
    """With the values that were given for each sample, so that each window gets its own."""
    for name, given in columns.items():
        if given is not None:
            check_length(name, values := np.asarray(frames.unmasked(given)), len(table))
            table = table.carrying(name, values)
    return table


def _listed(values: Any) -> list[object]:
    return list(values) if pd.api.types.is_list_like(values) else [values]


def _names(columns: Columns) -> list[str]:
    return [frames.column_name(column) for column in _listed(columns)]


def _codes(missing: object) -> list[str]:
    """As CODE or COLUMN=CODE."""
    if not isinstance(missing, Mapping):
        return [str(code) for code in _listed(missing)]
    pairs = [(column, code) for column, codes in missing.items() for code in _listed(codes)]
    return [f"{frames.column_name(column)}={code}" for column, code in pairs]
