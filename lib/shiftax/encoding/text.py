"""A column of free text as the leading components of its TF-IDF weights, or of its embeddings."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np
import scipy.sparse

from shiftax.encoding.categories import spelled
from shiftax.errors import check_choice
from shiftax.io.table import Table
from shiftax.preprocessing import projection
from shiftax.progress import progress_bar

BACKBONES = ("minilm",)
VIEWS = ("wording", "meaning")
MAX_WIDTH = 128
_MAX_TERMS = 10_000
# Few enough that many possible terms share each, and enough that few common ones do.
_BUCKETS = 2**15
_MAX_TEXTS = 5000
_MAX_LENGTH = 5000


@dataclasses.dataclass(frozen=True)
class Text:
    """Fitted to the texts of both domains, so that words which go together come to lie together.

    Attributes:
      column: The position in the table.
      terms: The buckets that the terms are hashed to, so that a model holds no piece of a text.
        Terms are runs of two to four characters, which bear typing slips and need no spaces. A
        model of format 2 has the terms themselves here.
      idf: Each one's inverse document frequency.
      axes: [terms, width].
      reads_digits: If not, they are passed over.
    """

    column: int
    terms: np.ndarray
    idf: np.ndarray
    axes: np.ndarray
    reads_digits: bool = True

    @staticmethod
    def fit(
        source: Table, target: Table, column: int, width: int, *, reads_digits: bool = True
    ) -> "Text":
        from sklearn.feature_extraction.text import TfidfTransformer

        texts = _sample(source, target, column)
        counts = _counts(texts or [""], np.arange(_BUCKETS), reads_digits)
        is_shared = np.bincount(counts.indices, minlength=_BUCKETS) >= min(2, len(texts))
        totals = np.bincount(counts.indices, counts.data, _BUCKETS) * is_shared
        terms = np.sort(np.argsort(-totals, kind="stable")[: min(_MAX_TERMS, np.sum(totals > 0))])
        if not len(terms):
            return Text(column, terms, np.zeros(0), np.zeros((0, 0)))
        tf_idf = TfidfTransformer(sublinear_tf=True)
        weights = tf_idf.fit_transform(counts[:, terms])
        return Text(column, terms, tf_idf.idf_, _axes(weights, width), reads_digits)

    @property
    def pieces(self) -> tuple[str, ...]:
        return ("wording",) * self.axes.shape[1]

    def __call__(self, table: Table, domain: str = "target") -> np.ndarray:
        from sklearn.feature_extraction.text import TfidfTransformer

        if not len(self.terms):
            return np.zeros((len(table), 0))
        codes, texts = spelled(table, self.column)
        tf_idf = TfidfTransformer(sublinear_tf=True)
        tf_idf.idf_ = self.idf
        batches = (texts[start : start + _MAX_TEXTS] for start in range(0, len(texts), _MAX_TEXTS))
        weights = (tf_idf.transform(_counts(one, self.terms, self.reads_digits)) for one in batches)
        return np.concatenate([one @ self.axes for one in weights])[codes]


@dataclasses.dataclass(frozen=True)
class Embedded:
    """A column of text through a pretrained encoder.

    Attributes:
      column: The position in the table.
      backbone: One of `BACKBONES`.
      axes: [the embedding's size, width].
    """

    column: int
    backbone: str
    axes: np.ndarray

    @staticmethod
    def fit(source: Table, target: Table, column: int, width: int, backbone: str) -> "Embedded":
        sample = embedded(_sample(source, target, column) or [""], backbone)
        return Embedded(column, backbone, _axes(sample.astype(np.float64), width))

    @property
    def pieces(self) -> tuple[str, ...]:
        return ("meaning",) * self.axes.shape[1]

    def __call__(self, table: Table, domain: str = "target") -> np.ndarray:
        codes, texts = spelled(table, self.column)
        return (embedded(texts, self.backbone).astype(np.float64) @ self.axes)[codes]


def embedded(texts: Sequence[str], backbone: str) -> np.ndarray:
    """The texts' embeddings [n, size], with a progress bar."""
    check_choice("The backbone for text", backbone, BACKBONES)
    from shiftax.io.embedding import embed_texts  # Flax is slow to load.

    with progress_bar("Embedding text") as progress:
        return embed_texts([text[:_MAX_LENGTH] for text in texts], progress=progress)


def _sample(source: Table, target: Table, column: int) -> list[str]:
    """Distinct texts of both domains. They are sorted, so the order of the rows does not matter."""
    texts = sorted({*spelled(source, column)[1], *spelled(target, column)[1]} - {""})
    return texts[:: -(-len(texts) // _MAX_TEXTS) or 1]


def _axes(rows: np.ndarray | scipy.sparse.csr_matrix, width: int) -> np.ndarray:
    """A basis of the rows' leading singular vectors, from which no row can be read back."""
    from sklearn.utils.extmath import randomized_svd

    most = max(rows.shape[0] // projection.ROWS_FOR_AN_AXIS, 2)
    _, strengths, axes = randomized_svd(rows, min(width, rows.shape[1], most), random_state=0)
    axes = axes[strengths > 1e-6 * strengths[0]].T
    if most < width:  # The leading axes of many texts are topics, and those of few are the texts.
        dense = rows if isinstance(rows, np.ndarray) else rows.toarray()
        axes = np.linalg.qr(projection.covered(axes, dense))[0]
    # Rotated, the columns vary alike. Scaling each then no longer inflates the weak components.
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(axes.shape[1],) * 2))[0]
    return (axes @ rotation).astype(np.float32)


def _counts(texts: Sequence[str], terms: np.ndarray, reads_digits: bool) -> scipy.sparse.csr_matrix:
    """How often each text has each of the terms."""
    from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer

    texts = texts if reads_digits else [re.sub(r"\d", "", text) for text in texts]
    options = {
        "analyzer": "char_wb",
        "ngram_range": (2, 4),
        "preprocessor": lambda text: text[:_MAX_LENGTH].lower().replace("\0", " "),
    }
    if terms.dtype.kind == "U":
        return CountVectorizer(vocabulary=terms.tolist(), **options).transform(texts)
    hashing = HashingVectorizer(n_features=_BUCKETS, norm=None, alternate_sign=False, **options)
    return hashing.transform(texts)[:, terms]
