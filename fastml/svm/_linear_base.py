"""What LinearSVC and LinearSVR share: choosing a solver."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.callback import CallbackSupportMixin

from .._core.blas import serial_blas
from .._core.blocks import jobs_for
from .._core.estimator import column_attributes, whole_seed
from .._core.parameters import (
    check_choice,
    check_flag,
    check_fraction,
    check_integer,
    check_real,
    check_verbosity,
)
from .._core.progress import Progress
from .._core.rows import Rows, row_width, without_empty_columns
from .._core.schema import Schema
from .._core.solving import Solver, solve_all
from .._linalg.moments import is_narrow, is_squat, suits_moments
from .._linear import LinearModel
from ._descent import Descent
from ._lasso import Lasso
from ._margins import Problem, Solution
from ._newton import Newton


class LinearMachine(CallbackSupportMixin, LinearModel):
    """Base class."""

    tol: float
    C: float
    dual: Any
    fit_intercept: bool
    intercept_scaling: float
    verbose: int
    random_state: Any
    max_iter: int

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
        # A plain loss takes Newton's method many steps, so wider rows try descent first.
        suits_newton = suits_moments if problem.is_squared else is_narrow
        if suits_newton(problem.rows) and not is_squat(problem.rows):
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
            # Newton's steps on narrow rows are more Python than most.
            n_jobs = jobs_for(rows.shape[0] * row_width(rows) / 10, self.n_jobs)
            attributes = solve_all(starts, describe, whole, n_jobs)
        return self._become_fitted(schema, **attributes)
