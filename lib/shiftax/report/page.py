"""The report of a fit, as one HTML page and as a few lines of text.

The page has no scripts, and needs no network. If the target has labels to measure with, the
measured accuracy comes before the estimate. If a class has under a third of an equal share of the
source, the report leads with the balanced accuracy and the recalls.

It lists the ten rows of the lowest confidence or, in regression, of the widest interval and the
furthest move from no adaptation. Past 32 classes, the commonest confusions take the place of the
confusion matrix. Of several sources, the 12 largest are compared with the target and each other.
"""

import numbers
import textwrap
from collections.abc import Sequence

import jinja2
import numpy as np

from shiftax.diagnostics import shifts
from shiftax.errors import printable
from shiftax.report import answers, charts, signals, views
from shiftax.report.answers import Answer
from shiftax.report.findings import Report

_CLASSES_SHOWN = 32
_MISTAKES_LISTED = 15
_FEATURES_LISTED = 10


def as_text(report: Report) -> str:
    """The page's answers, and the notes on the data."""
    return as_lines(answers.for_deciding(report) + answers.for_background(report), report.notes)


def as_lines(said: Sequence[Answer], notes: Sequence[str]) -> str:
    lines = {answer.topic: f"{answer.headline}. {answer.detail}" for answer in said}
    lines["Data"] = " ".join(notes)
    return "\n".join(
        textwrap.fill(
            printable(f"{topic:10}{text}"), 100, subsequent_indent=" " * 10, break_on_hyphens=False
        )
        for topic, text in lines.items()
        if text
    )


def rendered(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("shiftax.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=answers.percent,
        figure=answers.figure,
        count="{:,}".format,
        cell=_cell,
        moments=_moments,
    )
    return environment.get_template(template).render(values)


def as_html(report: Report) -> str:
    return rendered(
        "report.html",
        **vars(report),
        answers=answers.for_deciding(report),
        background=answers.for_background(report),
        leading=answers.leading_metric(report),
        relied_on=np.argsort(-report.importance, kind="stable")[:_FEATURES_LISTED].tolist(),
        level=shifts.LEVEL,
        signal_pieces=signals.PIECES,
        planes=[charts.dots(views.in_plane(view)) for view in (report.before, report.after)],
        scores=list(dict.fromkeys(key for row in report.ranking for key in row)),
        **(_of_classes(report) if report.classes else _of_numbers(report)),
    )


def _of_classes(report: Report) -> dict[str, object]:
    assert report.change is not None
    counts, classes = report.change.counts, len(report.classes)
    order = np.argsort(-counts[2], kind="stable") if classes > _CLASSES_SHOWN else range(classes)
    confusion = report.measured and report.measured.confusion(classes)
    expected = np.multiply(report.assessment.shares or (), counts[2].sum())
    return {
        "shares": counts / counts.sum(axis=1, keepdims=True),
        "expected": np.round(expected).astype(int),
        "recalls": answers.recalls(report),
        "class_order": list(order),
        "classes_shown": _CLASSES_SHOWN,
        "true_classes": [*report.classes, "(not in the source)"],
        "confusion": confusion,
        "mistakes": [] if confusion is None else _mistakes(confusion),
    }


def _of_numbers(report: Report) -> dict[str, object]:
    """Predicted against true, from the labels that measure or else from those that were given."""
    pairs = report.assessment.held_out
    if measured := report.measured:
        pairs = np.stack([measured.truth, measured.predicted], axis=1)
    if pairs is None or not len(pairs):
        return {"pairs": None}
    diagonal = np.linspace(pairs.min(), pairs.max(), 60)[:, None].repeat(2, axis=1)
    points = [pairs[views.sample(len(pairs))], diagonal]
    return {"pairs": charts.dots(points, "True label", "Prediction")}


def _mistakes(confusion: np.ndarray) -> list[tuple[int, int]]:
    """The commonest pairs of a true class and a different predicted one."""
    wrong = np.triu(confusion, 1) + np.tril(confusion, -1)
    cells = np.argsort(-wrong, axis=None, kind="stable")[:_MISTAKES_LISTED]
    return [divmod(int(cell), wrong.shape[1]) for cell in cells if wrong.flat[cell]]


def _cell(value: object) -> str:
    if isinstance(value, numbers.Real):
        return f"{value:.3f}" if np.isfinite(float(value)) else "–"
    return "–" if value is None else str(value)


def _moments(mean: float, deviation: float) -> str:
    """With enough digits of the mean to show a move of a tenth of the deviation."""
    digits = 3 + int(np.log10(max(abs(mean) / deviation, 1))) if deviation else 10
    return f"{mean:.{min(digits, 15)}g} ± {deviation:.3g}"
