"""A squared loss with an L1 penalty, on the bias too.

Each step minimises a quadratic model by coordinate descent over the features, and then
backs off until the objective falls (Yuan, Ho and Lin, 2012).
"""

import numpy as np
from scipy.sparse import vstack

from .._core.memory import frozen
from .._core.rows import Csr, Rows, from_scipy, to_scipy
from .._linalg.products import combine_rows, linear_scores
from .._linalg.proximal import Penalty, columns_of, minimise_on_columns
from ._margins import Problem, Solution, Springs, respond


def _with_bias(columns: Rows, scale: float) -> Rows:
    """Return columns with the bias as one more feature."""
    bias = np.full((1, columns.shape[1]), scale)
    if not isinstance(columns, Csr):
        return frozen(np.vstack([columns, bias]))
    both = vstack([to_scipy(columns), bias]).tocsr()
    return from_scipy(both)


class Lasso:
    """One problem. The last weight is that of the bias."""

    def __init__(self, problem: Problem, tol: float, max_iter: int, n_jobs: int | None) -> None:
        self._problem, self._tol, self._max_iter, self._n_jobs = problem, tol, max_iter, n_jobs
        prices, self._weights = problem.prices, np.zeros(problem.rows.shape[1] + 1)
        self._springs = Springs(2 * prices, np.zeros(len(prices)), *problem.limits(), 0.0)
        self._shortfalls, self._origin = problem.goals.copy(), np.zeros(problem.rows.shape[1])
        self._n_iter, self._is_cut_off = 0, False

    def _objective(self, weights: np.ndarray, shortfalls: np.ndarray) -> float:
        return np.abs(weights).sum() + self._problem.loss(shortfalls)

    def _is_optimal(self, pulls: np.ndarray, forces: np.ndarray) -> bool:
        """Judge by the duality gap, with the pulls scaled until no force is above 1."""
        feasible, stiffness = pulls / max(np.abs(forces).max(), 1), self._springs.stiffness
        floor = (
            feasible * (self._problem.goals - feasible / 2 / np.where(stiffness, stiffness, 1))
        ).sum()
        return floor >= (1 - self._tol) * self._objective(self._weights, self._shortfalls)

    def advance(self) -> bool:
        """Take a step, and tell whether the problem is finished."""
        rows, scale, weights = self._problem.rows, self._problem.bias_scale, self._weights
        pulls, bends = np.empty((2, len(self._shortfalls)))
        respond(self._springs, self._shortfalls, pulls, bends)
        forces = np.append(
            combine_rows(rows, pulls, self._origin, self._n_jobs), scale * pulls.sum()
        )
        if self._is_optimal(pulls, forces):
            return True
        self._is_cut_off = self._n_iter >= self._max_iter
        if self._is_cut_off:
            return True
        self._n_iter += 1
        live = np.flatnonzero((weights[:-1] != 0) | (np.abs(forces[:-1]) > 1))
        picks, places = bends.nonzero()[0], np.append(live, len(weights) - 1)
        columns, own = _with_bias(columns_of(rows, live, picks), scale), weights[places]
        penalty = Penalty.even(len(own), 1, 0)
        minimise_on_columns(columns, bends[picks], pulls[picks], own, penalty, False, 4e-4)
        step = np.zeros(len(weights))
        step[places] = own - weights[places]
        self._is_cut_off = not self._go_along(step)
        return self._is_cut_off

    def _go_along(self, step: np.ndarray) -> bool:
        """Take the longest of ever shorter steps that gains, and tell whether any did."""
        rows, lift = self._problem.rows, step[-1:] * self._problem.bias_scale
        moves = linear_scores(rows, step[None, :-1], lift, self._n_jobs)[:, 0]
        before = self._objective(self._weights, self._shortfalls)
        for length in 0.5 ** np.arange(40):
            new = self._weights + length * step, self._shortfalls - length * moves
            if self._objective(*new) < before:
                self._weights, self._shortfalls = new
                return True
        return False

    def solution(self) -> Solution:
        """Return the weights as they stand."""
        trouble = (
            f"the gap is above tol after {self._n_iter} iterations" if self._is_cut_off else None
        )
        bias = self._weights[-1] * self._problem.bias_scale
        return Solution(self._weights[:-1], float(bias), self._n_iter, trouble)
