"""Weighing counts by how rare their terms are."""

from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.exceptions import NotFittedError

from ..._core.estimator import Estimator
from ..._core.parameters import check_choice, check_flag
from ..._core.rows import Csr, as_sparse
from ..._core.sharding.answering import row_wise
from ._analysis import WORD_PATTERN
from ._counts import CountVectorizer, as_matrix
from ._weights import POWERS, fitted_rarities, weigh


def _rarities(model: Any, rows: Csr, dtype: Any) -> dict[str, Any]:
    """Check the parameters of either estimator, and return its `idf_` if it uses one."""
    if model.norm is not None:
        check_choice("norm", model.norm, ("l1", "l2"), " or None")
    uses, smooths, _ = (
        check_flag(name, getattr(model, name)) for name in ("use_idf", "smooth_idf", "sublinear_tf")
    )
    if not uses:
        return {}
    stored = slice(0, rows.indptr[-1])
    spreads = np.bincount(rows.indices[stored], rows.data[stored] != 0, rows.shape[1]) + smooths
    # A term that no document has would get an infinite weight.
    return {"idf_": (np.log((rows.shape[0] + smooths) / np.maximum(spreads, 1)) + 1).astype(dtype)}


def _weighed(model: Any, rows: Csr, dtype: Any) -> Any:
    values = rows.data[: rows.indptr[-1]].astype(float)
    if model.sublinear_tf:
        if values.min(initial=0) < 0:
            raise ValueError("With sublinear_tf, the counts in X cannot be negative.")
        values = np.log(values, out=np.full(len(values), -1.0), where=values > 0) + 1
    if model.use_idf and "idf_" not in vars(model):
        raise NotFittedError("The idf vector is not fitted yet. Call 'fit' first.")
    rarities = fitted_rarities(model, rows.shape[1])
    weigh(rows.indices, rows.indptr, rarities, POWERS[model.norm], values)
    return as_matrix(rows._replace(data=values, indices=rows.indices[: len(values)]), dtype)


class TfidfTransformer(
    OneToOneFeatureMixin,
    TransformerMixin,
    Estimator,
    auto_wrap_output_keys=None,  # type: ignore[call-arg]
):
    """Multiplies counts by the rarity of their terms, and scales each row to length 1.

    Parameters
    ----------
    norm : {"l2", "l1"} or None, default="l2"
    use_idf : bool, default=True
        Whether to multiply by 1 + log(documents / documents with the term).
    smooth_idf : bool, default=True
        Whether 1 is added to both those numbers.
    sublinear_tf : bool, default=False
        Whether a count is replaced by 1 + its logarithm.
    n_jobs : int, default=None
        The number of threads for checking X. None is all cores.

    Attributes
    ----------
    idf_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.feature_extraction.text import TfidfTransformer
    >>> TfidfTransformer().fit_transform([[3, 4], [1, 1]]).toarray()[0].tolist()
    [0.6, 0.8]
    """

    _fitted_attribute = "n_features_in_"
    _optional = (*Estimator._optional, "idf_")

    def __init__(
        self, *, norm: str | None = "l2", use_idf: bool = True, smooth_idf: bool = True,
        sublinear_tf: bool = False, n_jobs: int | None = None,
    ) -> None:  # fmt: skip
        self._keep(locals())

    def _check_fitted(self) -> None:
        if "idf_" not in vars(self):
            super()._check_fitted()

    def _model_width(self) -> int:
        return len(vars(self)["idf_"]) if "idf_" in vars(self) else self.n_features_in_

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the rarity of each column of some counts."""
        rows, schema, _ = self._read_training(X)
        return self._become_fitted(schema, **_rarities(self, as_sparse(rows), rows.dtype))

    @row_wise
    def transform(self, X: Any, copy: bool = True) -> Any:
        """Return the weighed counts as a sparse matrix. X is never changed."""
        return _weighed(self, rows := as_sparse(self._read_query(X)), rows.dtype)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class TfidfVectorizer(CountVectorizer):
    """`CountVectorizer` and then `TfidfTransformer`, with the parameters and attributes of both.

    `dtype` is float64 unless it is float32.

    Examples
    --------
    >>> from fastml.feature_extraction.text import TfidfVectorizer
    >>> TfidfVectorizer().fit_transform(["red wine", "red rose"]).toarray().round(2).tolist()
    [[0.58, 0.0, 0.81], [0.58, 0.81, 0.0]]
    """

    _optional = (*CountVectorizer._optional, "idf_")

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
        dtype: Any = np.float64,
        norm: str | None = "l2",
        use_idf: bool = True,
        smooth_idf: bool = True,
        sublinear_tf: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _float_type(self) -> type:
        return np.float32 if np.dtype(self.dtype) == np.float32 else np.float64

    def _weighing(self, rows: Csr) -> dict[str, Any]:
        return _rarities(self, rows, self._float_type())

    def _weighed(self, rows: Csr) -> Any:
        return _weighed(self, rows, self._float_type())
