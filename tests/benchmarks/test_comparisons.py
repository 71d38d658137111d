import numpy as np
import pandas as pd
import scipy.stats

from shiftax.benchmarks import comparisons, tables

SCORES = np.array([[[50, 52], [60, 60], [70, 74]], [[55, 57], [60, 60], [71, 71]]], float)


def runs(scores, measure="accuracy"):
    names = ["method", "task", "seed"]
    index = pd.MultiIndex.from_product([["base", "new"], [*"xyz"], [0, 1]], names=names)
    return pd.DataFrame({measure: scores.ravel(), "suite": "s"}, index).reset_index()


def cells(table):
    return {name: cells for name, *cells in table.rows}


def test_tasks_are_paired_as_in_scipys_t_test():
    shown = cells(comparisons.by_task(runs(SCORES), "accuracy", "base", {}))
    low, high = scipy.stats.ttest_rel(*SCORES.mean(axis=2)[::-1]).confidence_interval()
    assert shown["x"] == ["51.00 ± 1.41", "56.00 ± 1.41"]
    assert shown["mean"] == ["61.00 ± 1.41", "62.33 ± 0.47"]
    assert shown["against base"] == ["", "+1.33"]
    assert shown["95% interval"] == ["", f"{low:+.2f} to {high:+.2f}"]
    assert shown["tasks won/tied/lost"] == ["", "1/1/1"]


def test_the_seeds_are_the_pairs_of_a_lone_task():
    shown = cells(comparisons.by_task(runs(SCORES).query("task == 'x'"), "accuracy", "base", {}))
    assert shown["seeds won/tied/lost"] == ["", "2/0/0"] and "mean" not in shown


def test_a_diverged_run_is_in_no_mean():
    scores = np.where(SCORES == 57, np.nan, SCORES)
    shown = cells(comparisons.by_task(runs(scores), "accuracy", "base", {}))
    assert shown["x"][1] == shown["mean"][1] == "diverged" and "against base" not in shown


def test_errors_are_averaged_over_tasks_and_then_geometrically_over_suites():
    errors = np.array([[1, 3, 8], [0.5, 1.5, 4]]).repeat(2)
    table = runs(errors, "relative_rmse").assign(
        suite=lambda one: np.where(one.task == "z", "t", "s")
    )
    shown = cells(comparisons.by_suite(table, "relative_rmse", "base", name="All"))
    assert shown["geometric mean"] == ["4.000 ± 0.000", "2.000 ± 0.000"]
    assert (shown["against base"][1], shown["best on"]) == ("×0.500", ["0", "2"])
    assert shown["suites won/tied/lost"][1] == "2/0/0"


def test_names_are_escaped():
    table = tables.Figures("95%", ["task", "a_b|c"], [["[x]->y", "-1.0 ± 2"]])
    assert tables.as_markdown(table).splitlines()[2:4] == [r"| task | a_b\|c |", "|---|---:|"]
    latex = tables.as_latex(table).splitlines()
    assert r"\caption{95\%}" in latex and r"task & a\_b$|$c \\" in latex
    assert r"{[}x]$\to$y & $-$1.0 $\pm$ 2 \\" in latex


def test_an_interval_keeps_a_percentage_between_0_and_100():
    scores = np.array([np.full((3, 2), 20), [[0, 0], [90, 90], [100, 100]]], float)
    shown = cells(comparisons.by_task(runs(scores, "h_score"), "h_score", "base", {}))
    assert shown["95% interval"] == ["", "-20.00 to +80.00"]
