"""Both domains, from tables to checked and weighted matrices."""

import dataclasses

import numpy as np

from shiftax.data.table import Table
from shiftax.data.tabular.sheet import listed
from shiftax.encoding import missing, odd_rows, suspects, tally
from shiftax.encoding.encoder import Encoder, medians
from shiftax.encoding.kinds import Declared

_KINDS = {"numbers": "Numbers", "categories": "Categories", "text": "Free text"}
_LISTED = {"numbers": 6, "categories": 50, "text": 50}  # All the rest are numbers.


@dataclasses.dataclass(frozen=True)
class Encoded:
    """The matrices are finite float64. A weight is 0 for a wild or empty row, and otherwise 1.

    `notes` say what each column was taken for, and what was filled in.
    """

    encoder: Encoder
    source_x: np.ndarray
    target_x: np.ndarray
    source_weights: np.ndarray
    target_weights: np.ndarray
    notes: list[str]


def encode(
    source: Table,
    target: Table,
    *,
    labels: np.ndarray | None = None,
    domains: np.ndarray | None = None,
    declared: Declared = Declared(),
) -> Encoded:
    """Fits an encoder to both tables, and warns of what is suspect in them.

    Args:
      source: The rows of all sources.
      target: Rows with the same columns.
      labels: The source's classes as integers, or its numbers as floats. They only reveal leaks.
      domains: The domain of each source row, from 0.
      declared: What the user says of the columns.
    """
    encoder = Encoder.fit(source, target, declared)
    source, target = (missing.without_codes(one, declared.missing) for one in (source, target))
    plain = dataclasses.replace(encoder, codes=())

    suspects.check_ids(source, encoder.numbers)
    suspects.check_codes(source, target, encoder.numbers)
    if labels is not None:
        suspects.check_leaks(source, labels)
    source_weights = odd_rows.weights(source, encoder.numbers, domains)
    target_weights = odd_rows.weights(target, encoder.numbers)

    matrices = _source_matrix(plain, source, domains), plain(target)
    notes = _notes(plain, source, target)
    return Encoded(encoder, *matrices, source_weights, target_weights, notes)


def _source_matrix(encoder: Encoder, source: Table, domains: np.ndarray | None) -> np.ndarray:
    """Each source fills its blanks from its own values."""
    x = encoder(source, domain="source")
    if domains is not None and x is not source.x:
        for domain in np.unique(domains):
            own = source.x[domains == domain][:, encoder.numbers]
            fill = medians(own, otherwise=encoder.source_fill)
            x[domains == domain, : len(fill)] = np.where(np.isnan(own), fill, own)
    return x


def _notes(encoder: Encoder, source: Table, target: Table) -> list[str]:
    columns = tally.taken_for(encoder, source.columns)
    if empty := columns.pop("empty", None):
        suspects.warn(f"{source.name} has no values in {listed(empty)}, which is left out.")
    in_source, in_target = tally.Tally(encoder, source), tally.Tally(encoder, target)
    in_target.warn_of_lost_columns()
    kinds = [f"{_KINDS[kind]}: {listed(names, _LISTED[kind])}." for kind, names in columns.items()]
    return [*kinds, *in_source.filled(), *in_target.filled(), *in_target.unknown()]
