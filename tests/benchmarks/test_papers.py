"""The bundled configs on the real benchmarks."""

import pytest

from shiftax.benchmarks import configs, execution, experiments

pytestmark = pytest.mark.slow


def results(name, folder, data, **overrides):
    experiment = experiments.read(configs.load(name, overrides))
    return experiment, execution.execute(experiment, folder, data).results


@pytest.mark.parametrize(
    ("name", "dataset", "tasks"),
    [
        ("jda_digits", "digits16", 2),
        ("jda_coil", "coil20", 2),
        ("jda_surf", "office_caltech_surf", 12),
    ],
)
def test_the_jda_papers_table(name, dataset, tasks, tmp_path, benchmark_data):
    experiment, table = results(name, tmp_path, benchmark_data(dataset), methods="source_only,jda")
    assert len(table) == 2 * tasks
    for run in table.itertuples():
        assert run.accuracy == pytest.approx(experiment.published[run.method][run.task], abs=0.3)


def test_selection_cleans_a_polluted_source(tmp_path, benchmark_data):
    _, table = results("score_polluted", tmp_path, benchmark_data("digits16"))
    means = table.groupby("method")[["accuracy", "clean_percent"]].mean()
    assert means.clean_percent["score"] >= 95
    assert means.accuracy["score"] >= means.accuracy["source_only"] + 3


def test_auto_on_coil(tmp_path, benchmark_data):
    narrowed = {"suites": "coil", "tasks": "coil1->coil2"}
    _, table = results("auto_benchmarks", tmp_path, benchmark_data("coil20"), **narrowed)
    assert table.set_index("method").accuracy["auto"] >= 89


def test_cat_survives_the_imbalance_that_breaks_revgrad(tmp_path, benchmark_data):
    narrowed = {"tasks": "usps->mnist", "methods": "revgrad,cat", "seeds": "2"}
    _, table = results("cat_imbalanced", tmp_path, benchmark_data("mnist", "usps"), **narrowed)
    balanced = table.set_index("method").balanced_accuracy
    assert balanced["cat"] > 95 > balanced["revgrad"]


def test_the_jda_papers_means_on_pie(tmp_path, benchmark_data, float64):
    """In float32, rounding can move one task by 5 points, and differently on each machine."""
    _, table = results("jda_pie", tmp_path, benchmark_data("pie"), methods="source_only,jda")
    assert len(table) == 2 * 20
    means = table.groupby("method").accuracy.mean().to_dict()
    assert means == pytest.approx({"source_only": 34.76, "jda": 60.24}, abs=0.3)
