"""A column of free text as the leading components of its TF-IDF weights, or of its embeddings.

The first 5,000 characters of each text become the TF-IDF weights of hashed runs of two to four
characters. A truncated SVD reduces those to 128 components, or to 32 beside other kinds of column,
and to fewer if there are few texts. It is fitted to up to 5,000 distinct texts of both domains, and
nothing is downloaded. The components are rotated at random, so that scaling each of them does not
inflate the weak ones.

With ``backbone="minilm"``, each text also passes through
``sentence-transformers/all-MiniLM-L6-v2``, which is for English and reads the first 128 tokens. Its
embeddings are reduced as the TF-IDF weights are. Wording and meaning are then two views, which
``auto`` weights. The encoder's 90 MB are downloaded at a pinned revision, and a saved model needs
them again to predict. To work offline, use it once with a connection and copy the Hugging Face
cache.
"""

import dataclasses
import re
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import scipy.sparse

from shiftax.data.encoding.categories import spelled
from shiftax.data.encoding.looks import Column, Options
from shiftax.data.reading.table import Table
from shiftax.errors import check_choice
from shiftax.preprocessing import projection
from shiftax.runtime.progress import progress_bar

BACKBONES = ("minilm",)
VIEWS = ("wording", "meaning")
MAX_WIDTH = 128
# Every column weighs alike in a distance, so a text must not drown the columns beside it.
_WIDTH_AMONG_OTHERS = 32
# Thai, Lao, Burmese, Khmer, Chinese and Japanese have no spaces. Each character counts as a word.
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]")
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
        Terms are runs of two to four characters, which bear typing slips and need no spaces. They
        may also be the terms themselves, as text.
      idf: Each one's inverse document frequency.
      axes: [terms, width].
      reads_digits: If not, they are passed over.
    """

    title: ClassVar[str] = "Free text"
    column: int
    terms: np.ndarray
    idf: np.ndarray
    axes: np.ndarray
    reads_digits: bool = True

    @staticmethod
    def recognises(column: Column) -> bool:
        """Names are short or capitalised, and ids, paths and web addresses have no spaces."""
        if not (column.seldom_repeats or len(column.counts) > 100):
            return False
        cells = [cell[:500] for cell in column.sample.index]
        words = [word for cell in cells for word in cell.split()]
        unspaced = sum(len(_UNSPACED.findall(cell)) for cell in cells)
        length = (len(words) + unspaced) / len(cells)
        capitalised = np.mean([word.lstrip('("')[:1].isupper() or word.isdigit() for word in words])
        are_phrases = length >= 2.5 and bool(capitalised < 0.7) and unspaced < len(words)
        return length >= 4.5 or are_phrases

    @classmethod
    def fit(cls, source: Table, target: Table, column: int, options: Options) -> "Text":
        from sklearn.feature_extraction.text import TfidfTransformer

        texts = _sample(source, target, column)
        counts = _counts(texts or [""], np.arange(_BUCKETS), cls.reads_digits)
        is_shared = np.bincount(counts.indices, minlength=_BUCKETS) >= min(2, len(texts))
        totals = np.bincount(counts.indices, counts.data, _BUCKETS) * is_shared
        terms = np.sort(np.argsort(-totals, kind="stable")[: min(_MAX_TERMS, np.sum(totals > 0))])
        if not len(terms):
            return Text(column, terms, np.zeros(0), np.zeros((0, 0)))
        tf_idf = TfidfTransformer(sublinear_tf=True)
        weights = tf_idf.fit_transform(counts[:, terms])
        return Text(column, terms, tf_idf.idf_, _axes(weights, options), cls.reads_digits)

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


class Letters(Text):
    """Text whose digits only number the rows. Only `screening` finds this kind."""

    reads_digits = False


@dataclasses.dataclass(frozen=True)
class Embedded:
    """A column of text through a pretrained encoder.

    Attributes:
      column: The position in the table.
      backbone: One of `BACKBONES`.
      axes: [the embedding's size, width].
    """

    title: ClassVar[str] = Text.title
    column: int
    backbone: str
    axes: np.ndarray

    @staticmethod
    def fit(
        source: Table, target: Table, column: int, options: Options, backbone: str
    ) -> "Embedded":
        sample = embedded(_sample(source, target, column) or [""], backbone)
        return Embedded(column, backbone, _axes(sample.astype(np.float64), options))

    @property
    def pieces(self) -> tuple[str, ...]:
        return ("meaning",) * self.axes.shape[1]

    def __call__(self, table: Table, domain: str = "target") -> np.ndarray:
        codes, texts = spelled(table, self.column)
        return (embedded(texts, self.backbone).astype(np.float64) @ self.axes)[codes]


def embedded(texts: Sequence[str], backbone: str) -> np.ndarray:
    """The texts' embeddings [n, size], with a progress bar."""
    check_choice("The backbone for text", backbone, BACKBONES)
    from shiftax.data.reading.embedding import embed_texts  # Flax is slow to load.

    with progress_bar("Embedding text") as progress:
        return embed_texts([text[:_MAX_LENGTH] for text in texts], progress=progress)


def _sample(source: Table, target: Table, column: int) -> list[str]:
    """Distinct texts of both domains. They are sorted, so the order of the rows does not matter."""
    texts = sorted({*spelled(source, column)[1], *spelled(target, column)[1]} - {""})
    return texts[:: -(-len(texts) // _MAX_TEXTS) or 1]


def _axes(rows: np.ndarray | scipy.sparse.csr_matrix, options: Options) -> np.ndarray:
    """A basis of the rows' leading singular vectors, from which no row can be read back."""
    from sklearn.utils.extmath import randomized_svd

    width = MAX_WIDTH if options.is_alone else _WIDTH_AMONG_OTHERS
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
