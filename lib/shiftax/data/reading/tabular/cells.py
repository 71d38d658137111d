"""Checks a block's cells, and turns them into features and labels.

Each cell of a feature is a number, a word or missing. It is missing if it is blank or masked, or is
``?``, ``NA``, ``N/A``, ``n/a``, ``#N/A``, ``<NA>``, ``NaN``, ``nan``, ``NAN``, ``null``, ``Null``
or ``NULL``. A value of a duration type is its number of seconds. An infinite value is a word, which
a column of numbers refuses.

Labels are kept as they were given, less any padding, so ``007``, ``NA``, ``1.0`` and ``True`` stay
as written. A text column of plain integers becomes integers. A spreadsheet's error, such as
``#DIV/0!``, is no label.
"""

import copy
import datetime
import decimal
import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shiftax.data.reading.tabular.limits import MAX_LABEL_LENGTH
from shiftax.data.reading.tabular.numerals import PAIR, NumeralReader, matches
from shiftax.data.reading.tabular.sheet import Sheet

MISSING = ("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "null", "Null", "NULL")

_STARTS_AS_NUMBER = r"^[-+−.,(]*\d"
_UNDECIDED = re.compile(r"\W?\d{1,3}[.,]\d{1,3}\W?")
_LONGER_LIST = re.compile(r"\d\d?(,\d\d?){2,}")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|(DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC)!)")


def features(
    sheet: Sheet, block: pd.DataFrame, columns: list[int], numerals: NumeralReader
) -> tuple[np.ndarray, dict[int, np.ndarray], np.ndarray]:
    """The columns as `Table.x`, `Table.words` and `Table.padded` hold them.

    A cell whose reading depends on later blocks is a word, until the table is `settled`.
    """
    # Each call to pandas counts when a single row is predicted, so needless ones are skipped.
    kinds = [dtype.kind for dtype in block.dtypes.to_numpy()[columns]]
    is_numeric, places = np.array([kind in "biufm" for kind in kinds], bool), np.array(columns, int)
    x, words = np.empty((len(block), len(columns))), {}
    padded = np.zeros(x.shape, np.uint8)
    if is_numeric.any():
        is_whole = is_numeric.all() and list(columns) == list(range(block.shape[1]))
        numeric = block if is_whole else block.iloc[:, places[is_numeric]]
        if "m" in kinds:  # A duration is a number.
            numeric = numeric.apply(lambda x: x.dt.total_seconds() if x.dtype.kind == "m" else x)
        x[:, is_numeric] = numeric.to_numpy(np.float64, na_value=np.nan)
    if len(others := np.flatnonzero(~is_numeric)):
        if sheet.is_text:  # Its strings lie in memory row by row, and are read far faster so.
            text = block.to_numpy(object).take(places[others], axis=1)
            if (is_absent := pd.isna(text)).any():
                row, column = np.argwhere(is_absent)[0]
                cause = "the row ends before this column. Look for a lost separator, or remove it."
                raise sheet.cell_error(block.index[row], columns[others[column]], cause)
        else:
            values = block.iloc[:, places[others]].to_numpy(object)
            text = np.where(pd.isna(values), "", np.frompyfunc(_text, 1, 1)(values))
            numerals.note_points(x[:, is_numeric])
        x[:, others], found, padded[:, others] = _numbers_and_words(text, numerals)
        words = {int(others[column]): values for column, values in found.items()}
    is_infinite = np.isinf(x)  # Such a cell is a word, which a column of numbers refuses.
    for column in np.flatnonzero(is_infinite.any(axis=0)).tolist():
        rows = is_infinite[:, column]
        written = block.iloc[rows, columns[column]]
        words.setdefault(column, np.full(len(x), None))[rows] = [*map(str, written)]
        x[rows, column] = np.nan
    return x, words, padded


def settled(
    x: np.ndarray, words: Mapping[int, np.ndarray], numerals: NumeralReader, *, is_to_fit: bool
) -> dict[int, np.ndarray]:
    """Moves into `x` the words that all blocks together show to be numbers, and gives the rest.

    New rows may be too few to show that 2,7 is a number, so there it is one, and a column of
    categories recognises it by `pair_as_number`.
    """
    rest, beside_points = {}, is_to_fit and numerals.has_only_points
    for column, cells in words.items():
        codes, distinct = pd.factorize(cells)
        if undecided := [at for at, word in enumerate(distinct) if _UNDECIDED.fullmatch(word)]:
            numbers = np.full(len(distinct) + 1, np.nan)
            if not _may_be_choices(distinct, x[:, column], beside_points):
                numbers[undecided] = copy.deepcopy(numerals).read(distinct[undecided])
            is_number = ~np.isnan(numbers[codes])
            x[is_number, column] = numbers[codes[is_number]]
            cells = np.where(is_number, np.array(None), cells)
        if not undecided or pd.notna(cells).any():
            rest[column] = cells
    return rest


def _may_be_choices(words: Collection[str], numbers: np.ndarray, beside_points: bool) -> bool:
    """Whether a column's cells such as 2,7 may be lists, and so stay words.

    They may beside decimal points or longer lists, unless the column has fractions too, or its
    pairs repeat a choice, as 5,5 does, or are all like 23,5 with the greater parts first.
    """
    pairs = np.array([word.split(",") for word in words if PAIR.match(word)], int).reshape(-1, 2)
    if not len(pairs) or (numbers % 1 > 0).any() or (pairs[:, 0] == pairs[:, 1]).any():
        return False
    are_alike = pairs[:, 0].min() <= max(pairs[:, 1].max(), 9)
    has_longer_lists = any(map(_LONGER_LIST.fullmatch, words))
    return has_longer_lists or (beside_points and bool(are_alike))


def _text(value: object) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def decoded(cells: pd.DataFrame) -> pd.DataFrame:
    """A copy, with text in the place of bytes, as which some programs store text in Parquet."""
    cells = cells.copy()
    objects = np.flatnonzero(cells.dtypes == object)  # noqa: E721
    if pd.api.types.infer_dtype(cells.iloc[:, objects].to_numpy().ravel()) == "string":
        return cells
    for column in objects.tolist():
        if pd.api.types.infer_dtype(cells.iloc[:, column]) == "bytes":
            cells.isetitem(column, cells.iloc[:, column].map(_text, na_action="ignore"))
    return cells


def as_text(cells: pd.DataFrame) -> pd.DataFrame:
    """Each cell as its column's type writes it, and "" for a blank, in one block of objects."""
    cells, text = decoded(cells), np.empty(cells.shape, object)
    codes, kinds = pd.factorize(cells.dtypes)
    for code, kind in enumerate(kinds):
        part = cells.iloc[:, (columns := np.flatnonzero(codes == code))]
        # pandas would make an array for each column of a wide table.
        is_plain = isinstance(kind, np.dtype) and kind.kind in "Ofiub"
        values = part.to_numpy() if is_plain else part.astype(str).to_numpy(object)
        text[:, columns] = (
            np.frompyfunc(str, 1, 1)(values) if values.dtype == object else values.astype(str)
        )
    return pd.DataFrame(np.where(cells.isna(), "", text), dtype=object)


def _numbers_and_words(
    cells: np.ndarray, numerals: NumeralReader
) -> tuple[np.ndarray, dict[int, np.ndarray], np.ndarray]:
    rows, width = cells.shape
    text = pc.utf8_trim_whitespace(pa.array(cells.ravel(), pa.large_string()))
    is_blank = pc.is_in(text, pa.array(MISSING))
    text = pc.if_else(is_blank, None, text)
    is_filled = ~is_blank.to_numpy(zero_copy_only=False).reshape(rows, width)

    looks_plain = np.array_equal(matches(text[:width], _STARTS_AS_NUMBER), is_filled[0])
    if not looks_plain or (x := numerals.read_plain(text)) is None:
        # Columns of words are read apart: they are slow, and say nothing about the decimal mark.
        numbers = matches(text, _STARTS_AS_NUMBER).reshape(rows, width).sum(axis=0)
        in_wordy = np.tile(2 * numbers < is_filled.sum(axis=0), rows)
        x = np.empty(len(text))
        x[~in_wordy] = numerals.read(text.filter(~in_wordy))
        if in_wordy.any():
            coded = text.filter(in_wordy).dictionary_encode(null_encoding="encode")
            x[in_wordy] = copy.deepcopy(numerals).read(coded.dictionary)[coded.indices.to_numpy()]
        is_pair = matches(text, PAIR.pattern)
        is_fraction = (np.abs(x) > np.floor(np.abs(x))) & ~is_pair
        has_fractions = is_fraction.reshape(rows, width).any(axis=0)
        x[is_pair & ~np.tile(has_fractions, rows)] = np.nan
    x = x.reshape(rows, width)
    is_padded = pc.and_(pc.starts_with(text, "0"), pc.ascii_is_decimal(text)).fill_null(False)
    padded = pc.if_else(is_padded, pc.binary_length(text), 0).to_numpy().reshape(rows, width)

    is_word, words = is_filled & np.isnan(x), {}
    for column in np.flatnonzero(is_word.any(axis=0)).tolist():
        own = text.take(np.arange(column, len(text), width))
        coded = own.dictionary_encode(null_encoding="encode")
        shared = coded.dictionary.to_numpy(zero_copy_only=False)  # One string for equal cells.
        found = shared[coded.indices.to_numpy()]
        words[column] = np.where(is_word[:, column], found, np.array(None))
    return x, words, padded


def labels(sheet: Sheet, block: pd.DataFrame, column: int) -> np.ndarray:
    """Gives the column as Python objects, with None where a row has no label."""
    cells = block.iloc[:, column]
    values = cells.to_numpy(object, copy=True)
    values[cells.isna().to_numpy()] = None
    for row, value in enumerate(values):
        if isinstance(value, decimal.Decimal):  # A saved model holds only plain values.
            values[row] = int(value) if value == value.to_integral_value() else float(value)
        elif isinstance(value, str | bytes | datetime.time | datetime.timedelta):
            text = _text(value).strip()
            if len(text) > MAX_LABEL_LENGTH:
                problem = f"the label is past the limit of {MAX_LABEL_LENGTH:,} characters."
                raise sheet.cell_error(block.index[row], column, problem)
            values[row] = text if text and not _SPREADSHEET_ERROR.fullmatch(text) else None
        elif not pd.api.types.is_scalar(value):
            raise sheet.cell_error(block.index[row], column, "a label must be a single value.")
    return values


def as_numbers(labels: np.ndarray, numerals: NumeralReader | None = None) -> np.ndarray:
    """Float64, with NaN for what is not a finite number. `numerals` has read the features."""
    if labels.dtype.kind in "biuf":
        numbers = labels.astype(np.float64)
    else:
        codes, distinct = pd.factorize(labels, use_na_sentinel=False)
        reader = copy.deepcopy(numerals) or NumeralReader(assume_point=True)
        texts = [str(label) for label in distinct]
        numbers, is_pair = reader.read(texts), matches(pa.array(texts, pa.string()), PAIR.pattern)
        if numerals and _may_be_choices(texts, numbers[~is_pair], numerals.has_only_points):
            numbers = np.where(is_pair, np.nan, numbers)
        numbers = numbers[codes]
    return np.where(np.isfinite(numbers), numbers, np.nan)


def whole_if_possible(values: np.ndarray) -> np.ndarray:
    """For formats that keep every number as a float."""
    is_whole = np.all((values == np.round(values)) & (abs(values) < 2**53))
    return values.astype(np.int64) if is_whole else values


def typed_labels(values: np.ndarray, *, is_text: bool) -> np.ndarray | None:
    """Makes text integers only if every label would be written back exactly as it was."""
    given = [value for value in values if value is not None]
    if not given:
        return None
    if is_text and all(_INTEGER.fullmatch(str(value)) for value in set(given)):
        values = np.array([None if value is None else int(value) for value in values], object)
    is_uniform = len(given) == len(values) and len(set(map(type, values))) == 1
    return np.array(values.tolist()) if is_uniform else values
