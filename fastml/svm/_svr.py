"""Support vector regression."""

from typing import Any, Self

import numpy as np
from sklearn.callback import with_callbacks

from .._core.accuracy import Regressor
from .._core.parameters import check_fraction
from .._core.staging.shortcuts import shortcut
from .._core.targets import read_value_column, read_weights
from ._kernel_base import KernelMachine, Problem
from ._limits import HIGHEST_C, centre_and_unit
from ._smo import Solution


class SVR(Regressor, KernelMachine):
    """A support vector regressor, which ignores errors up to `epsilon`.

    Parameters
    ----------
    epsilon : float, default=0.1
    tol : float, default=1e-3
        In the units of y, or if its standard deviation is below 1, as a share of that.
    kernel, degree, gamma, coef0, C, shrinking, cache_size, verbose, max_iter, n_jobs
        As in `SVC`.

    Attributes
    ----------
    support_, support_vectors_, n_support_
        The rows with a coefficient.
    dual_coef_ : array of shape (1, n_support_vectors)
    intercept_ : ndarray of shape (1,)
    coef_ : array of shape (1, n_features)
        Only with a linear kernel.
    n_iter_, fit_status_, shape_fit_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.svm import SVR
    >>> model = SVR(kernel="linear", C=10, epsilon=0).fit([[0], [1], [2]], [1, 3, 5])
    >>> model.predict([[4]]).round(2).tolist()
    [9.0]
    """

    epsilon: float

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    @with_callbacks
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the support vectors.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            With a precomputed kernel, of shape (n_samples, n_samples).
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            What C is multiplied by for each row.

        Returns
        -------
        self
        """
        epsilon = check_fraction("epsilon", self.epsilon, 1e100, positive=False)
        rows, schema = self._read_data(X)
        goals = read_value_column(y, rows.shape[0])
        weights = read_weights(sample_weight, rows.shape[0])
        (mean, unit), bounds = centre_and_unit(goals, weights), min(self.C, HIGHEST_C) * weights

        def terms(picks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            return goals[picks] - mean, -bounds[picks], bounds[picks]

        return self._fit(
            (X, y, sample_weight),
            (rows, schema),
            self._describe_kernel(rows, weights, unit),
            [Problem([np.flatnonzero(bounds)], terms)],
            bounds,
            epsilon,
            mean,
            {},
        )

    def _lay_out(self, solutions: list[Solution], labels: float) -> dict[str, Any]:
        (solution,) = solutions
        return {
            "_support": solution.rows.astype(np.int32),
            "_counts": np.array([len(solution.rows)], np.int32),
            "_duals": solution.coefficients[None],
            "_intercepts": np.array([solution.intercept + labels]),
            "n_iter_": solution.n_iter,
        }

    @shortcut
    def predict(self, X: Any) -> np.ndarray:
        """Return the kernel's values against the support vectors, weighted and summed.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        values : ndarray of shape (n_samples,)
        """
        rows = self._read_rows(X)
        return self._machines.values(rows, self.n_jobs)[:, 0]
