"""Regression by the mean of the nearest rows."""

from typing import Any, Self

import numpy as np

from .._core.accuracy import Regressor
from .._core.memory import frozen
from .._core.sharding.reading import VALUES, Sharded
from .._core.staging.shortcuts import shortcut
from .._core.targets import read_values
from ._predictor import mean_values
from ._supervised import SupervisedNeighbors


class KNeighborsRegressor(Regressor, SupervisedNeighbors):
    """Regressor by the mean target of the k nearest training rows.

    Parameters
    ----------
    n_neighbors, weights
        As in :class:`KNeighborsClassifier`.
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        As in :class:`NearestNeighbors`.

    Attributes
    ----------
    effective_metric_ : str
    effective_metric_params_ : mapping
    n_samples_fit_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)

    Examples
    --------
    >>> from fastml.neighbors import KNeighborsRegressor
    >>> KNeighborsRegressor(2).fit([[0], [1], [2]], [0, 10, 40]).predict([[1.6]])
    array([25.])
    """

    _values: np.ndarray

    def fit(self, X: Any, y: Any) -> Self:
        """Keep a copy of the training data.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            The rows, or their square distances if `metric="precomputed"`.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Target values.

        Returns
        -------
        self
        """
        self._check_weights()
        data = self._read_references(X, y, VALUES)
        if isinstance(data.rows, Sharded):
            return self._fit_index(data, _values=np.empty((0, *data.rows.target_shape)))
        return self._fit_index(data, _values=read_values(y, data.rows.shape[0]))

    @shortcut
    def predict(self, X: Any) -> np.ndarray:
        """Return the weighted mean target of each query's neighbours.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), or None
            The queries. None means the training rows, each without itself.

        Returns
        -------
        y : ndarray of shape (n_queries,) or (n_queries, n_outputs)
        """
        self._check_fitted()
        poll, values = self._poll(
            X, self._values if self._values.ndim == 2 else self._values[:, None]
        )
        means = np.empty((poll.queries.shape[0], values.shape[1]), values.dtype)
        poll.run(lambda block, ballots: mean_values(ballots, frozen(values), means[block]))
        return means.reshape(-1, *self._values.shape[1:])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # The estimator checks' distance matrices say little about their targets.
        tags.regressor_tags.poor_score = tags.input_tags.pairwise
        return tags
