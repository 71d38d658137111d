"""The data of an adaptation problem, as the one pytree that every method takes."""

import dataclasses
from collections.abc import Callable
from typing import Any, Protocol

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike, DTypeLike

from shiftax.errors import ShiftaxError, check_choice
from shiftax.kernels import as_float
from shiftax.pytrees import pytree, static
from shiftax.runtime.jit_cache import padded, padded_size, sharded

METRICS = ("accuracy", "balanced_accuracy", "roc_auc")
# The fields of a `Problem` that no compiled method reads.
_HOST_FIELDS = (
    *("source_blanks", "source_groups", "source_folds"),
    *("target_blanks", "target_groups", "views", "image_shape"),
)


class Rows(Protocol):
    """Rows along the first axis: an array, or something that reads them when it is indexed."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Any, /) -> Any: ...


@pytree
class Problem:
    """Both domains' rows, and all that is known of them. Build one with `Problem.of`.

    A weight is a count: a row of weight 2 is that row twice, and a row of weight 0 counts for
    nothing. Rows are padded with the latter, so a method must weigh every sum over rows.

    Attributes:
      source_x: [n, d].
      source_y: [n], classes in 0..C−1, or regression labels.
      source_weights: [n].
      source_domains: [n], each row's source, counted from 0.
      target_x: [m, d].
      target_weights: [m].
      target_y: [m], labels handed over for learning, with −1 (NaN in regression) where there is
        none. None if there are none at all.
      target_shares: [C], the classes' shares of the target, if they are known.
      num_classes: C, or None for regression.
      metric: Among classes, what counts as doing well: one of METRICS.
      source_blanks, target_blanks: Which cells of the first k columns were filled in, [n, k] and
        [m, k], or None. Only the test of shift and the calibration read them.
      views: If the columns describe a row in several ways, the name of each column's view, with ""
        for one that is in all. An ensemble fits its members to each view.
      image_shape: If the columns are an image's pixels, the shape in which a network takes a row.
      source_groups, target_groups: [n] and [m], the same number for rows that are not independent.
        None if all are.
      source_folds: [n, folds], each row's role in each fold of a cross-validation, if the rows
        cannot be dealt singly.
    """

    source_x: Any
    source_y: Any
    source_weights: Any
    source_domains: Any
    target_x: Any
    target_weights: Any
    target_y: Any
    target_shares: Any
    num_classes: int | None = static()
    metric: str = static(default="accuracy")
    source_blanks: np.ndarray | None = None
    target_blanks: np.ndarray | None = None
    views: tuple[str, ...] = static(default=())
    image_shape: tuple[int, ...] | None = static(default=None)
    source_groups: np.ndarray | None = None
    target_groups: np.ndarray | None = None
    source_folds: np.ndarray | None = None

    @staticmethod
    def of(
        source_x: Rows | ArrayLike,
        source_y: ArrayLike,
        target_x: Rows | ArrayLike,
        *,
        num_classes: int | None,
        source_weights: ArrayLike | None = None,
        source_domains: ArrayLike | None = None,
        target_weights: ArrayLike | None = None,
        target_y: ArrayLike | None = None,
        target_shares: ArrayLike | None = None,
        metric: str = "accuracy",
    ) -> "Problem":
        """Checks shapes, so it works under `jit`. By default there is one source, at weight 1."""
        check_choice("metric", metric, METRICS)
        source, target = _shaped(source_x), _shaped(target_x)
        for name, x in ("source_x", source), ("target_x", target):
            if len(x.shape) < 2 or 0 in x.shape:
                raise ShiftaxError(f"{name} must be [rows, features] and not empty, not {x.shape}.")
        if source.shape[1:] != target.shape[1:]:
            sizes = ["×".join(map(str, x.shape[1:])) for x in (source, target)]
            raise ShiftaxError(f"source_x has {sizes[0]} features and target_x has {sizes[1]}.")
        n, m = len(source), len(target)
        has_classes = num_classes is not None
        return Problem(
            source,
            _vector("source_y", _shaped(source_y), n, whole=has_classes),
            1.0 * _vector("source_weights", source_weights, n, default=np.ones(n)),
            _vector("source_domains", source_domains, n, whole=True, default=np.zeros(n, np.int32)),
            target,
            1.0 * _vector("target_weights", target_weights, m, default=np.ones(m)),
            _vector("target_y", target_y, m, whole=has_classes),
            _vector("target_shares", target_shares, num_classes or 0),
            num_classes,
            metric,
        )

    def replace(self, **changes: Any) -> "Problem":
        return dataclasses.replace(self, **changes)

    @property
    def is_labelled(self) -> Any:
        """Which target rows have a label, [m]."""
        if self.target_y is None:
            return np.zeros(len(self.target_x), bool)
        return self.target_y >= 0 if self.num_classes else self.target_y == self.target_y

    @property
    def source_shares(self) -> np.ndarray:
        """The classes' shares of the source, [C]. Not for use in `jit`."""
        totals = np.bincount(self.source_y, self.source_weights, self.num_classes or 0)
        return totals / totals.sum()

    def pooled(self) -> tuple[jax.Array, jax.Array]:
        """The source's rows and then the target's, and their weights."""
        weights = jnp.concatenate([self.source_weights, self.target_weights])
        return jnp.concatenate([self.source_x, self.target_x]), weights

    def rows(self, source: Any, target: Any) -> "Problem":
        """The problem of some rows of each domain."""
        return self._by_row(lambda values: values[source], lambda values: values[target])

    def with_rows(self, domain: str, x: np.ndarray, y: np.ndarray) -> "Problem":
        """With more labelled rows after a domain's own. They are of no known group or source."""
        if domain == "target" and self.target_y is None:
            blanks = np.full(len(self.target_x), -1 if self.num_classes else np.nan, y.dtype)
            return self.replace(target_y=blanks).with_rows(domain, x, y)

        def extended(name: str, values: np.ndarray) -> np.ndarray:
            if name in ("groups", "domains"):
                return np.r_[
                    values,
                    values.max() + 1 + np.arange(len(x), dtype=values.dtype) * (name == "groups"),
                ]
            given = {"x": x, "y": y, "weights": np.ones(1), "blanks": np.zeros(1), "folds": values}
            new = np.resize(given[name], (len(x), *values.shape[1:]))
            return np.concatenate([values, new.astype(values.dtype)])

        return self.replace(
            **{
                f"{domain}_{name}": extended(name, values)
                for name, values in self._of(domain).items()
            }
        )

    @property
    def given_labels(self) -> np.ndarray:
        """The labels of the target's rows that have one, [k]."""
        return self.source_y[:0] if self.target_y is None else self.target_y[self.is_labelled]

    @property
    def labelled_groups(self) -> np.ndarray | None:
        """The groups of those rows, [k]."""
        return None if self.target_groups is None else self.target_groups[self.is_labelled]

    def masked(self, source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows at these positions in each domain, with NaN for cells that were filled in."""

        def taken(x: np.ndarray, blanks: np.ndarray | None, rows: np.ndarray) -> np.ndarray:
            x = np.array(x[rows], np.float64)
            if blanks is not None:
                x[:, : blanks.shape[1]][blanks[rows]] = np.nan
            return x

        source_x = taken(self.source_x, self.source_blanks, source)
        return source_x, taken(self.target_x, self.target_blanks, target)

    def padded(self, fewest: int = 1) -> "Problem":
        """With one of a few numbers of rows, so that its compiled code serves other data.

        The rows of a long domain are also split over the devices.
        """

        def pad(values: np.ndarray) -> chex.Array:
            return sharded(padded(values, padded_size(max(len(values), fewest))))

        unread = {name: getattr(Problem, name) for name in _HOST_FIELDS}
        return self.replace(**unread)._by_row(pad, pad)

    def as_floats(self) -> "Problem":
        """In one floating type, and with zeros in the rows of weight 0, which might overflow."""
        if len(self.source_x.shape) != 2:
            shape = self.source_x.shape
            raise ShiftaxError(f"source_x must be [rows, features] for this method, not {shape}.")
        dtype = jnp.result_type(as_float(self.source_x), as_float(self.target_x))

        def live(x: ArrayLike, weights: chex.Array) -> jax.Array:
            return jnp.where(weights[:, None] > 0, jnp.asarray(x, dtype), 0)

        def cast(values: ArrayLike | None, dtype: DTypeLike) -> jax.Array | None:
            return None if values is None else jnp.asarray(values, dtype)

        label_type = jnp.int32 if self.num_classes else dtype
        return self.replace(
            source_x=live(self.source_x, self.source_weights),
            source_y=cast(self.source_y, label_type),
            source_weights=cast(self.source_weights, dtype),
            target_x=live(self.target_x, self.target_weights),
            target_weights=cast(self.target_weights, dtype),
            target_y=cast(self.target_y, label_type),
            target_shares=cast(self.target_shares, dtype),
        )

    def _by_row(self, on_source: Callable, on_target: Callable) -> "Problem":
        source = {f"source_{name}": on_source(one) for name, one in self._of("source").items()}
        target = {f"target_{name}": on_target(one) for name, one in self._of("target").items()}
        return self.replace(**source, **target)

    def _of(self, domain: str) -> dict[str, Any]:
        """The fields that have a value for each of a domain's rows, by the rest of their names."""
        names = ("x", "y", "weights", "domains", "blanks", "groups", "folds")
        fields = {name: getattr(self, f"{domain}_{name}", None) for name in names}
        return {name: values for name, values in fields.items() if values is not None}


def _shaped(values: object) -> Any:
    """Anything with a shape passes as it is: it may be traced, or read from disk row by row."""
    return values if hasattr(values, "shape") else np.asarray(values)


def _vector(
    name: str, values: Any, size: int, *, whole: bool = False, default: np.ndarray | None = None
) -> Any:
    if values is None:
        return default
    values = _shaped(values)
    try:
        chex.assert_shape(values, (size,))
        if whole and not jnp.issubdtype(values.dtype, jnp.unsignedinteger):
            chex.assert_type(values, int)
    except AssertionError as error:
        raise ShiftaxError(
            f"{name} must hold {size} {'integers' if whole else 'numbers'}, "
            f"not {values.dtype}{list(values.shape)}."
        ) from error
    return values
