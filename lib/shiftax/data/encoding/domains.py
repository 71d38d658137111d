"""Both domains, from tables to checked and weighted matrices.

A step is taken automatically only if a wrong guess loses nothing, or if the labelled rows prove it.
Each such step is listed in the notes. Otherwise the fit stops before it starts, and lists every
question and mistake with its place and the option for each reading.

The steps are these, and the modules that they name state their rules:

- `kinds` decides what each column is taken for.
- `missing` finds the codes that stand for a missing value.
- `screening` leaves out ids, clocks, dates and leaked labels.
- `encoder` fits the map from a table to numbers.
- `outliers` finds the rows that get no weight.

A target's value that lies over 10¹⁵ times the source's range away from that range is an error,
since it would overflow single precision. A feature whose target rows mostly have unknown categories
gets a warning and is kept, since later rows may have known ones.
"""

import collections
import dataclasses
from collections.abc import Sequence

import numpy as np

from shiftax.data.encoding import (
    categories,
    kinds,
    looks,
    missing,
    outliers,
    screening,
    spellings,
    tally,
)
from shiftax.data.encoding.categories import Categories
from shiftax.data.encoding.encoder import Encoder, check_same_kind, medians
from shiftax.data.encoding.evidence import predicts
from shiftax.data.encoding.images import Images
from shiftax.data.encoding.kinds import Kind
from shiftax.data.encoding.looks import Declared, Empty, Numbers, Units
from shiftax.data.encoding.text import Text
from shiftax.data.reading.table import Table
from shiftax.data.reading.tabular.columns import lacking
from shiftax.data.reading.tabular.sheet import listed, name_key, shown
from shiftax.errors import ShiftaxError, raise_together

_LISTED = {"Numbers": 6, "Signals": 6}  # Other kinds get 50, so that all the rest are these.
# A needless indicator costs little, so a hint of a dependence is enough for one.
_PERMUTATIONS = 30
# A z-score past this overflows single precision once it is squared and summed.
_FURTHEST = 1e15


@dataclasses.dataclass(frozen=True)
class EncodedDomains:
    """Both domains as finite float64 matrices.

    Attributes:
      encoder: It takes tables with the columns of `source`.
      source, target: The tables, less the columns that were left out, which their `left_out` names.
      source_weights, target_weights: 0 for an outlier or an empty row, and otherwise 1.
      notes: What each column was taken for, and what was filled in. They hold no path or rare cell.
      warnings: What is suspect, and cannot be settled without the user.
    """

    encoder: Encoder
    source: Table
    target: Table
    source_x: np.ndarray
    target_x: np.ndarray
    source_weights: np.ndarray
    target_weights: np.ndarray
    notes: list[str]
    warnings: list[str]


def encode(
    source: Table,
    target: Table,
    *,
    labels: np.ndarray | None = None,
    domains: np.ndarray | None = None,
    declared: Declared = Declared(),
    backbone: str | None = None,
    problems: Sequence[ShiftaxError] = (),
) -> EncodedDomains:
    """Decides which columns are features and which values are missing, and fits an encoder.

    Args:
      source: The rows of all sources.
      target: Rows with the same columns, or with all of them that turn out to be features.
      labels: The source's, as `evidence` takes them. They settle what a column's looks cannot.
      domains: The domain of each source row, from 0.
      declared: What the user says of the columns.
      backbone: The pretrained encoder for columns of text or for images, if any.
      problems: Found earlier, and to be raised together with those that are found here.
    """
    if source.images is not None:
        if any(vars(declared).values()):
            raise ShiftaxError(f"{source.name} holds images, which take no options for columns.")
        raise_together([*problems])
        return _of_images(source, target, Images.fit(source.images, backbone))
    check_same_kind(target, is_signal=source.windows is not None)
    offered = [*target.columns, *target.carried.columns]
    absent = set(source.columns) - set(target.columns)
    labels = np.full(len(source), -1) if labels is None else labels
    domains = np.zeros(len(source), int) if domains is None else domains
    as_is, to_merge = (
        {source.columns[at] for at in looks.find(source, getattr(declared, flag), flag=flag)}
        for flag in ("as_is", "merge_spellings")
    )
    given = source, target.select(source.columns)
    source, target = (missing.without_codes(one, declared.missing) for one in given)
    decided = kinds.decide(source, declared)
    kept = {*kinds.declared_kinds(source, declared), *map(source.columns.index, as_is)}
    for column, kind in enumerate(decided):
        is_open = kind is Numbers and column not in kept
        if is_open and categories.are_codes(source, column, labels):
            decided[column] = Categories
    numeric = [column for column, kind in enumerate(decided) if kind is Numbers]
    source, target = (looks.with_numbers_read(one, numeric) for one in (source, target))
    searched = [source.columns[at] for at in numeric if source.columns[at] not in as_is]
    found, telling, on_zeros = _codes(source.select(searched), target.select(searched), labels)
    source, target = (missing.without_codes(one, found) for one in (source, target))
    for column in np.flatnonzero(source.is_missing().all(axis=0)).tolist():
        decided[column] = Empty

    if source.windows is not None:  # A channel is never an id, a date or a category.
        if declared.categories or declared.text:
            raise ShiftaxError("The channels of a signal are numbers, and not categories or text.")
        kept = {*range(len(source.columns))}
    taken_for, left_out = screening.screen(source, target, decided, labels, kept)
    problems = [*problems, *screening.questions(source, left_out)]
    features, reasons = [*taken_for], {**source.left_out, **target.left_out, **left_out}
    source, target = (
        dataclasses.replace(one.select(features), left_out=reasons) for one in (source, target)
    )
    needed = [*features, *(name for name, why in left_out.items() if why == screening.BLANK)]
    if lost := [name for name in needed if name in absent]:
        problems.append(lacking(target.name, lost, offered))
    raise_together([*problems, *_problems(source, target, [*taken_for.values()])])

    gone = {*map(name_key, left_out)}

    def is_of_feature(entry: str) -> bool:
        return name_key(missing.split(entry)[0]) not in gone

    found = [*filter(is_of_feature, found)]
    merged = {
        column: categories.merged_spellings(source, column, None if name in to_merge else labels)
        for column, name in enumerate(features)
        if taken_for[name] is Categories and name not in as_is
    }
    indicated = [(features.index(name), code) for name, code in telling if name in taken_for]
    filled = _filled_rows(source), _filled_rows(target)
    plain = Encoder.fit(
        *filled, [*taken_for.values()], as_is, merged, indicated, backbone, declared.resample
    )
    source_weights, target_weights, on_outliers = outliers.weights(
        source, target, plain.numbers, labels, domains
    )
    notes, warnings = _describe(plain, source, target, as_is)
    return EncodedDomains(
        encoder=plain.with_codes([*filter(is_of_feature, declared.missing), *found]),
        source=source,
        target=target,
        source_x=_source_matrix(plain, source, domains),
        target_x=plain(target),
        source_weights=source_weights,
        target_weights=target_weights,
        notes=[*_on_left_out(target, left_out), *tally.on_codes(target, found), *notes],
        warnings=[*on_zeros, *warnings, *screening.copies_of_label(source, labels), *on_outliers],
    )


def _of_images(source: Table, target: Table, images: Images) -> EncodedDomains:
    """Pixels have no codes, ids or stray values to look for."""
    encoder = Encoder(np.zeros(0, int), np.zeros(0), np.zeros(0), np.zeros(0, int), (images,))
    rows, weights = (images(source), images(target)), (np.ones(len(source)), np.ones(len(target)))
    return EncodedDomains(encoder, source, target, *rows, *weights, [images.describe()], [])


def _codes(
    source: Table, target: Table, labels: np.ndarray
) -> tuple[list[str], list[tuple[str, float]], list[str]]:
    """In tables of numbers: the codes to blank, as COLUMN=CODE; those to indicate; and warnings.

    Blanking a suspected code loses nothing unless its rows' labels differ from the others'. A 0
    that only the target has may be a true dose or speed, so it stays.
    """
    blanked, telling, warnings = [], [], []
    find = missing.find_codes if source.windows is None else missing.codes_in_signals
    for column, code in find([*map(missing.cells, (source, target))]) if source.columns else ():
        name = source.columns[column]
        in_source, in_target = (table.x[:, column] == code for table in (source, target))
        # A negative code that the target has far more often does not mean there what it did.
        is_unlike = code < 0 and in_target.mean() > 2 * in_source.mean()
        if code == 0 and in_target.any():
            warnings.append(
                f"{target.name}: {shown(name)} is often 0, which the source's never comes near. If "
                f"that means 'missing', give {target.option('missing', missing.entry(name, code))}."
            )
        elif is_unlike or not predicts(in_source, labels, _PERMUTATIONS):
            blanked.append(missing.entry(name, code))
        else:
            telling.append((name, code))
    words = {pair for table in (source, target) for pair in looks.words_for_missing(table)}
    blanked += [missing.entry(source.columns[column], word) for column, word in sorted(words)]
    return blanked, telling, warnings


def _problems(source: Table, target: Table, taken_for: Sequence[type[Kind]]) -> list[ShiftaxError]:
    """What only the user can put right: one error for each column of each table."""
    if not taken_for:
        return [
            ShiftaxError(
                f"{source.name} has nothing to learn from: {listed([*source.left_out])} look like "
                f"ids, dates or leaks. To use one, give {source.option('as_is', 'COLUMN')}."
            )
        ]
    problems = [looks.with_units(source, at) for at, kind in enumerate(taken_for) if kind is Units]
    is_number = np.array([kind is Numbers for kind in taken_for])
    for table in (source, target):
        problems += [looks.stray_word(table, at) for at in sorted(table.words) if is_number[at]]
    if target.is_empty().all() and not source.is_empty().all():
        problems.append(ShiftaxError(f"{target.name} has no value in any feature."))

    low, high = np.fmin.reduce(source.x), np.fmax.reduce(source.x)
    with np.errstate(over="ignore"):
        reach = np.maximum(_FURTHEST * np.where(high > low, high - low, 1), 1e9)
        is_far = (target.x < low - reach) | (target.x > high + reach)
    for column in np.flatnonzero(is_far.any(axis=0) & is_number).tolist():
        row = int(is_far[:, column].argmax())
        value = f"{target.x[row, column]:.17g}".replace("e+", "e")
        problems.append(
            ShiftaxError(
                f"{target.place(row, column)}: {target.x[row, column]:.7g} is too far from the "
                "source's values to compute with.\nCorrect it or, if it means 'missing', give "
                f"{target.option('missing', value)}."
            )
        )
    return problems


def _filled_rows(table: Table) -> Table:
    is_empty = table.is_empty()
    return table.take(~is_empty) if is_empty.any() and not is_empty.all() else table


def _source_matrix(encoder: Encoder, source: Table, domains: np.ndarray) -> np.ndarray:
    """Each source fills its blanks from its own values."""
    x = encoder(source, domain="source")
    if domains.any() and (blanks := encoder.blanks(source)) is not None:
        for rows in (domains == domain for domain in np.unique(domains)):
            own = np.where(blanks[rows], np.nan, x[rows, : blanks.shape[1]])
            fill = medians(own, otherwise=encoder.source_fill)
            x[rows, : len(fill)] = np.where(blanks[rows], fill, own)
    return x


def _on_left_out(target: Table, screened: dict[str, str]) -> list[str]:
    if not target.left_out:
        return []
    by_reason = collections.defaultdict(list)
    for name, why in target.left_out.items():
        by_reason[why].append(name)
    named = "; ".join(f"{listed(names, 50)} ({why})" for why, names in by_reason.items())
    copied = ", and copied to the predictions" if target.is_file else ""
    first = next(iter(screened), "")
    remedy = f" To use one, give {target.option('as_is', first)}." if screened else ""
    return [f"Left out of the features{copied}: {named}.{remedy}"]


def _describe(
    encoder: Encoder, source: Table, target: Table, as_is: set[str]
) -> tuple[list[str], list[str]]:
    """The notes on the features, and the warnings."""
    columns = tally.taken_for(encoder, source.columns)
    empty = columns.pop("", None)
    notes = [f"{kind}: {listed(names, _LISTED.get(kind, 50))}." for kind, names in columns.items()]
    if empty:
        notes.append(f"The source has no values in {listed(empty)}, which is left out.")
    if Text.title in columns and not encoder.views:
        option = "--backbone=minilm" if source.is_file else 'backbone="minilm"'
        notes.append(f"For English text, {option} adds a pretrained encoder (a 90 MB download).")
    for part in encoder.parts:
        name = source.columns[part.column]
        if not isinstance(part, Categories) or name in as_is:
            continue
        if changes := part.respelled(source) | part.respelled(target):
            notes.append(
                f"In {shown(name)}, spellings are merged: {spellings.described(changes)}. "
                f"To keep the source's apart, give {source.option('as_is', name)}."
            )
    in_source = tally.Tally(encoder, "the source", source)
    in_target = tally.Tally(encoder, "the target", target)
    notes += [*in_source.filled(), *in_target.filled(), *in_target.unknown()]
    return notes, in_target.lost_columns()
