"""Checks a block's cells, and turns them into features and labels."""

import re
import shlex

import numpy as np
import pandas as pd

from shiftax.data.tabular.limits import MAX_LABEL_LENGTH
from shiftax.data.tabular.numerals import AMBIGUOUS, NumeralReader
from shiftax.data.tabular.sheet import Sheet, shown

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|(DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC)!)")
_as_text = np.frompyfunc(str, 1, 1)


def features(
    sheet: Sheet, block: pd.DataFrame, columns: list[int], numerals: NumeralReader
) -> np.ndarray:
    """Gives the columns as finite float64, or names the first cell that is not."""
    cells = block.iloc[:, columns]
    is_numeric = np.array([dtype.kind in "biuf" for dtype in cells.dtypes])
    x = np.empty(cells.shape)
    x[:, is_numeric] = cells.iloc[:, is_numeric].to_numpy(np.float64, na_value=np.nan)
    others = cells.iloc[:, ~is_numeric].to_numpy(object)
    x[:, ~is_numeric] = numerals.read(others if sheet.is_text else _as_text(others))
    is_finite = np.isfinite(x)
    if is_finite.all():
        return x
    row, column = np.unravel_index(is_finite.argmin(), x.shape)
    problem = _problem(cells.iat[row, column], has_numbers=bool(is_finite[:, column].any()))
    if sheet.is_file:
        leave_out = (
            f"leave the column out with --ignore={shlex.quote(sheet.header[columns[column]])}"
        )
    else:
        leave_out = "drop the column"
    raise sheet.cell_error(block.index[row], columns[column], f"{problem}, or {leave_out}.")


def _problem(cell: object, *, has_numbers: bool) -> str:
    text = str(cell).strip()
    if pd.isna(cell) is True or not text:
        return "the value is missing (empty or NaN).\nFill it in, remove the row"
    if AMBIGUOUS.match(text.replace("−", "-")):
        return (
            f"{shown(text)} is ambiguous: its mark may separate decimals or thousands.\n"
            "Save the file with commas between cells, decimal points and no thousands separators"
        )
    if has_numbers or text.lower().lstrip("+-") in ("inf", "infinity", "nan"):
        return f"{shown(text)} is not a finite number.\nCorrect the cell"
    return f"{shown(text)} is not a number.\nEncode the column as numbers"


def labels(sheet: Sheet, block: pd.DataFrame, column: int, *, required: bool) -> np.ndarray:
    """Gives the column as Python objects, with None where a row has no label."""
    cells = block.iloc[:, column]
    values = cells.to_numpy(object, copy=True)
    values[cells.isna().to_numpy()] = None
    for row, value in enumerate(values):
        if isinstance(value, str):
            text = value.strip()
            if len(text) > MAX_LABEL_LENGTH:
                problem = f"the label is past the limit of {MAX_LABEL_LENGTH:,} characters."
                raise sheet.cell_error(block.index[row], column, problem)
            values[row] = text if text and not _SPREADSHEET_ERROR.fullmatch(text) else None
        elif not pd.api.types.is_scalar(value):
            raise sheet.cell_error(block.index[row], column, "a label must be a single value.")
        if required and values[row] is None:
            held = f" ({shown(value)})" if value and value.strip() else ""
            problem = f"the label is missing{held}. Fill it in, or move the row to the target."
            raise sheet.cell_error(block.index[row], column, problem)
    return values


def typed_labels(values: np.ndarray, *, is_text: bool) -> np.ndarray | None:
    """Makes text integers only if every label would be written back exactly as it was."""
    given = [value for value in values if value is not None]
    if not given:
        return None
    if is_text and all(map(_INTEGER.fullmatch, set(given))):
        values = np.array([value and int(value) for value in values], object)
    is_uniform = len(given) == len(values) and len(set(map(type, values))) == 1
    return np.array(values.tolist()) if is_uniform else values
