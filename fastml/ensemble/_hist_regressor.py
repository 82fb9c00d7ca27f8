"""Histogram gradient boosting for numbers."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._core.accuracy import Regressor
from .._core.parameters import check_choice, check_fraction, refuse
from .._core.staging.shortcuts import shortcut
from .._core.targets import read_value_column
from ._course import Task
from ._hist_base import HistGradientBoosting
from ._losses import Gamma, Pinball, Poisson, SquaredError

_LOSSES = {
    "squared_error": SquaredError(),
    "absolute_error": Pinball(1.0, 1.0, 1.0),
    "gamma": Gamma(),
    "poisson": Poisson(),
}


class HistGradientBoostingRegressor(Regressor, HistGradientBoosting):
    """Gradient-boosted trees on binned features, which may be categorical or missing.

    Parameters and attributes not listed here are those of `HistGradientBoostingClassifier`.

    Parameters
    ----------
    loss : {"squared_error", "absolute_error", "gamma", "poisson", "quantile"}
        The default is the first. With "gamma" and "poisson", trees add to the logarithm.
    quantile : float, default=None
        Which one, between 0 and 1, the "quantile" loss estimates.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from fastml.ensemble import HistGradientBoostingRegressor
    >>> X, y = make_friedman1(2000, random_state=0)
    >>> model = HistGradientBoostingRegressor().fit(X, y)
    >>> sorted(model.feature_importances_.argsort()[-5:].tolist())
    [0, 1, 2, 3, 4]
    """

    quantile: float | None
    _is_logarithmic: bool

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        quantile: float | None = None,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        verbose: int = 0,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _loss(self) -> Any:
        name = check_choice("loss", self.loss, [*_LOSSES, "quantile"])
        if name == "quantile" or self.quantile is not None:
            quantile = check_fraction("quantile", self.quantile)
            if quantile == 1:
                raise refuse("quantile", self.quantile, "below 1")
        return Pinball(quantile, 1 - quantile, -quantile) if name == "quantile" else _LOSSES[name]

    def _task(self, y: Any, weights: np.ndarray, like: Task | None = None) -> Task:
        loss, values = self._loss(), read_value_column(y, len(weights))
        if isinstance(loss, Poisson) and values[weights > 0].min() < 0:
            raise ValueError("loss='poisson' requires non-negative y and sum(y) > 0.")
        if isinstance(loss, Gamma) and values[weights > 0].min() <= 0:
            raise ValueError("loss='gamma' requires strictly positive y.")
        return Task(loss, values, weights, {"_is_logarithmic": isinstance(loss, Poisson | Gamma)})

    def _values(self, raw: np.ndarray) -> np.ndarray:
        return np.exp(raw[:, 0]) if self._is_logarithmic else raw[:, 0]

    @shortcut
    def predict(self, X: Any) -> np.ndarray:
        """Return the predicted value of each row.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        values : ndarray of shape (n_samples,)
        """
        return self._values(self._raw(X))

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield what `predict` would return after each iteration."""
        yield from map(self._values, self._staged_raw(X))
