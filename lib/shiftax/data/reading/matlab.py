"""Reads the variables of a MATLAB file."""

import zlib
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import scipy.io
import scipy.sparse

from shiftax.data.reading.tabular import limits
from shiftax.errors import ShiftaxError

Matrix: TypeAlias = np.ndarray | scipy.sparse.sparray

_HDF5_VERSION = 2


def read_variables(path: Path) -> dict[str, Any]:
    """Gives each variable by its name. Sparse matrices stay sparse."""
    try:
        if scipy.io.matlab.matfile_version(path, appendmat=False)[0] == _HDF5_VERSION:
            return _read_hdf5(path)
        variables = scipy.io.loadmat(path, appendmat=False)
    except ShiftaxError:
        raise
    except (scipy.io.matlab.MatReadError, ValueError, TypeError, LookupError, OSError, zlib.error):
        raise ShiftaxError(f"{path} is damaged, or is not a MATLAB file.") from None
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def _read_hdf5(path: Path) -> dict[str, Matrix | None]:
    """A file of version 7.3, as `loadmat` gives older ones. Structs and objects become None."""
    import h5py  # It is slow to load.

    def value(node: h5py.Dataset | h5py.Group) -> Matrix | None:
        kind = node.attrs.get("MATLAB_class", b"double")
        if "MATLAB_sparse" in node.attrs:
            shape = (int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1)
            parts: list = [node[key][()] if key in node else [] for key in ("data", "ir", "jc")]
            return scipy.sparse.csc_array(tuple(parts), shape)
        if isinstance(node, h5py.Group) or {"MATLAB_object_decode", "MATLAB_empty"} & {*node.attrs}:
            return None
        limits.check_size(str(path), rows=node.size // min(node.shape), columns=min(node.shape))
        array = node[()].T  # MATLAB stores columns first.
        if kind == b"char":
            return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in array])
        if kind == b"cell":
            contents = (value(file[cell]) for cell in array.flat)
            return np.fromiter(contents, object).reshape(array.shape)
        return array

    with h5py.File(path) as file:
        return {name: value(node) for name, node in file.items() if not name.startswith("#")}
