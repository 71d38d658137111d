import pytest

from shiftax import ShiftaxError
from shiftax.benchmarks import configs, experiments

# These read their tasks from an index in the data folder.
INDEXED = dict.fromkeys(("reweight_images", "score_controls"), "images") | {
    "auto_tables": "tables",
    "signals": "signals",
}


@pytest.fixture(
    params=[
        pytest.param(name, marks=[pytest.mark.slow] * (name in INDEXED))
        for name in configs.bundled()
    ]
)
def name(request, monkeypatch):
    if request.param in INDEXED:
        request.getfixturevalue("benchmark_data")(INDEXED[request.param])
    else:
        monkeypatch.delenv("SHIFTAX_DATA_DIR", raising=False)
    return request.param


def runs(name, **overrides):
    experiment = experiments.read(configs.load(name, overrides))
    return {run: experiments.method_config(experiment, run) for run in experiments.runs(experiment)}


def test_every_bundled_config_is_sound_gives_its_command_and_narrows_to_each_method(name):
    assert runs(name)
    assert f"shiftax run --config={name}" in configs.bundled()[name].read_text(encoding="utf-8")
    for method in configs.load(name)["methods"] if "sweep" not in name else ():
        assert {run.method for run in runs(name, methods=method, seeds="0")} == {method}


@pytest.mark.parametrize("text", ["none", "None", "()", ""])
def test_preprocessing_can_be_turned_off(text):
    planned = runs("jda_surf", methods="jda", preprocessing=text)
    assert {config.preprocessing for config in planned.values()} == {()}


def test_a_set_is_read_as_a_list():
    assert configs.parse_value("{1, 2}") == (1, 2)


@pytest.mark.parametrize(
    "tasks",
    [
        "caltech->amazon,dslr->webcam",
        "('caltech->amazon', 'dslr->webcam')",
        "[caltech->amazon, dslr->webcam]",
    ],
)
def test_tasks_and_methods_narrow_a_run(tasks):
    narrowed = runs("jda_surf", tasks=tasks, methods="jda")
    assert [run[1:3] for run in narrowed] == [("caltech->amazon", "jda"), ("dslr->webcam", "jda")]


def test_a_task_wins_over_its_row_and_a_row_over_the_config():
    planned = runs("dan_office31", seeds="0", mmd_weight="7")
    weights = {run[1:3]: config.settings.get("mmd_weight") for run, config in planned.items()}
    assert weights["dslr->amazon", "dan"] == 7
    assert weights["amazon->dslr", "dan_dc_oracle"] == 1
    assert weights["dslr->amazon", "dan_dc_oracle"] == 0.1
    assert all(config.method.is_deep for config in planned.values())


def test_a_baseline_runs_once_beside_a_sweep():
    overrides = {"tasks": "usps->mnist", "methods": "source_only,jda", "draws": "5"}
    planned = runs("jda_digits", **overrides, **{"sweep.regularization": "0.01,1"})
    assert [run.method for run in planned] == ["source_only"] + 5 * ["jda"]


def test_draws_fill_a_range_given_in_integers_for_each_swept_seed():
    overrides = {"sweep.regularization": "1,10", "sweep.seed": "3,4", "draws": "5"}
    planned = runs("jda_digits", tasks="usps->mnist", methods="jda", **overrides)
    assert [run.seed for run in planned] == 5 * [3] + 5 * [4]
    assert all(1 < config.settings["regularization"] < 10 for config in planned.values())


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"taks": "a"}, "Did you mean 'tasks'"),
        ({"tasks": "caltech->amazn"}, "Did you mean 'caltech->amazon'"),
        ({"tasks": "caltech-"}, "Put it in quotes"),
        ({"methods": "jad"}, "Did you mean 'jda'"),
        ({"methods": ""}, "config.methods is empty"),
        ({"seeds": "-1"}, "whole numbers"),
        ({"seeds": "True"}, "whole numbers"),
        ({"draws": "3"}, "needs a config.sweep"),
        ({"draws": "-1", "sweep.dim": "1,2"}, "is a count"),
        ({"also_show": "classifier"}, "also_show cannot be 'classifier'"),
        ({"rows.jda.by_task": "3"}, "must give settings for each task"),
        ({"rows.jda.by_task.dslr->amazn.dim": "3"}, "Did you mean 'dslr->amazon'"),
        ({"published.jda.dslr->amazon": "high"}, "must give a number for each task"),
        ({"methods": "auto", "sweep.dim": "1,2"}, "auto chooses its own settings"),
        ({"dim": "1j"}, "must be a finite number"),
        ({"rows.jda.dimm": "3"}, "Did you mean 'dim'"),
        ({"rows.jad.dim": "3"}, "Did you mean 'jda'"),
        ({"rows.jda": "3"}, "must hold settings"),
        ({"dim.x": "3"}, "not a section"),
        ({"sweep.lambda": "1,2"}, "config.sweep cannot be 'lambda'"),
        ({"sweep": "1,2"}, "config.sweep cannot be"),
        ({"preprocessing": "whiten"}, "step cannot be 'whiten'"),
    ],
)
def test_a_mistake_is_named_before_any_work(overrides, message):
    with pytest.raises(ShiftaxError, match=message):
        runs("jda_surf", **overrides)


def test_a_config_file_that_fails_is_named(tmp_path):
    (tmp_path / "mine.py").write_text("config = {}")
    with pytest.raises(ShiftaxError, match="must define get_config"):
        configs.load(str(tmp_path / "mine.py"))
