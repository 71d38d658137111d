"""A column of free text as the leading components of its TF-IDF weights."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from shiftax.encoding.categories import spelled
from shiftax.io.table import Table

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
      idf: Each term's inverse document frequency.
      axes: [terms, width].
    """

    column: int
    terms: np.ndarray
    idf: np.ndarray
    axes: np.ndarray

    @staticmethod
    def fit(source: Table, target: Table, column: int, width: int) -> "Text":
        from sklearn.utils.extmath import randomized_svd

        # Sorted, so that the order of the rows does not matter.
        texts = sorted({*spelled(source, column)[1], *spelled(target, column)[1]} - {""})
        texts = texts[:: -(-len(texts) // _MAX_TEXTS) or 1]
        vectorizer = _vectorizer(min_df=min(2, len(texts)), max_features=_MAX_TERMS)
        try:
            weights = vectorizer.fit_transform(texts)
        except ValueError:  # No term occurs twice.
            return Text(column, np.zeros(0, str), np.zeros(0), np.zeros((0, 0)))
        width = min(width, weights.shape[1], max(len(texts) // _TEXTS_FOR_A_COMPONENT, 2))
        _, strengths, axes = randomized_svd(weights, width, random_state=0)
        axes = axes[strengths > 1e-6 * strengths[0]].T
        # Rotated, the columns vary alike. Scaling each then no longer inflates the weak components.
        rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(axes.shape[1],) * 2))[0]
        axes = (axes @ rotation).astype(np.float32)
        return Text(column, vectorizer.get_feature_names_out().astype(str), vectorizer.idf_, axes)

    @property
    def pieces(self) -> tuple[str, ...]:
        return ("wording",) * self.axes.shape[1]

    def __call__(self, table: Table) -> np.ndarray:
        if not len(self.terms):
            return np.zeros((len(table), 0))
        codes, texts = spelled(table, self.column)
        vectorizer = _vectorizer(self.terms.tolist())
        vectorizer.idf_ = self.idf
        batches = (texts[start : start + _MAX_TEXTS] for start in range(0, len(texts), _MAX_TEXTS))
        return np.concatenate([vectorizer.transform(one) @ self.axes for one in batches])[codes]


def _vectorizer(terms: Sequence[str] | None = None, **limits: int) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(
        analyzer="char_wb",
        ngram_range=(2, 4),
        preprocessor=lambda text: text[:_MAX_LENGTH].lower().replace("\0", " "),
        vocabulary=terms,
        sublinear_tf=True,
        **limits,
    )
