"""What a paper's study needs of the runner: its data, protocols, job arrays and selection."""

import dataclasses
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_breast_cancer, load_iris, load_wine

import shiftax
from marks import slow_to_compile
from shiftax import ShiftaxError
from shiftax.benchmarks import evaluation, experiments, selection, suites
from shiftax.benchmarks.datasets.matrices import Domain
from shiftax.benchmarks.tasks import Origin, Task
from shiftax.cli.main import main
from shiftax.data.reading import images
from shiftax.diagnostics import novelty
from shiftax.methods import networks, registry
from shiftax.methods.config import MethodConfig
from shiftax.problem import Problem

CONFIG = """
from ml_collections import ConfigDict

def get_config():
    return ConfigDict({"suites": ("sites",), "tasks": "a->b", "methods": ("source_only", "coral")})
"""


def clusters(seed, classes=9, each=20):
    labels = np.arange(classes * each) % classes
    return 3 * np.eye(24)[labels] + np.random.default_rng(seed).normal(
        0.2, 0.4, (len(labels), 24)
    ), labels


@pytest.fixture(autouse=True)
def sites(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sites").mkdir()
    (tmp_path / "study.py").write_text(CONFIG)
    for seed, name in enumerate("abc"):
        x, y = clusters(seed)
        pd.DataFrame(x).add_prefix("x").assign(label=y).to_csv(f"sites/{name}.csv", index=False)


def run(*flags, workdir="out"):
    main(["run", "--config=study.py", f"--workdir={workdir}", *flags])
    return pd.read_csv(f"{workdir}/results.csv")


def load(task, suite="sites", **origin):
    return suites.find(suite)[suite].load(task, Origin(**origin), seed=0)


@slow_to_compile
def test_several_sources_are_kept_apart_for_shallow_and_deep_methods():
    assert np.bincount(load("a+b->c").problem.source_domains).tolist() == [180, 180]
    results = run("--config.tasks=a+b->c", "--config.methods=coral,dan", "--config.steps=200")
    assert results.accuracy.min() > 90
    with pytest.raises(SystemExit, match=r"config\.tasks"):
        run("--config.tasks=a+d->c", workdir="other")


def test_a_test_split_is_scored_and_never_trained_on():
    table = pd.read_csv("sites/c.csv")
    table[table.label < 2].to_csv("sites/c.csv", index=False)
    task, plain = load("a->b->c"), load("a->b")
    assert (task.truth >= 0).sum() == 40 and not task.problem.target_weights[task.truth >= 0].any()
    coral = MethodConfig.of("coral")
    ours, wanted = (
        coral.fit(one.problem, seed=0).predict(task.problem.target_x) for one in (task, plain)
    )
    np.testing.assert_allclose(ours, wanted, atol=2e-3)


@pytest.mark.parametrize(
    ("protocol", "source", "target"),
    [
        ("partial", range(31), range(10)),
        ("open", range(10), [*range(10), *range(20, 31)]),
        ("universal", range(20), [*range(10), *range(20, 31)]),
    ],
)
def test_a_protocol_keeps_the_usual_classes_of_office31(protocol, source, target):
    domain = Domain(np.arange(31.0)[:, None], np.arange(31))
    task = Task.of(domain, domain).with_protocol(protocol)
    assert task.problem.source_x.ravel().tolist() == task.problem.source_y.tolist() == [*source]
    assert task.problem.target_x.ravel().tolist() == task.truth.tolist() == [*target]
    assert task.problem.num_classes == len(source)


@pytest.mark.parametrize(
    ("labels", "lists"),
    [
        (np.array([*"abcde"]), {"source": ("e", "b", "c"), "target": ["a", "c", "e"]}),
        (np.arange(5), {"source": (4, 1, 2), "target": (0, 2, 4)}),
        (np.array([f"{n:09}" for n in range(5)]), {"source": (4, 1, 2), "target": (0, 2, 4)}),
    ],
)
def test_a_protocol_takes_the_users_own_lists_of_classes(labels, lists):
    domain = Domain(np.arange(5.0)[:, None], labels)
    task = Task.of(domain, domain).with_protocol("universal", lists)
    assert task.problem.source_x.ravel().tolist() == [1, 2, 4]
    assert (task.problem.source_y.tolist(), task.problem.num_classes) == ([0, 1, 2], 3)
    assert task.problem.target_x.ravel().tolist() == [0, 2, 4]
    assert task.truth.tolist() == [3, 1, 2] and task.has_unknown
    with pytest.raises(ShiftaxError, match=r"config\.classes\.target"):
        Task.of(domain, domain).with_protocol("open", lists | {"target": "f"})


def test_the_lists_decide_the_protocol_and_must_agree_with_one_that_is_named():
    def protocol(source, target, **more):
        classes = {"source": tuple(source), "target": tuple(target)}
        config = {"suites": "surf", "methods": "jda", "classes": classes}
        return experiments.read(config | more).protocol

    found = [protocol("ab", target) for target in ("ab", "a", "abc", "ac")]
    assert found == ["closed", "partial", "open", "universal"]
    with pytest.raises(ShiftaxError, match="makes it 'partial'"):
        protocol("ab", "a", protocol="open")
    with pytest.raises(ShiftaxError, match="one in both domains"):
        protocol("ab", "c")


@slow_to_compile
def test_the_logistic_and_the_dense_baseline_share_a_table_with_the_users_classes(capsys):
    with_rows("{'dense': {'method': 'source_only', 'network': 'dense'}}")
    lists = "--config.classes.source=1,4,7", "--config.classes.target=1,4,5"
    run("--config.methods=source_only,dense", "--config.network='none'", *lists)
    results = pd.read_csv("out/results.csv")
    assert {*results.classifier[results.method == "dense"]} == {"network"}
    assert {*results.classifier[results.method == "source_only"]} == {"logistic"}
    assert "H-score" in Path("out/table.md").read_text()
    assert "every H-score will be 0" in capsys.readouterr().err


@slow_to_compile
def test_an_object_is_chosen_by_its_name_and_its_folder_is_not_offered_as_a_config():
    own = CONFIG.replace('"coral"', 'deep.OBJECTIVES["mcc"]() + deep.OBJECTIVES["dan"]()')
    Path("study.py").write_text("from shiftax import deep\n" + own)
    assert [*run("--config.methods=mcc + dan", "--config.steps=2").method] == ["mcc + dan"]
    with pytest.raises(SystemExit, match="or undo the change"):
        run("--config.methods=mcc + dan", "--config.steps=3")


def test_only_the_control_scales_a_networks_target_by_its_own_statistics():
    def scaled_target(method, shift):
        (x, y), config = clusters(0), MethodConfig.of(registry.get(method, prefer_deep=True))
        return config.scale(Problem.of(x, y, np.r_[x, x + shift], num_classes=9))[1].target_x[:180]

    np.testing.assert_array_equal(scaled_target("source_only", 0), scaled_target("source_only", 5))
    assert not np.allclose(scaled_target("scaling_only", 0), scaled_target("scaling_only", 5))


@slow_to_compile
def test_a_folder_whose_baseline_had_other_default_scaling_goes_on_only_with_that(monkeypatch):
    flags = "--config.methods=source_only", "--config.network=dense", "--config.steps=3"
    with monkeypatch.context() as earlier:
        baseline = dataclasses.replace(networks.DEEP["scaling_only"], name="source_only")
        earlier.setitem(networks.DEEP, "source_only", baseline)
        run(*flags)
    with pytest.raises(SystemExit, match=r"source_only\.classification\.preprocessing"):
        run(*flags)
    scaling = "--config.rows.source_only.preprocessing=domain_zscore,network_length"
    assert len(run("--config=out/config.json", "--config.seeds=1")) == 2
    assert len(run(*flags, scaling, "--config.seeds=2")) == 3


def test_tied_scores_are_counted():
    runs = pd.DataFrame(
        {"task": [*"xxyy"], "seed": 0, "a_score": [1, 1, 1, 2], "b_score": range(4)}
    )
    assert [*selection.ties(runs, "ab")] == ["a is tied in 1 of 2 picks, and takes the first"]


def test_the_h_score_by_hand():
    truth, predicted = np.array([[0, 0, 1, 2, 2, 2, 2], [0, 2, 1, 2, 0, 0, 1]])
    assert evaluation.h_score(truth, predicted, 2) == pytest.approx(2 * 0.75 * 0.25 / (0.75 + 0.25))


@pytest.fixture
def lists(tmp_path):
    (tmp_path / "photos/image_list").mkdir(parents=True)
    for domain in "art", "real":
        (tmp_path / "photos" / domain).mkdir()
        lines = []
        for row, label in enumerate([2, 10] * 3):
            Image.new("RGB", (9, 9), (20 * label, row, 0)).save(
                f"photos/{domain}/an image {row}.png"
            )
            lines.append(f"{domain}/an image {row}.png {label}\n")
        (tmp_path / f"photos/image_list/{domain}.txt").write_text("".join(lines))
    return tmp_path / "photos/image_list/art.txt"


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode(),
        lambda text: ("path label\n\n" + text + "\n").replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("png ", "png\t").replace("/", "\\").encode("utf-16"),
    ],
)
def test_list_files_are_domains_however_they_are_saved(lists, saved):
    lists.write_bytes(saved(lists.read_text()))
    task = load("art->real", "photos")
    assert task.problem.source_y.tolist() == task.truth.tolist() == [0, 1] * 3
    assert task.problem.source_x[np.arange(2)][:, 0, 0].tolist() == [[40, 0, 0], [200, 1, 0]]


@pytest.mark.parametrize(("line", "cause"), [("art/x.png", "line 7"), ("art/x.png 1", "x.png")])
def test_a_bad_line_of_a_list_is_named(lists, line, cause):
    lists.write_text(lists.read_text() + line)
    with pytest.raises(ShiftaxError, match=cause):
        images.read_list(lists)


@pytest.mark.slow
def test_a_sweep_runs_on_images_and_a_swept_baseline_is_still_compared(lists, capsys):
    settings = ["suites=photos", "tasks=art->real", "backbone=None", "network=dense", "steps=2"]
    settings += ["preprocessing=none", "batch_size=2", "augmentation=crop_flip", "crop_size=8"]
    settings += ["methods=source_only,mcc", "sweep.learning_rate=0.01,0.1"]
    assert len(run(*(f"--config.{one}" for one in settings))) == 4
    assert capsys.readouterr().out.count("/0") >= 2  # Each member of mcc has a win, tie or loss.


@slow_to_compile
def test_each_scorer_picks_a_member_beside_the_oracle(capsys):
    scorers = "information", "agreement", "reverse_validation", "source_validation"
    flags = (
        "--config.methods=pca",
        "--config.sweep.dim=1,9,12",
        f"--config.select={','.join(scorers)}",
    )
    results = run(*flags).set_index("dim")
    assert results.accuracy[1] < 70 and results.accuracy[9] > 75
    assert all(results[f"{name}_score"].idxmin() == 1 for name in scorers)
    printed = capsys.readouterr().out
    assert "pca as each scorer picks it" in printed and "against oracle" in printed


def test_the_status_shows_what_is_finished_and_what_is_missing(capsys):
    flags = "--config.tasks=a->b,b->c", "--jobs=2"
    assert run(*flags, "--job=1").method.tolist() == ["coral"] * 2
    capsys.readouterr()
    assert len(run(*flags, "--status")) == 2
    table, missing = capsys.readouterr().out.split("Missing runs: 2")
    assert "coral" in table and "source_only" not in table and missing.count("source_only") == 2


@pytest.mark.slow
def test_four_jobs_of_which_one_is_killed_give_the_table_of_one_process(tmp_path):
    flags = ["--config.methods=source_only,dan", "--config.network=dense", "--config.steps=300"]
    flags += ["--config.seeds=0,1", "--config.tasks=a->b,a+b->c", "--config.checkpoint_seconds=0.5"]
    command = [
        sys.executable,
        "-m",
        "shiftax",
        "run",
        "--config=study.py",
        "--workdir=jobs",
        *flags,
    ]
    jobs = [subprocess.Popen([*command, "--jobs=4", f"--job={job}"]) for job in range(4)]
    log = tmp_path / "jobs/training/sites/a_to_b/dan/seed_1/metrics.jsonl"
    while jobs[3].poll() is None and not (log.exists() and log.stat().st_size):
        time.sleep(0.02)
    jobs[3].kill()
    assert [job.wait() == 0 for job in jobs] == [True, True, True, False]
    assert len(run(*flags, "--jobs=4", "--job=3", workdir="jobs")) == 8
    run(*flags, workdir="one")
    assert (tmp_path / "jobs/table.md").read_bytes() == (tmp_path / "one/table.md").read_bytes()


@slow_to_compile
def test_unknown_rows_are_rejected_under_the_open_protocol():
    results = run(
        "--config.protocol=open",
        "--config.rows.coral.method=class_weighting",
        "--config.rows.coral.unknown=mixture",
    )
    assert results.h_score[0] == 0 and results.h_score[1] > 90


def test_class_weighting_fades_the_classes_that_the_target_lacks():
    (source, labels), (target, truth) = clusters(0), clusters(1, classes=3, each=40)
    target += np.random.default_rng(0).normal(0, 0.8, target.shape)
    plain, ours = (
        shiftax.adapt(source, labels, target, method=one)
        for one in ("source_only", "class_weighting")
    )
    assert ours.details["target_shares"][:3].sum() > 0.95
    assert np.sum(ours.predict(target) != truth) < np.sum(plain.predict(target) != truth) / 2


@slow_to_compile
@pytest.mark.parametrize("label", [-1, "other"])
def test_a_user_gets_unknown_rows_labelled_in_python_and_from_the_command(label):
    source, target = (pd.read_csv(f"sites/{name}.csv") for name in "ab")
    source[source.label < 6].to_csv("source.csv", index=False)
    flags = "--source=source.csv", "--target=sites/b.csv", "--method=source_only"
    main(["fit", *flags, "--workdir=out", f"--unknown={label}"])
    model, truth = shiftax.load("out/model"), np.where(target.label < 6, target.label, label)
    rows, written = target.drop(columns="label"), pd.read_csv("out/predictions.csv", dtype=str)
    assert np.mean(written.prediction == truth.astype(str)) > 0.9
    assert model.predict(rows).astype(str).tolist() == written.prediction.tolist()
    np.testing.assert_allclose(
        model.apply(model.encode(rows)), model.predict_proba(rows), atol=1e-4
    )


def test_no_row_is_rejected_from_a_target_that_has_no_new_class():
    (source, labels), (target, truth) = clusters(0), clusters(1)
    model = shiftax.adapt(source, labels, target + 0.3, method="source_only", unknown=-1)
    assert np.mean(model.predict(target + 0.3) == truth) > 0.97
    with pytest.raises(ShiftaxError, match="The source has a class"):
        shiftax.adapt(source, labels, target, unknown=3)


@pytest.mark.parametrize("classes", [4, 5])
def test_a_drift_that_bends_the_classes_rejects_only_a_new_one(classes):
    random = np.random.default_rng(0)
    means, labels, truth = random.normal(size=(5, 24)), np.arange(320) % 4, np.arange(400) % classes
    source, target = (means[y] + random.normal(0, 0.5, (len(y), 24)) for y in (labels, truth))
    # The drift takes one class away from the others, and nearly every column is bent a little.
    target = target + 0.1 * target**2 + 0.7 * (means[1] - means[0])
    found = novelty.fit(Problem.of(source, labels, target, num_classes=5), 4, seed=0)
    if classes == 4:
        assert found is None
    else:
        is_rejected = (found.prototypes.predict(target) @ found.outcomes)[:, 4] > 0.5
        assert np.mean(is_rejected == (truth == 4)) > 0.9


@pytest.mark.parametrize("known", [1, 3])
def test_a_slight_drift_hides_no_plain_new_class(known):
    (source, labels), (target, truth) = clusters(0, 3, 100), clusters(1, 4, 100)
    target, truth = (one[(truth < known) | (truth == 3)] for one in (target + 0.15, truth))
    found = novelty.fit(Problem.of(source, labels, target, num_classes=4), 3, seed=0)
    is_rejected = (found.prototypes.predict(target) @ found.outcomes)[:, 3] > 0.5
    assert np.mean(is_rejected == (truth == 3)) > 0.95


def test_a_faint_new_class_in_a_wide_table_is_found_under_a_drift():
    random = np.random.default_rng(0)
    means, labels, truth = random.normal(size=(5, 400)), np.arange(300) % 4, np.arange(300) % 5
    source, target = (means[y] + random.normal(0, 2, (300, 400)) for y in (labels, truth))
    target += random.normal(0, 2, 400)
    found = novelty.fit(Problem.of(source, labels, target, num_classes=5), 4, seed=0)
    is_rejected = (found.prototypes.predict(target) @ found.outcomes)[:, 4] > 0.5
    assert np.mean(is_rejected == (truth == 4)) > 0.9


def test_list_files_of_office31_give_the_task_of_its_folders(benchmark_data, tmp_path):
    data = benchmark_data("office31")
    (tmp_path / "lists").mkdir()
    for domain in "dslr", "webcam":
        paths = sorted((data / "office31" / domain).glob("images/*/*.jpg"))
        classes = sorted({path.parent.name for path in paths})
        lines = (f"{path} {classes.index(path.parent.name)}\n" for path in paths)
        (tmp_path / f"lists/{domain}.txt").write_text("".join(lines))
    listed, wanted = (load("dslr->webcam", one, data_dir=data) for one in ("lists", "office31"))
    np.testing.assert_array_equal(listed.truth, wanted.truth)
    np.testing.assert_array_equal(listed.problem.source_y, wanted.problem.source_y)
    np.testing.assert_array_equal(listed.problem.target_x[::99], wanted.problem.target_x[::99])


@pytest.mark.parametrize("load_table", [load_breast_cancer, load_iris, load_wine])
def test_no_row_is_unknown_in_a_random_half_or_among_copies(load_table):
    x, y = load_table(return_X_y=True)
    for seed in range(3):
        source, target = np.array_split(np.random.default_rng(seed).permutation(len(x)), 2)
        for rows in target, target[:1].repeat(50):
            problem = Problem.of(x[source], y[source], x[rows], num_classes=y.max() + 2)
            assert novelty.fit(problem, y.max() + 1, seed) is None


@slow_to_compile
def test_unknown_yields_to_labels_and_is_no_part_of_the_known_shares():
    (source, labels), (target, truth) = clusters(0, classes=3, each=40), clusters(1, 5, 40)
    given = np.where((np.arange(200) < 25) & (truth < 4), truth, None)
    options = {"method": "source_only", "unknown": -1, "metric": "balanced_accuracy"}
    with pytest.warns(shiftax.ShiftaxWarning, match="no class '3'"):
        model = shiftax.adapt(source, labels, target, target_y=given, **options)
    assert np.mean(model.predict(target) == np.where(truth < 4, truth, -1)) > 0.95
    told = shiftax.adapt(source, labels, target, target_shares={0: 1, 1: 1, 2: 1, -1: 2}, **options)
    np.testing.assert_allclose(told.shares.value, [0.4, 0.2, 0.2, 0.2], atol=0.03)


def test_a_sweep_honours_the_metric_and_the_shares_as_a_single_run_does():
    for name in "ab":
        table = pd.read_csv(f"sites/{name}.csv")
        table.iloc[:, 4:].assign(label=table.label < 1).to_csv(f"sites/{name}.csv", index=False)
    flags = (
        "--config.methods=coral",
        "--config.metric=balanced_accuracy",
        "--config.target_shares=equal",
    )
    single, swept = (
        run(*flags),
        run(*flags, "--config.sweep.regularization=1.0,2.0", workdir="swept"),
    )
    assert (
        swept.accuracy[0] == pytest.approx(single.accuracy[0], abs=0.6) and single.accuracy[0] < 80
    )


@pytest.mark.parametrize(
    ("edit", "flag", "cause"),
    [
        (lambda table: table[table.label < 6], "protocol=open", "lacks them"),
        (lambda table: table[table.label > 2], "protocol=partial", "lacks them"),
        (lambda table: table.drop(columns="x0"), "tasks=a+b->c", "x0"),
        (lambda table: table.drop(columns="label"), "tasks=a->c->b", "has no labels"),
    ],
)
def test_a_domain_that_does_not_suit_its_part_is_named(edit, flag, cause):
    edit(pd.read_csv("sites/b.csv")).to_csv("sites/b.csv", index=False)
    with pytest.raises(SystemExit, match=cause):
        run(f"--config.{flag}")


def with_rows(rows):
    Path("study.py").write_text(
        "from shiftax.models import DenseHead\n"
        + CONFIG.replace('"suites"', f'"rows": {rows}, "steps": 3, "network": "dense", "suites"')
    )


@slow_to_compile
def test_a_row_has_its_own_network_and_its_folder_survives_a_new_field():
    with_rows("{'dan': {'network': DenseHead(4)}}")  # It has too few outputs, so it was used.
    with pytest.raises(SystemExit, match="4"):
        run("--config.methods=dan", workdir="few")
    with_rows("{'dan': {'network': 'backbone'}}")
    with pytest.raises(SystemExit, match=r"rows\.dan\.network cannot be 'backbone'"):
        run("--config.methods=dan")

    with_rows("{'dan': {'network': DenseHead(9, dropout=0.0)}}")
    run("--config.methods=dan")
    stored = json.loads(Path("out/config.json").read_text())
    del stored["rows"]["dan"]["network"]["dropout"]
    Path("out/config.json").write_text(json.dumps(stored))
    assert len(run("--config.methods=dan")) == 1
    with_rows("{'dan': {'network': DenseHead(9, dropout=0.1)}}")
    with pytest.raises(SystemExit, match="differs in rows"):
        run("--config.methods=dan")


@pytest.mark.slow
def test_a_shallow_run_loads_none_of_the_slow_packages():
    script = "import sys; from shiftax.cli.main import main; main(); print(*sys.modules)"
    command = [sys.executable, "-c", script, "run", "--config=study.py"]
    loaded = subprocess.check_output(command, text=True).split()
    assert not {"flax", "sklearn", "scipy.stats"} & set(loaded)
