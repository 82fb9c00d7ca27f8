"""What LinearSVC and LinearSVR share: choosing a solver, and scoring rows."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.callback import CallbackSupportMixin

from .._core.blas import serial_blas
from .._core.estimator import Estimator, column_attributes, whole_seed
from .._core.inputs import read_matrix
from .._core.parameters import (
    check_choice,
    check_flag,
    check_fraction,
    check_integer,
    check_real,
    check_verbosity,
)
from .._core.progress import Progress
from .._core.rows import Rows, as_dense, without_empty_columns
from .._core.schema import Schema
from .._core.sparse import is_sparse
from .._linalg.products import linear_scores
from ._curvature import is_narrow
from ._descent import Descent
from ._lasso import Lasso
from ._margins import Problem, Solution
from ._newton import Newton
from ._solving import Solver, solve_all


class LinearMachine(CallbackSupportMixin, Estimator):
    """Base class."""

    _fitted_attribute = "coef_"
    tol: float
    C: float
    dual: Any
    fit_intercept: bool
    intercept_scaling: float
    verbose: int
    random_state: Any
    max_iter: int
    coef_: Any
    intercept_: Any

    def _bias_scale(self) -> float:
        """Check the parameters. Return the value of the bias's feature, which is 0 if unwanted."""
        check_real("tol", self.tol, positive=True)
        check_real("C", self.C, positive=True)
        if not isinstance(self.dual, bool | np.bool_):
            check_choice("dual", self.dual, ("auto",), ", True or False")
        check_integer("max_iter", self.max_iter, 0)
        check_verbosity(self.verbose)
        scale = check_fraction("intercept_scaling", self.intercept_scaling, 1e100)
        return scale * check_flag("fit_intercept", self.fit_intercept)

    def _start(self, make: Callable[[], Problem], unit: float, is_l1: bool, seed: int) -> Solver:
        problem, tol, most = make(), float(self.tol), int(self.max_iter)
        if is_l1:
            return Lasso(problem, tol, most, self.n_jobs)
        if is_narrow(problem.rows):
            return Newton(problem, Solution.nothing(problem.rows), tol, most, self.n_jobs)
        return Descent(problem, tol, unit, most, seed, self.n_jobs)

    def _fit(
        self,
        arguments: tuple[Any, Any, Any],
        schema: Schema,
        rows: Rows,
        problems: list[Callable[[Rows], Problem]],
        fixed: dict[str, Any],
        unit: float = 1.0,
        is_l1: bool = False,
    ) -> Self:
        seed = whole_seed(self.random_state)
        rows, kept = without_empty_columns(rows)

        def describe(solutions: list[Solution]) -> dict[str, Any]:
            weights = np.zeros((len(solutions), schema.width))
            weights[:, kept], intercepts, counts, _ = zip(*solutions, strict=True)
            found = {
                "coef_": weights if "classes_" in fixed else weights[0],
                "intercept_": np.array(intercepts) if self.fit_intercept else 0.0,
                "n_iter_": max(counts),
            }
            return fixed | found | column_attributes(schema)

        starts = [partial(self._start, partial(make, rows), unit, is_l1, seed) for make in problems]
        with serial_blas():
            whole = Progress.of_fit(self, None, *arguments)
            attributes = solve_all(starts, describe, whole, self.n_jobs)
        return self._become_fitted(schema, **attributes)

    def _model_width(self) -> int:
        return np.shape(self.coef_)[-1]

    def _scores(self, X: Any) -> np.ndarray:
        # Read anew for each call, so that edits take effect.
        rows, stored = self._read_query(X), self.coef_
        weights = read_matrix(
            stored if is_sparse(stored) else np.atleast_2d(stored), "coef_", 1
        ).rows
        offsets = np.full(weights.shape[0], self.intercept_, np.float64)
        return linear_scores(rows, np.asarray(as_dense(weights), np.float64), offsets, self.n_jobs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
