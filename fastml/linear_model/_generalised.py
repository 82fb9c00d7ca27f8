"""Generalised linear models of the Tweedie family."""

import numbers
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.callback import CallbackSupportMixin, with_callbacks

from .._core.arrays import is_collection
from .._core.blas import serial_blas
from .._core.estimator import column_attributes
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
from .._core.rows import without_empty_columns
from .._core.sharding.scoring import summed_deviance
from .._core.solving import solve_all
from .._core.staging.shortcuts import shortcut
from .._core.targets import given_weights, read_value_column, read_weights
from .._linalg.factor import Data, already_checked
from .._linear import LinearRegressor
from ._inference import generalised_summary
from ._least_squares import least_squares
from ._likelihood import weights_of
from ._row_space import smooth_solver
from ._smooth import Solution
from ._summary import Summary
from ._tweedie import Tweedie, TweedieLikelihood

_SHARED = """alpha : float, default=1.0
        The objective is the mean of half the deviance, plus `alpha` times half the squared weights.
    fit_intercept : bool, default=True
    solver : {"lbfgs", "newton-cholesky"}, default="lbfgs"
        Accepted and unused: the data's shape picks the method.
    max_iter : int, default=100
    tol : float, default=1e-4
        It ends when under `tol` squared of the objective is left to gain.
    warm_start : bool, default=False
    verbose : int, default=0
        Whether to draw a progress bar.
    n_jobs : int, default=None
        The number of threads. None is all cores.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : float
    n_iter_, n_features_in_, feature_names_in_"""


def _documented(kind: Any) -> Any:
    kind.__doc__ = kind.__doc__ and kind.__doc__.replace("{shared}", _SHARED)
    return kind


class _Generalised(CallbackSupportMixin, LinearRegressor):
    _streams = True
    power: Any
    link: str
    alpha: float
    fit_intercept: bool
    solver: str
    max_iter: int
    tol: float
    warm_start: bool
    verbose: int
    # The fields of the fit's `Tweedie`.
    _family: tuple[float, bool]

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        solver: str = "lbfgs",
        max_iter: int = 100,
        tol: float = 1e-4,
        warm_start: bool = False,
        verbose: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _check_parameters(self) -> Tweedie:
        check_fraction("alpha", self.alpha, 1e200, positive=False)
        check_choice("solver", self.solver, ("lbfgs", "newton-cholesky"))
        check_integer("max_iter", self.max_iter, 1)
        check_real("tol", self.tol)
        check_flag("fit_intercept", self.fit_intercept)
        check_flag("warm_start", self.warm_start)
        check_verbosity(self.verbose)
        if not (isinstance(self.power, numbers.Real) and abs(float(self.power)) <= 20):
            raise refuse("power", self.power, "a number from -20 to 20")
        link, power = (
            check_choice("link", self.link, ("auto", "identity", "log")),
            float(self.power),
        )
        return Tweedie(power, link == "log" or (link == "auto" and power > 0))

    def _warm_start(self, likelihood: TweedieLikelihood, kept: Any, width: int, unit: float) -> Any:
        """Return the last fit's weights, for targets in this `unit`."""
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        if (weights := self._weights()[0]).shape != (1, width):
            raise ValueError(f"warm_start needs the {weights.shape[1]} features of the last fit.")
        start = np.c_[weights[:, kept], self.intercept_ + weights[:, kept] @ likelihood.anchor()]
        if self._family[1]:
            start[0, -1] -= np.log(unit)
        start[0, -1] *= self.fit_intercept
        start /= 1 if self._family[1] else unit
        return (
            start
            if likelihood.evaluate(start)[0] < likelihood.evaluate(likelihood.prior())[0]
            else None
        )

    def _by_least_squares(self, data: Data, whole: Progress) -> dict[str, Any]:
        with whole.running():
            fit = least_squares(data, self.alpha * data.weight(), False, self.tol, None)
        coef = fit.weights[:, 0].astype(data.rows.dtype)
        return {
            "coef_": coef,
            "intercept_": float(fit.mean[-1] - coef @ fit.mean[:-1]),
            "n_iter_": 1,
        }

    def _by_newton(self, rule: Tweedie, data: Data, whole: Progress, fixed: Any) -> dict[str, Any]:
        y, width = data.targets[:, 0], data.rows.shape[1]
        mean = np.average(y, None, data.weights if len(data.weights) else None)
        if not (self.fit_intercept or rule.is_logarithmic):
            raise ValueError("With this power, link='identity' needs an intercept.")
        if self.fit_intercept and mean <= 0:
            raise ValueError("This power and link need a mean of y above 0.")
        # In the unit of its mean, y's powers stay in range. The intercept takes that up.
        unit, (rows, kept) = mean if self.fit_intercept else 1.0, without_empty_columns(data.rows)
        scale = 1.0 if rule.is_logarithmic else unit
        ridge = self.alpha * data.weight() * scale**2 * unit ** (rule.power - 2)
        likelihood = TweedieLikelihood(
            rule, rows, y / unit, data.weights, bool(self.fit_intercept), self.n_jobs
        )

        def describe(solutions: list[Solution]) -> dict[str, Any]:
            ((parameters, n_iter, _),) = solutions
            coef, intercept = weights_of(parameters * scale, likelihood, kept, width).values()
            intercept = float(intercept[0] + np.log(unit) * rule.is_logarithmic)
            return fixed | {"coef_": coef[0], "intercept_": intercept, "n_iter_": n_iter}

        start = self._warm_start(likelihood, kept, width, unit)
        solver = partial(
            smooth_solver, likelihood, min(ridge, 1e200), start, float(self.tol), int(self.max_iter)
        )
        return solve_all([solver], describe, whole, 1, "Raise max_iter or alpha.")

    @with_callbacks
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the weights.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts. For a rate, this is its exposure.

        Returns
        -------
        self
        """
        rule, (rows, schema, _) = self._check_parameters(), self._read_training(X)
        rule.check(goals := read_value_column(y, rows.shape[0]))
        weights = given_weights(sample_weight, len(goals))
        data = Data(rows, weights, self.n_jobs, already_checked, goals[:, None], self.fit_intercept)
        whole = Progress.of_fit(self, None, X, y, sample_weight)
        fixed = column_attributes(schema) | {"_family": tuple(rule)}
        with serial_blas():
            if rule == (0, False):
                return self._become_fitted(schema, **fixed | self._by_least_squares(data, whole))
            return self._become_fitted(schema, **self._by_newton(rule, data, whole, fixed))

    @shortcut
    def predict(self, X: Any) -> np.ndarray:
        """Return the expected y of each row of X."""
        scores = self._scores(X)[:, 0]
        return Tweedie(*self._family).means(scores, self.n_jobs)

    def _deviance(
        self, X: Any, y: Any, sample_weight: Any, mean: float | None = None
    ) -> np.ndarray:
        """Return the deviance of the predictions or of a `mean`, the weight, and the sum of y."""
        means: Any = self.predict(X).astype(float, copy=False) if mean is None else mean
        n_rows = len(means if mean is None else np.asarray(y))
        rule, weights = Tweedie(*self._family), read_weights(sample_weight, n_rows)
        rule.check(goals := read_value_column(y, n_rows))
        sums = weights.sum(), np.einsum("i,i", weights, goals)
        return np.array([rule.deviance(goals, means, weights, self.n_jobs), *sums])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return D2: the share of the deviance about the mean of y that the model explains."""
        total = partial(summed_deviance, self) if is_collection(X) else self._deviance
        left, weight, sums = total(X, y, sample_weight)
        whole = total(X, y, sample_weight, sums / weight)[0]
        return float(1 - left / whole) if 0 < whole < np.inf else float(left <= 0)

    def summary(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        robust: str | None = None,
        level: float = 0.95,
    ) -> Summary:
        """Return standard errors, tests, intervals and deviance, for a fit with `alpha=0`.

        Parameters
        ----------
        X, y, sample_weight
            Those of the fit.
        robust : {"HC0", None}, default=None
            "HC0" gives errors that hold whatever the variance is.
        level : float, default=0.95
            The coverage of the intervals.

        Returns
        -------
        Summary
            The dispersion is 1 for Poisson counts, with z tests. Otherwise it is Pearson's
            estimate, with t tests.
        """
        rows, rule = self._read_query(X), Tweedie(*self._family)
        if self.alpha:
            raise ValueError("A penalty biases the weights. For a summary, fit with alpha=0.")
        rule.check(goals := read_value_column(y, rows.shape[0]))
        with serial_blas():
            return generalised_summary(self, rule, rows, goals, sample_weight, robust, level)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = isinstance(self.power, numbers.Real) and self.power >= 1  # type: ignore[operator]
        return tags


@_documented
class PoissonRegressor(_Generalised):
    """Regression for counts and rates. The logarithm of the mean is linear in X.

    Parameters
    ----------
    {shared}

    Examples
    --------
    >>> from fastml.linear_model import PoissonRegressor
    >>> model = PoissonRegressor(alpha=0).fit([[0], [0], [1], [1]], [1, 3, 5, 7])
    >>> model.predict([[0], [1], [2]]).round(3).tolist()
    [2.0, 6.0, 18.0]
    """

    power, link = 1, "log"


@_documented
class GammaRegressor(_Generalised):
    """Regression for positive amounts whose spread grows with their mean, with a log link.

    Parameters
    ----------
    {shared}

    Examples
    --------
    >>> from fastml.linear_model import GammaRegressor
    >>> model = GammaRegressor(alpha=0).fit([[0], [0], [1], [1]], [1, 3, 10, 30])
    >>> model.predict([[2]]).round(1).tolist()
    [200.0]
    """

    power, link = 2, "log"


@_documented
class TweedieRegressor(_Generalised):
    """Regression for targets whose variance is in proportion to a power of their mean.

    Parameters
    ----------
    power : float, default=0.0
        0 is normal, 1 Poisson, 2 gamma and 3 inverse Gaussian. Between 1 and 2, y is a sum of a
        random number of amounts, and so may be 0.
    link : {"auto", "identity", "log"}, default="auto"
        "auto" is "log" for a power above 0.
    {shared}

    Examples
    --------
    >>> from fastml.linear_model import TweedieRegressor
    >>> model = TweedieRegressor(power=1.5, alpha=0).fit([[0], [0], [1], [1]], [0, 4, 0, 12])
    >>> model.predict([[0], [1]]).round(3).tolist()
    [2.0, 6.0]
    """

    def __init__(
        self,
        *,
        power: float = 0.0,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        link: str = "auto",
        solver: str = "lbfgs",
        max_iter: int = 100,
        tol: float = 1e-4,
        warm_start: bool = False,
        verbose: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())
