import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from encoded_frames import encoded, table
from shiftax import ShiftaxError
from shiftax.data.encoding import categories, text
from shiftax.data.encoding.encoder import Encoder, medians

pytestmark = pytest.mark.filterwarnings("error")

X = np.random.default_rng(0).normal(size=(100, 3))


def sentences(count):
    random = np.random.default_rng(0)
    return [" ".join(random.choice([*"abcdefghijkl"], 8)) for _ in range(count)]


def test_numbers_pass_through_unchanged():
    result = encoded(X, X + 1)
    np.testing.assert_array_equal(result.source_x, X)
    np.testing.assert_array_equal(result.target_x, X + 1)
    assert result.source_weights.all() and result.target_weights.all()


def test_each_domain_fills_blanks_with_its_own_median():
    source, target = np.vstack([X, X + 5]), X + 10
    source[[0, 100], 0] = target[0, 0] = np.nan
    result = encoded(source, target, domains=np.repeat([0, 1], 100))
    filled = [*result.source_x[[0, 100], 0], result.target_x[0, 0]]
    np.testing.assert_allclose(filled, np.median(X[1:, 0]) + np.array([0, 5, 10]))
    assert "Filled 2 missing values in the source: 2 in 'feature 1'." in result.notes


def test_filled_numbers_are_marked():
    frame = pd.DataFrame({"kind": ["a", "b"] * 50, "size": X[:, 0], "weight": X[:, 1]})
    frame.loc[3, "weight"] = np.nan
    result = encoded(frame, frame)
    assert np.argwhere(result.encoder.blanks(result.target)).tolist() == [[3, 1]]


def test_a_column_that_is_all_missing_in_one_domain():
    gappy = X * [1, 1, np.nan]
    result = encoded(X, gappy)
    np.testing.assert_allclose(result.target_x[:, 2], np.median(X[:, 2]))
    assert "no values of 'feature 3' in the target" in result.warnings[0]
    result = encoded(gappy, X)
    np.testing.assert_array_equal(result.target_x, X[:, :2])
    assert "The source has no values in 'feature 3', which is left out." in result.notes
    with pytest.raises(ShiftaxError, match="nothing to learn from"):
        encoded(X * np.nan, X)


@pytest.mark.parametrize(("in_source", "in_target", "marked"), [(20, 30, 1), (20, 2, 0), (2, 2, 0)])
def test_blanks_are_marked_only_where_both_domains_have_them_alike(in_source, in_target, marked):
    source, target = X.copy(), X.copy()
    source[:in_source, 1] = target[:in_target, 1] = np.nan
    result = encoded(source, target)
    assert result.encoder.pieces[3:] == [(1, "missing")] * marked
    assert result.target_x[:, 3:].sum() == in_target * marked


def test_codes_for_missing_are_remembered():
    cells = {"a": [1, 3, "none", -999.9], "b": np.float32([0, 5, 7, -999.9]), "c": [0, 1, 2, 3]}
    result = encoded(cells, missing=["none", "-999.9", "b=0"])
    expected = [[1, 6, 0], [3, 5, 1], [2, 7, 2], [2, 6, 3]]
    assert result.source_x.tolist() == result.encoder(table(cells)).tolist() == expected


def test_categories_and_new_ones():
    source = {"colour": ["red", "red", "blue", "green"] * 2, "size": ["S", "L", "L", "L"] * 2}
    target = {"colour": ["RED", "pink", None] * 5, "size": ["S", "L", "XL"] * 5}
    result = encoded(source, target)
    assert result.encoder.pieces == [(0, "red"), (0, "blue"), (0, "green"), (1, "L")]
    mean = [0.5, 0.25, 0.25]
    assert result.target_x[:3].tolist() == [[1, 0, 0, 0], [*mean, 1], [*mean, 0.75]]
    assert "'colour' has a category that the source lacks or seldom has ('pink')" in str(
        result.notes
    )
    result = encoded(source, {"colour": ["red", "red"], "size": ["small", "large"]})
    assert "In 2 of 2 rows of the target, 'size'" in result.warnings[0]


def test_spellings_of_a_category_are_one_unless_the_user_says_otherwise():
    cells = {"c": ["cat", "cat", "Cat", "CAT ", "big dog", "big_dog"] * 2, "g": [*"aAbaAb"] * 2}
    result = encoded(cells)
    assert [part.known[:-1] for part in result.encoder.parts] == [
        ("cat", "big dog"),
        ("A", "a", "b"),
    ]
    assert "'Cat' as 'cat'" in str(result.notes) and "--as_is=c" in str(result.notes)
    assert len(encoded(cells, as_is=["c"]).encoder.parts[0].pieces) == 5


def test_numeric_codes_match_in_any_form():
    result = encoded(
        {"c": np.float32([0.1, 3, 7] * 2)}, {"c": ["0,1", "3.0", "7"]}, categories=["c"]
    )
    assert result.target_x.tolist() == result.source_x[:3].tolist() == np.eye(3).tolist()


def test_rare_categories_share_a_column_and_the_width_is_bounded():
    codes = np.concatenate([np.arange(3000) % 40, 40 + np.arange(1000) % 500])
    x = encoded({"c": [f"c{code}" for code in codes]}).source_x
    assert x.shape[1] == categories.MAX_WIDTH and (x.sum(axis=1) == 1).all()
    assert x.sum(axis=0).min() >= 50


def test_text_keeps_the_inner_products_of_tf_idf(monkeypatch):
    monkeypatch.setattr(text.projection, "ROWS_FOR_AN_AXIS", 1)
    monkeypatch.setattr(text.projection, "covered", lambda axes, _: axes)
    texts = sentences(40)
    x = encoded({"t": texts[:20]}, {"t": texts[20:]}).target_x
    options = {"analyzer": "char_wb", "ngram_range": (2, 4), "min_df": 2, "sublinear_tf": True}
    weights = TfidfVectorizer(**options).fit_transform(texts)[20:].toarray()
    np.testing.assert_allclose(x @ x.T, weights @ weights.T, atol=1e-5)


def test_the_components_of_a_text_vary_alike():
    deviations = encoded({"t": sentences(200)}).source_x.std(axis=0)
    assert deviations.max() < 3 * deviations.min()


def test_the_order_of_rows_and_the_size_of_pieces_do_not_matter():
    frame = pd.DataFrame({"n": X[:, 0], "c": [*"aabcd"] * 20, "t": sentences(100)})
    frame.loc[::7, "n"] = frame.loc[::9, "c"] = frame.loc[1::11, "t"] = None
    result, backwards = encoded(frame), encoded(frame[::-1])
    np.testing.assert_array_equal(result.source_x, backwards.source_x[::-1])
    for row in range(3):
        np.testing.assert_array_equal(
            result.encoder(table(frame[row:][:1]))[0], result.target_x[row]
        )


def test_a_model_without_an_encoder_refuses_blanks():
    with pytest.raises(ShiftaxError, match="row 1, column 'a': the value is missing"):
        Encoder(
            np.arange(1),
            *np.full((2, 1), np.nan),
            np.arange(0),
            code_limits=np.array([[-np.inf], [np.inf]]),
        )(table({"a": [1, None]}))


@pytest.mark.parametrize("rows", [60, 61])
def test_medians_pass_over_blanks_and_an_empty_column_takes_the_other_value(rows):
    random = np.random.default_rng(0)
    x = np.where(
        random.random((rows, 9)) < np.arange(9) / 20, np.nan, random.normal(size=(rows, 9))
    )
    x = np.c_[x, np.full(rows, np.nan)]
    before, wanted = x.copy(), np.nanmedian(x[:, :-1], axis=0)
    if rows % 2:  # A column without blanks hides its middle value.
        assert np.isnan(x).any(axis=0).tolist() == [False] + [True] * 9
        wanted[0] = np.sort(x[:, 0])[[29, 31]].mean()
    np.testing.assert_array_equal(medians(x, otherwise=None), [*wanted, np.nan])
    np.testing.assert_array_equal(medians(x, otherwise=np.full(10, 7.0)), [*wanted, 7])
    np.testing.assert_array_equal(x, before)
