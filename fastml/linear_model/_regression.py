"""Ordinary and ridge regression."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from .._core.arrays import as_numbers
from .._core.blas import serial_blas
from .._core.estimator import whole_seed
from .._core.parameters import check_choice, check_integer, check_real, refuse
from .._core.targets import read_value_column
from ._base import Regression
from ._inference import linear_summary
from ._least_squares import least_squares
from ._summary import Summary

_SOLVERS = "auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs"


class LinearRegression(Regression):
    """Ordinary least squares. Of equally good weights, it gives the shortest.

    Parameters
    ----------
    fit_intercept : bool, default=True
    copy_X : unused
    tol : float, default=1e-6
        Only for sparse X with many features, which is solved by iteration.
    n_jobs : int, default=None
        The number of threads. None is all cores.
    positive : bool, default=False
        Whether weights are held at 0 or above.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    rank_, singular_
        Of the centred X. None if it is wide, and sparse or fitted with `positive`. The
        singular values can cost more than the fit, so they are found when first read or saved.
    intercept_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.linear_model import LinearRegression
    >>> model = LinearRegression().fit([[0], [1], [2]], [1, 3, 5])
    >>> model.predict([[10]]).round(9).tolist()
    [21.0]
    """

    _takes_shards = True
    _optional = (*Regression._optional, "singular_")
    _find_singular: Any
    tol: float

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the weights.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self
        """
        tol = check_real("tol", self.tol)
        data, schema, is_matrix = self._read_data(X, y, sample_weight)
        with serial_blas():
            fit = least_squares(data, 0.0, self.positive, tol, None)
        found = self._describe(data, schema, fit.weights.T, fit.mean, is_matrix)
        return self._become_fitted(
            schema, rank_=fit.rank, _find_singular=fit.find_singular, **found
        )

    @cached_property
    def singular_(self) -> np.ndarray | None:
        """The singular values of the centred X."""
        self._check_fitted()
        with serial_blas():
            return self._find_singular and self._find_singular()

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "_find_singular" in state:
            del state["_find_singular"]
            state["singular_"] = self.singular_
        return state

    def summary(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        robust: str | None = None,
        level: float = 0.95,
    ) -> Summary:
        """Return standard errors, t tests, intervals and R2, for a fit of one target.

        Parameters
        ----------
        X, y, sample_weight
            As given to `fit`. Weights count as repeats of rows.
        robust : {"HC0", "HC1", "HC2", "HC3"}, default=None
            Standard errors that allow the noise to differ between rows.
        level : float, default=0.95
            Of the confidence intervals.

        Returns
        -------
        summary : Summary
            It prints as a table, and has `to_frame()` and `statistics`.
        """
        rows = self._read_query(X)
        if self.positive or len(self._weights()[0]) > 1:
            raise ValueError("summary needs a fit of one target, with positive=False.")
        goals = read_value_column(np.ravel(y) if np.ndim(self.coef_) == 2 else y, rows.shape[0])
        with serial_blas():
            return linear_summary(self, rows, goals, sample_weight, robust, level)


class Ridge(Regression):
    """Least squares plus `alpha` times the sum of the squared weights.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1.0
    fit_intercept : bool, default=True
    max_iter : int, default=None
    tol : float, default=1e-4
        These two are only for sparse X with many features, or wide X with `positive`.
    positive : bool, default=False
        Whether weights are held at 0 or above.
    copy_X, solver, random_state : unused
    n_jobs : int, default=None
        The number of threads. None is all cores.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_, n_iter_, solver_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.linear_model import Ridge
    >>> Ridge(alpha=2).fit([[0], [1], [2]], [1, 3, 5]).coef_.round(9).tolist()
    [1.0]
    """

    _takes_shards = True
    alpha: Any
    max_iter: int | None
    tol: float
    solver: str
    random_state: Any

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _alphas(self, n_targets: int) -> np.ndarray:
        alphas = np.ravel(as_numbers(self.alpha, "alpha"))
        if len(alphas) not in (1, n_targets) or not ((alphas >= 0) & (alphas < np.inf)).all():
            raise refuse(
                "alpha", self.alpha, "a finite number of at least 0, or one for each target"
            )
        return np.resize(alphas.astype(float), n_targets)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the weights.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self
        """
        tol, most = check_real("tol", self.tol), self.max_iter
        most = None if most is None else check_integer("max_iter", most, 1)
        check_choice("solver", self.solver, _SOLVERS)
        whole_seed(self.random_state or 0)
        data, schema, _ = self._read_data(X, y, sample_weight)
        alphas, width = self._alphas(data.targets.shape[1]), schema.width
        coef, mean = np.empty((len(alphas), width)), np.empty(width + len(alphas))
        n_iter = np.ones(len(alphas), int)
        with serial_blas():
            for alpha in set(alphas.tolist()):
                is_own = alphas == alpha
                own = data if is_own.all() else data.of_targets(is_own)
                fit = least_squares(own, alpha, self.positive, tol, most)
                coef[is_own], mean[np.append(np.ones(width, bool), is_own)] = (
                    fit.weights.T,
                    fit.mean,
                )
                n_iter[is_own] = fit.n_iter
        found = self._describe(data, schema, coef, mean, len(alphas) > 1)
        return self._become_fitted(schema, n_iter_=n_iter, solver_=fit.method, **found)
