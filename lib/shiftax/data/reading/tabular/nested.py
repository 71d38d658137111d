"""Columns whose cells hold several values: lists, such as embeddings, and structs.

A column of lists of one length becomes the columns ``NAME[0]``, ``NAME[1]`` and so on. Structs, and
lists that are nested, empty or of different lengths, are refused unless the column is ignored.
"""

import dataclasses
import itertools
from collections.abc import Mapping

import numpy as np
import pandas as pd

from shiftax.data.reading.tabular import limits
from shiftax.data.reading.tabular.sheet import Request, Sheet, listed, name_key, positional_names
from shiftax.errors import ShiftaxError

_LISTS = (list, tuple, np.ndarray)


def expanded(sheet: Sheet, request: Request) -> Sheet:
    """Replaces each column of lists by the columns NAME[0], NAME[1] and so on."""
    if sheet.is_text:
        return sheet
    filled = filter(len, sheet.blocks)
    if (first := next(filled, None)) is None:
        return dataclasses.replace(sheet, blocks=())
    blocks = itertools.chain([first], filled)
    widths = _widths(sheet, first, request)
    if not widths:
        return dataclasses.replace(sheet, blocks=blocks)
    limits.check_size(sheet.name, columns=len(sheet.header) + sum(widths.values()) - len(widths))
    header = []
    for column, name in enumerate(sheet.header):
        header += [f"{name}[{at}]" for at in range(widths[column])] if column in widths else [name]
    wide = (_expand(sheet, block, widths) for block in blocks)
    return dataclasses.replace(sheet, header=header, blocks=wide)


def _widths(sheet: Sheet, block: pd.DataFrame, request: Request) -> dict[int, int]:
    """The length of the lists in each column of features that holds lists, by position."""
    passed_over = set(map(name_key, [request.label or "", *request.ignore]))
    wanted = set(map(name_key, request.columns or ()))
    takes_all = not wanted or positional_names(1)[0] in wanted
    widths, refused = {}, []
    for column in np.flatnonzero([kind.kind == "O" for kind in block.dtypes]).tolist():
        name, cells = name_key(sheet.header[column]), block.iloc[:, column].dropna()
        if not len(cells) or name in passed_over or not (takes_all or f"{name}[0]" in wanted):
            continue
        first = cells.iloc[0]
        is_list = isinstance(first, _LISTS)
        if is_list and len(first) and all(map(pd.api.types.is_scalar, first)):
            widths[column] = len(first)
        elif is_list or isinstance(first, Mapping):
            refused.append(sheet.header[column])
    if refused:
        raise ShiftaxError(
            f"{sheet.name} has structs, or nested or empty lists, in {listed(refused)}. "
            f"Give each value a column of its own, or {_ignore(sheet)}."
        )
    return widths


def _expand(sheet: Sheet, block: pd.DataFrame, widths: Mapping[int, int]) -> pd.DataFrame:
    parts, start = [], 0
    for column, width in widths.items():
        cells = block.iloc[:, column]
        rows = [np.full(width, np.nan) if pd.isna(cell) is True else cell for cell in cells]
        for row, values in zip(block.index, rows, strict=True):
            if not isinstance(values, _LISTS) or len(values) != width:
                problem = f"this is not a list of {width:,} values, as the first is. "
                raise sheet.cell_error(row, column, f"{problem}Correct it, or {_ignore(sheet)}.")
        parts += [block.iloc[:, start:column], pd.DataFrame(np.array(rows), block.index)]
        start = column + 1
    return pd.concat([*parts, block.iloc[:, start:]], axis=1, ignore_index=True)


def _ignore(sheet: Sheet) -> str:
    return f"name the column in {'--ignore' if sheet.is_file else 'ignore='}"
