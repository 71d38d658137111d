import dataclasses
import re

import numpy as np
import pytest

from shiftax.diagnostics import shifts
from shiftax.diagnostics.class_shares import Shares
from shiftax.diagnostics.evidence import Assessment, Comparison, Estimate
from shiftax.report import charts, findings, page, signals

MARKUP = '<img src="x" onerror=alert(1)>{{ 7 * 7 }}'


def facts(num_classes=2, text="plain", **changes):
    truth = np.arange(20 * num_classes) % num_classes
    estimates = {
        "accuracy": Comparison(Estimate(0.8, 0.6, 0.9, "accuracy", text), 0.7, 0.5),
        "balanced_accuracy": Comparison(
            Estimate(0.55, 0.4, 0.7, "balanced_accuracy", text), 0.5, 0.5
        ),
    }
    shift, shares = shifts.Shift(np.ones(1), np.ones(1, bool)), np.full((3, num_classes), 0.5)
    recalls = np.linspace(0.9, 0.2, num_classes)
    compared = (findings.Compared(one, one) for one in (np.sort(truth), truth))
    whole = findings.Report(
        **dict.fromkeys(("source", "target", "backbone", "method"), text),
        metric="accuracy",
        seed=0,
        rows=(4, 4),
        notes=[text],
        left_out={text: "ids or names"},
        sources=[findings.Source(text, 4, 0.5, 0.5, 0.5)],
        ranking=[
            {"candidate": text, "weight": 1.0, text: np.nan},
            {"candidate": "other", "weight": 0.0},
        ],
        reasons=[text],
        warnings=[text],
        columns=[text] * 50_000,
        classes=[f"{text} {label}" for label in range(num_classes)],
        assessment=Assessment(estimates, "unknown", 0, (text,), shift, recalls, Shares(*shares)),
        measured=findings.measure(truth, *compared, 0, "accuracy"),
        doubts=[findings.UncertainRow(3, text, text, 0.5, text)],
        shift=shift,
        importance=np.r_[0.25, np.zeros(49_998), 0.75],
        distances=np.r_[np.ones(900), np.zeros(49_100)],
        furthest=[findings.Feature(9, 1, (1.7e9, 1.7e9 + 3), (1, 0))],
        change=findings.Change(0.5, np.full((3, num_classes), 2)),
        before=(np.eye(3), np.eye(3)),
        after=(np.eye(3), np.eye(3)),
    )
    return dataclasses.replace(whole, **changes)


def summary(**changes):
    return " ".join(page.as_text(facts(**changes)).split())


@pytest.mark.parametrize("num_classes", [2, 1000])
def test_the_page_is_small_and_offline_and_keeps_text_as_text(num_classes):
    html = page.as_html(facts(num_classes, MARKUP))
    assert "<img" not in html and "{{ 7 * 7 }}" in html
    assert not re.findall(r'(?:src|href)="', html)
    assert len(html) < 1_000_000
    assert ('class="matrix"' in html) != ("too many for a confusion matrix" in html)
    assert ('class="matrix"' in html) == (num_classes == 2)
    assert "1700000000 ± 1" in html and "1700000003 ± 0" in html


def test_an_estimate_leads_with_its_interval_beside_no_adaptation_and_a_guess():
    text = summary(measured=None)
    assert text.startswith("Verdict Check some rows before you rely on these predictions.")
    assert "50,000 used, and 1 left out" in text and "Left out: 'plain' (ids or names)" in text
    assert "Accuracy Probably 80%, between 60% and 90%. No adaptation gets about 70%" in text
    assert "always guessing 'plain 0' about 50%" in text and "Cannot be told" in text


def test_a_measurement_takes_the_place_of_the_estimate_and_can_condemn_the_fit():
    text = summary()
    assert "Accuracy 50.0%. No adaptation gets 100.0%" in text
    assert "It hurt" in text and text.startswith("Verdict Do not use this fit")


def test_with_a_rare_class_balanced_accuracy_and_the_recalls_lead():
    text = summary(measured=None, change=findings.Change(0.1, np.array([[95, 5]] * 3)))
    assert "Accuracy Balanced accuracy probably 55%" in text
    # A class that is half of the target and 5% of the predictions cannot have a recall of 20%.
    assert "about 10% of 'plain 1', 90% of 'plain 0'" in text and "metric=balanced_accuracy" in text


def test_advice_names_flags_only_to_users_of_the_command():
    assert "--target_labels" in summary(is_command=True) and "--" not in summary()


def test_the_members_are_folded_away_and_a_moved_channel_shows_numbers():
    channel = signals.Channel(9, ["a"], {"a window": charts.lines([np.eye(2)], "Time", "Value")})
    moved = findings.Feature(9, 1, (2.5, 7.5), (1, 1), "mean")
    html = page.as_html(facts(channels=[channel], furthest=[moved]))
    assert (
        html.index('id="verdict"')
        < html.index("<details><summary>The method")
        < html.index(">other<")
    )
    assert "2.5 ± 1" in html and "7.5 ± 1" in html and "its mean" not in html
    assert ">Time</text>" in html and ">0.6</text>" in html
