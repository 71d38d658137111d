"""Whether two sets of windows were recorded alike: at one sampling rate, and with one padding.

Windows do not state their sampling rate, and padding looks like silence. Where the domains seem to
differ in either, the fit stops and asks.

The sign of another rate is that one domain's windows are all longer, by one factor of over 1.1.
``--resample`` says that they last equally long, and that domain is then low-pass filtered and
brought down to the other's rate. ``--noresample`` says that the rate is the same. Only lengths
reveal a rate. So signals must be resampled beforehand if the windows have equally many samples at
different rates, if their lengths vary so much that the domains overlap, or if several sources
differ among themselves.

The sign of padding is that runs of zeros in all channels start or end the windows, and take over
twice the share of one domain's samples as of the other's, plus two percentage points. Padding
should be NaN. ``--missing=0`` has the same effect, but blanks every 0, and so does not suit a
channel that is on or off. ``--as_is`` with any channel says that the zeros were measured. Windows
of nothing but zeros, and signals that are often zero in between, raise no question.

New windows are taken to have the target's rate. They are refused if their lengths differ from the
target's by a factor of over 1.1, or of over 1.5 for fewer than ten windows, unless the fit had
``--noresample``. They are also refused if their mean share of such zeros is ten percentage points
above that of any window in the fit, unless the fit had ``--as_is``.
"""

import dataclasses
import fractions

import numpy as np

from shiftax.data.reading.table import Table
from shiftax.data.reading.tabular.windows import Windows
from shiftax.errors import ShiftaxError, raise_together

# Lengths this many times apart suggest another rate. A few windows may be a recording's last.
_OTHER_RATE, _OTHER_RATE_IF_FEW, _FEW = 1.1, 1.5, 10


@dataclasses.dataclass(frozen=True)
class Sampling:
    """Brings windows to the slower domain's rate, and refuses new ones that are unlike the fit's.

    Attributes:
        ratio: The target's sampling rate over the source's.
        lengths: The target's `_usual_lengths`. None if new windows may have any.
        padding: The greatest `_padding` of a window in the fit.
    """

    ratio: float = 1.0
    lengths: np.ndarray | None = None
    padding: float = 1.0

    @staticmethod
    def fit(source: Table, target: Table, *, resample: bool | None, as_is: bool) -> "Sampling":
        """Asks what the windows cannot show. `as_is` says that zeros are samples."""
        if source.windows is None or target.windows is None:
            if resample:
                raise ShiftaxError(f"resample is for signals, and {source.name} is a table.")
            return Sampling()
        domains, questions = (source.windows, target.windows), []
        paddings = [*map(_padding, domains)]
        less, more = np.argsort([share.mean() for share in paddings])
        if not as_is and paddings[more].mean() > 2 * paddings[less].mean() + 0.02:
            questions.append(_on_zeros((source, target)[more], (source, target)[less].name))
        before, lengths = map(_usual_lengths, domains)
        if resample is None and _is_other_rate(before, lengths, _OTHER_RATE):
            yes, no = _flags(target)
            questions.append(
                ShiftaxError(
                    f"The windows of {target.name} have {_shown(lengths)} samples, and those of "
                    f"{source.name} {_shown(before)}.\nIf they last as long at another sampling "
                    f"rate, give {yes}. If the rate is the same, give {no}."
                )
            )
        raise_together(questions)
        return Sampling(
            float(lengths.sum() / before.sum()) if resample else 1.0,
            None if resample is False else lengths,
            1.0 if as_is else float(np.concatenate(paddings).max()),
        )

    def __call__(self, table: Table, domain: str = "target") -> Windows:
        windows = table.windows
        assert windows is not None
        if domain == "source":
            return resampled(windows, max(1 / self.ratio, 1))
        if self.padding < 1 and _padding(windows).mean() > self.padding + 0.1:
            raise _on_zeros(table, "the fit")
        slack = _OTHER_RATE if len(windows) >= _FEW else _OTHER_RATE_IF_FEW
        if self.lengths is not None and windows.lengths.any():
            lengths = _usual_lengths(windows)
            if _is_other_rate(self.lengths, lengths, slack):
                yes, no = _flags(table)
                raise ShiftaxError(
                    f"The windows of {table.name} have {_shown(lengths)} samples, and those of the "
                    f"fitted target {_shown(self.lengths)}.\nIf the sampling rate is another, fit "
                    f"with them as the target and with {yes}. If it is the same, fit with {no}."
                )
        return resampled(windows, max(self.ratio, 1))


def _usual_lengths(windows: Windows) -> np.ndarray:
    """The first and the last decile."""
    return np.quantile(windows.lengths[windows.lengths > 0], [0.1, 0.9]).round()


def _is_other_rate(before: np.ndarray, now: np.ndarray, slack: float) -> bool:
    """Another rate multiplies all lengths by one factor, and so keeps their relative spread."""
    are_apart = max(now[0] / before[1], before[0] / now[1]) > slack
    return bool(are_apart and np.ptp(np.log(now / before)) < 0.25)


def _padding(windows: Windows) -> np.ndarray:
    """The share of each window that is zeros at its ends, in all channels.

    A window of nothing but zeros has none, and nor has a signal that is often zero elsewhere.
    """
    inner = windows.trimmed((windows.samples == 0).all(axis=1))
    is_sparse = (inner.samples == 0).all(axis=1).sum() > 0.1 * len(inner.samples)
    zeros = windows.lengths - inner.lengths
    is_padded = (zeros > 2) & (inner.lengths > 0) & ~is_sparse
    return is_padded * zeros / np.maximum(windows.lengths, 1)


def resampled(windows: Windows, factors: float | np.ndarray) -> Windows:
    """Divides the sampling rate by a factor, or each window's by its own, without aliasing."""
    if np.all(np.equal(factors, 1)):
        return windows
    import scipy.signal

    def at_rate(x: np.ndarray, factor: float) -> np.ndarray:
        if factor == 1 or not len(x):
            return x
        down, up = fractions.Fraction(factor).limit_denominator(50).as_integer_ratio()
        # Taking off the first sample keeps a constant channel exactly constant.
        return x[0] + scipy.signal.resample_poly(x - x[0], up, max(down, 1), padtype="mean")

    samples = np.split(windows.interpolated().samples, windows.starts[1:])
    parts = [*map(at_rate, samples, np.broadcast_to(factors, len(windows)).tolist())]
    return Windows(np.concatenate(parts), np.array([*map(len, parts)]))


def _on_zeros(table: Table, other: str) -> ShiftaxError:
    missing = "--missing=0" if table.is_file else "missing=0"
    return ShiftaxError(
        f"Windows of {table.name} start or end in a run of zeros, far more than those of {other}.\n"
        f"If that is padding, pad with NaN instead, or fit with {missing}, which blanks every 0. "
        f"If the zeros were measured, fit with {table.option('as_is', table.columns[0])}."
    )


def _flags(table: Table) -> tuple[str, str]:
    return ("--resample", "--noresample") if table.is_file else ("resample=True", "resample=False")


def _shown(lengths: np.ndarray) -> str:
    return " to ".join(f"{length:,.0f}" for length in np.unique(lengths))
