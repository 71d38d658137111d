"""A report's facts in plain words, for the person who must decide."""

import functools
from typing import NamedTuple

import numpy as np

from shiftax.data.reading.tabular.sheet import listed, shown
from shiftax.report.findings import Report

# A class is rare if it has under this part of an equal share of the source.
_RARE = 1 / 3
_FEW_ROWS = 30
_RECALLS_NAMED, _COLUMNS_NAMED, _LEFT_OUT_NAMED = 5, 3, 6
METRICS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "roc_auc": "ROC AUC",
    "rmse": "RMSE",
}


class Answer(NamedTuple):
    topic: str
    headline: str
    detail: str


def for_deciding(report: Report) -> list[Answer]:
    return [_decision(report), _next_step(report), _columns(report), _accuracy(report)]


def for_background(report: Report) -> list[Answer]:
    return [_adapting(report), _assumptions(report), _shift(report), _choice(report)]


def leading_metric(report: Report) -> str:
    """Accuracy flatters a model that never finds a rare class."""
    is_flattered = report.metric == "accuracy" and _has_rare_class(report)
    return "balanced_accuracy" if is_flattered else report.metric


def figure(value: float, metric: str, *, is_estimate: bool = False) -> str:
    if metric == "rmse":
        return f"{value:.{2 if is_estimate else 4}g}" if value < 99.5 else f"{value:,.0f}"
    return f"{min(value, 0.99):.0%}" if is_estimate else percent(value)


def percent(share: float) -> str:
    """Rounding never turns "nearly all" into all, or "a few" into none."""
    return f"{min(max(share, 0.001), 0.999) if 0 < share < 1 else share:.1%}"


def recalls(report: Report) -> np.ndarray:
    """Each class's, measured if that can be done. NaN for a class that the target lacks."""
    if report.measured is None:
        # No more of a class can be found than gets its label.
        assert report.change is not None and report.assessment.shares is not None
        predicted = report.change.counts[2] / report.change.counts[2].sum()
        most = predicted / np.maximum(report.assessment.shares.value, 1e-12)
        return np.minimum(np.asarray(report.assessment.recalls), most)
    confusion = report.measured.confusion(len(report.classes))[:-1]
    sizes = confusion.sum(axis=1)
    return confusion.diagonal() / np.where(sizes, sizes, np.nan)


def _has_rare_class(report: Report) -> bool:
    if report.change is None:
        return False
    counts = report.change.counts[0]
    return bool(counts[counts > 0].min() < _RARE * counts[counts > 0].mean())


def _decision(report: Report) -> Answer:
    """Whether to use the predictions. Only the reader knows how good they must be."""
    metric, assessment = leading_metric(report), report.assessment
    estimate = assessment.estimates[metric].estimate
    name = METRICS[metric]
    if _verdict(report) == "hurt":
        detail = "On the target's labels, adapting did harm."
        return Answer("Verdict", "Do not use this fit", detail)
    if assessment.has_collapsed and not report.measured:
        detail = (
            "Nearly every row got the same class, which is right only if the target is like that."
        )
        return Answer("Verdict", "Do not use this fit until you have checked some rows", detail)
    if _is_no_better_than_guessing(report):
        detail = f"Its {name} seems no better than that of always giving the same answer."
        return Answer("Verdict", "This fit adds nothing to a constant guess", detail)

    worst = estimate.high if metric == "rmse" else estimate.low
    value = figure(worst, metric, is_estimate=True)
    if report.measured:
        value = figure(report.measured.scores[metric].after, metric)
        detail = f"That was measured on {len(report.measured.truth):,} of the target's own labels."
    elif assessment.num_labels or not report.shift.is_drift:
        detail = f"That is the worse end of a 90% interval. {estimate.basis}"
    else:
        detail = (
            f"The target has drifted, and no label has checked the result. Its {name} "
            f"may be as poor as {value}, and now and then it is worse."
        )
        return Answer("Verdict", "Check some rows before you rely on these predictions", detail)
    article = "a" if metric in ("balanced_accuracy", "roc_auc") else "an"
    headline = f"Use these predictions if {article} {name} of {value} is good enough"
    return Answer("Verdict", headline, detail)


def _is_no_better_than_guessing(report: Report) -> bool:
    metric = leading_metric(report)
    compared = report.assessment.estimates[metric]
    ours, guess = compared.estimate.value, compared.guess
    if report.measured:
        ours, _, guess = report.measured.scores[metric]
    return ours >= guess if metric == "rmse" else ours <= guess


def _columns(report: Report) -> Answer:
    order = np.argsort(-report.importance, kind="stable")[:_COLUMNS_NAMED]
    shares = ", ".join(f"{shown(report.columns[at])} ({report.importance[at]:.0%})" for at in order)
    left_out = [
        f"{shown(name)} ({'the groups' if name == report.group else why or 'as you asked'})"
        for name, why in report.left_out.items()
        if why or name == report.group or name not in ("start", "end", "path")
    ]
    detail = f"The predictions depend most on {shares}."
    if left_out:
        more = f", and {len(left_out) - _LEFT_OUT_NAMED:,} more" * (len(left_out) > _LEFT_OUT_NAMED)
        detail += f" Left out: {', '.join(left_out[:_LEFT_OUT_NAMED])}{more}."
    count = f"{len(left_out):,}" if left_out else "none"
    return Answer("Columns", f"{len(report.columns):,} used, and {count} left out", detail)


def _accuracy(report: Report) -> Answer:
    metric = leading_metric(report)
    estimate, *others = report.assessment.estimates[metric]
    name = "" if metric == "accuracy" else f"{METRICS[metric]} "
    value, low, high, unadapted, guess = (
        figure(one, metric, is_estimate=True)
        for one in (estimate.value, estimate.low, estimate.high, *others)
    )
    guessing = "always guessing the source's mean"
    if shares := report.assessment.shares:
        guessing = f"always guessing {report.classes[int(shares.value.argmax())][:40]!r}"
    if measured := report.measured:
        after, before, constant = (figure(one, metric) for one in measured.scores[metric])
        headline = f"{name}{after}"
        detail = (
            f"No adaptation gets {before}, and {guessing} {constant}. Measured on "
            f"{len(measured.truth):,} target labels, which the fit never saw. Without them the "
            f"estimate is {value} ({low} to {high})."
        )
    else:
        headline = f"{name}probably {value}, between {low} and {high}"
        headline = f"{name}about {value}" if low == high else headline
        detail = (
            f"No adaptation gets about {unadapted}, and {guessing} about {guess}. "
            f"This is an estimate, with a 90% interval. {estimate.basis}"
        )
    if metric == "balanced_accuracy":
        detail = f"{_by_class(report)} {detail}"
    return Answer("Accuracy", headline[0].upper() + headline[1:], detail)


def _by_class(report: Report) -> str:
    found, is_estimate = recalls(report), report.measured is None
    shown = functools.partial(figure, metric="accuracy", is_estimate=is_estimate)
    lowest = [label for label in np.argsort(found)[:_RECALLS_NAMED] if np.isfinite(found[label])]
    listed = ", ".join(
        f"{shown(found[label])} of {report.classes[label][:40]!r}" for label in lowest
    )
    plain = report.assessment.estimates["accuracy"].estimate.value
    if report.measured:
        plain = report.measured.scores["accuracy"].after
    about = "about " if is_estimate else ""
    worst = ", at the least" if len(found) > _RECALLS_NAMED else ""
    return (
        f"Each class counts equally in that. It finds {about}{listed}{worst}. "
        f"Plain accuracy is {about}{shown(plain)}."
    )


def _verdict(report: Report) -> str:
    estimated = report.assessment.verdict
    measured = report.measured.verdict if report.measured else estimated
    return estimated if (estimated, measured) == ("same", "unknown") else measured


def _adapting(report: Report) -> Answer:
    verdict, change, labels = _verdict(report), report.change, report.assessment.num_labels
    changed = f"{percent(change.share)} of the predictions changed. " if change else ""
    metric = "plain " * (leading_metric(report) != report.metric) + METRICS[report.metric]
    if change and not change.share:
        return Answer("Adapting", "Nothing changed", "No adaptation gives the same predictions.")
    if verdict == "same":
        detail = f"{changed}No adaptation has about the same {metric}."
        return Answer("Adapting", "Almost nothing changed", detail)
    if report.measured or labels:
        rows = len(report.measured.truth) if report.measured else labels
        size = "too small to tell from chance" if verdict == "unknown" else "more than chance"
        why = f"On {rows:,} labelled rows, the difference in {metric} is {size}."
        why += " The labels that were learned from count as adapting." if labels else ""
    elif verdict == "helped":
        why = "The ensemble clearly favours the changes, but no target label has checked them."
    else:
        why = "Without target labels, changes for the better look like changes for the worse."
    headline = {"helped": "It helped", "hurt": "It hurt", "unknown": "Cannot be told"}[verdict]
    if verdict == "helped" and not (report.measured or labels):
        headline = "It probably helped"
    return Answer("Adapting", headline, changed + why)


def _assumptions(report: Report) -> Answer:
    assessment = report.assessment
    assumes = [*assessment.assumes, "the model has a label for each of the target's classes"]
    assumes = assumes if report.classes else assumes[:-1]
    detail = f"It assumes that {'; that '.join(assumes)}." if assumes else ""
    if assessment.is_label_shift_ambiguous:
        return Answer(
            "Assumes",
            "The result depends on the class mix",
            "The target looks like the source with other class shares, and also like the source "
            f"after a drift. The two give different labels. {detail}",
        )
    if assessment.num_labels:
        headline = "That your labels are right"
        detail += " Where that is false, the target labels correct it in part."
    else:
        headline = "What no label has checked"
        detail += " If that is false, the result can be worse than the interval says."
    return Answer("Assumes", headline, detail.strip())


def _next_step(report: Report) -> Answer:
    if not report.doubts:
        return Answer("Next", "Nothing", "Every row of the target has a label.")
    assessment, dashes = report.assessment, "--" if report.is_command else ""
    headline, file = "Label 20 rows", "to_label.csv"
    if assessment.num_labels:
        headline, file = "Label more rows, if this is not enough", "the newest to_label file"
    rows = f"the rows in {file}" if report.is_command else "what rows_to_label picks"
    option = "--target_labels" if report.is_command else "target_y"
    steps = [f"Label {rows}, and fit again with {option}."]
    steps.append("That usually helps more than any choice of method, and checks the estimate.")
    if assessment.is_label_shift_ambiguous:
        steps.append(f"If you know the target's class mix, give it as {dashes}target_shares.")
    if leading_metric(report) != report.metric:
        steps.append(f"If rare classes matter most, use {dashes}metric=balanced_accuracy.")
    if report.windows:
        steps.append("The report has a picture of each of those windows.")
    if _verdict(report) == "hurt":
        headline = "Fit again without adapting"
        plain = f"{dashes}method=source_only, with no other settings or shares,"
        steps.insert(0, f"{plain} does better.")
    return Answer("Next", headline, " ".join(steps))


def _shift(report: Report) -> Answer:
    shift = report.shift
    if shift.is_label_shift:
        detail = "With other class shares the source looks like the target, so nothing has drifted."
        return Answer("Shift", "Only the class shares differ", detail)
    if report.furthest:
        name = report.columns[report.furthest[0].column][:40]
        count = f"{np.count_nonzero(report.distances):,} of {len(report.columns):,}"
        moved = f"{count} features moved, {name!r} most."
        if report.channels:
            names = listed([report.columns[one.column] for one in report.furthest])
            moved = f"{count} channels moved, most first: {names}."
        share = report.importance[report.distances > 0].sum()
        relied = f"Those that moved have {share:.0%} of the importance for the predictions."
        return Answer("Shift", "The domains differ", f"{moved} {relied}")
    test = f"No feature stands out alone. A test of all together gives p = {shift.p_value:.3g}."
    if shift.is_found:
        return Answer("Shift", "The domains differ", test)
    remark = " The rows are too few to rule one out." if min(report.rows) < _FEW_ROWS else ""
    return Answer("Shift", "No shift found", test + remark)


def _choice(report: Report) -> Answer:
    members = sum(row["weight"] != 0 for row in report.ranking)
    if members > 1:
        return Answer("Method", report.method, f"An ensemble of {members} models gave the labels.")
    return Answer("Method", report.method, f"Fitted {report.ranking[0]['candidate']}.")
