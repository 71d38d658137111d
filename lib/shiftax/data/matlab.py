"""Reads the variables of a MATLAB file."""

import zlib
from pathlib import Path
from typing import Any

import scipy.io

from shiftax.errors import ShiftaxError


def read_variables(path: Path) -> dict[str, Any]:
    """Gives each variable by its name. Sparse matrices stay sparse."""
    try:
        variables = scipy.io.loadmat(path, appendmat=False)
    except NotImplementedError as error:
        raise ShiftaxError(
            f"{path} is a MATLAB v7.3 file, which is not supported. Save it with save(..., '-v7')."
        ) from error
    except (scipy.io.matlab.MatReadError, ValueError, TypeError, IndexError, OSError, zlib.error):
        raise ShiftaxError(f"{path} is damaged, or is not a MATLAB file.") from None
    return {name: value for name, value in variables.items() if not name.startswith("__")}
