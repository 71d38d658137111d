"""Facts about several sources: how far each is from the target, and from the others."""

from collections.abc import Sequence

import numpy as np

from shiftax.problem import Problem
from shiftax.reporting import findings
from shiftax.reporting.findings import Source
from shiftax.tuning import shifts
from shiftax.tuning.plans import Plan

_SOURCES_LISTED = 12
_ROWS = 2000


def compare(problem: Problem, names: Sequence[str], view: shifts.Columns) -> list[Source]:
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
    # One size for all, by rows of weight 0, so that all share one compiled program.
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
    outputs = Plan.of("source_only").fit(part).vote.predict(x[own])
    if problem.num_classes is None:
        return findings.rmse(y[own], outputs[:, 0]), findings.rmse(y[own], y[others].mean())
    commonest = np.bincount(y[others]).argmax()
    return float(np.mean(outputs.argmax(axis=1) == y[own])), float(np.mean(commonest == y[own]))
