"""The loop: fit, label some rows in a spreadsheet, and fit again."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tiny_backbone
from marks import slow_to_compile
from shiftax.model import fitting
from toy_commands import contents, fit, refusal, report_text

LABELS = "--target_labels=out/to_label.csv"


def pets(seed):
    random, is_dog = np.random.default_rng(seed), np.arange(50) % 2
    return pd.DataFrame(
        {
            "id": [f"{row:03}" for row in range(50)],
            "mass": random.normal(3 * is_dog),
            "age": np.where(np.arange(50) % 10, random.integers(20, size=50).astype(str), "?"),
            "coat": random.choice(["=grün", "red"], 50),
            "label": np.array(["cat", "dog"])[is_dog],
        }
    )


SOURCE, TARGET = pets(0), pets(1)


def fit_pets(*flags, target=TARGET):
    files = {"source": SOURCE.to_csv(index=False), "target": target.to_csv(index=False)}
    return fit("--method=source_only", "--ignore=id", *flags, **files)


def filled(path="out/to_label.csv", rows=20):
    frame = pd.read_csv(path, na_values="?", dtype={"label": object})
    frame.loc[: rows - 1, "label"] = TARGET.label[frame.target_row[:rows] - 1].to_numpy()
    return frame


@pytest.fixture(autouse=True)
def learned(monkeypatch, tmp_path):
    """After a first fit, gives the labels by position that the latest fit was handed."""
    monkeypatch.chdir(tmp_path)
    problems, real_fit = [], fitting.fit

    def spy(config, problem, **options):
        problems.append(problem)
        return real_fit(config, problem, **options)

    monkeypatch.setattr(fitting, "fit", spy)
    fit_pets()
    return lambda: {
        row: ["cat", "dog"][problems[-1].target_y[row]]
        for row in np.flatnonzero(problems[-1].is_labelled)
    }


def test_the_file_has_the_original_cells_and_no_labels(learned):
    frame = pd.read_csv("out/to_label.csv", dtype=str, na_filter=False)
    assert list(frame) == ["target_row", "label", "id", "mass", "age", "coat"]
    assert frame.target_row.nunique() == 20 and not frame.label.any() and not learned()
    rows = TARGET.iloc[frame.target_row.astype(int) - 1].astype(str).replace("=grün", "'=grün")
    assert frame.iloc[:, 2:].to_numpy().tolist() == rows.iloc[:, :-1].to_numpy().tolist()


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.csv", lambda frame, path: frame.sort_values("mass").to_csv(path, index=False)),
        (
            "a.csv",
            lambda frame, path: frame.to_csv(path, sep=";", decimal=",", float_format="%.9g"),
        ),
        ("a.csv", lambda frame, path: frame[["label", "id", "target_row"]].to_csv(path)),
        ("a.xlsx", lambda frame, path: frame.assign(note="hm").to_excel(path, index=False)),
    ],
    ids=["sorted", "semicolons", "only ids", "xlsx with notes"],
)
def test_labels_come_back_however_they_are_saved(learned, name, save):
    save(frame := filled(rows=12), name)
    fit_pets(f"--target_labels={name}")
    assert learned() == TARGET.label[frame.target_row[:12] - 1].to_dict()
    assert (
        "labels of 12 of the target's rows" in report_text()
        and " 38 target labels" in report_text()
    )


def test_the_loop_repeats_and_never_overwrites_a_label(learned, capsys):
    filled().to_csv("out/to_label.csv", index=False)
    first = Path("out/to_label.csv").read_bytes()
    fit_pets()
    assert "out/to_label.csv may hold labels" in capsys.readouterr().err and not learned()
    fit_pets(LABELS)
    both = LABELS, "--target_labels=out/to_label_2.csv"
    assert " ".join(both) in capsys.readouterr().err
    filled("out/to_label_2.csv").to_csv("out/to_label_2.csv", index=False)
    fit_pets(*both)
    assert len(learned()) == 40 and Path("out/to_label.csv").read_bytes() == first
    assert sorted(pd.read_csv("out/to_label_3.csv").target_row - 1) == sorted(
        {*range(50)} - {*learned()}
    )
    assert not Path("out/to_label_4.csv").exists()


def test_labels_outlive_a_change_of_flags(learned):
    filled().to_csv("out/to_label.csv", index=False)
    fit_pets(LABELS, "--ignore=coat", "--missing=age=3")
    assert len(learned()) == 20


@pytest.mark.parametrize(
    ("change", "target", "message"),
    [
        (lambda frame: frame.drop(columns="age"), pets(2), "belong to another target"),
        (lambda frame: frame[["target_row", "label"]], TARGET[:10], "counts its 10 rows"),
        (lambda frame: frame[["label"]].assign(key=1), TARGET, "does not say which rows"),
        (lambda frame: frame.replace("dog", "dgo"), TARGET, "Did you mean 'dog'?"),
        (lambda frame: frame.assign(label=None), TARGET, "has no labels in a column 'label'"),
        (lambda frame: pd.concat([frame, frame.assign(label="cat")]), TARGET, "different labels"),
    ],
)
def test_mistakes_are_explained_and_cost_nothing(change, target, message):
    change(filled()).to_csv("out/to_label.csv", index=False)
    earlier = contents("out")
    assert message in refusal(fit_pets, LABELS, target=target)
    assert contents("out") == earlier


def test_labels_follow_their_rows_when_those_move(learned):
    (frame := filled()).to_csv("out/to_label.csv", index=False)
    fit_pets(LABELS, target=TARGET[::-1])
    assert learned() == dict(zip(50 - frame.target_row, frame.label, strict=True))


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_a_file_of_ids_and_labels_will_do(learned, capsys, name):
    frame = pd.DataFrame({"ID": [7, 30, 999], "Label": ["dog", "cat", "cat"]})
    (frame.to_csv if name == "a.csv" else frame.to_excel)(name, index=False)
    fit_pets(f"--target_labels={name}")
    assert learned() == {7: "dog", 30: "cat"} and "row 4 matches no row" in capsys.readouterr().err
    fit_pets(f"--target_labels={name}", target=TARGET.assign(id=np.arange(50) // 2 * 7))
    assert learned() == {2: "dog", 3: "dog"}


@pytest.mark.parametrize(
    ("offset", "labels", "said"), [(0, 20, "like its own"), (9, 0, "joined the source")]
)
def test_labels_of_an_earlier_target_are_learned_from_and_go_to_no_new_row(
    learned, offset, labels, said
):
    filled().to_csv("out/to_label.csv", index=False)
    newer = pets(2)
    written = fit_pets(LABELS, target=newer.assign(mass=newer.mass + offset))
    assert [*learned()] == [*range(50, 50 + labels)] and len(written["prediction"]) == 50
    assert "20 labelled rows of another target" in report_text() and said in report_text()


@pytest.mark.parametrize("column", ["mass", "coat"])
def test_one_corrected_cell_among_few_is_accepted(learned, column):
    frame = filled()
    frame.loc[3, column] = frame.loc[9, column] = {"mass": 77.7, "coat": "blue"}[column]
    frame.to_csv("out/to_label.csv", index=False)
    fit_pets(LABELS)
    assert len(learned()) == 20


@pytest.mark.parametrize("counts_empty_rows", [True, False], ids=["today's", "as 0.1.0 wrote it"])
def test_labels_find_their_rows_past_an_empty_one(learned, counts_empty_rows):
    frame, gappy = filled(), TARGET.reindex([0, -1, *range(1, 50)])
    places = frame.target_row - (frame.target_row == 1)
    frame.assign(target_row=places + 1 if counts_empty_rows else frame.target_row).to_csv("a.csv")
    fit_pets("--target_labels=a.csv", target=gappy)
    assert learned() == dict(zip(places, frame.label, strict=True))
    frame[["target_row", "label"]].to_csv("a.csv", index=False)
    assert "which is empty" in refusal(fit_pets, "--target_labels=a.csv", target=gappy)


@slow_to_compile
@pytest.mark.parametrize("distinct", [12, 1])
def test_copies_of_a_row_are_asked_for_once(distinct):
    fit_pets(target=pd.concat([TARGET[:distinct]] * 25).assign(id=range(25 * distinct)))
    assert pd.read_csv("out/to_label.csv").mass.value_counts().tolist() == [1] * distinct


def test_a_class_that_the_source_lacks_is_learned_and_reported(learned):
    filled().replace("dog", "bird").to_csv("out/to_label.csv", index=False)
    fit_pets(LABELS)
    assert "no class 'bird'. The model learns it" in report_text()
    written, given = (
        pd.read_csv("out/predictions.csv"),
        pd.read_csv("out/to_label.csv").dropna(subset="label"),
    )
    assert written.prediction[given.target_row - 1].tolist() == given.label.tolist()
    assert "probability_bird" in written and len(set(learned().values())) == 2


def test_images_go_by_their_paths(monkeypatch, tmp_path, learned):
    tiny_backbone.write_images(tmp_path / "a", ["cat/1.png", "cat/2.png", "dog/1.png", "dog/2.png"])
    weights = tiny_backbone.install(monkeypatch, tmp_path)
    flags = f"--weights={weights}", "--source=a", "--target=a", "--method=source_only"
    flags += ("--backbone=dinov2_small",)
    fit(*flags)
    frame = pd.read_csv("out/to_label.csv")
    frame.assign(label=frame.path.str[:3]).to_csv("out/to_label.csv", index=False)
    fit(*flags, LABELS)
    assert learned() == {0: "cat", 1: "cat", 2: "dog", 3: "dog"}
    Path("a/cat/1.png").rename("a/cat/3.png")
    assert fit(*flags, LABELS) and learned() == {0: "cat", 2: "dog", 3: "dog"}


def test_a_labelled_row_keeps_its_label_even_against_the_model():
    frame = filled(rows=1)
    frame.loc[0, "label"] = given = {"cat": "dog", "dog": "cat"}[frame.label[0]]
    frame.to_csv("out/to_label.csv", index=False)
    fit_pets(LABELS)
    row = pd.read_csv("out/predictions.csv").iloc[frame.target_row[0] - 1]
    assert (row.prediction, row.confidence) == (given, 1)
