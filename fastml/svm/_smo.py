"""Sequential minimal optimisation, a working set at a time. `_steps.py` states the problem.

Each round solves a few hundred variables on their own block of the kernel matrix, and then
brings all residuals up to date. Variables that look settled are set aside, and are checked
again before the end.
"""

from typing import NamedTuple

import numpy as np

from . import _steps as steps
from ._gram import Gram
from ._interior import leap
from ._steps import BETA, DOWN, HIGH, LOW, RESIDUAL, UP

# Nanoseconds for a block that holds a whole problem.
_WHOLE_COST = 400_000
_SET_SIZE = 256
_NEW = 64
# A working set is solved until its gap is this share of the whole problem's.
_ROUGHNESS = 0.1
_SHRUNK_SHARE = 0.6
_MARGIN = 0.5
_PATIENCE = 30


class Settings(NamedTuple):
    """What all the problems of a fit have in common."""

    epsilon: float
    tol: float
    most_steps: int
    shrinks: bool


class Solution(NamedTuple):
    """The rows with a coefficient. `trouble` is why it may not be optimal."""

    rows: np.ndarray
    coefficients: np.ndarray
    intercept: float
    n_iter: int
    trouble: str | None


class _Level(NamedTuple):
    """Variables with up-to-date residuals. They are the `members` of the level before."""

    table: np.ndarray
    gram: Gram
    members: np.ndarray


def fits_one_block(n_rows: int, cost: float) -> bool:
    """Tell whether a problem is small enough to be its own working set."""
    return n_rows <= 1.5 * _SET_SIZE or n_rows**2 * cost <= _WHOLE_COST


class Smo:
    """One problem, whose `goals`, `lows` and `highs` follow the rows of `gram`."""

    def __init__(
        self, gram: Gram, goals: np.ndarray, lows: np.ndarray, highs: np.ndarray, settings: Settings
    ) -> None:
        table, n = steps.new_table(len(goals)), len(goals)
        table[RESIDUAL, :n], table[LOW, :n], table[HIGH, :n] = goals, lows, highs
        steps.set_offsets(table, settings.epsilon)
        self._levels, self._settings = [_Level(table, gram, np.arange(n))], settings
        self._rates, self._places = np.empty((2, 2, _NEW))
        self._working, self._is_chosen = np.empty(0, np.intp), np.zeros(n, bool)
        self._n_steps, self._trouble = 0, None
        self._gain = self._largest_value = 0.0
        self._best_gap, self._n_idle, self._rounds_left = np.inf, 0, 10_000 + 10 * n
        self._survey()

    def _survey(self) -> None:
        self._top, self._bottom = steps.survey(self._levels[-1].table, self._rates, self._places)

    def advance(self) -> bool:
        """Do a round, and tell whether the problem is finished."""
        if self._top - self._bottom > self._settings.tol and self._trouble is None:
            self._solve_working_set()
            self._survey()
            self._shrink()
        while len(self._levels) > 1 and self._is_done():
            self._widen()
        return self._is_done()

    def _is_done(self) -> bool:
        return self._trouble is not None or not self._top - self._bottom > self._settings.tol

    def _choose(self) -> np.ndarray:
        table, gram, members = self._levels[-1]
        if fits_one_block(len(members), gram.cost):
            return np.arange(len(members))
        chosen = np.empty(_SET_SIZE, np.intp)
        found = self._rates, self._places, self._top, self._bottom
        self._working = chosen[
            : steps.choose(table, *found, self._working, self._is_chosen, chosen)
        ]
        return self._working

    def _solve_working_set(self) -> None:
        (table, gram, members), working = self._levels[-1], self._choose()
        n, gap, is_whole = len(working), self._top - self._bottom, len(working) == len(members)
        own = steps.excerpt(table, working)
        before, rows = own[: BETA + 1, :n].copy(), gram.picks[working]
        block = gram.block(np.concatenate([rows, rows[:1].repeat(own.shape[1] - n)]))
        tol = self._settings.tol
        self._optimise(block, own, n, tol if is_whole else max(0.7 * tol, _ROUGHNESS * gap))
        moves = own[BETA, :n] - before[BETA]
        if is_whole:
            table[:] = own
        else:
            moved = moves.nonzero()[0]
            table[BETA:, working] = own[BETA:, :n]
            gram.add(rows[moved], -moves[moved], table[RESIDUAL, : len(members)])
        penalty = self._settings.epsilon * (np.abs(own[BETA, :n]) - np.abs(before[BETA]))
        self._judge((moves * (before[RESIDUAL] + own[RESIDUAL, :n]) / 2 - penalty).sum(), gap)

    def _optimise(self, block: np.ndarray, own: np.ndarray, n: int, target: float) -> None:
        epsilon, diagonal = self._settings.epsilon, block.diagonal().astype(np.float64)
        peak = max(np.abs(diagonal).max(), np.abs(block[0]).max())
        self._largest_value = np.maximum(self._largest_value, peak)
        # About as long as a leap takes.
        patience = 10_000 + n * n // 2
        for may_leap in (True, False):
            most = min(patience, self._settings.most_steps - self._n_steps)
            n_steps = steps.take_steps(block, diagonal, own, epsilon, target, most)
            self._n_steps += n_steps
            if n_steps < patience or not may_leap:
                return
            leap(block, own, n, epsilon)

    def _judge(self, gain: float, gap: float) -> None:
        """Note any reason to give up."""
        self._gain, self._rounds_left = self._gain + gain, self._rounds_left - 1
        is_idle = gap >= 0.99 * self._best_gap and not gain > 1e-9 * self._gain
        self._best_gap, self._n_idle = min(self._best_gap, gap), (self._n_idle + 1) * is_idle
        if self._n_steps >= self._settings.most_steps:
            self._trouble = f"it reached max_iter={self._settings.most_steps}"
        elif self._n_idle > _PATIENCE or not self._rounds_left:
            self._trouble = "it stopped making progress"

    def _shrink(self) -> None:
        table, gram, members = self._levels[-1]
        if not (self._settings.shrinks and gram.gains_by_shrinking) or self._is_done():
            return
        if fits_one_block(len(members), gram.cost):
            return
        middle, margin = (self._top + self._bottom) / 2, _MARGIN * (self._top - self._bottom)
        is_live = table[RESIDUAL] + table[UP] >= middle - margin
        is_live |= table[RESIDUAL] + table[DOWN] <= middle + margin
        if np.count_nonzero(is_live) < _SHRUNK_SHARE * len(members):
            live = is_live.nonzero()[0]
            self._levels.append(
                _Level(steps.excerpt(table, live), gram.over(gram.picks[live]), live)
            )
            self._working = live.searchsorted(self._working[is_live[self._working]])
            self._survey()

    def _widen(self) -> None:
        """Go back a level, and bring the residuals that were set aside up to date."""
        own, _, live = self._levels.pop()
        (table, gram, members), own = self._levels[-1], own[:, : len(live)]
        moves, others = own[BETA] - table[BETA, live], np.delete(np.arange(len(members)), live)
        moved, residuals = moves.nonzero()[0], table[RESIDUAL, others]
        gram.passing(gram.picks[others]).add(gram.picks[live[moved]], -moves[moved], residuals)
        table[:, live], table[RESIDUAL, others] = own, residuals
        self._working, self._best_gap = live[self._working], np.inf
        self._survey()

    def solution(self) -> Solution:
        """Return the coefficients as they stand."""
        table = self._levels[-1].table
        if not (np.isfinite(table[: BETA + 1]).all() and np.isfinite(self._largest_value)):
            raise ValueError("The kernel's values overflow. Scale X, or lower gamma or degree.")
        is_free = table[UP] == table[DOWN]
        intercept = (self._top + self._bottom) / 2
        if is_free.any():
            intercept = (table[RESIDUAL, is_free] + table[UP, is_free]).mean()
        beta, places = self._levels[0].table[BETA].copy(), self._levels[0].members
        for level in self._levels[1:]:
            places = places[level.members]
            beta[places] = level.table[BETA, : len(places)]
        trouble = self._trouble if self._top - self._bottom > self._settings.tol else None
        if 1e-16 * self._largest_value * np.abs(beta).max() > max(self._settings.tol, 1e-6):
            trouble = "the kernel's values are so large that their rounding exceeds tol"
        used = beta.nonzero()[0]
        rows = self._levels[0].gram.picks[used]
        return Solution(rows, beta[used], float(intercept), self._n_steps, trouble)
