"""Tables that are given in Python: arrays, and data frames of any library that narwhals knows."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import narwhals
import numpy as np
import pandas as pd
import pyarrow as pa

from shiftax.data.reading.tabular import arrays, limits
from shiftax.data.reading.tabular.sheet import Sheet, tidy
from shiftax.errors import ShiftaxError

# Integer names that all lie above this are no positions, but a grid such as wavelengths.
_LAST_FIRST_POSITION = 99


def as_pandas(table: Any) -> Any:
    """A pandas, polars or Arrow table as pandas, with its names and types. All else passes."""
    if isinstance(table, np.ndarray):
        return table
    if type(table) is pd.DataFrame and table.columns.is_unique:
        return _without_arrow_types(table)
    table = pa.table(table) if isinstance(table, pa.RecordBatch) else table
    try:
        frame = narwhals.from_native(table, pass_through=True)
    except narwhals.exceptions.DuplicateError as error:
        cause = " ".join(str(error).split())
        raise ShiftaxError(f"A table has more than one column of a name. {cause}") from error
    frame = frame.collect() if isinstance(frame, narwhals.LazyFrame) else frame
    if not isinstance(frame, narwhals.DataFrame):
        return table
    for name, kind in frame.schema.items():  # Arrow has no integers of 128 bits.
        if (inner := getattr(kind, "inner", kind)) in (narwhals.Int128, narwhals.UInt128):
            floats = narwhals.Float64() if inner is kind else narwhals.List(narwhals.Float64)
            frame = frame.with_columns(frame[name].cast(floats))
    return _without_arrow_types(frame.to_pandas())


def _without_arrow_types(frame: pd.DataFrame) -> pd.DataFrame:
    """pandas can hold a column of any Arrow type, but cannot compute with views, for one."""
    columns = [at for at, kind in enumerate(frame.dtypes) if isinstance(kind, pd.ArrowDtype)]
    frame = frame.copy(deep=False) if columns else frame
    for column in columns:
        frame.isetitem(column, pa.array(frame.iloc[:, column]).to_pandas().array)
    return frame


def unmasked(values: Any) -> Any:
    """A masked array with NaN in its masked cells, or None among labels.

    A column of a type that NumPy cannot convert becomes a list. All else passes.
    """
    if str(getattr(values, "dtype", "")).endswith(("Int128", "_view[pyarrow]")):
        return [None if value is pd.NA else value for value in values]
    if not isinstance(values, np.ma.MaskedArray):
        return values
    if not np.ma.is_masked(values):
        return np.asarray(values)
    if values.ndim > 1 and values.dtype.kind in "biuf":
        return np.ma.filled(values.astype(float), np.nan)
    return np.where(values.mask, np.array(None), values.data)


def sheet(name: str, table: object, columns: Sequence[str] = ()) -> Sheet:
    """Rows go by the DataFrame's index, or count from 0. `columns` are those to be asked for."""
    frame = as_pandas(table)
    if not isinstance(frame, pd.DataFrame):
        return dataclasses.replace(arrays.sheet(name, unmasked(frame)), is_file=False)
    limits.check_size(name, rows=len(frame), columns=frame.shape[1])
    names = frame.columns.tolist()
    first = min((column for column in names if isinstance(column, int)), default=0)
    is_grid = first > _LAST_FIRST_POSITION and column_name(first) not in columns
    header = [tidy(column) if is_grid else column_name(column) for column in names]
    return Sheet(name, header, [frame], is_file=False)


def column_name(column: object) -> str:
    """What shiftax calls a column. An integer is a position, counted from 0."""
    return f"feature {column + 1}" if isinstance(column, int | np.integer) else tidy(column)
