"""Both domains, from tables to checked and weighted matrices."""

import collections
import dataclasses
from collections.abc import Sequence

import numpy as np

from shiftax.encoding import categories, kinds, missing, outliers, screening, spellings, tally
from shiftax.encoding.encoder import Encoder, check_same_kind, medians
from shiftax.encoding.kinds import Declared, Kind
from shiftax.errors import ShiftaxError, raise_together
from shiftax.io.table import Table
from shiftax.io.tabular.columns import lacking
from shiftax.io.tabular.sheet import listed, name_key, shown

_KINDS = {
    "numbers": "Numbers",
    "categories": "Categories",
    "text": "Free text",
    "signals": "Signals",
}
_LISTED = {"numbers": 6, "categories": 50, "text": 50, "signals": 6}  # All the rest are numbers.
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
      labels: The source's, as `screening.left_out` takes them. They only reveal leaks.
      domains: The domain of each source row, from 0.
      declared: What the user says of the columns.
      backbone: The pretrained encoder for columns of text, if any.
      problems: Found earlier, and to be raised together with those that are found here.
    """
    check_same_kind(target, is_signal=source.windows is not None)
    offered = [*target.columns, *target.carried.columns]
    absent = set(source.columns) - set(target.columns)
    given = source, target.select(source.columns)
    source, target = (missing.without_codes(one, declared.missing) for one in given)
    taken_for = dict(zip(source.columns, kinds.decide(source, declared), strict=True))
    as_is = {source.columns[at] for at in kinds.find(source, declared.as_is, flag="as_is")}
    found, on_zeros = _codes(source, target, taken_for, as_is)
    source, target = (missing.without_codes(one, found) for one in (source, target))
    emptied = np.flatnonzero(source.is_missing().all(axis=0)).tolist()
    taken_for |= {source.columns[column]: "empty" for column in emptied}

    kept = {*kinds.declared_kinds(source, declared), *map(source.columns.index, as_is)}
    if source.windows is not None:  # A channel is never an id, a date or a category.
        if declared.categories or declared.text:
            raise ShiftaxError("The channels of a signal are numbers, and not categories or text.")
        kept = {*range(len(source.columns))}
    left_out = screening.left_out(source, target, [*taken_for.values()], labels, domains, kept)
    features = [name for name in source.columns if name not in left_out]
    reasons = {**source.left_out, **target.left_out, **left_out}
    source, target = (
        dataclasses.replace(one.select(features), left_out=reasons) for one in (source, target)
    )
    feature_kinds = [taken_for[name] for name in features]
    if lost := [name for name in features if name in absent]:
        problems = [*problems, lacking(target.name, lost, offered)]
    raise_together([*problems, *_problems(source, target, feature_kinds)])

    gone = {*map(name_key, left_out)}

    def is_of_feature(entry: str) -> bool:
        return name_key(missing.split(entry)[0]) not in gone

    found = [*filter(is_of_feature, found)]
    codes = [*filter(is_of_feature, declared.missing), *found]
    filled = _filled_rows(source), _filled_rows(target)
    plain = Encoder.fit(*filled, feature_kinds, as_is, backbone, declared.resample)
    source_weights, of_source = outliers.weights(source, plain.numbers, domains)
    target_weights, of_target = outliers.weights(target, plain.numbers)
    notes, warnings = _describe(plain, source, target, as_is)
    if labels is not None:
        warnings += screening.copies_of_label(source, labels)
    return EncodedDomains(
        encoder=plain.with_codes(codes),
        source=source,
        target=target,
        source_x=_source_matrix(plain, source, domains),
        target_x=plain(target),
        source_weights=source_weights,
        target_weights=target_weights,
        notes=[*_on_left_out(target, left_out), *tally.on_codes(target, found), *notes],
        warnings=[*on_zeros, *warnings, *of_source, *of_target],
    )


def _codes(
    source: Table, target: Table, taken_for: dict[str, Kind], as_is: set[str]
) -> tuple[list[str], list[str]]:
    """The codes for "missing" in the columns of numbers, as COLUMN=CODE; and warnings.

    A 0 that only the source has is of no use to the target, and is blanked. One that only the
    target has may be a true dose or speed, so it stays.
    """
    names = [name for name, kind in taken_for.items() if kind == "numbers" and name not in as_is]
    tables = source.select(names), target.select(names)
    find = missing.find_codes if source.windows is None else missing.codes_in_signals
    found: list[tuple[int, float | str]] = [*find([*map(missing.cells, tables)])] if names else []
    zeros = [at for at, code in found if code == 0 and (tables[1].x[:, at] == 0).any()]
    found = [(at, code) for at, code in found if code != 0 or at not in zeros]
    found += sorted({pair for table in tables for pair in kinds.words_for_missing(table)})
    warnings = [
        f"{target.name}: {shown(names[at])} is often 0, which the source's never comes near. If "
        f"that means 'missing', give {target.option('missing', missing.entry(names[at], 0.0))}."
        for at in zeros
    ]
    return [missing.entry(names[column], code) for column, code in found], warnings


def _problems(source: Table, target: Table, taken_for: Sequence[Kind]) -> list[ShiftaxError]:
    """What only the user can put right: one error for each column of each table."""
    if not taken_for:
        return [
            ShiftaxError(
                f"{source.name} has nothing to learn from: {listed([*source.left_out])} look like "
                f"ids, dates or leaks. To use one, give {source.option('as_is', 'COLUMN')}."
            )
        ]
    problems = [
        kinds.with_units(source, at) for at, kind in enumerate(taken_for) if kind == "units"
    ]
    is_number = np.array([kind == "numbers" for kind in taken_for])
    for table in (source, target):
        problems += [kinds.stray_word(table, at) for at in sorted(table.words) if is_number[at]]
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


def _source_matrix(encoder: Encoder, source: Table, domains: np.ndarray | None) -> np.ndarray:
    """Each source fills its blanks from its own values."""
    x = encoder(source, domain="source")
    if domains is not None and x is not source.x:
        for domain in np.unique(domains):
            own = source.x[domains == domain][:, encoder.numbers]
            fill = medians(own, otherwise=encoder.source_fill)
            x[domains == domain, : len(fill)] = np.where(np.isnan(own), fill, own)
    return x


def _on_left_out(target: Table, screened: dict[str, str]) -> list[str]:
    if not target.left_out:
        return []
    by_reason = collections.defaultdict(list)
    for name, why in target.left_out.items():
        by_reason[why].append(name)
    named = "; ".join(f"{listed(names, 50)} ({why})" for why, names in by_reason.items())
    copied = ", and copied to the predictions" if target.is_file else ""
    remedy = (
        f" To use one, give {target.option('as_is', next(iter(screened)))}." if screened else ""
    )
    return [f"Left out of the features{copied}: {named}.{remedy}"]


def _describe(
    encoder: Encoder, source: Table, target: Table, as_is: set[str]
) -> tuple[list[str], list[str]]:
    """The notes on the features, and the warnings."""
    columns = tally.taken_for(encoder, source.columns)
    empty = columns.pop("empty", None)
    notes = [f"{_KINDS[kind]}: {listed(names, _LISTED[kind])}." for kind, names in columns.items()]
    if empty:
        notes.append(f"The source has no values in {listed(empty)}, which is left out.")
    if "text" in columns and not encoder.views:
        option = "--backbone=minilm" if source.is_file else 'backbone="minilm"'
        notes.append(f"For English text, {option} adds a pretrained encoder (a 90 MB download).")
    for part in encoder.parts:
        name = source.columns[part.column]
        if isinstance(part, categories.Categories) and name not in as_is:
            changes = {**part.respelled(source), **part.respelled(target)}
            if changes:
                notes.append(
                    f"In {shown(name)}, spellings are merged: {spellings.described(changes)}. "
                    f"To keep the source's apart, give {source.option('as_is', name)}."
                )
    in_source = tally.Tally(encoder, "the source", source)
    in_target = tally.Tally(encoder, "the target", target)
    notes += [*in_source.filled(), *in_target.filled(), *in_target.unknown()]
    return notes, in_target.lost_columns()
