"""The kernel ridge regression estimator."""

import math
import numbers
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin

from .. import linear_model
from .._core.accuracy import Regressor
from .._core.arrays import as_numbers
from .._core.blas import serial_blas
from .._core.estimator import Estimator, in_chosen_interface
from .._core.inputs import read_matrix
from .._core.memory import frozen, require_memory
from .._core.parameters import check_choice, check_fraction, check_integer, refuse
from .._core.rows import Csr, Rows, dense_only, take, to_scipy
from .._core.staging.shortcuts import shortcut
from .._core.targets import read_value_rows, read_weights
from .._distance.kernel_sums import Points, among, expand
from .._distance.kernels import Polynomial, named_kernel
from .._linalg.products import linear_scores
from .._linalg.strips import Triangle
from ._plans import FLAT, training_rows
from ._system import solve

_NAMES = "linear", "poly", "polynomial", "rbf", "laplacian", "sigmoid", "precomputed"


def _as_given(rows: Rows) -> Any:
    return in_chosen_interface(to_scipy(rows)) if isinstance(rows, Csr) else rows


def dual_state(
    form: dict[str, Any], rows: Rows, duals: np.ndarray, weights: np.ndarray | None = None
) -> dict[str, Any]:
    """Return what a model keeps. A linear kernel's `weights` are worked out, unless given."""
    if weights is None:
        columns = duals.reshape(len(duals), -1)
        weights = (_as_given(rows).T @ columns if form["name"] == "linear" else columns).T
    kept = tuple(rows) if isinstance(rows, Csr) else rows
    return {"_form": form, "_rows": kept, "_duals": duals, "_weights": weights.copy()}


class KernelRidge(MultiOutputMixin, Regressor, Estimator):
    """Least squares with an L2 penalty, in the space of a kernel. It has no intercept.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1
    kernel : str or callable, default="linear"
        "linear", "poly", "rbf", "laplacian", "sigmoid", "precomputed", or a function of two rows.
    gamma : float, default=None
        None is 1 over the number of features.
    degree : int, default=3
    coef0 : float, default=1
    kernel_params : dict, default=None
        More arguments for a function.
    n_jobs : int, default=None
        The number of threads. None is all cores.

    Attributes
    ----------
    dual_coef_ : ndarray of shape (n_samples,) or (n_samples, n_targets)
    X_fit_ : ndarray or sparse matrix
        A copy of X. Both are read-only.
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.kernel_ridge import KernelRidge
    >>> X = [[x / 10] for x in range(-10, 11)]
    >>> model = KernelRidge(1e-6, kernel="rbf").fit(X, [x * x for (x,) in X])
    >>> model.predict([[0.55]]).round(2).tolist()
    [0.3]
    """

    _fitted_attribute = "_duals"
    _needs_all_rows = "it solves one system, with the kernel of every two rows"
    alpha: Any
    kernel: Any
    gamma: float | None
    degree: Any
    coef0: float
    kernel_params: Any
    _form: dict[str, Any]
    # An array, or the fields of a Csr.
    _rows: Any
    _duals: np.ndarray
    # A row for each target: of the features if the kernel is FLAT, and else of the kernel's values.
    _weights: np.ndarray

    def __init__(
        self, alpha: Any = 1, *, kernel: Any = "linear", gamma: float | None = None,
        degree: int = 3, coef0: float = 1, kernel_params: Any = None, n_jobs: int | None = None,
    ) -> None:  # fmt: skip
        self._keep(locals())

    def _model_width(self) -> int:
        return training_rows(self).shape[1]

    def _describe_kernel(self, width: int) -> dict[str, Any]:
        name = (
            "callable"
            if callable(self.kernel)
            else check_choice("kernel", self.kernel, _NAMES, " or a callable")
        )
        if not (isinstance(self.coef0, numbers.Real) and math.isfinite(self.coef0)):
            raise refuse("coef0", self.coef0, "a finite number")
        if not isinstance(self.kernel_params, dict | None):
            raise refuse("kernel_params", self.kernel_params, "a dict or None")
        degree = (
            int(self.degree)
            if isinstance(self.degree, float) and self.degree % 1 == 0
            else self.degree
        )
        gamma = 1 / width if self.gamma is None else self.gamma
        return {
            "name": name.removesuffix("nomial"),
            "gamma": check_fraction("gamma", gamma, 1e300, positive=False),
            "coef0": float(self.coef0),
            "degree": check_integer("degree", degree, 0),
        }

    def _alphas(self, n_targets: int) -> np.ndarray:
        alphas = np.ravel(as_numbers(self.alpha, "alpha")).astype(float)
        if len(alphas) not in (1, n_targets) or not ((alphas >= 0) & (alphas < np.inf)).all():
            raise refuse(
                "alpha", self.alpha, "a finite number of at least 0, or one for each target"
            )
        return np.resize(alphas, n_targets)

    def _call_kernel(self, rows: Rows, others: Rows) -> np.ndarray:
        from sklearn.metrics import pairwise_kernels

        options = self.kernel_params or {}
        return pairwise_kernels(_as_given(rows), _as_given(others), self.kernel, **options).astype(
            float
        )

    def _strips(
        self, form: dict[str, Any], rows: Rows, picks: np.ndarray
    ) -> Callable[[slice], np.ndarray]:
        """Return what gives a strip of a `Triangle`, of the kernel among some rows."""
        rule = Polynomial(1.0, 0.0, 1) if form["name"] == "linear" else named_kernel(form)

        def fill(span: slice) -> np.ndarray:
            own, earlier = picks[span], picks[: span.stop]
            if form["name"] == "precomputed":
                return rows[np.ix_(own, earlier)].astype(float)
            if form["name"] == "callable":
                return self._call_kernel(take(rows, own), take(rows, earlier))
            if not span.start:
                return among(rule, rows, own, self.n_jobs)
            # The strip's own rows are the few that lie in the lanes.
            Points(rule, take(rows, own), rows).fill(
                earlier, out := np.empty((len(earlier), len(own)))
            )
            return out.T

        return fill

    def _solve(
        self,
        form: dict[str, Any],
        rows: Rows,
        y: np.ndarray,
        weights: np.ndarray,
        alphas: np.ndarray,
    ) -> np.ndarray:
        picks, duals = np.flatnonzero(weights), np.zeros(y.shape)
        advice = "Use fewer rows, or SVR."
        require_memory(8 * len(picks) ** 2, "The kernel matrix and its factor", advice)
        matrix = Triangle(
            len(picks),
            self._strips(form, rows, picks),
            self.n_jobs if form["name"] != "callable" else 1,
        )
        for alpha in set(alphas.tolist()):
            places = np.ix_(picks, alphas == alpha)
            duals[places], is_singular = solve(matrix, alpha / weights[picks], y[places])
            if is_singular:
                message = "The kernel matrix is singular, so this is a least-squares solution."
                warnings.warn(f"{message} Raise alpha.", UserWarning, stacklevel=3)
        return duals

    def _solve_linear(
        self, rows: Rows, y: np.ndarray, weights: np.ndarray, alphas: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the duals and the weights, without any matrix of all pairs of rows."""
        # The duals are errors over alpha, which magnifies any rounding.
        rows = read_matrix(_as_given(rows).astype(float, copy=False)).rows
        ridge = linear_model.Ridge(alphas, fit_intercept=False, tol=1e-10, n_jobs=self.n_jobs)
        coef = np.atleast_2d(ridge.fit(_as_given(rows), y, weights).coef_)
        errors = y - linear_scores(rows, coef, np.zeros(len(coef)), self.n_jobs)
        return errors * weights[:, None] / alphas, coef

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find a coefficient for each row.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            With kernel="precomputed", the dense kernel matrix.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.

        Returns
        -------
        self
        """
        data = self._read_training(X)
        form, rows = self._describe_kernel(data.schema.width), data.own_rows(self.n_jobs)
        goals, is_matrix = read_value_rows(y, rows.shape[0])
        weights = read_weights(sample_weight, rows.shape[0])
        if (
            form["name"] == "precomputed"
            and len(dense_only(rows, "a precomputed kernel")) != rows.shape[1]
        ):
            raise ValueError(f"A precomputed kernel must be square, but X has shape {rows.shape}.")
        alphas = self._alphas(goals.shape[1])
        with serial_blas():
            is_wide = not isinstance(rows, Csr) and np.count_nonzero(weights) <= rows.shape[1]
            if form["name"] == "linear" and alphas.all() and not is_wide:
                duals, factors = self._solve_linear(rows, goals, weights, alphas)
            else:
                duals, factors = self._solve(form, rows, goals, weights, alphas), None
            state = dual_state(form, rows, duals if is_matrix else duals[:, 0].copy(), factors)
        return self._become_fitted(data.schema, **state)

    @property
    def dual_coef_(self) -> np.ndarray:
        """What each training row's kernel is multiplied by."""
        self._check_fitted()
        return frozen(self._duals)

    @property
    def X_fit_(self) -> Any:
        """The training rows."""
        self._check_fitted()
        return _as_given(training_rows(self))

    @shortcut
    def predict(self, X: Any) -> np.ndarray:
        """Return the kernel's values against the training rows, times `dual_coef_`."""
        queries, rows, weights = self._read_query(X), training_rows(self), self._weights
        if self._form["name"] == "callable":
            found = self._call_kernel(queries, rows) @ weights.T
        elif self._form["name"] in FLAT:
            found = linear_scores(queries, weights, np.zeros(len(weights)), self.n_jobs)
        else:
            found = expand(
                named_kernel(self._form), queries, rows, frozen(weights.T.copy()), self.n_jobs
            )
        found = found.astype(np.promote_types(queries.dtype, rows.dtype), copy=False)
        return found[:, 0] if self._duals.ndim == 1 else found

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags
