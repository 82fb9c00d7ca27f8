"""Sequential minimal optimisation, a working set at a time. `_steps.py` states the problem.

Each round solves a few hundred variables on their own block of the kernel matrix, and then
brings all residuals up to date. Variables that look settled are set aside, and are checked
again before the end.
"""

import math
from typing import NamedTuple

import numpy as np

from . import _steps as steps
from ._gram import Gram
from ._interior import leap
from ._steps import BETA, DOWN, HIGH, LOW, RESIDUAL, UP

# Nanoseconds for a block that holds a whole problem.
_WHOLE_COST = 400_000
_SET_SIZE = 256
# Violators that join a working set, on each side.
_NEW = 64
# A working set is solved until its gap is this share of the whole problem's.
_ROUGHNESS = 0.1
# Variables this many gaps short of moving are set aside, once that leaves only such a share.
_MARGIN, _SHRUNK_SHARE = 0.5, 0.6
# Rounds without progress.
_PATIENCE = 30
_MOST_REFRESHES = 3
_OVERFLOW = "The kernel's values overflow. Scale X, or lower gamma or degree."
_ROUNDED = "the kernel's values are so large that their rounding exceeds tol"


# The goals, lows and highs of a problem's variables.
Terms = tuple[np.ndarray, np.ndarray, np.ndarray]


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
    # With a linear kernel, where they are known better than the coefficients can say.
    weights: np.ndarray | None = None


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
        self._n_steps = 0
        self._trouble: str | None = None
        self._gain = self._largest_value = self._refreshed_gap = 0.0
        self._goals, self._n_refreshes = goals, 0
        self._best_gap, self._n_idle, self._rounds_left = np.inf, 0, 10_000 + 10 * n
        self._survey()

    def set_coefficients(self, beta: np.ndarray, n_steps: int) -> None:
        """Take coefficients that lie in their box and sum to 0. The residuals stay as they are."""
        table = self._levels[0].table
        table[BETA, : len(beta)], self._n_steps = beta, n_steps
        steps.set_offsets(table, self._settings.epsilon)
        self._survey()

    def _survey(self) -> None:
        self._top, self._bottom = steps.survey(self._levels[-1].table, self._rates, self._places)

    def advance(self) -> bool:
        """Do a round, and tell whether the problem is finished."""
        if self._top - self._bottom > self._settings.tol and self._trouble is None:
            self._solve_working_set()
            self._survey()
            self._shrink()
        while len(self._levels) > 1 and self.is_done():
            self._widen()
        if (
            self.is_done()
            and self._trouble is None
            and self._rounding() > 1e-5 * self._settings.tol
        ):
            self._refresh()
        return self.is_done()

    def _rounding(self) -> float:
        """Return how far one term of a residual can be out."""
        return 1e-16 * self._largest_value * steps.summarise(self._levels[-1].table)[2]

    def _refresh(self) -> None:
        """Work out the residuals anew, since large kernel values make their errors build up."""
        if self._n_refreshes == _MOST_REFRESHES:
            if self._refreshed_gap > 10 * max(self._settings.tol, 1e-6):
                self._trouble = _ROUNDED
            return
        self.work_out_residuals()
        self._n_refreshes, self._refreshed_gap = self._n_refreshes + 1, self._top - self._bottom

    def work_out_residuals(self) -> None:
        """Balance the coefficients, and sum each residual from them."""
        table, gram, members = self._levels[0]
        beta, n = table[BETA], len(members)
        rooms = np.minimum(np.abs(beta), np.minimum(beta - table[LOW], table[HIGH] - beta))
        if abs(excess := math.fsum(beta)) < rooms.max():
            beta[rooms.argmax()] -= excess
        used, table[RESIDUAL, :n] = beta.nonzero()[0], self._goals
        gram.passing(gram.picks).add(gram.picks[used], -beta[used], table[RESIDUAL, :n])
        self._survey()
        self._best_gap = np.inf

    def is_done(self) -> bool:
        """Tell whether the gap between rates is within `tol`, or cannot be brought there."""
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

    def _urgencies(self) -> np.ndarray:
        """Return how much each variable gains by moving, at the likeliest intercept."""
        table, _, members = self._levels[-1]
        residuals = table[RESIDUAL] - (self._top + self._bottom) / 2
        return np.maximum(residuals + table[UP], -residuals - table[DOWN])[: len(members)]

    def _solve_working_set(self) -> None:
        (table, gram, members), working = self._levels[-1], self._choose()
        n, gap, is_whole = len(working), self._top - self._bottom, len(working) == len(members)
        own = table if is_whole else steps.excerpt(table, working)
        before, rows = own[: BETA + 1, :n].copy(), gram.picks[working]
        block = gram.block(np.concatenate([rows, rows[:1].repeat(own.shape[1] - n)]))
        tol = self._settings.tol
        self._optimise(block, own, n, tol if is_whole else max(0.7 * tol, _ROUGHNESS * gap))
        moves = own[BETA, :n] - before[BETA]
        if not is_whole:
            moved = moves.nonzero()[0]
            table[BETA:, working] = own[BETA:, :n]
            gram.add(rows[moved], -moves[moved], table[RESIDUAL, : len(members)], self._urgencies)
        gain = np.einsum("i,i", moves, before[RESIDUAL] + own[RESIDUAL, :n]) / 2
        if epsilon := self._settings.epsilon:
            gain -= epsilon * (np.abs(own[BETA, :n]) - np.abs(before[BETA])).sum()
        self._judge(gain, gap)

    def _optimise(self, block: np.ndarray, own: np.ndarray, n: int, target: float) -> None:
        epsilon, diagonal = self._settings.epsilon, np.empty(len(block))
        if not (peak := steps.read_diagonal(block, diagonal)) < 1e300:
            raise ValueError(_OVERFLOW)
        self._largest_value = max(self._largest_value, peak)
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
        # The gap wanders while the objective falls, so only both together show a stall.
        is_idle = gap >= 0.99 * self._best_gap and not gain > 1e-14 * self._gain
        self._best_gap, self._n_idle = min(self._best_gap, gap), (self._n_idle + 1) * is_idle
        if self._n_steps >= self._settings.most_steps:
            self._trouble = f"it reached max_iter={self._settings.most_steps}"
        elif self._n_idle > _PATIENCE or not self._rounds_left:
            self._trouble = "it stopped making progress"

    def _shrink(self) -> None:
        table, gram, members = self._levels[-1]
        if not (self._settings.shrinks and gram.gains_by_shrinking) or self.is_done():
            return
        if fits_one_block(len(members), gram.cost):
            return
        is_live = self._urgencies() >= -_MARGIN * (self._top - self._bottom)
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
        total, n_free, _ = steps.summarise(self._levels[-1].table)
        if math.isnan(total):
            raise ValueError(_OVERFLOW)
        intercept = total / n_free if n_free else (self._top + self._bottom) / 2
        beta, places = self._levels[0].table[BETA].copy(), self._levels[0].members
        for level in self._levels[1:]:
            places = places[level.members]
            beta[places] = level.table[BETA, : len(places)]
        trouble = self._trouble if self._top - self._bottom > self._settings.tol else None
        if self._trouble == _ROUNDED or self._rounding() > max(self._settings.tol, 1e-6):
            trouble = _ROUNDED
        used = beta.nonzero()[0]
        rows = self._levels[0].gram.picks[used]
        return Solution(rows, beta[used], float(intercept), self._n_steps, trouble)
