"""Linear regression whose intercept and slopes differ by group."""

from typing import Any, Self

import numpy as np
from sklearn.callback import CallbackSupportMixin, with_callbacks

from .._core.arrays import refuse_collection
from .._core.blas import serial_blas
from .._core.categories import listed_columns
from .._core.parameters import (
    check_flag,
    check_fraction,
    check_integer,
    check_real,
    check_verbosity,
)
from .._core.progress import Progress
from .._core.rows import dense_only, take_columns
from .._core.schema import Schema
from .._core.solving import Solver, solve_all
from .._core.squares import r_squared
from .._core.targets import given_weights, read_value_column
from .._linalg.factor import Data
from .._linalg.products import linear_scores
from ._base import Regression
from ._groups import find_groups, read_groups
from ._mixed_design import MixedDesign
from ._summary import Summary
from ._variances import Deviance, Newton, Settled, Solution

_SLOPES = "None, or a list of column numbers, of names or of booleans"


def _check_enough(design: MixedDesign, n_groups: int) -> None:
    if n_groups < 2:
        raise ValueError("groups must have at least 2 labels with any weight, or be None.")
    if design.total <= max(design.size, n_groups):
        raise ValueError(
            f"There must be more rows than groups ({n_groups}) and than coefficients "
            f"({design.size}), but there are {design.total:g}. Weights count as rows."
        )


class MixedLinearRegression(CallbackSupportMixin, Regression):
    """A hierarchical model: each group's line is the population's, plus normal random effects.

    The effects are an intercept and any `random_slopes`, with a full covariance.

    Parameters
    ----------
    random_slopes : list of column numbers, of names or of booleans, default=None
        The features whose slopes differ by group, as the intercept always does.
    reml : bool, default=True
        Whether to maximise the restricted likelihood. Only the plain one compares models
        that have different features.
    tol : float, default=1e-8
        It stops after a step that promised to lower the deviance by less.
    max_iter : int, default=100
    verbose : int, default=0
        Whether to draw a progress bar.
    n_jobs : int, default=None
        The number of threads. None is all cores.

    Attributes
    ----------
    coef_, intercept_
        The fixed effects: the population's line.
    standard_errors_ : ndarray of shape (1 + n_features,)
        Of the intercept and then `coef_`. NaN for a column that is constant or made of others.
    fixed_covariance_ : ndarray of shape (1 + n_features, 1 + n_features)
    groups_ : ndarray of shape (n_groups,)
    random_columns_ : ndarray of shape (n_slopes,)
        The numbers of the `random_slopes`, in the order of X.
    random_effects_ : ndarray of shape (n_groups, 1 + n_slopes)
        What each group is expected to add to the intercept and to those slopes.
    random_covariance_ : ndarray of shape (1 + n_slopes, 1 + n_slopes)
    noise_variance_, log_likelihood_ : float
    n_iter_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.linear_model import MixedLinearRegression
    >>> X, y = [[0], [1], [2]] * 3, [0, 2.2, 3.8, 5.1, 7, 8.9, 9.9, 11.8, 14.3]
    >>> model = MixedLinearRegression().fit(X, y, groups=list("aaabbbccc"))
    >>> model.predict([[1], [1]], groups=["c", "new"]).round(1).tolist()
    [12.0, 7.0]
    """

    fit_intercept = True
    _needs_all_rows = "the rows of a group may lie in any partition"
    random_slopes: Any
    reml: bool
    tol: float
    max_iter: int
    verbose: int
    groups_: np.ndarray
    random_columns_: np.ndarray
    random_effects_: np.ndarray
    random_covariance_: np.ndarray
    standard_errors_: np.ndarray
    noise_variance_: float
    log_likelihood_: float

    def __init__(
        self,
        random_slopes: Any = None,
        *,
        reml: bool = True,
        tol: float = 1e-8,
        max_iter: int = 100,
        verbose: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _random_columns(self, schema: Schema) -> np.ndarray:
        choice = [] if self.random_slopes is None else self.random_slopes
        return np.array(sorted(listed_columns(choice, *schema[:2], "random_slopes", _SLOPES)), int)

    @with_callbacks
    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Find the variances, the population's line and each group's effects.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        groups : array-like of shape (n_samples,), default=None
            Any hashable labels. Without them, this is ordinary least squares.
        sample_weight : array-like of shape (n_samples,), default=None
            They count as repeats of a row within its group.

        Returns
        -------
        self
        """
        check_verbosity(self.verbose)
        reml, tol = check_flag("reml", self.reml), check_real("tol", self.tol)
        max_iter = check_integer("max_iter", self.max_iter, 1)
        (rows, schema, _), check = self._read_unscanned(X)
        n_rows, columns = len(dense_only(rows, type(self).__name__)), self._random_columns(schema)
        targets, weights = read_value_column(y, n_rows), given_weights(sample_weight, n_rows)
        data = Data(rows, weights, self.n_jobs, check, targets[:, None])
        labels, codes = np.empty(0, object), np.zeros(n_rows, np.intp)
        if groups is not None:
            labels, codes = read_groups(groups, weights, n_rows)
        elif len(columns):
            raise ValueError("random_slopes differ by group, so fit needs groups.")

        def describe(solutions: list[Solution]) -> dict[str, Any]:
            point, n_iter, _ = solutions[0]
            coef, through = design.line(point)
            found = self._describe(data, schema, coef[None], through, False)
            found |= {"groups_": labels, "random_columns_": columns, "n_iter_": n_iter}
            return found | design.uncertainty(point, deviance.freedom, reml)

        def start() -> Solver:
            is_plain = groups is None or design.is_explained(strata)
            return Settled(deviance) if is_plain else Newton(deviance, tol, max_iter)

        with serial_blas():
            design = MixedDesign(data, columns)
            if groups is not None:
                _check_enough(design, len(labels))
            strata = design.strata(codes, len(labels))
            deviance = Deviance(strata, design.total - reml * design.size, reml)
            whole = Progress.of_fit(self, None, X, y, sample_weight)
            advice = "Raise max_iter, or use fewer random_slopes."
            attributes = solve_all([start], describe, whole, 1, advice)
        return self._become_fitted(schema, **attributes)

    def predict(self, X: Any, groups: Any = None) -> np.ndarray:
        """Return each row's value on the line of its group.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
        groups : array-like of shape (n_samples,), default=None
            A label that is new or missing gets the population's line, as all do without any.

        Returns
        -------
        values : ndarray of shape (n_samples,)
        """
        if groups is None:
            # The inherited shortcut may cut X into blocks, which `groups` would not follow.
            return super().predict(X)
        refuse_collection(X, "X, with groups,")
        rows = dense_only(self._read_query(X), type(self).__name__)
        places, (weights, offsets) = find_groups(groups, self.groups_, len(rows)), self._weights()
        table = self.random_effects_
        effects = np.vstack([table, np.zeros(table.shape[1])]).take(places, axis=0)
        values = linear_scores(rows, weights.astype(float), offsets, self.n_jobs)[:, 0]
        values += effects[:, 0]
        if len(self.random_columns_):
            values += np.einsum(
                "ij,ij->i", take_columns(rows, self.random_columns_), effects[:, 1:]
            )
        return values.astype(np.promote_types(rows.dtype, weights.dtype), copy=False)

    def score(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> float:
        """Return R2: the share of the weighted variance of y that `predict(X, groups)` explains."""
        if groups is None:
            return super().score(X, y, sample_weight)
        return r_squared(y, self.predict(X, groups), sample_weight)

    def summary(self, *, level: float = 0.95) -> Summary:
        """Return the fixed effects with z tests and intervals, which take the variances as known.

        Parameters
        ----------
        level : float, default=0.95
            Of the confidence intervals.

        Returns
        -------
        summary : Summary
            It prints as a table, and has `to_frame()` and `statistics`.
        """
        self._check_fitted()
        level, numbered = check_fraction("level", level), [f"x{j}" for j in range(len(self.coef_))]
        names = ["(Intercept)", *getattr(self, "feature_names_in_", numbered)]
        random = [names[0], *(names[j + 1] for j in self.random_columns_)]
        deviations = zip(random, np.sqrt(self.random_covariance_.diagonal()), strict=True)
        found = {
            "n_groups": len(self.groups_),
            "residual_std_error": self.noise_variance_**0.5,
            "log_likelihood": self.log_likelihood_,
        }
        footer = [
            f"Standard deviations among {len(self.groups_)} groups: "
            + ", ".join(f"{name} {size:.4g}" for name, size in deviations),
            f"Residual standard error: {found['residual_std_error']:.4g}",
            f"{'Restricted log' if self.reml else 'Log'}-likelihood: {self.log_likelihood_:.8g}",
        ]
        estimates = np.append(self.intercept_, self.coef_)
        return Summary(names, estimates, self.standard_errors_.copy(), None, level, found, footer)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.input_tags.sparse = False
        return tags
