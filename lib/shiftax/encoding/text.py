"""A column of free text as the leading components of its TF-IDF weights."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from shiftax.data.table import Table
from shiftax.encoding.categories import spelled

MAX_WIDTH = 128
_MAX_TERMS = 10_000
_MAX_TEXTS = 5000
_MAX_LENGTH = 5000
_TEXTS_FOR_A_COMPONENT = 4


@dataclasses.dataclass(frozen=True)
class Text:
    """Fitted to the texts of both domains, so that words which go together come to lie together.

    Attributes:
      column: The position in the table.
      terms: Runs of two to four characters, which bear typing slips and need no spaces.
      rarity: Each term's inverse document frequency.
      axes: [terms, width].
    """

    column: int
    terms: np.ndarray
    rarity: np.ndarray
    axes: np.ndarray

    @staticmethod
    def fit(source: Table, target: Table, column: int, width: int) -> "Text":
        from sklearn.utils.extmath import randomized_svd

        # Sorted, so that the order of the rows does not matter.
        texts = sorted({*spelled(source, column)[1], *spelled(target, column)[1]} - {""})
        texts = texts[:: -(-len(texts) // _MAX_TEXTS) or 1]
        counter = _counter(min_df=min(2, len(texts)), max_features=_MAX_TERMS)
        try:
            counts = counter.fit_transform(texts)
        except ValueError:  # No term occurs twice.
            return Text(column, np.zeros(0, str), np.zeros(0), np.zeros((0, 0)))
        rarity = 1 + np.log((1 + len(texts)) / (1 + np.bincount(counts.indices)))
        width = min(width, counts.shape[1], max(len(texts) // _TEXTS_FOR_A_COMPONENT, 2))
        _, strengths, axes = randomized_svd(_weighted(counts, rarity), width, random_state=0)
        axes = axes[strengths > 1e-6 * strengths[0]].T
        # Rotated, the columns vary alike. Scaling each then no longer inflates the weak components.
        rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(axes.shape[1],) * 2))[0]
        axes = (axes @ rotation).astype(np.float32)
        return Text(column, counter.get_feature_names_out().astype(str), rarity, axes)

    @property
    def pieces(self) -> tuple[str, ...]:
        return ("wording",) * self.axes.shape[1]

    def __call__(self, table: Table) -> np.ndarray:
        if not len(self.terms):
            return np.zeros((len(table), 0))
        codes, texts = spelled(table, self.column)
        counter, starts = _counter(self.terms.tolist()), range(0, len(texts), _MAX_TEXTS)
        counts = (counter.transform(texts[start : start + _MAX_TEXTS]) for start in starts)
        return np.concatenate([_weighted(one, self.rarity) @ self.axes for one in counts])[codes]


def _counter(terms: Sequence[str] | None = None, **limits: int) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(
        analyzer="char_wb",
        ngram_range=(2, 4),
        preprocessor=lambda text: text[:_MAX_LENGTH].lower().replace("\0", " "),
        vocabulary=terms,
        dtype=float,
        **limits,
    )


def _weighted(counts: Any, rarity: np.ndarray) -> Any:
    from sklearn.preprocessing import normalize

    weights = counts.copy()
    weights.data = (1 + np.log(counts.data)) * rarity[counts.indices]
    return normalize(weights)
