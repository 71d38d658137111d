"""A fitted method with its scaling: it takes raw rows, in any number."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import scipy.special

from shiftax import programs
from shiftax.preprocessing import Scaling

# Rows are predicted in pieces of these few sizes, so that new rows seldom need a new program.
_PIECE_SIZES = (160, 1280, 5120)
_VALUES_IN_A_PIECE = 2**21


@dataclasses.dataclass(frozen=True)
class Pipeline:
    """`head`, if there is one, runs outside JAX, and takes the place of the method's own."""

    scaling: Scaling
    fitted: Any
    head: Any = None

    def predict(self, x: Any) -> np.ndarray:
        """For target rows, class probabilities [n, C], or numbers [n, 1]."""
        return self._in_pieces(self.predict_scaled, x, "target")

    def transform(self, x: Any, *, domain: str = "target") -> np.ndarray:
        return self._in_pieces(lambda rows: self.transform_scaled(rows, domain), x, domain)

    def predict_scaled(self, rows: np.ndarray) -> np.ndarray:
        if self.head is None:
            return _run(type(self.fitted).predict, self.fitted, rows)
        outputs = self.head.outputs(self.transform_scaled(rows, "target"))
        if self.fitted.correction is None:
            return outputs
        return scipy.special.softmax(np.log(outputs + 1e-30) + self.fitted.correction, axis=1)

    def transform_scaled(self, rows: np.ndarray, domain: str) -> np.ndarray:
        if getattr(self.fitted, f"{domain}_map", None) == ():
            return narrowed(rows)
        return _run(type(self.fitted).transform, self.fitted, rows, domain=domain)

    def _in_pieces(self, function: Callable, x: Any, domain: str) -> np.ndarray:
        size, results = _piece_size(x, len(x)), []
        for start in range(0, len(x), size):
            rows = x[np.arange(start, min(start + size, len(x)))]
            results.append(
                function(self.scaling(rows, domain=domain) if self.scaling.target else rows)
            )
        return np.concatenate(results)


def narrowed(x: Any) -> Any:
    """Float64 in JAX's own precision. Other rows, such as images, pass as they are."""
    if not isinstance(x, np.ndarray):
        return x
    with np.errstate(over="ignore"):  # An infinite result is reported where it is used.
        return x.astype(jax.dtypes.canonicalize_dtype(x.dtype), copy=False)


def _piece_size(x: Any, rows: int) -> int:
    enough = next((size for size in _PIECE_SIZES if size >= rows), _PIECE_SIZES[-1])
    return min(enough, max(_VALUES_IN_A_PIECE // math.prod(x.shape[1:]), 16))


def _run(function: Callable, fitted: Any, x: np.ndarray, **keywords: Any) -> np.ndarray:
    size = _piece_size(x, len(x))
    pieces = (programs.padded(narrowed(x[at : at + size]), size) for at in range(0, len(x), size))
    # What a prediction does not read would only tie its program to the size of the fit.
    unread = dict.fromkeys({"details", "target_labels", "training"} & vars(fitted).keys())
    lean = dataclasses.replace(fitted, **unread)
    return np.concatenate([programs.run(function, lean, one, **keywords) for one in pieces])[
        : len(x)
    ]
