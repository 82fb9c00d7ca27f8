"""Newton's method for linear machines, which the scales of features do not slow down.

A squared loss is quadratic in pieces, so a few steps end on its optimum (Keerthi and DeCoste,
2005). A plain loss is met through ever stiffer smooth ones, each anchored on the pulls of the
last: the augmented Lagrangian method.
"""

import numpy as np

from .._core.rows import typical_row
from .._core.solving import cut_off
from .._linalg.moments import is_narrow
from .._linalg.products import combine_rows, linear_scores
from ._curvature import Formed, Implied
from ._margins import Problem, Solution, Springs, best_length, respond

# Its square is near the rounding of the objective.
_FINEST_TOL = 1e-7
_STIFFENING = 4
_MOST_STIFFENINGS = 12
_MOST_ROUGH_STEPS = 20


class Newton:
    """One problem, from `start`. The caller holds BLAS to one thread.

    If `is_centred`, the score at a typical row is penalised in place of the intercept.
    """

    def __init__(
        self,
        problem: Problem,
        start: Solution,
        tol: float,
        max_iter: int,
        n_jobs: int | None,
        is_centred: bool = False,
    ) -> None:
        self._problem, self._tol, self._max_iter, self._n_jobs = (
            problem,
            max(tol, _FINEST_TOL),
            max_iter,
            n_jobs,
        )
        rows, prices = problem.rows, problem.prices
        self._weights, self._bias, self._n_iter, _ = start
        self._origin = typical_row(rows, prices)
        self._centre = self._origin * is_centred
        self._curvature = (Formed if is_narrow(rows) else Implied)(rows, self._origin, n_jobs)
        self.shortfalls = problem.goals.copy()
        if self._weights.any() or self._bias:
            self.shortfalls -= self._scores(
                self._weights, self._bias + self._origin @ self._weights
            )
        stiffness = 2 * prices
        if not problem.is_squared:
            stiffness = prices / (np.average(np.abs(problem.goals), weights=prices) or 1)
        self._springs = Springs(
            stiffness, np.zeros(len(prices)), *problem.limits(), problem.epsilon
        )
        self._n_stiffenings, self._n_rough, self._has_converged = 0, 0, False
        self._rounding = 1e-14 * float(prices @ np.abs(problem.goals) ** (1 + problem.is_squared))
        self._respond()
        self._objective = self._measure()

    def _scores(self, weights: np.ndarray, at_origin: float) -> np.ndarray:
        offsets, rows = np.array([at_origin]), self._problem.rows
        return linear_scores(rows, weights[None], offsets, self._n_jobs, self._origin)[:, 0]

    def _respond(self) -> None:
        self._pulls, self._bends = np.empty((2, len(self.shortfalls)))
        respond(self._springs, self.shortfalls, self._pulls, self._bends)

    def _measure(self) -> float:
        bias = self._bias / (self._problem.bias_scale or 1)
        return (self._weights @ self._weights + bias**2) / 2 + self._problem.loss(self.shortfalls)

    def _direction(self) -> tuple[np.ndarray, float, float]:
        """Return Newton's step in the weights, in the bias, and in the score at the origin.

        Far from the origin the bias and the weights are almost interchangeable. So the bias is
        eliminated, and what remains of that is added to the centred matrix as a term of rank 1.
        """
        offset, freedom = self._curvature.weigh(self._bends), self._problem.bias_scale**2
        mass, pull, mean = (
            self._bends.sum(),
            self._pulls.sum(),
            self._origin - self._centre + offset,
        )
        force = combine_rows(self._problem.rows, self._pulls, self._origin, self._n_jobs)
        force -= self._weights + pull * offset
        damping = 1 + mass * freedom
        free, coupled = self._curvature.solve(np.array([force, mean]), offset)
        drive, along, reach = (pull + mass * self._bias) / damping, mean @ free, mean @ coupled
        resistance = 1 + mass / damping * reach
        step = free + coupled * ((drive - mass / damping * along) / resistance)
        at_mean = (along + drive * reach) / resistance
        lift = (freedom * (pull - mass * at_mean) - self._bias) / damping
        return step, lift, at_mean + lift - offset @ step

    def _step(self) -> float:
        """Take a step, and return the objective's rate of fall at its start."""
        step, lift, at_origin = self._direction()
        moves, freedom = self._scores(step, at_origin), self._problem.bias_scale**2 or 1
        slope = self._weights @ step + self._bias * lift / freedom
        bend = step @ step + lift**2 / freedom
        length, descent = best_length(self._springs, self.shortfalls, moves, slope, bend)
        self._weights, self._bias = self._weights + length * step, self._bias + length * lift
        self.shortfalls -= length * moves
        return descent

    def _gap(self) -> float:
        """Return the duality gap of the pulls, given that they balance the weights."""
        work = self._pulls @ self.shortfalls - self._problem.epsilon * np.abs(self._pulls).sum()
        return self._problem.loss(self.shortfalls) - work

    def advance(self) -> bool:
        """Take a step, and tell whether the problem is finished."""
        if self._n_iter >= self._max_iter or self._n_rough >= _MOST_ROUGH_STEPS:
            return True
        descent = self._step()
        self._n_iter += 1
        self._n_rough = (self._n_rough + 1) * (not self._curvature.is_accurate)
        self._respond()
        if not np.isfinite(descent):
            raise ValueError("The objective overflows. Scale X and y, or lower C.")
        if descent > 1e-3 * self._objective and self._problem.is_squared:
            return False
        self._objective = self._measure()
        allowed = self._tol**2 * self._objective + self._rounding * 1e-14
        is_balanced = descent <= allowed and self._curvature.is_accurate
        if self._problem.is_squared:
            self._has_converged = is_balanced
        elif is_balanced or descent < 1e-2 * self._gap():
            self._has_converged = (
                is_balanced and self._gap() <= 1e-3 * self._tol * self._objective + self._rounding
            )
            self._stiffen()
        return self._has_converged

    def _stiffen(self) -> None:
        self._n_stiffenings += 1
        factor = _STIFFENING if self._n_stiffenings <= _MOST_STIFFENINGS else 1
        stiffness = self._springs.stiffness * factor
        self._springs = self._springs._replace(stiffness=stiffness, anchors=self._pulls)
        self._respond()

    @property
    def balanced_pulls(self) -> np.ndarray:
        """With a plain loss, the last pulls that added up to the weights."""
        return self._springs.anchors

    def solution(self) -> Solution:
        """Return the weights as they stand."""
        trouble = cut_off(self._has_converged, self._n_iter, self._max_iter)
        if self._n_rough >= _MOST_ROUGH_STEPS:
            trouble = "its steps could not be found accurately"
        intercept = float(self._bias - self._centre @ self._weights)
        return Solution(self._weights, intercept, self._n_iter, trouble)
