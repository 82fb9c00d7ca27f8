"""Prediction from `coef_` and `intercept_`, for every family with linear models."""

from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from ._core.accuracy import Classifier, Regressor
from ._core.estimator import Estimator, in_chosen_interface
from ._core.inputs import largest_magnitude, read_matrix
from ._core.memory import frozen
from ._core.rows import as_dense
from ._core.sparse import is_sparse
from ._core.staging.shortcuts import shortcut
from ._core.storage import is_ready
from ._linalg.scoring import BEST, SCORES, linear_model, score


class LinearModel(Estimator):
    """Base class. The weights are read anew for each call, so that edits take effect."""

    _fitted_attribute = "coef_"
    coef_: Any
    intercept_: Any

    def _model_width(self) -> int:
        return np.shape(self.coef_)[-1]

    def _weights(self) -> tuple[np.ndarray, np.ndarray]:
        stored = self.coef_ if is_sparse(self.coef_) else np.atleast_2d(self.coef_)
        is_sound = (
            is_ready(stored)
            and stored.ndim == 2
            and largest_magnitude(frozen(stored.reshape(-1))) < np.inf
        )
        weights = stored if is_sound else as_dense(read_matrix(stored, "coef_", 1).rows)
        return weights, np.full(len(weights), self.intercept_, np.float64)

    def _scores(self, X: Any, wanted: int = SCORES) -> np.ndarray:
        (rows, check), (weights, offsets) = self._read_for_products(X), self._weights()
        dtype = np.float64 if wanted == BEST else np.promote_types(rows.dtype, weights.dtype)
        if wanted != SCORES and len(weights) == 1:
            weights, offsets = np.concatenate([0 * weights, weights]), np.append(0.0, offsets)
        return score(linear_model(rows, weights, offsets), rows, wanted, self.n_jobs, dtype, check)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class LinearRegressor(Regressor, LinearModel):
    """Base class."""

    @shortcut
    def predict(self, X: Any) -> np.ndarray:
        """Return `X @ coef_.T + intercept_`.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        values : ndarray of shape (n_samples,) or (n_samples, n_targets)
        """
        scores = self._scores(X)
        return scores[:, 0] if np.ndim(self.coef_) == 1 else scores


class LinearClassifier(Classifier, LinearModel):
    """Base class."""

    classes_: np.ndarray

    @shortcut
    def decision_function(self, X: Any) -> np.ndarray:
        """Return each class's score, or of two classes the second's.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        scores : ndarray of shape (n_samples, n_classes), or (n_samples,) for two classes
        """
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @shortcut
    def predict(self, X: Any) -> np.ndarray:
        """Return the class with the highest score.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        self._check_fitted()
        is_pair = len(self.classes_) == 2
        return self.classes_.take(self._scores(X)[:, 0] > 0 if is_pair else self._scores(X, BEST))

    def sparsify(self) -> Self:
        """Make `coef_` a sparse matrix."""
        self._check_fitted()
        self.coef_ = in_chosen_interface(csr_array(self.coef_))
        return self

    def densify(self) -> Self:
        """Make `coef_` an array."""
        self._check_fitted()
        self.coef_ = self.coef_.toarray() if is_sparse(self.coef_) else self.coef_
        return self
