"""Newton's method for linear machines, which the scales of features do not slow down.

A squared loss is quadratic in pieces, so a few steps end on its optimum (Keerthi and DeCoste,
2005). A plain loss is met through ever stiffer smooth ones, each anchored on the pulls of the
last: the augmented Lagrangian method.
"""

import numpy as np

from .._core.memory import frozen
from .._core.rows import typical_row
from .._core.solving import cut_off
from .._linalg.moments import suits_moments
from .._linalg.products import combine_rows, linear_scores
from ._curvature import INDEFINITE, Formed, Implied
from ._margins import Problem, Solution, Springs
from ._small import Table, is_small, take_steps
from ._strides import STATE, Place, aim, arrive, measure, pose, take_stock

# Its square is near the rounding of the objective.
_FINEST_TOL = 1e-7
_MOST_ROUGH_STEPS = 20
# Steps in a round, where they are small.
_ROUND = 8


def _springs(problem: Problem) -> Springs:
    prices = problem.prices
    stiffness = 2 * prices
    if not problem.is_squared:
        stiffness = prices / (prices @ np.abs(problem.goals) / prices.sum() or 1)
    return Springs(stiffness, np.zeros(len(prices)), *problem.limits(), float(problem.epsilon))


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
        self._rows, self._max_iter, self._n_jobs = problem.rows, max_iter, n_jobs
        rows, prices = problem.rows, problem.prices
        self._origin = origin = typical_row(rows, prices)
        self._centre, self._n_rough = origin * is_centred, 0
        self._table = Table.of(rows, origin) if is_small(rows) else None
        if self._table is None:
            self._curvature = (Formed if suits_moments(rows) else Implied)(rows, origin, n_jobs)
        self.shortfalls, weights = problem.goals.astype(float), start.weights.copy()
        if weights.any() or start.intercept:
            self.shortfalls -= self._scores(weights, start.intercept + origin @ weights)
        states = np.zeros(1, STATE)
        self._state = states[0]
        self._state["bias"], self._state["n_iter"] = start.intercept, start.n_iter
        self._at = Place(
            states,
            weights,
            self.shortfalls,
            np.empty(len(prices)),
            np.empty(len(prices)),
            _springs(problem),
            frozen(np.ascontiguousarray(problem.sides, float)),
            frozen(prices),
            problem.is_squared,
            lever=origin - self._centre,
            freedom=float(problem.bias_scale**2),
            tol=max(tol, _FINEST_TOL),
            rounding=1e-14 * float(prices @ np.abs(problem.goals) ** (1 + problem.is_squared)),
        )
        take_stock(self._at)
        measure(self._at)

    def _scores(self, weights: np.ndarray, at_origin: float) -> np.ndarray:
        offsets = np.array([at_origin])
        return linear_scores(self._rows, weights[None], offsets, self._n_jobs, self._origin).ravel()

    def _step(self) -> None:
        at, curvature = self._at, self._curvature
        offset, sides = curvature.weigh(at.bends), np.empty((2, len(at.weights)))
        sides[0] = combine_rows(self._rows, at.pulls, self._origin, self._n_jobs)
        pose(at, offset, sides)
        solved = np.array(curvature.solve(sides, offset), order="C")
        at_origin = aim(at, offset, sides[1], solved)
        arrive(at, solved[0], self._scores(solved[0], at_origin), curvature.is_accurate)
        self._n_rough = (self._n_rough + 1) * (not curvature.is_accurate)

    def advance(self) -> bool:
        """Take a step, or some small ones, and tell whether the problem is finished."""
        n_iter = int(self._state["n_iter"])
        if n_iter >= self._max_iter or self._n_rough >= _MOST_ROUGH_STEPS:
            return True
        if self._table is None:
            self._step()
        elif not take_steps(self._at, self._table, min(n_iter + _ROUND, self._max_iter)):
            raise np.linalg.LinAlgError(INDEFINITE)
        if not np.isfinite(self._state["descent"]):
            raise ValueError("The objective overflows. Scale X and y, or lower C.")
        return bool(self._state["has_converged"])

    @property
    def balanced_pulls(self) -> np.ndarray:
        """With a plain loss, the last pulls that added up to the weights."""
        return self._at.springs.anchors

    def solution(self) -> Solution:
        """Return the weights as they stand."""
        state, weights = self._state, self._at.weights.copy()
        trouble = cut_off(bool(state["has_converged"]), int(state["n_iter"]), self._max_iter)
        if self._n_rough >= _MOST_ROUGH_STEPS:
            trouble = "its steps could not be found accurately"
        intercept = float(state["bias"] - self._centre @ weights)
        return Solution(weights, intercept, int(state["n_iter"]), trouble)
