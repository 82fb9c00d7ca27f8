"""The vectoriser that counts terms."""

import numbers
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from ..._core import simd
from ..._core.arrays import refuse_collection
from ..._core.estimator import Estimator, in_chosen_interface
from ..._core.inputs import read_matrix
from ..._core.jit import kernel
from ..._core.parameters import check_flag, check_fraction, check_integer, refuse
from ..._core.rows import Csr, as_sparse, make_csr
from ..._core.sharding.answering import row_wise
from ..._core.sparse import in_column_order
from ._analysis import WORD_PATTERN, Analysis
from ._vocabulary import Packed, Vocabulary, columns_of


@kernel
def _renumber(
    columns: np.ndarray, counts: np.ndarray, codes: np.ndarray, indptr: np.ndarray
) -> None:
    """Replace codes by their columns, in place, and drop those that have -1."""
    start = n_kept = 0
    for i in range(1, len(indptr)):
        for at in range(simd.natural(start), indptr[i]):
            column, place = columns[simd.natural(codes[at])], simd.natural(n_kept)
            codes[place], counts[place] = column, counts[at]
            n_kept += column >= 0
        start, indptr[i] = indptr[i], n_kept


def as_matrix(rows: Csr, dtype: Any) -> Any:
    """Return new rows as a SciPy matrix that may be changed."""
    index_type = np.int32 if rows.indptr[-1] < 2**31 else np.int64
    parts = rows.data.astype(dtype), rows.indices.astype(index_type), rows.indptr.astype(index_type)
    return in_chosen_interface(csr_array(parts, rows.shape))


class CountVectorizer(Analysis, Estimator):
    """Turns documents into a sparse matrix of the counts of their terms.

    Parameters
    ----------
    input : {"content", "file", "filename"}, default="content"
    encoding, decode_error : str, default="utf-8" and "strict"
        How bytes are decoded.
    strip_accents : {"ascii", "unicode"} or callable, default=None
    lowercase : bool, default=True
    preprocessor : callable, default=None
        In place of the last two.
    tokenizer : callable, default=None
    token_pattern : str, default=r"(?u)\\b\\w\\w+\\b"
    analyzer : {"word", "char", "char_wb"} or callable, default="word"
        With any but the defaults of these three, documents are split at Python's speed.
    stop_words : "english" or list, default=None
    ngram_range : (int, int), default=(1, 1)
    max_df, min_df : int or float, default=1.0 and 1
        Terms in more or fewer documents than this number or share are left out.
    max_features : int, default=None
        How many of the commonest terms are kept.
    vocabulary : mapping or iterable, default=None
        The terms, in place of those that `fit` would find.
    binary : bool, default=False
        Whether every count is 1.
    dtype : number type, default=np.int64
    n_jobs : int, default=None
        The number of threads for sorting the result. None is all cores.

    Attributes
    ----------
    vocabulary_ : dict
        The column of each term.
    fixed_vocabulary_ : bool

    Examples
    --------
    >>> from fastml.feature_extraction.text import CountVectorizer
    >>> words = CountVectorizer()
    >>> words.fit_transform(["To be, or not to be", "Not I"]).toarray().tolist()
    [[2, 1, 1, 2], [0, 1, 0, 0]]
    >>> words.get_feature_names_out().tolist()
    ['be', 'not', 'or', 'to']
    """

    _optional: ClassVar[tuple[str, ...]] = "vocabulary_", "_packed"
    max_df: Any
    min_df: Any
    max_features: int | None
    vocabulary: Any
    binary: bool
    dtype: Any
    _packed: Packed

    def __init__(
        self,
        *,
        input: str = "content",
        encoding: str = "utf-8",
        decode_error: str = "strict",
        strip_accents: Any = None,
        lowercase: bool = True,
        preprocessor: Any = None,
        tokenizer: Any = None,
        stop_words: Any = None,
        token_pattern: str | None = WORD_PATTERN,
        ngram_range: tuple[int, int] = (1, 1),
        analyzer: Any = "word",
        max_df: float = 1.0,
        min_df: float = 1,
        max_features: int | None = None,
        vocabulary: Any = None,
        binary: bool = False,
        dtype: Any = np.int64,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _given_vocabulary(self) -> dict[Any, int]:
        given = self.vocabulary
        if isinstance(given, Mapping):
            found, size = dict(given), len(given)
        else:
            terms = sorted(given) if isinstance(given, set | frozenset) else list(given)
            found, size = dict(zip(terms, range(len(terms)), strict=True)), len(terms)
        if isinstance(given, str) or not size or set(found.values()) != set(range(size)):
            raise refuse(
                "vocabulary", given, "distinct terms, or a mapping of them to 0, 1, 2 and on"
            )
        return found

    @cached_property
    def vocabulary_(self) -> dict[Any, int]:
        """The column of each term. Once it has been asked for, it is what `transform` reads."""
        self._check_fitted()
        return self._packed.as_dict()

    def __sklearn_is_fitted__(self) -> bool:
        return "_packed" in vars(self) or "vocabulary_" in vars(self)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if (packed := state.pop("_packed", None)) and "vocabulary_" not in state:
            state["vocabulary_"] = packed.as_dict()
        if isinstance(self.stop_words, str) and self.stop_words == "english":
            state["_english"] = sorted(self.get_stop_words() or ())
        return state

    def _vocabulary(self) -> Vocabulary:
        if self.vocabulary is not None and not self.__sklearn_is_fitted__():
            return self._given_vocabulary()
        self._check_fitted()
        return self.vocabulary_ if "vocabulary_" in vars(self) else self._packed

    def _limit(self, name: str, n_documents: int) -> float:
        if isinstance(given := getattr(self, name), numbers.Integral):
            return check_integer(name, given, 1)
        return check_fraction(name, given, positive=False) * n_documents

    def _choose(
        self, counter: Any, counts: np.ndarray, codes: np.ndarray, n_documents: int
    ) -> np.ndarray:
        """Return the codes of the terms that are kept, in their order."""
        least, most = self._limit("min_df", n_documents), self._limit("max_df", n_documents)
        if not len(codes):
            raise ValueError("empty vocabulary; perhaps the documents only contain stop words.")
        if most < least:
            raise ValueError("max_df corresponds to fewer documents than min_df.")
        spreads = np.bincount(codes)
        kept = counter.in_order(((spreads >= max(least, 1)) & (spreads <= most)).nonzero()[0])
        if not len(kept):
            raise ValueError(
                "After pruning, no terms remain. Try a lower min_df or a higher max_df."
            )
        most_terms = self.max_features
        if most_terms is None or check_integer("max_features", most_terms, 1) >= len(kept):
            return kept
        totals = spreads if self.binary else np.bincount(codes, counts)
        # In scikit-learn's type and by its sort, so that the same ties are kept.
        totals = totals[kept].astype(self.dtype if np.dtype(self.dtype).kind == "f" else np.int64)
        return kept[np.sort((-totals).argsort()[:most_terms])]

    def _rows(self, documents: Any, vocabulary: Vocabulary | None) -> tuple[Csr, Vocabulary]:
        """Return the counts as floats, and the vocabulary, which is found if it is None."""
        check_flag("binary", self.binary)
        refuse_collection(documents, "raw_documents")
        counts, codes, indptr = (counter := self._count(documents)).arrays()
        if vocabulary is None:
            vocabulary = Packed.of(counter, self._choose(counter, counts, codes, len(indptr) - 1))
        columns, width = columns_of(vocabulary, counter, codes)
        _renumber(columns, counts, codes, indptr)
        counts = np.ones(indptr[-1]) if self.binary else counts[: indptr[-1]]
        rows = make_csr(counts, codes[: indptr[-1]], indptr, (len(indptr) - 1, width))
        return in_column_order(rows, self.n_jobs), vocabulary

    def _weighing(self, rows: Csr) -> dict[str, Any]:
        """Return the fitted attributes that `_weighed` needs."""
        return {}

    def _weighed(self, rows: Csr) -> Any:
        return as_matrix(rows, self.dtype)

    def _learn(self, documents: Any) -> Csr:
        self._check_in_memory(documents)
        is_fixed = self.vocabulary is not None
        rows, vocabulary = self._rows(documents, self._given_vocabulary() if is_fixed else None)
        if isinstance(vocabulary, Packed) and not vocabulary.is_worth_keeping():
            vocabulary = vocabulary.as_dict()
        found = {"_packed" if isinstance(vocabulary, Packed) else "vocabulary_": vocabulary}
        self._become_fitted(None, fixed_vocabulary_=is_fixed, **found, **self._weighing(rows))
        return rows

    def fit(self, raw_documents: Any, y: Any = None) -> Self:
        """Find the vocabulary of an iterable of documents."""
        self._learn(raw_documents)
        return self

    def fit_transform(self, raw_documents: Any, y: Any = None) -> Any:
        """Fit and transform, reading the documents once."""
        return self._weighed(self._learn(raw_documents))

    @row_wise
    def transform(self, raw_documents: Any) -> Any:
        """Return a sparse matrix with a row for each document, and a column for each term."""
        return self._weighed(self._rows(raw_documents, self._vocabulary())[0])

    def inverse_transform(self, X: Any) -> list[np.ndarray]:
        """Return the terms that each row of X has."""
        terms = np.array(self.get_feature_names_out().tolist())
        rows = as_sparse(read_matrix(X).rows)
        if rows.shape[1] != len(terms):
            raise ValueError(f"X has {rows.shape[1]} columns, but there are {len(terms)} terms.")
        parts = map(slice, rows.indptr[:-1], rows.indptr[1:])
        return [terms[rows.indices[part][rows.data[part] != 0]] for part in parts]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the term of each column."""
        vocabulary = self._vocabulary()
        vocabulary = vocabulary.as_dict() if isinstance(vocabulary, Packed) else vocabulary
        return np.fromiter(sorted(vocabulary, key=vocabulary.__getitem__), object, len(vocabulary))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags
