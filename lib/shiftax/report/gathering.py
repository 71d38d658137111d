"""Gathers the report's facts about a fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shiftax.data.encoding.preparing import Prepared
from shiftax.diagnostics import metrics, shifts, validation
from shiftax.diagnostics.evidence import COVERAGE
from shiftax.errors import printable
from shiftax.model import fitting
from shiftax.model.fitted import EncodedRows, Model, fingerprints
from shiftax.problem import Problem
from shiftax.report import findings, signals, views
from shiftax.report.findings import Source

_DOUBTS = 10
_FEATURES_LISTED = 10
_ROWS_FOR_MOMENTS = 20_000


def gather(
    model: Model,
    result: fitting.Result,
    prepared: Prepared,
    *,
    domain_names: Sequence[str],
    to_label: Sequence[int] | np.ndarray,
    truth: np.ndarray | None = None,
    **context: Any,
) -> findings.Report:
    """`truth` is as `Labels.to_measure` gives it."""
    assert result.assessment is not None and result.baseline is not None and model.importance
    problem, encoder = prepared.problem, prepared.encoder
    source, target = prepared.source, prepared.target
    # Outliers would squeeze the pictures.
    in_source, in_target = (_live(w) for w in (problem.source_weights, problem.target_weights))
    unaligned = problem.target_x if prepared.unaligned_x is None else prepared.unaligned_x
    outputs = result.outputs, result.baseline.predict(unaligned)
    is_empty = target.is_empty()
    change = measured = None
    if problem.num_classes and model.shares:
        after, before = result.predictor.decide(outputs[0]), outputs[1].argmax(axis=1)
        change = findings.compare(
            problem.source_y[in_source], before[~is_empty], after[~is_empty], problem.num_classes
        )
        metric, guess = problem.metric, float(model.shares.value.argmax())
    else:
        after, before = (one[:, 0] for one in outputs)
        metric, guess = "rmse", result.predictor.label_mean
    if truth is not None:  # A label that was learned would flatter, and so would its copies.
        is_seen = problem.is_labelled
        if len(model._labelled) and not validation.repeats_by_chance(problem.target_x):
            is_seen = np.isin(fingerprints(problem.target_x), model._labelled)
        unseen = np.where(is_seen | is_empty, prepared.labels.unknown, truth)
        compared = findings.Compared(after, outputs[0]), findings.Compared(before, outputs[1])
        measured = findings.measure(unseen, *compared, guess, metric, problem.target_groups)

    rows = problem.source_x[in_source], problem.target_x[in_target]
    shift = result.assessment.shift or shifts.measure(problem.rows(in_source, in_target))
    furthest, distances = _moved(problem, shift, encoder.pieces), np.zeros(len(model.columns))
    np.maximum.at(distances, [at for at, _ in encoder.pieces], shift.distances * shift.is_moved)
    importance = np.array([*model.importance.values()])
    return findings.Report(
        **context,
        source=source.name,
        target=target.name,
        rows=(len(source), len(target)),
        method=model.method,
        metric=metric,
        ranking=model.ranking,
        reasons=model.reasons,
        notes=model.notes,
        warnings=[*map(printable, dict.fromkeys(model.warnings))],
        columns=model.columns,
        classes=[] if model.classes is None else [str(label) for label in model.classes],
        assessment=result.assessment,
        measured=measured,
        doubts=_doubts(model, result, prepared, after, before),
        shift=shift,
        importance=importance,
        distances=distances,
        furthest=furthest,
        sources=_compare_sources(problem, domain_names, encoder.pieces),
        change=change,
        channels=signals.channels(prepared, importance, after),
        windows=signals.to_label(prepared, to_label),
        left_out=dict.fromkeys(map(str, target.carried.columns), "") | dict(target.left_out),
        group=prepared.group,
        before=views.adapted_view(result.baseline.transform, rows[0], unaligned[in_target]),
        after=views.adapted_view(result.predictor.transform, *rows),
    )


def _moved(
    problem: Problem, shift: shifts.Shift, pieces: Sequence[tuple[int, str]]
) -> list[findings.Feature]:
    """The user's columns that have shifted most."""
    moved: dict[int, int] = {}  # For each of the user's columns, its furthest piece.
    for index in np.argsort(-shift.distances, kind="stable"):
        if shift.is_moved[index]:
            moved.setdefault(pieces[index][0], index)
    live = (np.flatnonzero(one) for one in (problem.source_weights, problem.target_weights))
    masked = problem.masked(*(rows[:: -(-len(rows) // _ROWS_FOR_MOMENTS)] for rows in live))
    furthest = []
    for column, index in list(moved.items())[:_FEATURES_LISTED]:
        first, second = (x[~np.isnan(x[:, index]), index] for x in masked)
        moments = (first.mean(), second.mean()), (first.std(), second.std())
        _, piece = pieces[index]
        furthest.append(findings.Feature(column, shift.distances[index], *moments, piece))
    return furthest


def _doubts(
    model: Model, result: fitting.Result, prepared: Prepared, after: np.ndarray, before: np.ndarray
) -> list[findings.UncertainRow]:
    """The unlabelled rows of the lowest confidence, or the widest intervals and furthest moves."""
    problem, classes, target = prepared.problem, prepared.labels.classes, prepared.target
    if classes is None:
        encoded = EncodedRows(problem.target_x, problem.target_blanks)
        low, high = model._interval(encoded, after, COVERAGE)
        sureness = np.maximum(high - after, after - low)
        doubt = sureness + np.abs(after - before)
    else:
        sureness = result.outputs[np.arange(len(after)), after]
        doubt, after, before = -sureness, classes[after], classes[before]
    order = np.argsort(-doubt, kind="stable")
    rows = order[~(problem.is_labelled | target.is_empty())[order]][:_DOUBTS]
    if not len(rows):
        return []
    names = [
        (" to " if target.cutting else " ").join(map(str, cells))
        for cells in target.carried.iloc[rows, :2].to_numpy()
    ]
    return [*map(findings.UncertainRow, rows + 1, names, after[rows], sureness[rows], before[rows])]


def _live(weights: np.ndarray) -> np.ndarray | slice:
    """A slice where it can be, which copies nothing."""
    return slice(None) if weights.all() else weights > 0


_SOURCES_LISTED = 12
_ROWS = 2000


def _compare_sources(
    problem: Problem, names: Sequence[str], pieces: Sequence[tuple[int, str]]
) -> list[Source]:
    """The largest sources, if there are several. `names` follows `problem.source_domains`."""
    domains, is_live = problem.source_domains, problem.source_weights > 0
    sizes = np.bincount(domains[is_live])
    if np.count_nonzero(sizes) < 2:
        return []
    sources, target = [], _sample(problem.target_weights > 0)
    columns = np.unique([column for column, _ in pieces], return_inverse=True)[1]
    for domain in np.sort(np.argsort(-sizes, kind="stable")[:_SOURCES_LISTED]):
        if sizes[domain]:
            own = _sample(is_live & (domains == domain))
            others = _sample(is_live & (domains != domain))
            furthest = np.zeros(columns.max() + 1)  # Each column counts by its furthest piece.
            np.maximum.at(furthest, columns, shifts.distances(*problem.masked(own, target)))
            scores = _predicted_from(problem, others, own)
            sources.append(Source(names[domain], int(sizes[domain]), furthest.mean(), *scores))
    return sources


def _sample(is_member: np.ndarray) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(np.flatnonzero(is_member))[:_ROWS])


def _predicted_from(problem: Problem, others: np.ndarray, own: np.ndarray) -> tuple[float, float]:
    x, y = problem.source_x, problem.source_y
    # One size for all, by rows of weight 0, so that all share one compilation.
    size = min(len(x), _ROWS)
    rows, weights = np.resize(others, size), np.zeros(size)
    weights[: len(others)] = problem.source_weights[others]
    target_x, classes = x[np.resize(own, size)], problem.num_classes
    part = Problem.of(x[rows], y[rows], target_x, num_classes=classes, source_weights=weights)
    outputs = fitting.fit(validation.baseline(part), part, estimate=False).predictor.predict(x[own])
    if problem.num_classes is None:
        metric, predicted, guess = "rmse", outputs[:, 0], y[others].mean()
    else:
        metric, predicted, guess = "accuracy", outputs.argmax(1), np.bincount(y[others]).argmax()
    constant = np.full(len(own), guess)
    return metrics.score(y[own], predicted, metric), metrics.score(y[own], constant, metric)
