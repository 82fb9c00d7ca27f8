"""The logistic regression estimator."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.callback import CallbackSupportMixin, with_callbacks

from .._core.arrays import is_collection
from .._core.blas import serial_blas
from .._core.classes import Labels, read_classes
from .._core.estimator import column_attributes, whole_seed
from .._core.memory import require_memory
from .._core.parameters import (
    check_choice,
    check_flag,
    check_fraction,
    check_integer,
    check_real,
    check_verbosity,
    refuse,
)
from .._core.progress import Progress
from .._core.rows import Rows, without_empty_columns
from .._core.sharding.answering import row_wise
from .._core.sharding.reading import LABELS, Sharded
from .._core.solving import solve_all
from .._core.staging.shortcuts import shortcut
from .._linalg.scoring import LOG_SHARES, SHARES
from .._linear import LinearClassifier
from ._inference import logistic_summary
from ._likelihood import Likelihood, weights_of
from ._row_space import smooth_solver
from ._sharded import ShardedLikelihood
from ._smooth import Solution
from ._sparsifying import Sparsifying
from ._summary import Summary

_SOLVERS = "lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga"
_MOST_SHARDED_WEIGHTS = 2500


def solver_of(likelihood: Likelihood, l1: float, *terms: Any) -> Any:
    """Return a solver, given the L1 and L2 weights, a start, `tol` and `max_iter`."""
    return Sparsifying(likelihood, l1, *terms) if l1 else smooth_solver(likelihood, *terms)


class LogisticRegression(CallbackSupportMixin, LinearClassifier):
    """Logistic regression, which is multinomial for three classes or more.

    It minimises `C` times the log loss, plus `l1_ratio * sum(abs(w)) + (1 - l1_ratio) *
    sum(w**2) / 2`. The intercept is never penalised.

    Parameters
    ----------
    penalty : {"l2", "l1", "elasticnet", None}, default="deprecated"
        The older way to set `l1_ratio` to 0 or 1, or `C` to infinity.
    C : float, default=1.0
        `np.inf` is no penalty.
    l1_ratio : float, default=0.0
    tol : float, default=1e-4
        It ends when a Newton step would gain under `tol**2` times the objective.
    fit_intercept : bool, default=True
    intercept_scaling : 1
    class_weight : dict or "balanced", default=None
    max_iter : int, default=100
        The most times that the curvature is renewed.
    verbose : int, default=0
        Whether to draw a progress bar.
    warm_start : bool, default=False
        Whether to start from the last fit's weights.
    n_jobs : int, default=None
        The number of threads. None is all cores.
    dual, random_state, solver : unused

    Attributes
    ----------
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
    intercept_, classes_, n_iter_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.linear_model import LogisticRegression
    >>> X, y = [[0]] * 4 + [[1]] * 4, [0, 0, 0, 1, 0, 1, 1, 1]
    >>> LogisticRegression(C=float("inf")).fit(X, y).predict_proba([[0]]).round(4).tolist()
    [[0.75, 0.25]]
    """

    _streams = True
    penalty: str | None
    C: float
    l1_ratio: float | None
    dual: bool
    tol: float
    fit_intercept: bool
    intercept_scaling: float
    class_weight: Any
    random_state: Any
    solver: str
    max_iter: int
    verbose: int
    warm_start: bool

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _penalties(self) -> tuple[float, float]:
        """Check the parameters, and return the weights of the L1 and L2 penalties."""
        strength = 1 / max(check_real("C", self.C, positive=True), 1e-100)
        ratio = check_fraction("l1_ratio", self.l1_ratio or 0, positive=False)
        if self.penalty is not None:
            kind = check_choice(
                "penalty", self.penalty, ("deprecated", "l1", "l2", "elasticnet"), " or None"
            )
            ratio = {"l1": 1, "l2": 0}.get(kind, ratio)
        if self.intercept_scaling != 1:
            raise refuse("intercept_scaling", self.intercept_scaling, "1: the intercept is free")
        for name in ("dual", "fit_intercept", "warm_start"):
            check_flag(name, getattr(self, name))
        check_real("tol", self.tol)
        check_integer("max_iter", self.max_iter, 0)
        check_choice("solver", self.solver, _SOLVERS)
        check_verbosity(self.verbose)
        whole_seed(self.random_state or 0)
        return (0.0, 0.0) if self.penalty is None else (strength * ratio, strength * (1 - ratio))

    def _read_likelihood(
        self, rows: Rows, y: Any, sample_weight: Any
    ) -> tuple[Labels, Likelihood, Any]:
        """Return the labels, the likelihood, and the columns that it has."""
        labels = read_classes(y, sample_weight, self.class_weight, rows.shape[0])
        is_equal = sample_weight is None and self.class_weight is None
        weights = np.empty(0) if is_equal else labels.weights * labels.factors[labels.codes]
        (rows, kept), n_classes = without_empty_columns(rows), len(labels.classes)
        require_memory(250 * n_classes * rows.shape[1], "The solver's state", "Use fewer features.")
        likelihood = Likelihood(
            rows, labels.codes, weights, n_classes, bool(self.fit_intercept), self.n_jobs
        )
        return labels, likelihood, kept

    def _likelihood_of(self, parts: Sharded, l1: float) -> tuple[Labels, Likelihood, Any]:
        """Like `_read_likelihood`. The labels have a row for each class."""
        labels = read_classes(
            parts.classes, parts.class_totals, self.class_weight, len(parts.classes)
        )
        factors = labels.factors[labels.codes] * (labels.weights > 0)
        size = (parts.shape[1] + 1) * (len(labels.classes) if len(labels.classes) > 2 else 1)
        if l1 and size > _MOST_SHARDED_WEIGHTS:
            raise ValueError(
                f"On a Dask collection, an L1 penalty takes at most {_MOST_SHARDED_WEIGHTS:,} "
                f"weights, whose whole Hessian is sent, but there are {size:,}. Use l1_ratio=0."
            )
        return labels, ShardedLikelihood(parts, factors, bool(self.fit_intercept)), slice(None)

    def _warm_start(self, likelihood: Likelihood, kept: Any, width: int) -> np.ndarray | None:
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        (weights, offsets), shape = self._weights(), (likelihood.shape[0], width)
        if weights.shape != shape:
            raise ValueError(f"warm_start needs weights of shape {shape}, not {weights.shape}.")
        weights = weights[:, kept].astype(float)
        start = np.c_[weights, (offsets + weights @ likelihood.anchor()) * self.fit_intercept]
        return start - start.mean(axis=0) * (len(start) > 1 and not self._penalties()[0])

    @with_callbacks
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the weights.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self
        """
        l1, l2 = self._penalties()
        if is_collection(X):
            parts = self._read_sharded(X, y, sample_weight, target=LABELS)
            schema, (labels, likelihood, kept) = parts.schema, self._likelihood_of(parts, l1)
        else:
            rows, schema, _ = self._read_training(X)
            labels, likelihood, kept = self._read_likelihood(rows, y, sample_weight)

        def describe(solutions: list[Solution]) -> dict[str, Any]:
            ((parameters, n_iter, _),) = solutions
            found = weights_of(parameters, likelihood, kept, schema.width)
            found["n_iter_"] = np.array([n_iter], np.int32)
            return found | column_attributes(schema) | {"classes_": labels.classes}

        terms = (
            self._warm_start(likelihood, kept, schema.width),
            float(self.tol),
            int(self.max_iter),
        )
        with serial_blas():
            whole = Progress.of_fit(self, None, X, y, sample_weight)
            attributes = solve_all(
                [partial(solver_of, likelihood, l1, l2, *terms)],
                describe,
                whole,
                1,
                "Raise max_iter, or lower C.",
            )
        return self._become_fitted(schema, **attributes)

    @shortcut
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
        """
        return self._scores(X, SHARES)

    @row_wise
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithms of `predict_proba`, which do not underflow."""
        return self._scores(X, LOG_SHARES)

    def summary(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        robust: str | None = None,
        level: float = 0.95,
    ) -> Summary:
        """Return standard errors, z tests, intervals and deviance, for a fit with `C=np.inf`.

        Of three classes or more, each is set against the first.

        Parameters
        ----------
        X, y, sample_weight
            As given to `fit`. Weights count as repeats of rows.
        robust : {"HC0"}, default=None
            Sandwich standard errors, which do not assume that the model is right.
        level : float, default=0.95
            Of the confidence intervals.

        Returns
        -------
        summary : Summary
            It prints as a table, and has `to_frame()` and `statistics`.
        """
        rows = self._read_query(X)
        if any(self._penalties()):
            raise ValueError("A penalty biases the weights. For a summary, fit with C=np.inf.")
        classes, codes, weights, factors = read_classes(
            y, sample_weight, self.class_weight, rows.shape[0]
        )
        if not np.array_equal(classes, self.classes_):
            raise ValueError("y has other classes than it had in fit.")
        with serial_blas():
            return logistic_summary(self, rows, codes, weights * factors[codes], robust, level)
