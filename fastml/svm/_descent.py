"""Coordinate descent on the rows' pulls, for wide data (Hsieh and others, 2008).

It is quickest where rows are nearly orthogonal, as in text. Where it is slow, Newton's
method takes over.
"""

from typing import NamedTuple

import numpy as np

from .._core import simd
from .._core.jit import kernel
from .._core.rows import Rows, prefetch_row
from .._linalg.moments import row_powers
from .._linalg.products import NoOrigin, add_row, product_cost, row_dot
from ._margins import Problem, Solution
from ._newton import Newton

# The columns of the table of rows, which share a cache line.
_PULL, _GOAL, _LOW, _HIGH, _SOFTNESS, _REACH = range(6)
# In passes over all rows, and over whichever are left.
_MOST_WORK, _MOST_PASSES = 60, 300
_AHEAD = 4
_OVERSHOOT = 1.0
_CALL_COST = 5e7


class _Pass(NamedTuple):
    epsilon: float
    freedom: float
    # Rows that are held at a limit by more than this are set aside.
    firmly: float


@kernel
def _visit(
    rows: Rows, table: np.ndarray, order: np.ndarray, rules: _Pass, weights: np.ndarray,
    bias: float, is_live: np.ndarray,
) -> tuple[float, float]:  # fmt: skip
    """Give each row of `order` its best pull in turn. Return the bias and the worst violation."""
    worst, epsilon = 0.0, rules.epsilon
    for k in range(len(order)):
        i, coming = simd.natural(order[k]), order[simd.minimum(k + _AHEAD, len(order) - 1)]
        prefetch_row(rows, simd.natural(coming))
        pull, low, high = table[i, _PULL], table[i, _LOW], table[i, _HIGH]
        rate = table[i, _GOAL] - table[i, _SOFTNESS] * pull - bias
        rate -= row_dot(rows, i, NoOrigin(), weights)
        up = rate - (-epsilon if pull < 0 else epsilon) if pull < high else -np.inf
        down = (-epsilon if pull <= 0 else epsilon) - rate if pull > low else -np.inf
        violation = simd.maximum(up, down)
        worst, is_live[k] = simd.maximum(violation, worst), violation > -rules.firmly
        if violation > 0:
            free, slack = pull + rate * table[i, _REACH], epsilon * table[i, _REACH]
            free -= simd.minimum(simd.maximum(free, -slack), slack)
            table[i, _PULL] = new = simd.minimum(simd.maximum(free, low), high)
            add_row(rows, i, NoOrigin(), new - pull, weights)
            bias += rules.freedom * (new - pull)
    return bias, worst


class Descent:
    """One problem, which is finished when no row's rate is more than `tol * unit / 2` out."""

    def __init__(
        self,
        problem: Problem,
        tol: float,
        unit: float,
        max_iter: int,
        seed: int,
        n_jobs: int | None,
    ) -> None:
        self._problem, self._options, self._target = (
            problem,
            (tol, max_iter, n_jobs),
            tol * unit / 2,
        )
        rows, prices = problem.rows, problem.prices
        self._table = table = np.zeros((len(prices), 8))
        table[:, _GOAL], (table[:, _LOW], table[:, _HIGH]) = problem.goals, problem.limits()
        if problem.is_squared:
            np.divide(0.5, prices, out=table[:, _SOFTNESS], where=prices > 0)
        bends = row_powers(rows, 0.0, n_jobs)[1] + problem.bias_scale**2 + table[:, _SOFTNESS]
        table[:, _REACH] = _OVERSHOOT / np.maximum(bends, 1e-200)
        self._all = self._live = (prices > 0).nonzero()[0]
        self._random = np.random.default_rng(seed)
        self._weights, self._bias, self._worst = np.zeros(rows.shape[1]), 0.0, np.inf
        self._n_iter, self._work, self._has_converged = 0, 0.0, False
        self._newton: Newton | None = None

    def _pass(self) -> None:
        problem, order = self._problem, self._random.permutation(self._live)
        rules = _Pass(problem.epsilon, problem.bias_scale**2, self._worst)
        is_live, self._worst = np.empty(len(order), bool), 0.0
        size = int(_CALL_COST / product_cost(problem.rows)) + 1
        for start in range(0, len(order), size):
            part = slice(start, start + size)
            self._bias, worst = _visit(
                problem.rows,
                self._table,
                order[part],
                rules,
                self._weights,
                self._bias,
                is_live[part],
            )
            self._worst = max(self._worst, worst)
        self._n_iter, self._work = self._n_iter + 1, self._work + len(order) / len(self._all)
        self._live = order[is_live]
        if self._worst <= self._target:
            self._has_converged = len(order) == len(self._all)
            self._live, self._worst = self._all, np.inf

    def advance(self) -> bool:
        """Make a pass, and tell whether the problem is finished."""
        is_slow = self._work > _MOST_WORK or self._n_iter >= min(_MOST_PASSES, self._options[1])
        if self._newton is None and is_slow:
            self._newton = Newton(self._problem, self.solution(), *self._options)
        if self._newton is not None:
            return self._newton.advance()
        self._pass()
        return self._has_converged

    def solution(self) -> Solution:
        """Return the weights as they stand."""
        if self._newton is not None:
            return self._newton.solution()
        return Solution(self._weights.copy(), self._bias, self._n_iter, None)
