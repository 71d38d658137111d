"""Gathers the report's facts about a fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shiftax import fitting
from shiftax.diagnostics import metrics, shifts, validation
from shiftax.diagnostics.evidence import COVERAGE
from shiftax.encoding.preparing import Prepared
from shiftax.errors import printable
from shiftax.model import Model, fingerprints
from shiftax.problem import Problem
from shiftax.report import findings, views
from shiftax.report.findings import Source

_DOUBTS = 10


def gather(
    model: Model,
    result: fitting.Result,
    prepared: Prepared,
    *,
    domain_names: Sequence[str],
    truth: np.ndarray | None = None,
    **context: Any,
) -> findings.Report:
    """`truth` is as `Labels.to_measure` gives it."""
    assert result.assessment is not None and result.baseline is not None
    problem, encoder = prepared.problem, prepared.encoder
    source, target = prepared.source, prepared.target
    # Outliers would squeeze the pictures, and filled blanks would look like a shift.
    in_source, in_target = (_live(w) for w in (problem.source_weights, problem.target_weights))
    outputs = result.outputs, result.baseline.predict(problem.target_x)
    is_empty = target.is_empty()
    change = measured = None
    if problem.num_classes:
        after, before = (one.argmax(axis=1) for one in outputs)
        change = findings.compare(
            problem.source_y[in_source], before[~is_empty], after[~is_empty], problem.num_classes
        )
        metric, guess = problem.metric, float(result.assessment.commonest)
    else:
        after, before = (one[:, 0] for one in outputs)
        metric, guess = "rmse", result.predictor.label_mean
    if truth is not None:  # A label that was learned would flatter, and so would its copies.
        is_seen = problem.is_labelled
        if is_seen.any() and not validation.repeats_by_chance(problem.target_x):
            is_seen = np.isin(fingerprints(problem.target_x), model._labelled)
        unseen = np.where(is_seen | is_empty, prepared.labels.unknown, truth)
        measured = findings.measure(unseen, after, before, guess, metric)

    rows = problem.source_x[in_source], problem.target_x[in_target]
    columns = shifts.Columns(
        encoder.blanked(problem.source_x, source),
        encoder.blanked(problem.target_x, target)[in_target],
        encoder.pieces,
    )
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
        doubts=_doubts(result, prepared, after, before),
        shift=shifts.measure(*columns._replace(source_x=columns.source_x[in_source])),
        sources=_compare_sources(problem, domain_names, columns),
        change=change,
        before=views.adapted_view(result.baseline.transform, *rows),
        after=views.adapted_view(result.predictor.transform, *rows),
    )


def _doubts(
    result: fitting.Result, prepared: Prepared, after: np.ndarray, before: np.ndarray
) -> list[findings.UncertainRow]:
    """The unlabelled rows of the lowest confidence, or the widest intervals and furthest moves."""
    problem, classes, target = prepared.problem, prepared.labels.classes, prepared.target
    if classes is None:
        sureness = result.predictor.half_widths(problem.target_x, COVERAGE)
        doubt = sureness + np.abs(after - before)
    else:
        sureness = result.outputs.max(axis=1)
        doubt, after, before = -sureness, classes[after], classes[before]
    order = np.argsort(-doubt, kind="stable")
    rows = order[~(problem.is_labelled | target.is_empty())[order]][:_DOUBTS]
    if not len(rows):
        return []
    names = [" ".join(map(str, cells)) for cells in target.carried.iloc[rows, :2].to_numpy()]
    return [*map(findings.UncertainRow, rows + 1, names, after[rows], sureness[rows], before[rows])]


def _live(weights: np.ndarray) -> np.ndarray | slice:
    """A slice where it can be, which copies nothing."""
    return slice(None) if weights.all() else weights > 0


_SOURCES_LISTED = 12
_ROWS = 2000


def _compare_sources(problem: Problem, names: Sequence[str], view: shifts.Columns) -> list[Source]:
    """The largest sources, if there are several. `names` follows `problem.source_domains`."""
    domains, is_live = problem.source_domains, problem.source_weights > 0
    sizes = np.bincount(domains[is_live])
    if np.count_nonzero(sizes) < 2:
        return []
    sources = []
    for domain in np.sort(np.argsort(-sizes, kind="stable")[:_SOURCES_LISTED]):
        if sizes[domain]:
            own, others = (
                _sample(is_live & is_in) for is_in in (domains == domain, domains != domain)
            )
            distance = shifts.mean_distance(view._replace(source_x=view.source_x[own]))
            scores = _predicted_from(problem, others, own)
            sources.append(Source(names[domain], int(sizes[domain]), distance, *scores))
    return sources


def _sample(is_member: np.ndarray) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(np.flatnonzero(is_member))[:_ROWS])


def _predicted_from(problem: Problem, others: np.ndarray, own: np.ndarray) -> tuple[float, float]:
    x, y = problem.source_x, problem.source_y
    # One size for all, by rows of weight 0, so that all share one compilation.
    size = min(len(x), _ROWS)
    rows, weights = np.resize(others, size), np.zeros(size)
    weights[: len(others)] = problem.source_weights[others]
    part = Problem.of(
        x[rows],
        y[rows],
        x[np.resize(own, size)],
        num_classes=problem.num_classes,
        source_weights=weights,
    )
    outputs = fitting.fit(validation.baseline(part), part, estimate=False).predictor.predict(x[own])
    if problem.num_classes is None:
        metric, predicted, guess = "rmse", outputs[:, 0], y[others].mean()
    else:
        metric, predicted, guess = (
            "accuracy",
            outputs.argmax(axis=1),
            np.bincount(y[others]).argmax(),
        )
    constant = np.full(len(own), guess)
    return metrics.score(y[own], predicted, metric), metrics.score(y[own], constant, metric)
