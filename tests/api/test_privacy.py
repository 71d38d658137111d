"""Attempts to read rows back from a default model's arrays, and to complete them."""

import pickle

import numpy as np
import pandas as pd
import pytest

import shiftax
from shiftax.data.encoding import text
from shiftax.data.reading import tables
from shiftax.model.fitted import fingerprints
from shiftax.preprocessing import steps

pytestmark = pytest.mark.filterwarnings("ignore::shiftax.ShiftaxWarning")

COLUMNS = 3000


def saved_arrays(model, folder):
    model.save(folder)
    return [*np.load(next(folder.glob("*.npz"))).values()]


def subspaces(arrays, columns):
    """An orthonormal basis of each matrix that has a line for each column, and of all together."""
    found = [one if len(one) == columns else one.T for one in arrays if columns in one.shape]
    found = [one.reshape(columns, -1) for one in found if np.isfinite(one).all()]
    found = [one / (np.linalg.norm(one) or 1) for one in found]
    bases = []
    for matrix in [*(one for one in found if one.shape[1] > 2), np.hstack(found)]:
        vectors, strengths, _ = np.linalg.svd(matrix.astype(float), full_matrices=False)
        bases.append(vectors[:, strengths > 1e-6 * strengths[0]])
    return bases


def completed(basis, x):
    """The rows' odd columns, from their even ones."""
    return (basis[1::2] @ np.linalg.lstsq(basis[::2], x[:, ::2].T)[0]).T


def sparse_rows_read_back(basis, x):
    """A column that one row uses points to the row. A guess counts if it has 70% of the cells."""
    unit = basis / (np.linalg.norm(basis, axis=1, keepdims=True) + 1e-12)
    size, found = int(np.median(x.sum(axis=1))), set()
    for scores in basis @ basis.T, unit @ unit.T:
        guesses = np.argpartition(-scores, size, axis=1)[:, :size]
        found |= {*np.flatnonzero((x[:, guesses].sum(axis=2) >= 0.7 * size).any(axis=1))}
    return len(found)


def sparse_cells_completed(basis, x):
    """The mean share of a row's hidden cells that are among as many best guesses."""
    ranks = np.argsort(np.argsort(-completed(basis, x), axis=1), axis=1)
    hidden = x[:, 1::2]
    return np.sum(hidden * (ranks < hidden.sum(axis=1, keepdims=True))) / hidden.sum()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("count", "task"),
    [(60, "classes"), (20, "classes"), (60, "numbers"), (60, "unknown")],
)
def test_no_sparse_row_is_read_back_or_completed(count, task, tmp_path):
    random, y = np.random.default_rng(0), np.arange(2 * count) % 2
    x = (random.random((2 * count, COLUMNS)) < 0.01).astype(float)
    x[:, :10] = random.random((2 * count, 10)) < np.where(y, 0.9, 0.02)[:, None]
    labels = x[:, :10].sum(axis=1) + random.random(2 * count) if task == "numbers" else y
    options = {"unknown": 2} if task == "unknown" else {}
    if task == "unknown":
        x[:, 10:200] = x[:, 200:390] = 0
        x[y == 0, 10:200] = x[y == 1, 200:390] = 1
        x[-24:, :390], x[-24:, 390:580] = 0, 1
    model = shiftax.adapt(x[:count], labels[:count], x[count:], **options)
    shared = 580 if options else 10
    assert not options or (model.predict(x[-24:]) == 2).all()
    bases, own = subspaces(saved_arrays(model, tmp_path), COLUMNS), x[:, shared:]
    assert max(sparse_rows_read_back(one[shared:], own) for one in bases) == 0
    assert max(sparse_cells_completed(one[shared:], own) for one in bases) < 0.25
    (spanning,) = subspaces([own[:120].T], COLUMNS - shared)[:1]
    assert sparse_rows_read_back(spanning, own) and sparse_cells_completed(spanning, own[:9]) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("count", "columns", "classes"),
    [(60, 700, None), (60, 700, 2), (24, 700, 12), (25, 120, 2), (9, 120, 3)],
)
def test_no_spectrum_is_read_back_or_completed(count, columns, classes, tmp_path):
    random, y = np.random.default_rng(0), np.arange(3 * count) % (classes or 7)
    amounts = random.normal(size=(3 * count, 2)) * 0.3
    outlines = np.cos(np.outer([1, 2], np.linspace(0, 6, columns)))
    own = random.normal(size=(3 * count, columns))
    x = amounts @ outlines + 0.7 * random.normal(size=(30, columns))[y] + own
    labels = y if classes else y + amounts[:, 0]
    task = "classification" if classes else "regression"
    model = shiftax.adapt(x[:count], labels[:count], x[count : 2 * count], task=task)
    if classes:
        assert np.mean(model.predict(x[2 * count :]) == y[2 * count :]) > 0.9

    def explained(basis):
        """Of what is a row's own: the median share, and the greatest."""
        seen = slice(2 * count)
        guesses = completed(basis, (x - x[seen].mean(axis=0))[seen])
        shares = [
            np.corrcoef(*pair)[0, 1] ** 2 for pair in zip(guesses, own[seen, 1::2], strict=True)
        ]
        return np.array([np.median(shares), np.max(shares)])

    arrays = saved_arrays(model, tmp_path)
    found = np.max([*map(explained, subspaces(arrays, columns))], axis=0)
    assert (found < [0.25, 0.6]).all()
    assert explained(subspaces([x[: 2 * count].T], columns)[0])[0] > 0.5


@pytest.mark.slow
@pytest.mark.parametrize("columns", [25, 700])
def test_a_target_of_one_row_is_no_difference_of_saved_means(columns, tmp_path):
    x = np.random.default_rng(0).normal(size=(61, columns))
    model = shiftax.adapt(x[:60], x[:60, 0] * x[:60, 1] + x[:60, 2] ** 2, x[60:])
    mean, deviation = x[:60].mean(axis=0), x[:60].std(axis=0)
    for saved in saved_arrays(model, tmp_path):
        for guess in (saved - mean, saved * deviation) if saved.shape == (columns,) else ():
            assert not np.ptp(guess) or abs(np.corrcoef(guess, x[60] - mean)[0, 1]) < 0.7


def test_the_most_extreme_row_is_not_the_end_of_the_ranges(tmp_path):
    x = np.random.default_rng(0).normal(size=(600, 6))
    x[-1] = [4.1, 5.7, 4.4, 6.2, 5.3, 4.8]
    model = shiftax.adapt(x[:300], x[:300, 0] > 0, x[300:], method="source_only")
    summary = model._summary
    for line in *summary.ends, *summary.limits, *summary.fences:
        assert np.abs(line - x).max(axis=1).min() > 0.5


def test_the_units_of_skewed_columns_are_not_the_median_row():
    random = np.random.default_rng(0)
    x = np.exp(2 * random.normal(size=(21, 1)) + 0.001 * random.normal(size=(21, 50)))
    sample = steps.Sample(x, np.ones(21))
    ratios = steps.stabilise_variance(sample, sample).units / x
    assert (ratios.std(axis=1) / ratios.mean(axis=1)).min() > 1e-4


@pytest.mark.parametrize("count", [3, 21])
def test_the_fills_for_blanks_are_not_the_median_spectrum(count):
    random = np.random.default_rng(0)
    x = random.normal(size=(21 + count, 1)) + 0.001 * random.normal(size=(21 + count, 30))
    model = shiftax.adapt(x[:21], x[:21, 0] > 0, x[21:], method="source_only")
    for fill in model._encoder.source_fill, model._encoder.target_fill:
        assert np.abs(x - fill).max(axis=1).min() > 1e-3


def test_no_checksum_confirms_a_guess_at_a_labelled_row(tmp_path):
    x = np.random.default_rng(0).normal(size=(300, 6))
    given = [True] + [None] * 299
    model = shiftax.adapt(x, x[:, 0] > 0, x, method="source_only", target_y=given)
    checksum = fingerprints(x[:1])
    assert checksum in model._labelled and checksum.tobytes() not in pickle.dumps(model)
    assert not any(np.array_equal(one, checksum) for one in saved_arrays(model, tmp_path))


@pytest.mark.parametrize("count", [20, 60, 200])
def test_few_texts_are_not_completed_from_their_axes(count):
    random = np.random.default_rng(0)
    letters = random.choice([*"abcdefghijklmnopqrstuvwxyz"], (10 * count, 7))
    words = np.array(["".join(one) for one in letters])
    uses = np.array([random.choice(len(words), 20, replace=False) for _ in range(count)])

    def table(texts):
        return tables.from_frame(pd.DataFrame({"note": texts}), name="x", ignore=())

    texts = table([" ".join(one) for one in words[uses]])
    part = text.Text.fit(texts, texts, 0, text.Options({}, is_alone=True))
    vectors = part(table(words))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
    scores = part(table([" ".join(one) for one in words[uses[:, :10]]])) @ vectors.T
    np.put_along_axis(scores, uses[:, :10], -np.inf, axis=1)
    guesses = np.argsort(-scores, axis=1)[:, :10]
    found = np.mean([np.isin(*pair) for pair in zip(guesses, uses[:, 10:], strict=True)], axis=1)
    assert found.mean() < 0.18 and found.max() < 0.6
