"""Dropping features that say what others already do."""

from typing import Any, Self

import numpy as np
from sklearn.feature_selection import SelectorMixin

from .._core.arrays import is_collection
from .._core.blas import serial_blas
from .._core.blocks import map_blocks, split
from .._core.estimator import Estimator
from .._core.memory import require_memory
from .._core.parameters import check_choice, check_fraction
from .._core.rows import dense_only, take_columns
from .._core.sharding.answering import row_wise
from .._core.staging.shortcuts import shortcut_transform
from .._core.storage import Stored
from .._linalg.factor import Data, already_checked
from .._linalg.sharded import ShardedData
from .._linalg.turned import EQUAL
from .._trees.ranking import rank_values

# So much beyond the threshold may be rounding.
_ROUNDING = 1e-12


def _mean_ranks(rows: Any, n_jobs: int | None) -> Stored:
    """Return each value's rank in its column. Equal values share the mean of theirs."""
    require_memory(8 * rows.size, "The ranks of X", "Use method='pearson', or a sample.")
    out = np.empty(rows.shape[::-1])

    def fill(columns: slice) -> None:
        for j in range(columns.start, columns.stop):
            ranks = rank_values(np.ascontiguousarray(rows[:, j])).ranks
            counts = np.bincount(ranks)
            (counts.cumsum() - counts / 2).take(ranks, out=out[j], mode="clip")

    map_blocks(fill, split(len(out), 20 * len(rows)), n_jobs)
    return Stored(out.T)


@shortcut_transform
class CorrelationFilter(SelectorMixin, Estimator):
    """Drops one of each pair of features that are correlated above a threshold.

    It goes through the columns in order, and keeps each that is not so correlated with one that
    it has kept. So put first those that you prefer.

    Parameters
    ----------
    threshold : float, default=0.9
        Of the correlation's size, whatever its sign.
    method : {"pearson", "spearman"}, default="pearson"
        "spearman" correlates the ranks, and so finds any monotonic relation.
    n_jobs : int, default=None
        The number of threads. None is all cores.

    Attributes
    ----------
    support_ : ndarray of shape (n_features,)
        Whether each feature is kept.
    correlation_ : ndarray of shape (n_features, n_features)
        A constant column has 0 with all others, and is kept.
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.decomposition import CorrelationFilter
    >>> X = [[1, -2, 5], [2, -4, 1], [3, -6, 4], [4, -9, 3]]
    >>> CorrelationFilter().fit(X).get_feature_names_out().tolist()
    ['x0', 'x2']
    """

    _fitted_attribute = "support_"
    _streams = True
    _needs_all_rows = "Spearman's ranks are those among all rows"
    threshold: float
    method: str
    support_: np.ndarray

    def __init__(
        self, threshold: float = 0.9, *, method: str = "pearson", n_jobs: int | None = None
    ) -> None:
        self._keep(locals())

    def _model_width(self) -> int:
        return len(self.support_)

    def _read_data(self, X: Any) -> tuple[Data, Any]:
        if check_choice("method", self.method, ("pearson", "spearman")) == "spearman":
            rows, schema, _ = self._read_training(X)
            ranks = _mean_ranks(dense_only(rows, "CorrelationFilter"), self.n_jobs)
            return Data(ranks, EQUAL, self.n_jobs, already_checked), schema
        if is_collection(X):
            parts = self._read_sharded(X, None, None, scans=False, streams=True)
            return ShardedData.of(dense_only(parts, "CorrelationFilter")), parts.schema
        (rows, schema, _), check = self._read_unscanned(X)
        return Data(dense_only(rows, "CorrelationFilter"), EQUAL, self.n_jobs, check), schema

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the correlations of a dense X, and the features to keep."""
        threshold = check_fraction("threshold", self.threshold, positive=False)
        data, schema = self._read_data(X)
        with serial_blas():
            matrix = data.scatter().matrix
        sizes = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), np.inf))
        np.fill_diagonal(matrix := (matrix / sizes / sizes[:, None]).clip(-1, 1), 1)
        is_kept = np.ones(len(matrix), bool)
        for j in range(len(matrix)):
            if is_kept[j]:
                is_kept[j + 1 :] &= np.abs(matrix[j, j + 1 :]) <= threshold + _ROUNDING
        return self._become_fitted(schema, support_=is_kept, correlation_=matrix)

    def _get_support_mask(self) -> np.ndarray:
        self._check_fitted()
        return np.array(self.support_, bool)

    def transform(self, X: Any) -> Any:
        """Return the columns of X that are kept."""
        rows = dense_only(self._read_query(X), "CorrelationFilter")
        return np.require(take_columns(rows, np.flatnonzero(self.support_)), requirements="W")

    @row_wise
    def inverse_transform(self, X: Any) -> Any:
        """Return X with columns of zeros for those that were dropped."""
        return super().inverse_transform(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
