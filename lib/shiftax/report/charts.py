"""Lines and dots on labelled axes, in the coordinates of the SVG that a template draws."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_WIDTH, _HEIGHT_OF_LINES, _HEIGHT_OF_DOTS = 360, 200, 340
_LEFT, _TOP, _RIGHT, _BOTTOM = 58, 6, 14, 38
_MOST_TICKS = 5


class Chart(NamedTuple):
    """`frame` is the left, top, right and bottom of the axes. A tick is a place and its text."""

    paths: list[str]
    is_dots: bool
    size: tuple[int, int]
    frame: tuple[int, int, int, int]
    x_ticks: list[tuple[int, str]]
    y_ticks: list[tuple[int, str]]
    x_title: str
    y_title: str


def lines(
    curves: Sequence[np.ndarray], x_title: str, y_title: str, beside: Sequence[np.ndarray] = ()
) -> Chart:
    """A line through each curve's points [k, 2]. The axes also have room for those `beside` it."""
    return _chart(curves, [*curves, *beside], x_title, y_title, is_dots=False)


def dots(groups: Sequence[np.ndarray], x_title: str = "", y_title: str = "") -> Chart:
    """Each group's points [k, 2]. An axis without a title has no ticks."""
    return _chart(groups, groups, x_title, y_title, is_dots=True)


def _chart(
    series: Sequence[np.ndarray], every: Sequence[np.ndarray], *titles: str, is_dots: bool
) -> Chart:
    height = _HEIGHT_OF_DOTS if is_dots else _HEIGHT_OF_LINES
    frame = left, top, right, bottom = _LEFT, _TOP, _WIDTH - _RIGHT, height - _BOTTOM
    pooled = np.concatenate(every)
    low, high = (np.nan_to_num(end.reduce(pooled, initial=np.nan)) for end in (np.fmin, np.fmax))
    span = np.where(high > low, high - low, 1)
    origin, scale = np.array([left, bottom]), np.array([right - left, top - bottom]) / span

    def path(points: np.ndarray) -> str:
        placed = origin + scale * (points[np.isfinite(points).all(axis=1)] - low)
        pairs = [f"{x:.1f} {y:.1f}" for x, y in placed]
        if is_dots:
            return "".join(f"M{pair}h0" for pair in pairs)
        return "M" * bool(pairs) + " ".join(pairs)

    def ticks(axis: int) -> list[tuple[int, str]]:
        values = _round_values(low[axis], span[axis]) if titles[axis] else np.zeros(0)
        places = origin[axis] + scale[axis] * (values - low[axis])
        return [(round(at), f"{value + 0:.6g}") for at, value in zip(places, values, strict=True)]

    paths = [*map(path, series)]
    return Chart(paths, is_dots, (_WIDTH, height), frame, ticks(0), ticks(1), *titles)


def _round_values(low: float, span: float) -> np.ndarray:
    steps = 10 ** np.floor(np.log10(span / _MOST_TICKS)) * np.array([1, 2, 5, 10])
    step = steps[np.argmax(steps * _MOST_TICKS >= span)]
    return step * np.arange(np.ceil(low / step), np.floor((low + span) / step) + 1)
