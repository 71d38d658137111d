import dataclasses
import re

import numpy as np
import pytest

from shiftax.reporting import findings, report
from shiftax.reporting.sources import Source

MARKUP = '<img src="x" onerror=alert(1)>{{ 7 * 7 }}'


def facts(num_classes=2, text="plain"):
    truth = np.arange(2 * num_classes) % num_classes
    view, hints = (np.eye(3), np.eye(3)), findings.Hints(0.5, 0.5)
    return report.Report(
        **dict.fromkeys(("source", "target", "backbone", "method"), text),
        seed=0,
        rows=(4, 4),
        notes=[text],
        sources=[Source(text, 4, 0.5, 0.5, 0.5)],
        ranking=[
            {"candidate": text, "weight": 1.0, text: np.nan},
            {"candidate": "other", "weight": 0.0},
        ],
        reasons=[text],
        warnings=[text],
        columns=[text] * 50_000,
        classes=[f"{text} {label}" for label in range(num_classes)],
        shift=findings.Shift(
            0.001, (4, 4), 900, [findings.Feature(9, 1, (1.7e9, 1.7e9 + 3), (1, 0))]
        ),
        change=findings.Change(0.5, np.full((3, num_classes), 2), hints, findings.Hints(0.7, 0.7)),
        accuracy=findings.score(truth, truth, np.sort(truth), num_classes),
        before=view,
        after=view,
    )


@pytest.mark.parametrize("num_classes", [2, 1000])
def test_the_page_is_small_and_offline_and_keeps_text_as_text(num_classes):
    page = report.as_html(facts(num_classes, MARKUP))
    assert page.count("<img") == 1 and "{{ 7 * 7 }}" in page
    assert set(re.findall(r'(?:src|href)="(data:|.)', page)) == {"data:", "#"}
    assert len(page) < 1_000_000
    assert ('class="matrix"' in page) != ("too many for a confusion matrix" in page)
    assert ('class="matrix"' in page) == (num_classes == 2)
    assert "1700000000 ± 1" in page and "1700000003 ± 0" in page


def test_a_hint_is_never_called_accuracy():
    text = " ".join(report.as_text(dataclasses.replace(facts(), accuracy=None)).split())
    assert (
        "Label-free hints suggest that adapting helped" in text and "Accuracy Not measured" in text
    )


def test_a_measurement_takes_the_place_of_the_hints():
    text = " ".join(report.as_text(facts()).split())
    assert "corrected 0 labelled rows and spoiled 2" in text and "helped" not in text


def test_a_shift_that_the_joint_test_misses_is_explained():
    missed = dataclasses.replace(facts(), shift=facts().shift._replace(p_value=0.5))
    assert "all together misses it: p = 0.5." in " ".join(report.as_text(missed).split())
