"""The fitted map from a table to a matrix of finite numbers. It is saved with the model.

A table of numbers without blanks reaches the methods unchanged. A missing number becomes the median
of its own domain, since the domains may have drifted apart, and new rows get the target's. Each of
several sources has its own medians. A domain with under ten values in a column borrows the source's
median; for a domain of under 20 rows, values in half of its rows are enough.
"""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import cast

import numpy as np

from shiftax.data.encoding import kinds, looks, missing, signals, text
from shiftax.data.encoding.images import PIXELS, Images
from shiftax.data.encoding.kinds import Kind
from shiftax.data.encoding.looks import Empty, Numbers, Options
from shiftax.data.encoding.signals import Signals
from shiftax.data.encoding.text import Embedded, Letters, Text
from shiftax.data.reading.sampling import Sampling
from shiftax.data.reading.table import Table
from shiftax.data.reading.tabular import arrays, limits, windows
from shiftax.errors import ShiftaxError, raise_together

# A domain with fewer values than this in a column borrows the other's median.
_FEWEST_VALUES = 10


@dataclasses.dataclass(frozen=True)
class Encoder:
    """Gives the numbers in their order, then their indicators, then the `parts` or `signals`.

    A table of numbers without blanks passes through unchanged.

    Attributes:
      numbers: The positions of the columns of numbers.
      source_fill: What stands for a blank in each of them in the source; NaN refuses it.
      target_fill: The same for the target, whose values may have drifted.
      marked: Those of `numbers`, by position there, whose blanks get a column of 0 and 1.
      parts: The columns of categories, of text and of images.
      codes: What else means "missing": CODE, or COLUMN=CODE.
      code_limits: The `missing.code_limits` of `numbers`, for codes that only new rows have.
        Infinite for a column that is taken as it is.
      signals: For windows of a signal, whose `numbers` are the channels' root mean squares.
      indicated: Values that look like codes and tell of the label, each as its position in
        `numbers` and the value. It is filled like a blank, and gets a column of 0 and 1.
      sampling: It checks the windows of a signal, and resamples them if the domains' rates differ.
    """

    numbers: np.ndarray
    source_fill: np.ndarray
    target_fill: np.ndarray
    marked: np.ndarray
    parts: tuple[kinds.Encoding, ...] = ()
    codes: tuple[str, ...] = ()
    code_limits: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros((2, 0)))
    signals: Signals | None = None
    indicated: tuple[tuple[int, float], ...] = ()
    sampling: Sampling = Sampling()

    @staticmethod
    def fit(
        source: Table,
        target: Table,
        taken_for: Sequence[type[Kind]],
        as_is: Collection[str],
        merged: Mapping[int, dict[str, str]],
        telling: Sequence[tuple[int, float]],
        backbone: str | None = None,
        resample: bool | None = None,
    ) -> "Encoder":
        """Takes tables whose codes for "missing" are blank, but for the `telling` ones.

        Those, and each column's `merged` spellings, go by the column's position in the table.
        """
        numbers = np.flatnonzero([kind is Numbers for kind in taken_for])
        source_x, target_x = _numbers(source, numbers), _numbers(target, numbers)
        marked = np.flatnonzero(missing.is_alike(np.isnan(source_x), np.isnan(target_x)))
        indicated = tuple((int(np.searchsorted(numbers, column)), code) for column, code in telling)
        source_x, target_x = (_indicators(x, indicated)[0] for x in (source_x, target_x))
        source_fill = medians(source_x, otherwise=None)
        is_alone = set(taken_for) <= {Text, Letters, Empty}
        parts = tuple(
            cast(kinds.Part, kind).fit(source, target, at, Options(merged.get(at, {}), is_alone))
            for at, kind in enumerate(taken_for)
            if kind not in (Numbers, Empty)
        )
        if backbone is not None:
            texts = [part.column for part in parts if isinstance(part, Text)]
            if not texts:
                raise ShiftaxError(
                    f"The backbone {backbone} is for free text, and {source.name} has none. "
                    f"Leave it out, or name a column with {source.option('text', 'COLUMN')}."
                )
            parts += tuple(
                Embedded.fit(source, target, at, Options({}, is_alone), backbone) for at in texts
            )
        sampling = Sampling.fit(source, target, resample=resample, as_is=bool(as_is))
        front_end = None if source.windows is None else Signals.fit(sampling(source, "source"))
        target_fill = medians(target_x, otherwise=source_fill)
        for place, _ in indicated:  # An indicator is learned beside the source's fill.
            values = target_x[:, place]
            if np.fmin.reduce(values) <= source_fill[place] <= np.fmax.reduce(values):
                target_fill[place] = source_fill[place]
        code_limits = _code_limits(source, target, numbers, (source_x, target_x))
        is_as_is = np.array([source.columns[column] in as_is for column in numbers], bool)
        code_limits[:, is_as_is] = [[-np.inf], [np.inf]]
        fills = source_fill, target_fill
        encoder = Encoder(
            numbers, *fills, marked, parts, (), code_limits, front_end, indicated, sampling
        )
        if not (width := len(encoder.pieces)) or (front_end and not len(numbers)):
            raise ShiftaxError(
                f"{source.name} has nothing to learn from: each feature is empty, or the same in "
                "every row, or different in every row."
            )
        for table in (source, target):
            limits.check_size(f"{table.name}, once encoded,", rows=len(table), columns=width)
        return encoder

    @property
    def pieces(self) -> list[tuple[int, str]]:
        """For each output column: the table's column, and which piece of it this is, if any."""
        return [
            *((column, "") for column in self.numbers.tolist()),
            *((column, "missing") for column in self.numbers[self.marked].tolist()),
            *((int(self.numbers[place]), f"{code:.7g}") for place, code in self.indicated),
            *((part.column, piece) for part in self.parts for piece in part.pieces),
            *(self.signals.pieces if self.signals else ()),
        ]

    @property
    def views(self) -> tuple[str, ...]:
        """As `Problem.views`."""
        if not self.signals and not any(isinstance(part, Embedded) for part in self.parts):
            return ()
        views = signals.VIEWS if self.signals else text.VIEWS
        return tuple(piece if piece in views else "" for _, piece in self.pieces)

    @property
    def images(self) -> Images | None:
        return next((part for part in self.parts if isinstance(part, Images)), None)

    @property
    def image_shape(self) -> tuple[int, ...] | None:
        """As `Problem.image_shape`."""
        return self.images.shape if self.images and self.images.backbone == PIXELS else None

    def with_codes(self, codes: Sequence[str]) -> "Encoder":
        return dataclasses.replace(self, codes=(*self.codes, *codes))

    def new_codes(self, table: Table) -> list[str]:
        """The codes for "missing" that the table has beyond `codes`, as COLUMN=CODE.

        Each cell is judged alone, so a row gets the same prediction in any batch.
        """
        if self.images:
            return []
        check_same_kind(table, is_signal=self.signals is not None)
        table = missing.without_codes(table, self.codes)
        x = _indicators(_take(missing.cells(table), self.numbers), self.indicated)[0]
        rows, places = np.nonzero(missing.is_code(x, self.code_limits))
        found = sorted({*zip(self.numbers[places].tolist(), x[rows, places].tolist(), strict=True)})
        checked = set(self.numbers[np.isfinite(self.code_limits[0])].tolist())
        words = [pair for pair in looks.words_for_missing(table) if pair[0] in checked]
        return [missing.entry(table.columns[column], code) for column, code in [*found, *words]]

    def without_codes(self, table: Table) -> Table:
        table = missing.without_codes(table, [*self.codes, *self.new_codes(table)])
        return looks.with_numbers_read(table, self.numbers.tolist() if table.words else ())

    def __call__(self, table: Table, *, domain: str = "target") -> np.ndarray:
        """Float64, [rows, pieces]."""
        table = self.without_codes(table)
        numbers = _numbers(table, self.numbers)
        is_blank = np.isnan(numbers)
        fill = self.source_fill if domain == "source" else self.target_fill
        if not (is_blank.any() or len(self.marked) or self.indicated or self.parts or self.signals):
            return numbers
        if np.isnan(fill).any():
            raise ShiftaxError(
                f"{table.place(*np.argwhere(is_blank)[0])}: the value is missing, and this model "
                "was saved before shiftax could fill blanks.\nFill it in, or fit the model again."
            )
        numbers, indicators = _indicators(numbers, self.indicated)
        x = np.empty((len(table), len(self.pieces)))
        start = len(fill) + len(self.marked) + len(self.indicated)
        x[:, : len(fill)] = np.where(np.isnan(numbers), fill, numbers)
        x[:, len(fill) : start] = np.c_[is_blank[:, self.marked], indicators]
        for part in self.parts:
            x[:, start : start + len(part.pieces)] = part(table, domain)
            start += len(part.pieces)
        if self.signals:
            x[:, start:] = self.signals(self.sampling(table, domain))
        return x

    def blanks(self, table: Table) -> np.ndarray | None:
        """Which of the `numbers` are blank in a table without codes, [rows, k]. None if none is."""
        is_blank = _take(np.isnan(table.x), self.numbers)
        return is_blank if is_blank.any() else None


def check_same_kind(table: Table, *, is_signal: bool) -> None:
    """Refuses a table that is not of the source's kind, where that is numbers or a signal."""
    if table.images is not None:
        raise arrays.unexpected_images(table.name)
    if is_signal != (table.windows is not None):
        raise (windows.not_windows if is_signal else windows.not_a_table)(table.name)


def medians(x: np.ndarray, *, otherwise: np.ndarray | None) -> np.ndarray:
    """Of each column's known values. `otherwise` serves where those are few.

    The medians of similar columns can all be one row's cells. So where the fit has no blank to
    fill, the middle value gives way to the mean of its two neighbours.
    """
    counts = len(x) - np.isnan(x).sum(axis=0)
    result = np.full(x.shape[1], np.nan) if otherwise is None else otherwise.copy()
    fewest = 1 if otherwise is None else min(_FEWEST_VALUES, max(len(x) // 2, 2))
    # One sort, which puts blanks last, is faster than np.median. np.nanmedian loops over columns.
    columns = np.flatnonzero(counts >= fewest)
    ordered, counts = x.T[columns], counts[columns, None]
    ordered.sort(axis=1)
    apart = (counts == len(x)) * (counts > 1) * (counts % 2)
    places = np.c_[(counts - 1) // 2 - apart, counts // 2 + apart]
    middle = np.take_along_axis(ordered, places, axis=1)
    result[columns] = np.sum(middle / 2, axis=1)
    return result


def _code_limits(
    source: Table, target: Table, numbers: np.ndarray, values: Sequence[np.ndarray]
) -> np.ndarray:
    """The wider of the limits of both domains' `values`. A signal's are those of its samples."""
    if source.windows is not None:
        samples = [_take(missing.cells(table), numbers) for table in (source, target)]
        low = missing.code_limits(np.concatenate(samples))[0]
        return np.array([low, np.full_like(low, np.inf)])  # A sensor may saturate.
    own, later = map(missing.code_limits, values)
    widest = np.minimum(own[0], later[0]), np.maximum(own[1], later[1])
    return np.where(np.isnan(values[1]).all(axis=0), own, widest)


def _indicators(x: np.ndarray, values: Sequence[tuple[int, float]]) -> tuple[np.ndarray, ...]:
    """The matrix with these values blank in their columns, and which rows had each, [rows, k]."""
    x, has = x.copy() if values else x, np.empty((len(x), len(values)), bool)
    for index, (column, value) in enumerate(values):
        has[:, index] = np.isclose(x[:, column], value, rtol=1e-7, atol=0)
        x[has[:, index], column] = np.nan
    return x, has


def _numbers(table: Table, columns: np.ndarray) -> np.ndarray:
    strays = sorted(table.words.keys() & set(columns.tolist()))
    raise_together([looks.stray_word(table, column) for column in strays])
    return _take(table.x, columns)


def _take(x: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return x if len(columns) == x.shape[1] else x.take(columns, axis=1)
