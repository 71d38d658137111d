"""The report of a fit, as one HTML page that needs no network, and as a few lines of text."""

import base64
import dataclasses
import io
import numbers
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jinja2
import numpy as np

from shiftax.reporting import findings, plots
from shiftax.reporting.sources import Source

_CLASSES_SHOWN = 32
_MISTAKES_LISTED = 15
_FEW_ROWS = 30
_OUTLOOKS = {
    "same": "Too little changed to matter.",
    "better": "Label-free hints suggest that adapting helped.",
    "worse": "Label-free hints suggest that adapting hurt.",
    "unclear": "Label-free hints do not say whether adapting helped.",
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Report:
    """All that the report shows. `before` and `after` are samples of both domains' features.

    For regression there are no `classes`, `change` or `accuracy`, and there may be an `error`.
    """

    source: str
    target: str
    rows: tuple[int, int]
    backbone: str | None
    method: str
    seed: int
    ranking: Sequence[Mapping[str, Any]]
    reasons: Sequence[str]
    warnings: Sequence[str]
    notes: Sequence[str] = ()
    columns: Sequence[str]
    classes: Sequence[str]
    shift: findings.Shift
    sources: Sequence[Source] = ()
    change: findings.Change | None
    accuracy: findings.Accuracy | None
    error: findings.Error | None = None
    before: plots.View
    after: plots.View


class Answer(NamedTuple):
    topic: str
    headline: str
    detail: str


def as_text(report: Report) -> str:
    """The answers that head the page, and the notes on the data."""
    lines = {answer.topic: f"{answer.headline}. {answer.detail}" for answer in _answers(report)}
    lines["Data"] = " ".join(report.notes)
    return "\n".join(
        textwrap.fill(f"{topic:10}{text}", 100, subsequent_indent=" " * 10)
        for topic, text in lines.items()
        if text
    )


def as_html(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("shiftax.reporting", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=_percent, count="{:,}".format, cell=_cell, moments=_moments)
    counts = report.change.counts if report.change else np.zeros((3, 0))
    is_crowded = len(report.classes) > _CLASSES_SHOWN
    order = np.argsort(-counts[2], kind="stable") if is_crowded else range(len(report.classes))
    true_classes = [*report.classes, "(not in the source)"]
    return environment.get_template("report.html").render(
        vars(report),
        answers=_answers(report),
        level=findings.LEVEL,
        picture=_picture(report),
        scores=list(dict.fromkeys(key for row in report.ranking for key in row)),
        shares=counts / counts.sum(axis=1, keepdims=True),
        class_order=list(order),
        classes_shown=_CLASSES_SHOWN,
        true_classes=true_classes,
        mistakes=_mistakes(report.accuracy.confusion) if report.accuracy else [],
    )


def _answers(report: Report) -> list[Answer]:
    return [_shift(report), _choice(report), _change(report), _accuracy(report)]


def _shift(report: Report) -> Answer:
    shift = report.shift
    test = f"Two-sample test: p {'≤' if shift.p_value <= 0.001 else '='} {shift.p_value:.3g}."
    if not shift.is_found:
        remark = "The rows are too few to rule one out." if min(shift.rows) < _FEW_ROWS else ""
        return Answer("Shift", "No shift found", f"{test} {remark}".strip())
    features = "No feature stands out alone."
    if shift.furthest:
        name = report.columns[shift.furthest[0].column][:40]
        features = f"{shift.shifted:,} of {len(report.columns):,} features moved, {name!r} most."
    if shift.p_value > findings.LEVEL:
        detail = f"{features} The two-sample test of all together misses it: p = {shift.p_value}."
        return Answer("Shift", "Some features differ", detail)
    return Answer("Shift", "The domains differ", f"{test} {features}")


def _choice(report: Report) -> Answer:
    chosen = [row for row in report.ranking if row["weight"] > 0]
    first = max(chosen, key=lambda row: row["weight"])["candidate"]
    if len(chosen) == 1:
        return Answer("Method", report.method, f"Fitted {first}.")
    vote = f"A vote of {len(chosen)} of {len(report.ranking)} candidates, led by {first}."
    return Answer("Method", report.method, vote)


def _change(report: Report) -> Answer:
    if (change := report.change) is None:
        return Answer("Task", "Regression", "Each prediction is a number, with a 90% interval.")
    outlook = _OUTLOOKS[change.outlook]
    if change.outlook != "same":
        if report.accuracy:  # A measurement makes a guess needless.
            outlook = (
                f"Adapting corrected {report.accuracy.corrected:,} labelled rows "
                f"and spoiled {report.accuracy.spoiled:,}."
            )
        elif not report.shift.is_found and change.outlook != "worse":
            outlook = "With no shift found, expect little gain."
    if not change.share:
        return Answer(
            "Change", "Nothing changed", "Every prediction is the same as with no adaptation."
        )
    agreement = f"The other predictions are the same as with no adaptation. {outlook}"
    return Answer("Change", f"{_percent(change.share)} changed", agreement)


def _accuracy(report: Report) -> Answer:
    if error := report.error:
        detail = (
            f"No adaptation gets {error.before:.4g}. Measured on {len(error.truth):,} target "
            "labels, which the fit never saw."
        )
        return Answer("Accuracy", f"RMSE {error.after:.4g}", detail)
    if (accuracy := report.accuracy) is None:
        return Answer("Accuracy", "Not measured", "That needs labels for some target rows.")
    detail = (
        f"No adaptation gets {_percent(accuracy.before)}. Measured on "
        f"{accuracy.confusion.sum():,} target labels, which the fit never saw."
    )
    return Answer("Accuracy", _percent(accuracy.after), detail)


def _picture(report: Report) -> str:
    buffer = io.BytesIO()
    plots.domains({"Before": report.before, "After": report.after}).savefig(buffer, dpi=150)
    return base64.b64encode(buffer.getvalue()).decode()


def _mistakes(confusion: np.ndarray) -> list[tuple[int, int]]:
    """The commonest pairs of a true class and a different predicted one."""
    wrong = np.triu(confusion, 1) + np.tril(confusion, -1)
    cells = np.argsort(-wrong, axis=None, kind="stable")[:_MISTAKES_LISTED]
    return [divmod(int(cell), wrong.shape[1]) for cell in cells if wrong.flat[cell]]


def _percent(share: float) -> str:
    """Rounding never turns "nearly all" into all, or "a few" into none."""
    return f"{min(max(share, 0.001), 0.999) if 0 < share < 1 else share:.1%}"


def _cell(value: object) -> str:
    if isinstance(value, numbers.Real):
        return f"{value:.3f}" if np.isfinite(float(value)) else "–"
    return "–" if value is None else str(value)


def _moments(mean: float, deviation: float) -> str:
    """With enough digits of the mean to show a move of a tenth of the deviation."""
    digits = 3 + int(np.log10(max(abs(mean) / deviation, 1))) if deviation else 10
    return f"{mean:.{min(digits, 15)}g} ± {deviation:.3g}"
