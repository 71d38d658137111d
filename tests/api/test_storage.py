import collections
import decimal
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import shiftax
from shiftax import ShiftaxError
from shiftax.model import migrations, serialization
from table_files import TOY_X

# Written in formats 1 to 4, with what each gave then. Add to them, but never write them again.
SAVED = sorted(path.parent for path in Path(__file__).parent.glob("saved_models/*/model.json"))


def toy(labels=(3, 3, 7, 7)):
    return shiftax.adapt(TOY_X, labels, TOY_X + 0.05, method="source_only")


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SAVED[0], tmp_path / "model")


@pytest.mark.filterwarnings("ignore::shiftax.ShiftaxWarning")
@pytest.mark.parametrize(
    "saved",
    [  # One of them downloads its encoder.
        pytest.param(path, id=path.name, marks=[pytest.mark.slow] * ("minilm" in path.name))
        for path in SAVED
    ],
)
def test_a_saved_model_predicts_as_it_did(saved):
    model, expected = shiftax.load(saved), json.loads((saved / "expected.json").read_text())
    rows, estimate = expected["rows"], model.estimate
    rows = pd.DataFrame(rows) if isinstance(rows[0], dict) else rows
    assert (estimate and [estimate.low, estimate.value, estimate.high]) == expected.get("estimate")
    assert len(model.rows_to_label(rows, 2)) == 2
    if model.classes is None:
        np.testing.assert_allclose(model.predict(rows), expected["numbers"], atol=1e-4)
        np.testing.assert_allclose(model.predict_interval(rows), expected["intervals"], atol=1e-4)
    else:
        assert repr(model.predict(rows).tolist()) == expected["predictions"]
        np.testing.assert_allclose(model.predict_proba(rows), expected["probabilities"], atol=1e-5)
    for domain in ("source", "target"):
        np.testing.assert_allclose(
            model.transform(rows, domain=domain), expected[domain], atol=1e-4
        )


def test_a_saved_model_of_a_recording_keeps_its_windows_groups_and_confidence():
    saved = SAVED[0].with_name("format_4_recording")
    model, expected = shiftax.load(saved), json.loads((saved / "expected.json").read_text())
    rows = pd.DataFrame(expected["rows"])
    windows = model.windows(rows)[["start", "end", "subject"]]
    assert windows.to_numpy().tolist() == [[0, 2, "g"], [2, 4, "g"], [4, 6, "g"]]
    assert model._group == "subject"
    assert model.drift(rows).expected.value == pytest.approx(expected["expected"], abs=1e-5)
    assert model._summary.confidence == pytest.approx(0.9998, abs=1e-5)


def test_the_saved_models_cover_every_part_and_key_of_the_format():
    """So no field can be added or renamed without a migration or a new saved model."""
    keys = collections.defaultdict(set)

    def note(part):
        for kind, content in part.items():
            keys[kind] |= set(content) if isinstance(content, dict) else set()
        return part

    for saved in SAVED:
        document = json.loads((saved / "model.json").read_bytes())
        arrays = dict(np.load(next(saved.glob("*.npz"))))
        model = migrations.upgraded(document["model"], document["format_version"], arrays)
        json.loads(json.dumps(model), object_hook=note)
    assert {"array", "tuple", "objects", "date", "datetime", "dict"} <= set(keys)
    # An ensemble is saved as its student. Only those of formats 1 and 2 are read.
    keys["ensemble"] |= {"class_factors", "label_free_part"}
    for kind in serialization._CLASSES:
        assert kind in keys and set(serialization._layout(kind)) <= keys[kind], (
            f"Save a model with a {kind}, as docs/architecture.md says."
        )


@pytest.mark.slow
def test_a_new_process_gets_the_same_predictions(tmp_path):
    model = toy(np.array([3, 3, 7, 7], np.int16))
    model.save(tmp_path)
    both = "(model.predict([[1, 0], [0, 1]]), model.predict_proba([[1, 0.4]]).tolist())"
    script = f"import shiftax, sys; model = shiftax.load(sys.argv[1]); print({both})"
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    assert printed.strip() == str(eval(both)) and "[3, 7], dtype=int16" in printed


def test_saving_replaces_the_model_and_nothing_else(folder):
    toy().save(folder)
    assert shiftax.load(folder).classes.tolist() == [3, 7]
    assert len(list(folder.glob("arrays-*"))) == 1 and (folder / "expected.json").exists()


def test_a_model_that_cannot_be_saved_leaves_the_earlier_one(folder):
    earlier = shiftax.load(folder).classes.tolist()
    with pytest.raises(ShiftaxError, match="is a Decimal, which cannot be saved"):
        toy([decimal.Decimal(n) for n in "1122"]).save(folder)
    assert shiftax.load(folder).classes.tolist() == earlier
    with pytest.raises(ShiftaxError, match="Cannot save"):
        toy().save(folder / "model.json")


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("model.json", lambda data: data[: len(data) // 2]),
        ("model.json", lambda data: b"[]"),
        ("model.json", lambda data: b"{}"),
        ("model.json", lambda data: b"\xff\xfe\x00"),
        ("model.json", lambda data: data.replace(b'"array": "1"', b'"array": "2"')),
        ("model.json", lambda data: data.replace(b"arrays-", b"absent-")),
        ("*.npz", lambda data: data[:-9]),
        ("*.npz", lambda data: data[:200] + bytes([data[200] ^ 1]) + data[201:]),
    ],
)
def test_damage_is_noticed(folder, pattern, damage):
    (path,) = folder.glob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ShiftaxError, match="is damaged"):
        shiftax.load(folder)


def test_changed_line_endings_are_no_damage(folder):
    path = folder / "model.json"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert shiftax.load(folder).ranking == shiftax.load(SAVED[0]).ranking


def test_a_newer_format_asks_for_an_upgrade(folder):
    (folder / "model.json").write_text(
        json.dumps({"format_version": serialization.FORMAT_VERSION + 1})
    )
    with pytest.raises(ShiftaxError, match=r"newer .* Upgrade shiftax"):
        shiftax.load(folder)
