"""A table of samples is cut into windows, whatever its clock looks like."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import shiftax
from marks import slow_to_compile
from shiftax.data.encoding import recordings
from shiftax.data.encoding.looks import Declared
from shiftax.data.encoding.preparing import prepare
from shiftax.data.reading import tables
from shiftax.diagnostics import validation
from toy_commands import fit, predict, report_text


def recording(seed=0, rate=16, seconds=120):
    """A slow tone and a fast one, which take turns every 20 seconds."""
    time = np.arange(rate * seconds) / rate
    is_fast = time // 20 % 2 > 0
    noise = np.random.default_rng(seed).normal(0, 0.05, (2, len(time)))
    x = np.sin(2 * np.pi * time * np.where(is_fast, 3, 1)) + noise[0]
    return pd.DataFrame(
        {"t": time, "x": x, "y": noise[1], "label": np.where(is_fast, "fast", "slow")}
    )


def table(frame):
    return tables.from_frame(frame, name="x", label="label")


def cut(source, target=None, time="t", window=2, **declared):
    target = source if target is None else target
    return recordings.cut_both(
        table(source),
        table(target),
        time=time,
        window=window,
        keys=(),
        declared=Declared(**declared),
    )


@pytest.mark.parametrize(("time", "window", "step"), [("t", 2, 2), (None, 32, 32)])
def test_the_windows_are_those_cut_by_hand(time, window, step):
    frame = recording()[:-5].assign(t=lambda frame: frame.t.round(2))
    source, _ = cut(frame, time=time, window=window)
    assert source.columns == ("x", "y")
    np.testing.assert_array_equal(source.windows.samples, frame[["x", "y"]][: 59 * 32])
    assert source.labels.tolist() == frame.label[: 59 * 32 : 32].tolist()
    assert source.carried.start.tolist() == [*range(0, 59 * step, step)]
    assert (source.carried.end - source.carried.start == step).all()


@pytest.mark.parametrize(
    "clock",
    [
        lambda t: pd.Timestamp("2024-01-12 23:59") + t,
        lambda t: (pd.Timestamp("2024-01-12 23:59") + t).dt.strftime("%Y-%m-%dT%H:%M:%S.%f+02:00"),
        lambda t: (pd.Timestamp("2024-01-12 23:59") + t).dt.strftime("%d.%m.%Y %H:%M:%S,%f"),
        lambda t: (pd.Timestamp("2024-01-12 23:59") + t).dt.strftime("%m/%d/%Y %H:%M:%S.%f"),
        lambda t: (pd.Timestamp("2024-01-12 10:00") + t).dt.strftime("%H:%M:%S.%f"),
        lambda t: t,
        lambda t: 1.7e9 + t.dt.total_seconds(),
        lambda t: t.dt.total_seconds() // 1,
    ],
    ids=[
        "dates",
        "offset",
        "day first",
        "month first",
        "time of day",
        "durations",
        "unix",
        "coarse",
    ],
)
def test_any_clock_gives_the_same_windows(clock):
    frame = recording()
    source, _ = cut(frame.assign(t=clock(pd.to_timedelta(frame.t, unit="s"))))
    np.testing.assert_array_equal(source.windows.samples, frame[["x", "y"]])
    assert (source.windows.lengths == 32).all()


@pytest.mark.parametrize("kind", ["pause", "restart", "id", "alternating ids", "no clock"])
def test_no_window_spans_a_gap_or_two_recordings(kind):
    first, second = recording(0, seconds=21).assign(y=0.0), recording(1, seconds=21).assign(y=1.0)
    second.t += {"pause": 22, "id": 21}.get(kind, 0)
    frame = pd.concat([first, second], ignore_index=True)
    if kind not in ("pause", "restart"):
        frame["device_id"] = frame.y + 7
    if kind in ("alternating ids", "no clock"):
        frame = frame.sort_values("t", kind="stable")
    source, _ = (
        cut(frame.drop(columns="t"), time=None, window=32) if kind == "no clock" else cut(frame)
    )
    assert source.columns == ("x", "y") and len(source) == 20
    assert not np.ptp(source.windows.padded(32)[..., 1], axis=1).any()


def test_samples_out_of_turn_are_sorted():
    frame, order = recording(), np.arange(1920)
    order[40::40], order[41::40] = order[41::40].copy(), order[40::40].copy()
    source, _ = cut(frame.iloc[order])
    np.testing.assert_array_equal(source.windows.samples, frame[["x", "y"]])


@pytest.mark.parametrize("cause", ["gaps", "blank times", None])
def test_samples_in_no_window_are_counted_in_a_warning(cause):
    frame = recording()[:-9]
    if cause == "gaps":
        frame = frame[(frame.t < 20) | (frame.t % 1.8 > 0.3)]
    elif cause:
        frame = frame.assign(t=frame.t.where(frame.t < 60))
    assert ["in no window" in one for one in cut(frame)[0].warnings] == [True] * bool(cause)


def test_sensors_that_share_their_times_are_apart_but_a_remark_splits_nothing():
    both = pd.concat([recording(0).assign(unit="A"), recording(1).assign(unit="B")])
    source, _ = cut(both.sort_values("t", kind="stable"))
    np.testing.assert_array_equal(source.windows.samples, both[["x", "y"]])
    coarse = recording().assign(t=lambda frame: frame.t // 1, remark=["ok", "weak"] * 960)
    assert cut(coarse)[0].windows.lengths.tolist() == [32] * 60


def test_an_offset_may_change_but_not_be_absent_from_some_times():
    frame = recording()
    utc = pd.Timestamp("2024-03-31 00:59") + pd.to_timedelta(frame.t, unit="s")
    hours = np.where(frame.t < 60, 1, 2)
    local = (utc + pd.to_timedelta(hours, unit="h")).dt.strftime("%Y-%m-%d %H:%M:%S.%f")
    stamps = local + [f"+0{hour}" for hour in hours]
    assert len(cut(frame.assign(t=stamps))[0]) == 60
    with pytest.raises(shiftax.ShiftaxError, match="not a date like the others"):
        cut(frame.assign(t=stamps.where(frame.t > 60, local)))


@pytest.mark.parametrize("classes", [np.array(["a", "b", "c"]), np.arange(3)])
def test_a_window_has_its_commonest_label_and_not_the_one_in_between(classes):
    frame = recording().assign(label=np.tile(classes.repeat([14, 3, 15]), 60))
    assert {*cut(frame)[0].labels} == {classes[2]}
    assert cut(frame.assign(label=frame.t))[0].labels[:2].tolist() == [1, 3]


def test_what_is_declared_holds_before_the_cut():
    frame = recording().astype({"x": object}).assign(warmth=np.arange(1920) ** 1.1)
    frame.loc[5, "x"] = "ERR"
    source, _ = cut(frame, missing=["ERR", "label=?"], numbers=["warmth"])
    assert source.columns == ("x", "y", "warmth") and np.isnan(source.windows.samples[5, 0])


def test_resampling_does_not_smear_a_code():
    fast = recording(rate=32)
    fast.loc[100, "x"] = -999
    assert np.nanmin(cut(recording(), fast)[1].windows.samples) > -2


def test_dates_are_a_clock_and_patients_in_order_are_no_recording():
    frame = recording()
    stamps = (pd.Timestamp("2024-01-12") + pd.to_timedelta(frame.t, unit="s")).astype(str)
    assert "time='t'" in recordings.hint(table(frame.assign(t=stamps, x=frame.y)))[0]
    traits = np.random.default_rng(0).normal(size=(192, 2)).repeat(10, axis=0)
    people = pd.DataFrame(traits, columns=["a", "b"]).assign(patient_id=np.arange(1920) // 10)
    assert not recordings.hint(table(people.assign(label=np.arange(1920) // 960)))


def test_a_lost_sample_is_no_gap_and_unlabelled_stretches_are_dropped():
    frame = recording().drop(range(7, 1900, 50))
    frame.loc[frame.t >= 100, "label"] = None
    source, target = cut(frame)
    assert (len(source), len(target)) == (50, 60)


@pytest.mark.parametrize("rates", [(16, 40), (40, 16)])
def test_the_faster_domain_is_brought_to_the_slower_rate(rates):
    source, target = cut(*(recording(rate=rate) for rate in rates))
    assert {*source.windows.lengths, *target.windows.lengths} == {32}
    assert np.abs(source.windows.samples - target.windows.samples)[:, 0].mean() < 0.1


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda frame: frame.sample(frac=1, random_state=0), {}, "Sort it by time"),
        (lambda frame: frame[::-1], {}, "Sort it by time"),
        (lambda frame: frame, {"window": 500}, "no whole window of 500"),
        (lambda frame: frame.assign(t=1000 * frame.t), {}, "fit with a longer window"),
        (lambda frame: frame, {"time": "when"}, "names 'when'"),
        (lambda frame: frame, {"window": None}, "time needs window"),
        (lambda frame: frame, {"window": "2s"}, "a number above 0"),
        (lambda frame: frame.assign(x=[*frame.x[1:], "ERR"]), {}, "'ERR' is not a finite number"),
    ],
)
def test_mistakes_are_explained(change, options, message):
    frame = change(recording())
    x = frame.drop(columns="label")
    with pytest.raises(shiftax.ShiftaxError, match=message):
        shiftax.adapt(x, frame.label, x, **{"time": "t", "window": 2} | options)


@slow_to_compile
def test_folds_are_blocks_of_time_with_gaps_and_with_every_class():
    frame = recording()
    frame.loc[frame.t.between(50, 54, "left"), "label"] = "rare"
    problem = prepare(*cut(frame)).problem
    assert ((problem.source_folds == validation.HELD_OUT).sum(axis=1) == 1).all()
    for roles in problem.source_folds.T:
        trains, held = (
            np.flatnonzero(roles == one) for one in (validation.TRAINS, validation.HELD_OUT)
        )
        assert len(set(problem.source_y[trains])) == 3
        common = trains[problem.source_y[trains] != 1]
        assert np.abs(common[:, None] - held).min() > 1 and np.sum(np.diff(held) > 1) <= 3


def test_only_a_recording_is_told_of_the_flags():
    frame = recording()
    assert "time='t', window=LENGTH" in recordings.hint(table(frame))[0]
    assert "window=ROWS" in recordings.hint(table(recording(rate=64).drop(columns=["t", "y"])))[0]
    shuffled = frame.sample(frac=1, random_state=0)
    assert not recordings.hint(table(shuffled))
    by_label = shuffled.drop(columns="t").sort_values("label", kind="stable")
    assert not recordings.hint(table(by_label.assign(row=range(len(frame)))))


@pytest.mark.slow
def test_adapt_takes_samples_and_gives_a_row_for_each_window(tmp_path):
    source, target = recording(), recording(1)
    y, truth = source.pop("label"), target.pop("label")
    known = truth.where(target.t < 4)
    options = {"target_y": known, "sample_weight": np.ones(len(y)), "method": "source_only"}
    shiftax.adapt(source, y, target, time="t", window=2, **options).save(tmp_path)
    model, faster = shiftax.load(tmp_path), recording(2, rate=48).drop(columns="label")
    assert "labels of 2 of the target's rows" in " ".join(model.notes)
    assert model.columns == ("x", "y") and model.windows(faster).start.tolist() == [
        *range(0, 120, 2)
    ]
    assert np.mean(model.predict(faster, allow_drift=True) == truth[::32]) > 0.95


@pytest.mark.slow
def test_the_commands_give_times_and_pictures_and_take_labels_back(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"source": recording().to_csv(index=False), "target": recording(1).to_csv(index=False)}
    flags = "--time=t", "--window=2", "--method=source_only"
    written = fit(*flags, **files)
    assert written["start"][:2] == ["0", "2"] and written["end"][:2] == ["2", "4"]
    assert predict(new=files["target"]) == written

    asked = pd.read_csv("out/to_label.csv")
    assert [*asked] == ["target_row", "label", "start", "end", "x", "y"]
    for row in asked.itertuples():
        assert f"Row {row.target_row}: {row.start} to {row.end}" in report_text()
    assert Path("out/report.html").read_text("utf-8").count('aria-label="Row ') == 20
    asked.assign(label=np.where(asked.start // 20 % 2, "fast", "slow")).to_csv("a.csv", index=False)
    fit(*flags, "--target_labels=a.csv", **files)
    assert "labels of 20 of the target's rows" in report_text()
