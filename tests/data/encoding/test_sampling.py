"""Windows that were recorded or stored differently in the two domains."""

import tracemalloc

import numpy as np
import pytest

import shiftax
from shiftax import ShiftaxError
from shiftax.cli.main import main
from shiftax.data.encoding.domains import encode
from shiftax.data.encoding.looks import Declared
from shiftax.data.reading.sampling import Sampling
from shiftax.data.reading.tables import from_frame, read_table
from shiftax.data.reading.tabular import windows

LABELS = np.arange(60) % 3


def tones(seed, lengths=(32, 32), rate=1.0):
    """The class is the frequency. `lengths` bound the duration, in samples at rate 1."""
    random = np.random.default_rng(seed)
    times = [np.arange(0, n, 1 / rate) for n in random.integers(*lengths, 60, endpoint=True)]
    return [
        random.normal(np.sin((0.5 + 0.6 * y) * time + 7 * random.random()), 0.2)[:, None]
        for y, time in zip(LABELS, times, strict=True)
    ]


def with_zeros(x, before=False):
    return [np.pad(one, ((32 - len(one), 0)[:: 1 if before else -1], (0, 0))) for one in x]


def tables(source, target):
    return from_frame(source, name="source"), from_frame(target, name="target")


def sampling(source, target, resample=None, as_is=False):
    return Sampling.fit(*tables(source, target), resample=resample, as_is=as_is)


def accuracy(source, target, resample=None):
    """Of the class whose frequency is nearest to each window's strongest, at the source's rate."""
    fitted, given = sampling(source, target, resample), tables(source, target)
    peaks = []
    for table, domain in zip(given, ("source", "target"), strict=True):
        x = np.nan_to_num(fitted(table, domain).padded(256)[..., 0])
        peaks.append(np.abs(np.fft.rfft(x)).argmax(axis=1))
    centres = np.median(peaks[0].reshape(-1, 3), axis=0)
    return np.mean(np.abs(peaks[1][:, None] - centres).argmin(axis=1) == LABELS)


@pytest.mark.parametrize(("lengths", "rate"), [((32, 32), 2), ((32, 32), 0.78), ((24, 32), 2)])
def test_another_rate_is_asked_about_and_then_resampled(lengths, rate):
    source, target = tones(0, lengths), tones(1, lengths, rate)
    with pytest.raises(ShiftaxError, match=r"(?s)samples.*resample=True.*resample=False"):
        accuracy(source, target)
    assert accuracy(source, target, resample=True) > 0.95


def test_longer_windows_at_the_same_rate_are_not_resampled():
    source, target = tones(0), tones(1, (64, 64))
    assert accuracy(source, target, resample=False) > 0.95
    assert accuracy(source, target, resample=True) < 0.7


@pytest.mark.parametrize(
    ("source", "target"),
    [((12, 60), (20, 90)), ((32, 32), (10, 24)), ((10, 24), (32, 32)), ((32, 32), (30, 30))],
)
def test_natural_lengths_raise_no_question_in_any_batch(source, target):
    fitted, new = sampling(tones(0, source), tones(1, target)), tones(2, target)
    for size in (1, 20, 60):
        for start in range(0, 60, size):
            batch = new[start : start + size]
            assert fitted(from_frame(batch, name="x")).lengths.tolist() == [*map(len, batch)]


@pytest.mark.parametrize("before", [False, True])
@pytest.mark.parametrize("padded", [0, 1])
def test_zeros_that_pad_one_domain_are_asked_about_and_then_cut_off(padded, before):
    clean = [tones(0, (17, 32)), tones(1, (17, 32))]
    given = [with_zeros(x, before) if at == padded else x for at, x in enumerate(clean)]
    name = ("source", "target")[padded]
    with pytest.raises(ShiftaxError, match=f"(?s)of {name} start or end.*missing=0.*as_is="):
        encode(*tables(*given))
    found = encode(*tables(*given), declared=Declared(missing=["0"]))
    expected = encode(*tables(*clean))
    np.testing.assert_array_equal(found.source_x, expected.source_x)
    np.testing.assert_array_equal(found.target_x, expected.target_x)
    kept = encode(*tables(*given), declared=Declared(as_is=["channel 1"]))
    assert set((kept.source, kept.target)[padded].windows.lengths) == {32}


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (with_zeros(tones(0, (17, 32))), with_zeros(tones(1, (17, 32)))),
        (tones(0), [x * (y > 0) for x, y in zip(tones(1), LABELS, strict=True)]),
        (tones(0), np.random.default_rng(0).poisson(0.2, (60, 32, 1))),
    ],
    ids=["in both domains", "a class at rest", "counts of rare events"],
)
def test_other_zeros_raise_no_question_and_stay(source, target):
    assert set(sampling(source, target)(from_frame(target, name="x")).lengths) == {32}


@pytest.mark.slow
def test_a_saved_model_resamples_new_windows_and_refuses_unlike_ones(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    free = shiftax.adapt(tones(0), LABELS, tones(1, (64, 64)), method="source_only", resample=False)
    assert np.mean(free.predict(tones(2, (50, 50))) == LABELS) > 0.95
    np.savez("source.npz", x=tones(0), y=LABELS)
    np.save("target.npy", tones(1, rate=2))
    paths = "--source=source.npz", "--target=target.npy", "--workdir=out"
    main(["fit", *paths, "--method=source_only", "--resample"])
    model, new = shiftax.load("out/model"), np.array(tones(2, rate=2))
    assert np.mean(model.predict(new) == LABELS) > 0.95
    assert model.predict(new[:1, :50]) == LABELS[0]
    for unlike in tones(2), tones(2)[:1], tones(2, rate=2.5):
        with pytest.raises(ShiftaxError, match="samples, and those of the fitted target 64"):
            model.predict(unlike)
    new[:, 40:] = 0
    for padded in new, new[:1]:
        with pytest.raises(ShiftaxError, match="start or end in a run of zeros"):
            model.predict(padded)


def test_a_target_of_blank_windows_is_named():
    with pytest.raises(ShiftaxError, match="target has no value in any feature"):
        encode(*tables(tones(0), np.full((5, 32, 1), np.nan)))


def test_resampling_keeps_a_constant_channel_and_bridges_blanks():
    x = np.dstack([np.full((2, 48), 9.81), np.tile(np.sin(np.arange(48) / 6), (2, 1))])
    x[0, 20], x[1, :, 1] = np.nan, np.nan
    found = Sampling(ratio=1.5)(from_frame(x, name="x")).padded(32)
    assert (found[..., 0] == 9.81).all() and np.isnan(found[1, :, 1]).all()
    np.testing.assert_allclose(found[0, 4:-4, 1], np.sin(np.arange(4, 28) / 4), atol=0.02)


def test_windows_are_cut_at_both_ends_and_taken_by_row():
    x = np.array([[np.nan, 1, np.nan, 2], [np.nan] * 4, [3, 4, np.nan, np.nan]])[..., None]
    found = windows.checked("x", x)[np.array([2, 1, 0])]
    np.testing.assert_array_equal(found.samples[:, 0], [3, 4, 1, np.nan, 2])
    np.testing.assert_allclose(found.levels()[:, 0], [3.54, np.nan, 1.58])


@pytest.mark.slow
@pytest.mark.parametrize("long", [0, 1])
def test_memory_is_in_proportion_to_the_samples(long):
    domains = [tones(0) * 10, tones(1) * 10]
    domains[long][0] = np.random.default_rng(0).normal(size=(32_000, 1))
    encode(*tables(*domains))  # It compiles.
    tracemalloc.start()
    encode(*tables(*domains))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 600 * 32_000 * 8 / 3  # A third of one domain, filled up to the longest.


@pytest.mark.slow
@pytest.mark.parametrize("suite", ["cwru_vibration", "ecg_beats", "hapt_inertial"])
def test_the_suites_raise_no_question(benchmark_data, suite):
    paths = sorted((benchmark_data("signals") / "signals" / suite).glob("*.npz"))
    domains = [read_table(path, label="label") for path in paths]
    for source, target in zip(domains, [*domains[1:], domains[0]], strict=True):
        fitted = Sampling.fit(source, target.take(slice(100)), resample=None, as_is=False)
        for row in range(100, len(target)):
            assert fitted(target.take(slice(row, row + 1))).lengths == target.windows.lengths[row]
