"""The ordinal logistic regression estimator."""

from functools import partial
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.callback import CallbackSupportMixin, with_callbacks

from .._core.accuracy import Classifier
from .._core.blas import serial_blas
from .._core.classes import read_classes
from .._core.estimator import Estimator, column_attributes
from .._core.memory import require_memory
from .._core.parameters import check_integer, check_real, check_verbosity, refuse
from .._core.progress import Progress
from .._core.rows import without_empty_columns
from .._core.sharding.answering import row_wise
from .._core.solving import solve_all
from .._core.staging.shortcuts import shortcut
from .._linalg.scoring import BEST, LOG_SHARES, SHARES, score
from ._likelihood import weights_of
from ._ordered import OrderedLikelihood
from ._ranks import cumulative
from ._row_space import smooth_solver
from ._smooth import Solution


def _declared_order(y: Any) -> list[Any] | None:
    if not nw.dependencies.is_into_series(y):
        return y.categories.tolist() if getattr(y, "ordered", False) else None
    column = nw.from_native(y, series_only=True)
    return column.cat.get_categories().to_list() if nw.is_ordered_categorical(column) else None


class OrdinalLogisticRegression(CallbackSupportMixin, Classifier, Estimator):
    """Proportional odds, for classes that have an order, such as grades or ratings.

    The log-odds that a row's class is at most the k-th are `thresholds_[k] - x @ coef_`.

    Parameters
    ----------
    C : float, default=1.0
        The inverse of the L2 penalty on the weights, as in `LogisticRegression`. `np.inf` is none.
    order : sequence, default=None
        The classes, from lowest to highest. None is the order of an ordered categorical y, and
        for any other y that of sorting.
    tol : float, default=1e-4
        It ends when under `tol` squared of the objective is left to gain.
    max_iter : int, default=100
    verbose : int, default=0
        Whether to draw a progress bar.
    n_jobs : int, default=None
        The number of threads. None is all cores.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Those with any weight, sorted, as the columns of `predict_proba` are.
    ranks_ : ndarray of shape (n_classes,)
        The place of each of `classes_` in the order, from 0.
    coef_ : ndarray of shape (n_features,)
    thresholds_ : ndarray of shape (n_classes - 1,)
    n_iter_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.linear_model import OrdinalLogisticRegression
    >>> model = OrdinalLogisticRegression(order=["low", "fair", "high"])
    >>> model = model.fit([[0], [1], [4], [5], [8], [9]], ["low"] * 2 + ["fair"] * 2 + ["high"] * 2)
    >>> model.predict([[0], [4.5], [20]]).tolist()
    ['low', 'fair', 'high']
    """

    _fitted_attribute = "coef_"
    _streams = True
    C: float
    order: Any
    tol: float
    max_iter: int
    verbose: int
    classes_: np.ndarray
    ranks_: np.ndarray
    coef_: np.ndarray
    thresholds_: np.ndarray

    def __init__(
        self, *, C: float = 1.0, order: Any = None, tol: float = 1e-4, max_iter: int = 100,
        verbose: int = 0, n_jobs: int | None = None,
    ) -> None:  # fmt: skip
        self._keep(locals())

    def _model_width(self) -> int:
        return len(self.coef_)

    def _ranks(self, classes: np.ndarray, y: Any) -> np.ndarray:
        if (order := _declared_order(y) if self.order is None else self.order) is None:
            return np.arange(len(classes))
        rank_of = {label: k for k, label in enumerate(order)} if np.ndim(order) == 1 else {}
        if len(rank_of) != np.size(order) or not rank_of.keys() >= set(classes.tolist()):
            raise refuse("order", order, f"a list with each of {classes} once")
        return np.argsort([rank_of[label] for label in classes.tolist()]).argsort()

    @with_callbacks
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the weights and the thresholds.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.

        Returns
        -------
        self
        """
        ridge = 1 / max(check_real("C", self.C, positive=True), 1e-100)
        limits = check_real("tol", self.tol), check_integer("max_iter", self.max_iter, 1)
        check_verbosity(self.verbose)
        rows, schema, _ = self._read_training(X)
        classes, codes, weights, _ = read_classes(y, sample_weight, None, rows.shape[0])
        ranks = self._ranks(classes, y)
        require_memory(40 * len(classes) ** 2, "The thresholds' curvature", "Use a regressor.")
        (rows, kept), weights = (
            without_empty_columns(rows),
            weights[: len(codes) * (sample_weight is not None)],
        )
        likelihood = OrderedLikelihood(rows, ranks[codes], weights, len(classes), self.n_jobs)

        def describe(solutions: list[Solution]) -> dict[str, Any]:
            ((parameters, n_iter, _),), size = solutions, rows.shape[1] + 1
            coef, intercept = weights_of(
                parameters[:, :size], likelihood, kept, schema.width
            ).values()
            thresholds = np.append(0, parameters[0, size:]) - intercept
            found = {"coef_": coef[0], "thresholds_": thresholds, "n_iter_": n_iter}
            return found | column_attributes(schema) | {"classes_": classes, "ranks_": ranks}

        with serial_blas():
            whole = Progress.of_fit(self, None, X, y, sample_weight)
            solver = partial(smooth_solver, likelihood, ridge, None, *limits)
            attributes = solve_all([solver], describe, whole, 1, "Raise max_iter, or lower C.")
        return self._become_fitted(schema, **attributes)

    def _answer(self, X: Any, wanted: int) -> np.ndarray:
        rows = self._read_query(X)
        return score(cumulative(self), rows, wanted, self.n_jobs)

    @shortcut
    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class of each row of X."""
        codes = self._answer(X, BEST)
        return self.classes_.take(codes)

    @shortcut
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each of `classes_`, for each row of X."""
        return self._answer(X, SHARES)

    @row_wise
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithms of `predict_proba`, which do not underflow."""
        return self._answer(X, LOG_SHARES)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # The estimator checks' classes lie in no order.
        tags.input_tags.sparse = tags.classifier_tags.poor_score = True
        return tags
