"""Windows of a signal, through `adapt`, the estimators, the commands and suites."""

import json
import pickle

import jax
import numpy as np
import pandas as pd
import pytest
import scipy.io

import shiftax
from marks import slow_to_compile
from shiftax import ShiftaxError
from shiftax.cli.main import main
from shiftax.data.reading import tables
from shiftax.ensemble import combine, weights

PLAIN = {"method": "source_only"}
SMALL = combine("small", ["coral"])


def tones(seed, rows=90, gain=1.0):
    """The class is the first channel's frequency. The gain is on the second, which is noise."""
    random, y = np.random.default_rng(seed), np.arange(rows) % 3
    phases = (0.08 + 0.1 * y)[:, None] * np.arange(32) + random.random((rows, 1))
    x = random.normal(0, 0.3, (rows, 32, 2))
    x[..., 0] += np.sin(2 * np.pi * phases)
    return x * [1, gain], np.array(["low", "mid", "high"])[y]


(SOURCE, LABELS), (TARGET, TRUTH) = tones(0), tones(1, gain=4.0)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    page = tmp_path_factory.mktemp("signals") / "report.html"
    return shiftax.adapt(SOURCE, LABELS, TARGET, method=SMALL, report=page), page.read_text("utf-8")


@slow_to_compile
def test_an_ensemble_weighs_the_views_and_labels_new_windows(fitted):
    model, (new, truth) = fitted[0], tones(2, gain=4.0)
    assert np.mean(model.predict(new) == truth) > 0.95
    shares = pd.DataFrame(model.ranking).set_index("candidate").weight
    assert shares.filter(like="on the waveform").sum() < 0.05
    np.testing.assert_allclose(shares.sum(), 1)
    np.testing.assert_allclose(
        jax.jit(model.apply)(model.encode(new)), model.predict_proba(new), atol=1e-4
    )


@slow_to_compile
def test_the_report_names_the_channel_that_moved_and_draws_it(fitted):
    text = fitted[1].replace("&#39;", "'")
    assert "1 of 2 channels moved, most first: 'channel 2'" in text
    assert text.count('<figure class="wide">') == 2 * 4 and 'd=""' not in text


def test_a_saved_model_predicts_alike_and_holds_no_sample(fitted, tmp_path):
    model = fitted[0]
    model.save(tmp_path)
    for copy in shiftax.load(tmp_path), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(copy.predict_proba(TARGET), model.predict_proba(TARGET))
    (path,) = tmp_path.glob("*.npz")
    stored = np.concatenate([x.ravel() for x in np.load(path).values() if x.dtype.kind == "f"])
    samples = np.r_[SOURCE.ravel(), TARGET.ravel()].astype(np.float32)
    assert np.isin(samples, stored.astype(np.float32)).mean() < 0.01


def test_another_unit_is_refused_by_its_channel(fitted):
    with pytest.raises(ShiftaxError, match="relies on 'channel 1'"):
        fitted[0].predict(TARGET * [1000, 1])


def test_unequal_lengths_and_blanks_work_in_every_form(fitted):
    model, lengths = fitted[0], np.random.default_rng(0).integers(20, 33, len(TARGET))
    padded = np.where(np.arange(32)[:, None] < lengths[:, None, None], TARGET, np.nan)
    padded[::3, 5] = np.nan
    expected = model.predict_proba(padded)
    assert np.mean(model.classes[expected.argmax(axis=1)] == TRUTH) > 0.9
    listed = [window[:length] for window, length in zip(padded, lengths, strict=True)]
    for form in (
        listed,
        pd.Series(listed),
        np.ma.masked_invalid(padded),
        [window.tolist() for window in listed],
    ):
        np.testing.assert_array_equal(model.predict_proba(form), expected)


@slow_to_compile
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_rounding_in_normalised_or_constant_channels_is_no_variation(dtype):
    def normalised(x):
        x = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
        return np.dstack([x, np.full(x.shape[:2], 9.81)])[:, :, ::-1]

    source, target = normalised(SOURCE[:, :30]), normalised(TARGET[:, :30])
    for fitted_to in target, target.astype(dtype):
        model = shiftax.adapt(source, LABELS, fitted_to, **PLAIN)
        assert np.mean(model.predict(target.astype(dtype)) == TRUTH) > 0.95


def test_a_code_for_missing_among_the_samples_is_blank():
    coded, blank = SOURCE.copy(), SOURCE.copy()
    coded[::4, 7, 0], blank[::4, 7, 0] = -999, np.nan
    found, expected = (shiftax.adapt(x, LABELS, TARGET, **PLAIN) for x in (coded, blank))
    np.testing.assert_array_equal(found.predict_proba(TARGET), expected.predict_proba(TARGET))
    assert "Read as missing: '-999' in 'channel 1'" in " ".join(found.notes)
    with pytest.warns(shiftax.ShiftaxWarning, match="Read as missing"):
        np.testing.assert_array_equal(expected.encode(coded), expected.encode(blank))


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        (SOURCE, TARGET[..., :1], "has 1 channels, and the source 2"),
        (SOURCE.swapaxes(1, 2), TARGET, "source_x has 32 channels and only 2 samples.*swapped"),
        (SOURCE, TARGET.swapaxes(1, 2), "target_x .* axes look swapped"),
        (SOURCE, TARGET.reshape(90, -1), "target_x is a table, and the source holds windows"),
        (SOURCE, TARGET[0], "target_x is a table, and the source holds windows"),
        (SOURCE[:, 0], TARGET, "target_x holds windows of a signal, and the source is a table"),
        (SOURCE, [TARGET[0], TARGET[1, :, :1]], r"window 2 has the shape \(32, 1\)"),
        (SOURCE, TARGET + np.array([0, np.inf]), "window 1 .* infinite in channel 2"),
        (SOURCE, TARGET * 1j, "must hold real numbers"),
        (SOURCE, np.broadcast_to(0.0, (9, 10**6, 2)), "250,000 values in a window"),
    ],
)
def test_mistakes_are_named(source, target, message):
    with pytest.raises(ShiftaxError, match=message):
        shiftax.adapt(source, LABELS, target, **PLAIN)


@slow_to_compile
def test_the_estimators_take_windows_for_classes_and_numbers():
    same, truth = tones(3)
    assert shiftax.AdaptedClassifier(**PLAIN).fit(SOURCE, LABELS, same).score(same, truth) > 0.95
    sizes = np.random.default_rng(0).uniform(1, 3, (2, 90))
    source, target = SOURCE * sizes[0, :, None, None], same * sizes[1, :, None, None]
    model = shiftax.AdaptedRegressor(SMALL).fit(source, sizes[0], target)
    assert model.score(target, sizes[1]) > 0.8


def test_a_model_is_saved_when_one_views_linear_member_has_all_the_weight(monkeypatch, tmp_path):
    monkeypatch.setattr(weights, "by_stacking", lambda members, _: np.eye(len(members))[0])
    shiftax.adapt(SOURCE, LABELS, SOURCE, method=combine("a", ["source_only"])).save(tmp_path)
    assert np.mean(shiftax.load(tmp_path).predict(SOURCE) == LABELS) > 0.95


def test_every_format_gives_the_same_windows(tmp_path):
    cells = np.empty((90, 1), object)
    cells[:, 0] = [*SOURCE]
    np.save(tmp_path / "a.npy", SOURCE)
    np.savez(tmp_path / "a.npz", X=SOURCE, y=LABELS)
    scipy.io.savemat(tmp_path / "a.mat", {"data": SOURCE, "labels": np.arange(90.0)})
    scipy.io.savemat(tmp_path / "cells.mat", {"data": cells, "labels": np.arange(90.0)})
    for path in tmp_path.iterdir():
        found = tables.read_table(path, label="label").windows
        np.testing.assert_array_equal(found.padded(32), SOURCE)
    scipy.io.savemat(tmp_path / "a.mat", {"x": SOURCE.transpose(1, 2, 0), "y": np.arange(90.0)})
    with pytest.raises(ShiftaxError, match="and 90 labels, so its axes look swapped"):
        tables.read_table(tmp_path / "a.mat", label="label")


@slow_to_compile
def test_the_commands_fit_learn_labels_and_predict(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    target = tones(3)[0]
    target[4] = np.nan
    np.savez("source.npz", x=SOURCE, y=LABELS)
    np.save("target.npy", target)
    fit = ["fit", "--source=source.npz", "--target=target.npy", "--workdir=out", "--method=coral"]
    main(fit)
    filled = pd.read_csv("out/to_label.csv")
    filled.assign(label=TRUTH[filled.target_row - 1]).to_csv("filled.csv", index=False)
    main([*fit, "--target_labels=filled.csv", "--ignore=channel 2"])
    assert "labels of 20 of the target's rows" in " ".join(capsys.readouterr().out.split())
    main(["predict", "--model=out/model", "--input=target.npy", "--output=new.csv"])
    predicted = pd.read_csv("new.csv").prediction
    assert predicted.isna().tolist() == [row == 4 for row in range(90)]
    assert np.mean(predicted == TRUTH) > 0.95


@slow_to_compile
def test_a_suite_gives_networks_raw_windows_and_other_methods_features(tmp_path):
    (tmp_path / "suite").mkdir()
    for name, (x, y) in {"a": tones(0), "b": tones(1), "c": tones(2)}.items():
        np.savez(tmp_path / "suite" / name, x=x[:, : 30 if name == "c" else 32], y=y)
    (tmp_path / "index.json").write_text(json.dumps({"suite": {"tasks": ["a->b->c"]}}))
    settings = f"suites={tmp_path / 'suite'}", "methods=dan,self_training", "seeds=0", "steps=60"
    flags = [f"--config.{setting}" for setting in settings]
    main(["run", "--config=signals", *flags, f"--workdir={tmp_path / 'run'}"])
    results = pd.read_csv(tmp_path / "run/results.csv").set_index("method")
    assert results.classifier["dan"] == "network" and (results.accuracy > 90).all()


@pytest.mark.slow
def test_bearing_faults_are_found_at_another_load(benchmark_data):
    folder = benchmark_data("signals") / "signals/cwru_vibration"
    source, target = (np.load(folder / f"load{load}hp.npz") for load in (2, 0))
    model = shiftax.adapt(source["x"], source["y"], target["x"][::2])
    assert np.mean(model.predict(target["x"][1::2]) == target["y"][1::2]) > 0.94
