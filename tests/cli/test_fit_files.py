"""Files as users save them, through both commands."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io

import shiftax
from table_files import TOY_CSV, TOY_LABELS, TOY_X
from toy_commands import TARGET_CSV, fit, predict, refusal, report_text, with_column

FEATURES_CSV = "x,y\n1,0\n1,0.1\n0,1\n0.1,1\n"


@pytest.fixture(autouse=True)
def in_scratch_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("clean"))
        return fit()


def test_the_toy(capsys):
    result = fit()
    assert list(result) == ["prediction", "confidence", "outlier", "probability_a", "probability_b"]
    assert result["probability_a"][:2] == result["confidence"][:2]
    assert result["prediction"] == TOY_LABELS
    assert all(0.5 < float(value) <= 1 for value in result["confidence"])
    assert {path.name for path in Path("out").iterdir()} == {
        ".shiftax.lock",
        ".to_label.sha256",
        "to_label.csv",
        "model",
        "predictions.csv",
        "report.html",
    }
    printed = capsys.readouterr()
    assert "Accuracy  Probably" in printed.out
    assert printed.err.count("Warning") == 2 and "4 rows are few" in printed.err
    assert "holds training rows" in printed.err
    assert predict() == result
    assert shiftax.load("out/model").predict([[1, 0.05]]).tolist() == ["a"]


def test_columns_are_matched_by_name(clean):
    swapped = "".join(",".join(line.split(",")[::-1]) + "\n" for line in TARGET_CSV.split())
    assert fit(target=swapped) == clean == predict(new=swapped)


def test_a_missing_feature_is_named():
    assert "target.csv has no column 'y'" in refusal(fit, target="x\n1\n0\n")
    fit()
    assert "new.csv has no column 'y'" in refusal(predict, new="x\n1\n0\n")


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "Trial 7\n\n" + text.replace("\n", "\n\n").replace("label", "Label"),
    ],
    ids=["decimal commas", "tabs", "mark and CRLF", "title, blank rows and Label"],
)
def test_a_file_as_really_saved_gives_the_clean_result(clean, change):
    assert fit(source=change(TOY_CSV), target=change(TARGET_CSV)) == clean
    assert predict(new=change(TARGET_CSV)) == clean


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "npz", "mat"])
def test_other_formats_give_the_clean_result(clean, suffix):
    frame = pd.DataFrame(TOY_X, columns=["x", "y"]).assign(label=TOY_LABELS)
    arrays = {"x": TOY_X, "y": np.array(TOY_LABELS)}
    {
        "xlsx": lambda path: frame.to_excel(path, index=False),
        "parquet": frame.to_parquet,
        "npz": lambda path: np.savez(path, **arrays),
        "mat": lambda path: scipy.io.savemat(path, arrays),
    }[suffix](f"source.{suffix}")
    assert fit(f"--source=source.{suffix}") == clean
    assert predict(f"--input=source.{suffix}")["prediction"] == TOY_LABELS


@pytest.mark.parametrize(("encoding", "separator"), [("cp1252", ";"), ("utf-16", "\t")])
def test_excels_encodings_are_read_beside_utf8_and_the_output_is_utf8(clean, encoding, separator):
    source = TOY_CSV.replace(",a", ",à").replace("x", "größe").replace(",", separator)
    result = fit(source=source.encode(encoding), target=TARGET_CSV.replace("x", "größe"))
    assert result["prediction"] == ["à", "à", "b", "b"]


def test_a_bad_cell_is_placed():
    fit()
    for cell in ("#DIV/0!", "inf", "12 kg", "1.2.3"):
        place, target = "row 3, column 'y'", TARGET_CSV.replace("1.05,0.15", f"1.05,{cell}")
        assert f"source.csv, {place}" in refusal(fit, source=TOY_CSV.replace("0.1,a", f"{cell},a"))
        assert f"target.csv, {place}" in refusal(fit, target=target)
        assert f"new.csv, {place}" in refusal(predict, new=target)


def test_a_column_of_ids_is_copied_as_it_is_written(clean):
    ids = ["r1", "007", "=A1", "-1"]
    files = {
        "source": with_column(TOY_CSV, "id", ids),
        "target": with_column(TARGET_CSV, "id", ids),
    }
    expected = clean | {"id": ["r1", "007", "'=A1", "-1"]}
    for flags in ([], ["--ignore=id"]):
        assert fit(*flags, **files) == expected == predict(new=files["target"])


def test_errors_about_labels_name_the_file():
    assert "source.csv has only one class, 'a'" in refusal(fit, source=TOY_CSV.replace(",b", ",a"))
    assert "source.csv has no column 'kind'" in refusal(fit, "--label=kind")
    ids = "x,y,label\n" + "".join(f"0,0,{row}\n" for row in range(1001))
    assert "source.csv has 1,001 distinct labels" in refusal(fit, source=ids)


@pytest.mark.parametrize(("factor", "offset"), [(100, 0), (1, 1.7e9)])
def test_units_do_not_matter(clean, factor, offset):
    source, target = (
        pd.DataFrame(x * factor + offset, columns=["x", "y"]) for x in (TOY_X, TOY_X + 0.05)
    )
    source["label"] = TOY_LABELS
    result = fit(source=source.to_csv(index=False), target=target.to_csv(index=False))
    assert result["prediction"] == TOY_LABELS
    confidences = (np.array(one["confidence"], float) for one in (result, clean))
    np.testing.assert_allclose(*confidences, atol=1e-4)


def test_target_labels_measure_accuracy_and_never_reach_the_fit(clean):
    saved = set()
    for labels, accuracy, rows in [
        ("aabb", 100, 4),
        ("bbab", 25, 4),
        (["a", "", "new", ""], 50, 2),
    ]:
        target = with_column(TARGET_CSV, "label", labels)
        assert fit(target=target) == clean == predict(new=target)
        assert f"This model {accuracy}.0% No adaptation {accuracy}.0%" in report_text()
        assert f"Measured on {rows} target labels" in report_text()
        saved.add(Path("out/model/model.json").read_bytes())
    assert len(saved) == 1
    assert "target.csv has labels that the source lacks: 'new'" in report_text()
    assert "(not in the source) · 1 0.0%" in report_text()


def test_labels_of_two_types_are_matched():
    source = with_column(FEATURES_CSV, "kind", [-1, -1, 1, 1])
    target = with_column(TARGET_CSV, "kind", ["-1.0", "-1", "1.0", "1e0"])
    assert fit("--label=kind", source=source, target=target)["prediction"] == ["-1", "-1", "1", "1"]
    assert "Accuracy 100.0%" in report_text()
    assert shiftax.load("out/model").classes.tolist() == [-1, 1]


def test_a_target_equal_to_the_source_has_no_shift():
    fit(target=TOY_CSV)
    assert "No shift found. No feature stands out alone" in report_text()


def test_collapse_to_one_class_is_warned_of_once(capsys):
    fit("--method=source_only", target="x,y\n1,0\n2,0\n3,0\n4,0\n5,0\n6,0\n")
    warning = "Nearly every target row was predicted as one class (a: 6, b: 0)"
    assert capsys.readouterr().err.count(warning) == report_text().count(warning) == 1


def test_labels_stay_text():
    labels = ["=1+1", "=1+1", "<script>$\\bad$", "<script>$\\bad$"]
    source = with_column(FEATURES_CSV, "label", labels)
    expected = ["'=1+1", "'=1+1", *labels[2:]]
    assert fit(source=source, target=source)["prediction"] == expected == predict()["prediction"]
    assert "<script" not in Path("out/report.html").read_text(encoding="utf-8")
    assert labels[2] in report_text()


def test_the_smallest_target_gets_a_report():
    source = "x,label\n1,a\n1,a\n0,b\n0,b\n"
    assert fit("--method=source_only", source=source, target="x\n1\n")["prediction"] == ["a"]
    assert "The rows are too few to rule one out" in report_text()
