"""Cuts a table of samples, which holds one continuous recording or several, into windows.

A recording ends where the time pauses or starts again, where a file ends, and where an id changes.
Rows that share their times are told apart by any column of words that does so. A pause is a gap if
it lasts over 2.5 usual steps and over a tenth of a window. Windows do not overlap, and run from
`start` up to, but not including, `end`. A recording's last samples are dropped if they do not fill
a window.

The channels are the columns of numbers, less ids, counters and clocks. A window needs four samples.
Its label is its samples' commonest, or their median if none has a third of them, and a window of
the source that has none is dropped. The faster domain is resampled to the slower one's rate, and so
are new rows. Times are numbers, or dates, which count in seconds.

A table that is not cut gets a warning if its label stays the same for 50 rows on average, and it
has a clock and a run of 200 such rows, or each row is closely correlated with the last.
"""

import dataclasses
import math
import numbers
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from shiftax.data.encoding import categories, evidence, kinds, looks, missing, screening
from shiftax.data.encoding.looks import Numbers
from shiftax.data.reading import sampling
from shiftax.data.reading.table import Cutting, Table
from shiftax.data.reading.tabular import cells, limits
from shiftax.data.reading.tabular.columns import positions_by_name
from shiftax.data.reading.tabular.sheet import listed, shown
from shiftax.data.reading.tabular.windows import Windows
from shiftax.errors import ShiftaxError, raise_together

_FEWEST_SAMPLES = 4
# A counter starts again less often than this. A sawtooth wave does so more often.
_ROWS_FOR_A_RESTART = 200
# A pause is a gap if it lasts over this many usual steps, and over this part of a window.
_STEPS_IN_A_GAP, _PART_IN_A_GAP = 2.5, 0.1
# A table looks like a recording if its label stays the same for this many rows, on average, and
# if it has a clock or each row is this closely correlated with the last.
_ROWS_IN_A_RUN, _SMOOTH = 50, 0.8
# A clock counts only beside a run of this many rows, since a table sorted by label has one too.
_ROWS_IN_A_LONG_RUN = 200
# A warning is given if a larger share of the samples is in no window.
_SHARE_UNUSED = 0.1


def check(time: str | None, window: object) -> None:
    if window is None and time is not None:
        raise ShiftaxError("time needs window too: how long a window is, in the units of time.")
    is_number = isinstance(window, numbers.Real) and not isinstance(window, bool)
    if window is not None and not (is_number and 0 < float(window) < math.inf):  # type: ignore[arg-type]
        raise ShiftaxError(f"window must be a number above 0, not {window!r}.")


def cut_both(
    source: Table,
    target: Table,
    *,
    time: str | None,
    window: float,
    keys: Sequence[str | None],
    declared: looks.Declared = looks.Declared(),
) -> tuple[Table, Table]:
    """Both domains' windows, at the slower one's sampling rate.

    The channels are the source's columns of numbers, less its ids and counters. `keys` name the
    carried columns that tell recordings apart, beside those that are named as ids. A window of the
    source that has no label is dropped.
    """
    if source.windows is not None or source.images is not None:
        raise ShiftaxError(f"window is for a table of samples, which {source.name} is not.")
    if time is not None:
        time = source.columns[looks.find(source, [time], flag="time")[0]]
    cleaned = _without_codes(source, declared.missing)
    is_numeric = [kind is Numbers for kind in kinds.decide(cleaned, looks.Declared())]
    wanted = positions_by_name(source.columns, [*declared.numbers, *declared.as_is]).values()
    channels = tuple(
        name
        for at, name in enumerate(source.columns)
        if name != time
        and (at in wanted or (is_numeric[at] and not _only_counts(name, source.x[:, at])))
    )
    if not channels:
        raise ShiftaxError(f"{source.name} has no column of measurements to cut into windows.")

    cutting = Cutting(float(window), time, source.columns, channels, (*filter(None, keys),))
    source, target = (cut(table, cutting, declared.missing) for table in (source, target))
    lengths = [np.median(one.windows.lengths) for one in (source, target) if one.windows]
    cutting = dataclasses.replace(cutting, samples=round(min(lengths)))
    if source.labels is not None and pd.notna(source.labels).any():
        source = source.take(np.flatnonzero(pd.notna(source.labels)))
    source = dataclasses.replace(source, notes=(*source.notes, _described(cutting, lengths)))
    return _resampled(source, cutting), _resampled(target, cutting)


def cut(table: Table, cutting: Cutting, codes: Sequence[str] = ()) -> Table:
    """A row for each window, with its `start` and `end`, and the label of most of its samples.

    Other carried cells are those of its first sample. `codes` stand for a missing value.
    """
    if absent := [
        name for name in (*cutting.channels, cutting.time) if name not in (None, *table.columns)
    ]:
        raise ShiftaxError(f"{table.name} has no column {listed(absent)}, which the source has.")  # type: ignore[arg-type]
    times, origin = _times(table, cutting.time)
    recordings = _recordings(table, cutting, times)
    order = np.argsort(recordings, kind="stable")  # The rows of several devices may alternate.
    if cutting.time is None:
        times = np.argsort(order).astype(float)
    rows, lengths, starts = _windows(table.name, times[order], recordings[order], cutting.window)
    rows, firsts = order[rows], np.cumsum(lengths) - lengths
    if cutting.time is None:
        starts = rows[firsts].astype(float)

    limits.check_windows(table.name, lengths, len(cutting.channels))
    windows = Windows(
        _samples(_without_codes(table.select(cutting.channels), codes))[rows], lengths
    )
    first = table.take(rows[firsts])
    others = [name for name in table.columns if name not in (*cutting.channels, cutting.time)]
    ends = {"start": starts, "end": starts + cutting.window}
    carried = pd.concat(
        [
            pd.DataFrame({name: _as_written(values, origin) for name, values in ends.items()}),
            first.carried.reset_index(drop=True).rename(
                columns={one: f"input_{one}" for one in ends}
            ),
            pd.DataFrame({name: _cells(first, name) for name in others}),
        ],
        axis=1,
    )
    typical = rows[_typical(table, rows, lengths)]
    result = dataclasses.replace(
        first.select(cutting.channels),
        x=windows.levels(),
        labels=None if table.labels is None else table.labels[typical],
        label_numbers=None if table.label_numbers is None else table.label_numbers[typical],
        carried=carried,
        words={},
        categorical=frozenset(),
        padded=None,
        left_out={**table.left_out, **dict.fromkeys(others, "not a channel")},
        windows=windows,
        warnings=(*table.warnings, *_warnings(table, cutting, lengths)),
    )
    return _resampled(result, cutting)


def _warnings(table: Table, cutting: Cutting, lengths: np.ndarray) -> Iterator[str]:
    usual, unused = np.median(lengths), len(table) - lengths.sum()
    if unused > max(_SHARE_UNUSED * len(table), usual):
        yield (
            f"{unused / len(table):.0%} of the samples of {table.name} are in no window: they have "
            "no time, or lie in stretches between gaps that are shorter than a window."
        )
    if _is_other_rate(usual, cutting):
        yield (
            f"{table.name} has {usual:,.0f} samples in a window, where the fit had "
            f"{cutting.samples:,}, and was resampled. If its rate is the same, check the unit of "
            "its times."
        )


def _without_codes(table: Table, codes: Sequence[str]) -> Table:
    """Blanks the missing-value codes. Codes for columns that the table lacks are passed over."""
    names = [missing.split(code)[0] for code in codes]
    known = {"", *positions_by_name(table.columns, names)}
    own = [code for code, name in zip(codes, names, strict=True) if name in known]
    return missing.without_codes(table, own)


def hint(source: Table) -> list[str]:
    """A warning if a table whose rows are taken one by one is plainly a recording."""
    if source.windows is not None or source.labels is None or len(source) < _ROWS_IN_A_LONG_RUN:
        return []
    changes = np.flatnonzero(np.diff(pd.factorize(source.labels)[0]))
    if len(changes) * _ROWS_IN_A_RUN > len(source):
        return []
    ends = np.r_[0, changes + 1, len(source)]
    longest = np.diff(ends).argmax()
    run = source.take(np.arange(ends[longest], ends[longest + 1])[:2000])
    clocks = [name for name in filter(screening.is_named_as_time, run.columns) if _ticks(run, name)]
    x = pd.DataFrame(run.x[:, ~evidence.is_even(run.x)])
    is_smooth = (1 - x.diff().var() / 2 / x.var()).median() > _SMOOTH
    ids = [at for at, name in enumerate(run.columns) if screening.is_named_as_id(name)]
    counts = (len(categories.spelled(run, column)[1]) for column in ids)
    has_short_groups = any(_FEWEST_SAMPLES < count < len(run) for count in counts)
    is_timed = bool(clocks) and len(run) >= _ROWS_IN_A_LONG_RUN
    if not is_timed and (has_short_groups or not is_smooth):
        return []
    if source.is_file:
        flags = f"{source.option('time', clocks[0])} --window=LENGTH" if clocks else "--window=ROWS"
    else:
        flags = f"time={clocks[0]!r}, window=LENGTH" if clocks else "window=ROWS"
    return [
        f"{source.name} looks like a continuous recording, whose samples say little one by one. "
        f"To cut it into windows of a signal, give {flags}."
    ]


def _ticks(table: Table, column: str) -> bool:
    """Whether a column is a clock that goes in even steps."""
    try:
        return bool(evidence.is_even(_times(table, column)[0][:, None])[0])
    except ShiftaxError:
        return False


def _only_counts(name: str, values: np.ndarray) -> bool:
    """Whether a column of numbers is an id, a row number or another clock."""
    steps = np.diff(values)
    always_rises = np.sum(steps <= 0) < len(steps) / _ROWS_FOR_A_RESTART
    is_clock = screening.is_named_as_time(name) and evidence.is_ordered(values)
    return bool(screening.is_named_as_id(name) or always_rises or is_clock)


def _recordings(table: Table, cutting: Cutting, times: np.ndarray) -> np.ndarray:
    """For each row, a number that is the same for one file and one set of ids."""
    columns = {name: table.carried.iloc[:, at] for at, name in enumerate(table.carried.columns)}
    named = {
        [*table.carried.columns][at]
        for at in positions_by_name([*table.carried.columns], cutting.keys).values()
    }
    for at, name in enumerate(table.columns):
        if screening.is_named_as_id(name):
            columns[name] = pd.Series(table.words_in(at)).fillna(pd.Series(table.x[:, at]))
    codes = {"": pd.factorize(table.origins)[0]}
    for name, values in columns.items():
        is_id = screening.is_named_as_id(name) and values.nunique() * _FEWEST_SAMPLES <= len(table)
        if is_id or name in named:
            codes[name] = pd.factorize(values)[0]
    if cutting.time is not None:
        codes |= _interleaving(table, pd.DataFrame(codes).assign(**{cutting.time: times}))
    return pd.DataFrame(codes).groupby([*codes], sort=False).ngroup().to_numpy()


def _interleaving(table: Table, keys: pd.DataFrame) -> dict[str, np.ndarray]:
    """A column of a few words, such as a sensor's name, that tells apart rows with equal keys."""
    if keys.duplicated().mean() < 0.1:
        return {}
    for column, words in table.words.items():
        codes, names = pd.factorize(words)
        are_apart = keys.assign(_word=codes).duplicated().mean() < 0.01
        if are_apart and len(names) * _ROWS_IN_A_RUN <= len(table):
            return {table.columns[column]: codes}
    return {}


def _times(table: Table, time: str | None) -> tuple[np.ndarray, pd.Timestamp | None]:
    """Each row's time as a number, or NaN; and for dates, the origin that they count from."""
    if time is None:
        return np.zeros(len(table)), None
    column = table.columns.index(time)
    words = pd.Series(table.words_in(column))
    if not words.notna().any():
        return table.x[:, column], None
    if ":" in (first := words.dropna().iloc[0]) and not looks.is_date(first):
        table = looks.with_numbers_read(table, [column])
    elif looks.is_date(first):
        dates = _dates(words)
        if not (is_lost := dates.isna() & words.notna()).any():
            origin = dates.min()
            return (dates - origin).dt.total_seconds().to_numpy(), origin
        row = int(is_lost.argmax())
        raise ShiftaxError(
            f"{table.place(row, column)}: {shown(words[row])} is not a date like the others. "
            "Write them all as 2024-12-31 23:59:59.5."
        )
    if column in table.words:
        raise looks.stray_word(table, column)
    return table.x[:, column], None


def _dates(words: pd.Series) -> pd.Series:
    """Of the readings with the day first and with the month first, the one that spans less time."""
    words = words.str.replace(r"(?<=:\d\d),", ".", regex=True)
    has_zone = words.dropna().str.contains(r":\d\d.*(?:Z|UTC|GMT|[-+]\d\d:?(?:\d\d)?)$", case=False)
    words = words.where((has_zone == has_zone.iloc[0]).reindex(words.index, fill_value=False))
    is_utc = bool(has_zone.iloc[0])
    iso = pd.to_datetime(words, format="ISO8601", errors="coerce", utc=is_utc)
    if iso.count():
        return iso
    readings = [
        pd.to_datetime(words, format="mixed", dayfirst=is_first, errors="coerce", utc=is_utc)
        for is_first in (True, False)
    ]
    return min(readings, key=lambda dates: dates.max() - dates.min())


def _windows(
    name: str, times: np.ndarray, recordings: np.ndarray, window: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The positions of the windows' samples, end to end; and each window's length and start."""
    rows = np.flatnonzero(~np.isnan(times))
    times, steps = times[rows], np.diff(times[rows])
    is_same = np.diff(recordings[rows]) == 0
    if not (is_forward := is_same & (steps > 0)).any() or np.mean(steps[is_same] < 0) > 0.1:
        raise ShiftaxError(f"The time does not rise from row to row in {name}. Sort it by time.")
    usual = np.median(steps[is_forward])
    longest = max(_STEPS_IN_A_GAP * usual, _PART_IN_A_GAP * window)
    is_first = np.r_[True, ~is_same | (np.abs(steps) > longest)]

    firsts = np.flatnonzero(is_first)
    stretch = np.cumsum(is_first) - 1
    in_order = np.lexsort((times, stretch))  # A logger may write a few samples out of turn.
    rows, times = rows[in_order], times[in_order]
    # Half a step keeps a rounded time on the right side of a window's edge.
    elapsed = times - times[firsts][stretch] + usual / 2
    durations = np.maximum.reduceat(elapsed, firsts) + 1.25 * usual
    places = np.floor(elapsed / window)
    is_kept = places < np.floor(durations / window)[stretch]
    is_new = is_first | np.r_[True, np.diff(places) != 0]
    lengths = np.bincount(np.cumsum(is_new[is_kept]))[1:]
    if not len(lengths):
        raise ShiftaxError(
            f"{name} holds no whole window of {window:g}: its longest stretch without a gap lasts "
            f"{durations.max():.3g}. Check the unit of the times, or fit with a shorter window."
        )
    if np.median(lengths) < _FEWEST_SAMPLES:
        raise ShiftaxError(
            f"A window of {window:g} has under {_FEWEST_SAMPLES} samples of {name}, which are "
            f"{usual:.3g} apart. Check the unit of the times, or fit with a longer window."
        )
    starts = (times[firsts][stretch] + places * window)[is_new & is_kept]
    return rows[is_kept], lengths, starts


def _samples(channels: Table) -> np.ndarray:
    codes = [
        missing.entry(channels.columns[at], word) for at, word in looks.words_for_missing(channels)
    ]
    channels = missing.without_codes(channels, codes)
    raise_together([looks.stray_word(channels, column) for column in sorted(channels.words)])
    return channels.x


def _typical(table: Table, rows: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """For each window, the place among `rows` of a sample with its commonest or median label."""
    firsts, window = np.cumsum(lengths) - lengths, np.arange(len(lengths)).repeat(lengths)
    if table.labels is None:
        return firsts
    codes = pd.factorize(table.labels)[0][rows]
    counts = pd.Series(codes).groupby([window, codes]).transform("size").to_numpy()
    commonest = np.lexsort((codes, -counts, window))[firsts]
    values = cells.as_numbers(table.labels) if table.label_numbers is None else table.label_numbers
    if np.any(np.isnan(values) & pd.notna(table.labels)):
        return commonest
    medians = np.lexsort((values[rows], window))[firsts + lengths // 2]
    return np.where(3 * counts[commonest] >= lengths, commonest, medians)


def _is_other_rate(lengths: np.ndarray, cutting: Cutting) -> np.ndarray:
    """Within a sample and 2%, a window's length differs by the clock's jitter."""
    return (np.abs(lengths - cutting.samples) > 1 + cutting.samples / 50) & (cutting.samples > 0)


def _resampled(table: Table, cutting: Cutting) -> Table:
    assert table.windows is not None
    lengths = table.windows.lengths
    factors = np.where(_is_other_rate(lengths, cutting), lengths / max(cutting.samples, 1), 1)
    if np.median(factors) != 1:  # The filter would smear a code over its neighbours.
        found = missing.codes_in_signals([table.windows.samples])
        codes = [missing.entry(table.columns[channel], code) for channel, code in found]
        table = missing.without_codes(table, codes)
    assert table.windows is not None
    windows = sampling.resampled(table.windows, factors)
    return dataclasses.replace(table, x=windows.levels(), windows=windows, cutting=cutting)


def _as_written(times: np.ndarray, origin: pd.Timestamp | None) -> np.ndarray | pd.DatetimeIndex:
    if origin is not None:
        return origin + pd.to_timedelta(times, unit="s").round("us")
    times = np.array([float(f"{time:.15g}") for time in times])
    return cells.whole_if_possible(times)


def _cells(table: Table, name: str) -> np.ndarray:
    codes, distinct = categories.spelled(table, table.columns.index(name))
    return np.array(distinct, object)[codes]


def _described(cutting: Cutting, lengths: Sequence[float]) -> str:
    unit = "rows" if cutting.time is None else f"in {shown(cutting.time)}"
    note = f"The recordings were cut into windows of {cutting.window:g} {unit}"
    if max(lengths) > 1.02 * min(lengths) + 1:
        faster = "source" if lengths[0] > lengths[1] else "target"
        return f"{note}, and the {faster}'s were resampled to {cutting.samples:,} samples."
    return (
        f"{note}." if cutting.time is None else f"{note}, which hold {cutting.samples:,} samples."
    )
