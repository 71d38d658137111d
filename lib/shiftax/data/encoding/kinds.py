"""The kinds of column, and which one each column is taken for.

The source decides, and the target and new rows follow.

- A column of nothing but blanks is left out.
- Numbers, ``true`` and ``false``, durations and censored values are numbers. A stray word among
  them, such as ``inf`` or ``#DIV/0!``, stops the fit with a question.
- Dates and times are suspects, which `screening` leaves out or takes for categories.
- Numbers with units or signs, such as ``$5`` or ``7 kg``, stop the fit with a question.
- Sentences in any script are free text.
- Other words that seldom repeat are suspected ids. They are free text if their letters predict the
  label.
- Words that repeat, and a column of a categorical type, are categories.

The options ``numbers``, ``categories`` and ``text`` make columns features of that kind, whatever
they look like.

A new kind is a frozen dataclass that meets `Part`, in a module of its own, and an entry at the
front of `KINDS`. A model saves its fields, so they must be numbers, text, tuples or arrays.
It does not see a column of a categorical type. If it also meets `Vocabulary`, the user is told of
the cells that it cannot read.
"""

from collections.abc import Mapping
from typing import ClassVar, Protocol, runtime_checkable

import numpy as np

from shiftax.data.encoding import looks
from shiftax.data.encoding.categories import Categories
from shiftax.data.encoding.looks import Column, Dates, Declared, Empty, Ids, Numbers, Options, Units
from shiftax.data.encoding.text import Text
from shiftax.data.reading.table import Table
from shiftax.data.reading.tabular.sheet import shown
from shiftax.errors import ShiftaxError


class Kind(Protocol):
    @staticmethod
    def recognises(column: Column) -> bool:
        """Whether a column of the source looks like one of this kind."""


class Encoding(Protocol):
    """The fitted map from one column to numbers."""

    title: ClassVar[str]  # What the notes call such columns.

    @property
    def column(self) -> int:
        """Its position in the table."""

    @property
    def pieces(self) -> tuple[str, ...]:
        """A name for each of the numbers that a cell becomes."""

    def __call__(self, table: Table, domain: str = "target") -> np.ndarray:
        """Finite numbers [rows, pieces], also for a blank and for a cell that it cannot read."""


@runtime_checkable
class Vocabulary(Protocol):
    def new_in(self, table: Table) -> Mapping[str, int]:
        """How often each cell occurs that the encoding does not know."""


class Part(Kind, Encoding, Protocol):
    """A kind that encodes its own columns, as a part of the `Encoder`."""

    @classmethod
    def fit(cls, source: Table, target: Table, column: int, options: Options) -> Encoding: ...


# A column is of the first kind that recognises it.
KINDS: tuple[type[Kind], ...] = (Empty, Numbers, Dates, Units, Text, Ids, Categories)

_BY_FLAG: dict[str, type[Kind]] = {"numbers": Numbers, "categories": Categories, "text": Text}
# What a suspect becomes if the user wants it as it is.
_AS_FEATURE: dict[type[Kind], type[Kind]] = {Ids: Text, Dates: Categories}


def declared_kinds(source: Table, declared: Declared) -> dict[int, type[Kind]]:
    flags: dict[int, str] = {}
    for flag in _BY_FLAG:
        for column in looks.find(source, getattr(declared, flag), flag=flag):
            if flags.setdefault(column, flag) != flag:
                both = " and ".join(looks.option_name(source, one) for one in (flags[column], flag))
                name = shown(source.columns[column])
                raise ShiftaxError(f"{name} is in both {both}. Choose one.")
    return {column: _BY_FLAG[flag] for column, flag in flags.items()}


def decide(source: Table, declared: Declared) -> list[type[Kind]]:
    """The kind of each of the source's columns, which the target's then follow."""
    given: dict[int, type[Kind]] = dict.fromkeys(source.categorical, Categories)
    given |= declared_kinds(source, declared)
    as_is = set(looks.find(source, declared.as_is, flag="as_is"))

    def kind_of(column: Column) -> type[Kind]:
        if column.position in given and not Empty.recognises(column):
            return given[column.position]
        kind = next(kind for kind in KINDS if kind.recognises(column))
        return _AS_FEATURE.get(kind, kind) if column.position in as_is else kind

    return [kind_of(Column(source, position)) for position in range(len(source.columns))]
