"""Linear support vector regression."""

from typing import Any, Self

import numpy as np
from sklearn.callback import with_callbacks

from .._core.parameters import check_choice, check_fraction
from .._core.targets import read_value_column, read_weights
from .._linear import LinearRegressor
from ._limits import HIGHEST_C, centre_and_unit
from ._linear_base import LinearMachine
from ._margins import Problem

_LOSSES = "epsilon_insensitive", "squared_epsilon_insensitive"


class LinearSVR(LinearRegressor, LinearMachine):
    """A linear support vector regressor, with LIBLINEAR's objective.

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this cost nothing.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
    tol, C, fit_intercept, intercept_scaling, dual, verbose, random_state, max_iter, n_jobs
        As in `LinearSVC`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_, n_iter_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.svm import LinearSVR
    >>> model = LinearSVR(C=10).fit([[0], [1], [2], [3], [4]], [1, 3, 50, 7, 9])
    >>> model.predict([[10]]).round(3).tolist()
    [21.0]
    """

    epsilon: float
    loss: str

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    @with_callbacks
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the weights.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            What C is multiplied by for each row.

        Returns
        -------
        self
        """
        scale, is_squared = (
            self._bias_scale(),
            check_choice("loss", self.loss, _LOSSES) != _LOSSES[0],
        )
        epsilon = check_fraction("epsilon", self.epsilon, 1e100, positive=False)
        rows, schema, _ = self._read_training(X)
        goals = read_value_column(y, rows.shape[0])
        weights = read_weights(sample_weight, rows.shape[0])
        prices = min(self.C, HIGHEST_C) * weights
        terms = goals, np.zeros(len(goals)), prices, epsilon, is_squared, scale
        unit = centre_and_unit(goals, weights)[1]
        return self._fit(
            (X, y, sample_weight), schema, rows, [lambda own: Problem(own, *terms)], {}, unit
        )
