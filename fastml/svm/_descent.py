"""Coordinate descent on the rows' pulls, for wide data (Hsieh and others, 2008).

It is quickest where rows are nearly orthogonal, as in text. Where it is slow, Newton's
method takes over.

The bias is a feature that all rows share, which would shorten every step. So it follows the
pulls only loosely, and is drawn towards their sum after each pass: the method of multipliers.
"""

import math
from typing import NamedTuple

import numpy as np

from .._core import simd
from .._core.chance import shuffle
from .._core.jit import inline, kernel
from .._core.memory import aligned_zeros
from .._core.rows import Csr, Rows, prefetch_row
from .._linalg.moments import row_powers
from .._linalg.products import NoOrigin, add_row, product_cost, row_dot
from ._margins import Problem, Solution
from ._newton import Newton

# The columns of the table of rows, which share a cache line.
_PULL, _GOAL, _LOW, _HIGH, _SOFTNESS, _REACH = range(6)
_STATE = np.dtype(
    [
        (name, float)
        for name in ("bias", "total_pull", "worst", "first_worst", "least_worst", "work")
    ]
    + [(name, np.int64) for name in ("n_live", "n_passes", "random", "has_converged")]
)
# In passes over all rows, and over whichever are left.
_MOST_WORK, _MOST_PASSES = 60, 800
# A descent goes on past its allowance if, at its rate so far, it would end within so many.
_OVERTIME = 10
_AHEAD = 4
# Steps go a little beyond the best pull, which saves passes.
_OVERSHOOT = 1.12
# As a share of the mean curvature.
_COUPLING = 0.05
_CALL_COST = 1e6


class _Rules(NamedTuple):
    epsilon: float
    # How far the bias moves with a pull, and how far it should.
    coupling: float
    freedom: float
    target: float


@inline
def _visit(
    rows: Rows, table: np.ndarray, order: np.ndarray, rules: _Rules, weights: np.ndarray,
    state: np.void,
) -> None:  # fmt: skip
    """Give each live row its best pull in turn. Those held firmly at a limit are set aside."""
    worst, change, n_live, epsilon = 0.0, 0.0, 0, rules.epsilon
    firmly, bias, last = state["worst"], state["bias"], state["n_live"] - 1
    for k in range(last + 1):
        i = simd.natural(order[k])
        coming = simd.natural(order[simd.natural(simd.minimum(k + _AHEAD, last))])
        prefetch_row(rows, coming)
        simd.prefetch(table, (coming, 0))
        pull, low, high = table[i, _PULL], table[i, _LOW], table[i, _HIGH]
        rate = table[i, _GOAL] - table[i, _SOFTNESS] * pull - (bias + rules.coupling * change)
        rate -= row_dot(rows, i, NoOrigin(), weights)
        up = simd.where(pull < high, rate - simd.where(pull < 0, -epsilon, epsilon), -np.inf)
        down = simd.where(pull > low, simd.where(pull > 0, epsilon, -epsilon) - rate, -np.inf)
        violation = simd.maximum(up, down)
        order[k], order[simd.natural(n_live)] = order[simd.natural(n_live)], i
        worst, n_live = simd.maximum(violation, worst), n_live + (violation > -firmly)
        if violation > 0:
            free, slack = pull + rate * table[i, _REACH], epsilon * table[i, _REACH]
            free -= simd.minimum(simd.maximum(free, -slack), slack)
            table[i, _PULL] = new = simd.minimum(simd.maximum(free, low), high)
            add_row(rows, i, NoOrigin(), new - pull, weights)
            change += new - pull
    state["total_pull"] += change
    bias += rules.coupling * change
    lift = rules.coupling * (state["total_pull"] - bias / rules.freedom)
    state["bias"], state["worst"] = bias + lift, simd.maximum(worst, abs(lift))
    state["n_live"] = n_live


@kernel
def _descend(
    rows: Rows, table: np.ndarray, order: np.ndarray, rules: _Rules, weights: np.ndarray,
    states: np.ndarray, most_work: float, most_passes: int,
) -> None:  # fmt: skip
    """Make passes over the live rows, which come first in `order`."""
    state = states[0]
    while state["work"] < most_work and state["n_passes"] < most_passes:
        share = state["n_live"] / len(order)
        state["random"] = shuffle(order[: state["n_live"]], state["random"])
        _visit(rows, table, order, rules, weights, state)
        state["n_passes"], state["work"] = state["n_passes"] + 1, state["work"] + share
        if state["n_passes"] == 1:
            state["first_worst"] = state["least_worst"] = state["worst"]
        state["least_worst"] = simd.minimum(state["worst"], state["least_worst"])
        if state["worst"] <= rules.target:
            state["has_converged"] = share == 1
            if share == 1:
                return
            state["n_live"], state["worst"] = len(order), np.inf


class Descent:
    """One problem, which is finished when every row's rate is well within `tol * unit`."""

    def __init__(
        self,
        problem: Problem,
        tol: float,
        unit: float,
        max_iter: int,
        seed: int,
        n_jobs: int | None,
    ) -> None:
        self._problem, self._options = problem, (tol, max_iter, n_jobs)
        rows, prices, freedom = problem.rows, problem.prices, problem.bias_scale**2
        self._order, self._weights = (prices > 0).nonzero()[0], np.zeros(rows.shape[1])
        self._table = table = aligned_zeros((len(prices), 8), np.float64)
        table[:, _GOAL], (table[:, _LOW], table[:, _HIGH]) = problem.goals, problem.limits()
        if problem.is_squared:
            np.divide(0.5, prices, out=table[:, _SOFTNESS], where=prices > 0)
        bends = row_powers(rows, 0.0, n_jobs)[1] + table[:, _SOFTNESS]
        coupling = min(_COUPLING * float(bends[self._order].mean()) or freedom, freedom)
        table[:, _REACH] = _OVERSHOOT / np.maximum(bends + coupling, 1e-200)
        # A plain loss rises with a row's error itself, and not with its square.
        target = tol * unit / (2 if problem.is_squared else 4)
        self._rules = _Rules(problem.epsilon, coupling, freedom or 1.0, target)
        self._states = np.zeros(1, _STATE)
        self._state = state = self._states[0]
        state["n_live"], state["worst"], state["random"] = len(self._order), np.inf, seed
        self._most_passes, self._most_work = min(_MOST_PASSES, max_iter), _MOST_WORK
        if not isinstance(rows, Csr):
            # About what Newton's method would spend on products among the rows.
            self._most_work = min(_MOST_WORK, 5 + len(self._order) // 50)
        self._newton: Newton | None = None

    def _allowance(self) -> float:
        """Return the work after which Newton's method is likely to be quicker."""
        first, least, target = (
            self._state["first_worst"],
            self._state["least_worst"],
            self._rules.target,
        )
        if not first > target > 0:
            return self._most_work
        share_done = math.log(first / max(least, target)) / math.log(first / target)
        return self._most_work * max(_OVERTIME * share_done, 1)

    def advance(self) -> bool:
        """Make some passes, and tell whether the problem is finished."""
        rows, state, allowance = self._problem.rows, self._state, self._allowance()
        is_slow = state["work"] >= allowance or state["n_passes"] >= self._most_passes
        if self._newton is None and is_slow:
            # Its steps have `max_iter` to themselves, since passes may have come nowhere near.
            start = self.solution()._replace(n_iter=0)
            self._newton = Newton(self._problem, start, *self._options)
        if self._newton is not None:
            return self._newton.advance()
        work = min(state["work"] + _CALL_COST / rows.shape[0] / product_cost(rows), allowance)
        model = self._table, self._order, self._rules, self._weights, self._states
        _descend(rows, *model, float(work), self._most_passes)
        return bool(state["has_converged"])

    def solution(self) -> Solution:
        """Return the weights as they stand."""
        if self._newton is not None:
            return self._newton.solution()
        bias, n_passes = float(self._state["bias"]), int(self._state["n_passes"])
        return Solution(self._weights.copy(), bias, n_passes, None)
