"""Naive Bayes for categories."""

from typing import Any, Self

import numpy as np

from .._core.categories import has_text, nominal_columns
from .._core.frames import is_frame
from .._core.memory import frozen
from .._core.parameters import check_jobs, refuse
from .._core.schema import Schema
from .._core.sparse import is_sparse
from .._linalg.scoring import score
from .._linalg.tables import count_categories
from ._chunks import Batch, Chunk
from ._nominal import Nominal
from ._scorers import table_scorer


def _text_columns(X: Any) -> set[int]:
    if is_frame(X):
        return nominal_columns(X, "from_dtype")
    if is_sparse(X) or getattr(X, "dtype", np.dtype(object)).kind not in "OUST":
        return set()
    columns = np.array(X, object).T
    return {j for j, own in enumerate(columns if columns.ndim == 2 else ()) if has_text(own)}


def _are_codes(X: Any) -> bool:
    """Tell whether X is whole numbers that kernels can read where they lie."""
    is_array = type(X) is np.ndarray and X.ndim == 2 and X.size > 0
    return is_array and X.dtype in (np.int32, np.int64) and X.flags.c_contiguous and X.flags.aligned


def _sizes(rows: Any, batch: Batch) -> np.ndarray:
    counted = rows if batch.weights.all() else frozen(rows[batch.weights > 0])
    return count_categories(counted, batch.n_jobs) if len(counted) else np.zeros(rows.shape[1])


class CategoricalNB(Nominal):
    """Naive Bayes for columns of strings, categories, or whole numbers from 0.

    A value that is missing, or that `fit` did not allow for, is no evidence either way.

    Parameters
    ----------
    min_categories : int or array-like of shape (n_features,), default=None
        The fewest categories that each column of numbers is taken to have.
    alpha, force_alpha, fit_prior, class_prior, n_jobs
        As in `MultinomialNB`.

    Attributes
    ----------
    category_count_, feature_log_prob_ : list of ndarray of shape (n_classes, n_categories)
    categories_ : dict
        By column number, the values of each column that does not hold numbers.
    n_categories_, classes_, class_count_, class_log_prior_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.naive_bayes import CategoricalNB
    >>> model = CategoricalNB().fit([["sun"], ["sun"], ["rain"]], ["play", "play", "stay"])
    >>> model.predict([["rain"], ["hail"]]).tolist()
    ['stay', 'play']
    """

    min_categories: Any

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        min_categories: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _learn(self, X: Any, chunk: Chunk) -> Self:
        if _are_codes(X) and not chunk.earlier:
            check_jobs(self.n_jobs)
            rows, schema, levels = frozen(X), Schema(X.shape[1]), dict[int, Any]()
            chunk.read(len(rows))
        else:
            rows, schema, levels = self._read_levels(X, chunk, _text_columns)
        fewest = np.asarray(1 if self.min_categories is None else self.min_categories)
        if (
            fewest.dtype.kind not in "iu"
            or fewest.shape not in ((), rows.shape[1:])
            or fewest.min() < 1
        ):
            raise refuse("min_categories", self.min_categories, "a count, or one for each feature")
        sizes = np.maximum(chunk.total(rows, self.n_jobs, _sizes, np.maximum, copies=True), fewest)
        for j, own in levels.items():
            sizes[j] = min(sizes[j], len(own))
        return self._keep_learnt(
            schema, chunk, categories_=levels, **self._counted(rows, chunk, sizes)
        )

    def _answer(self, X: Any, wanted: int) -> np.ndarray:
        self._check_fitted()
        if _are_codes(X) and not self.categories_:
            check_jobs(self.n_jobs)
            self._check_columns(Schema(X.shape[1]))
            return score(table_scorer(self), frozen(X), wanted, self.n_jobs)
        count_categories(rows := self._read_rows(X), self.n_jobs)
        return score(table_scorer(self), rows, wanted, self.n_jobs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.positive_only = True
        return tags
