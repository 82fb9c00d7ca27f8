"""Environments that compiled code can step through."""

from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.jit import generic, inline, kernel
from .._core.memory import frozen
from .._core.rows import as_sparse
from ._process import Process


class Odds(NamedTuple):
    """Several distributions: where the outcomes of each start, and their running totals."""

    starts: np.ndarray
    totals: np.ndarray

    @staticmethod
    def of(starts: np.ndarray, chances: np.ndarray) -> "Odds":
        starts, totals = frozen(np.ascontiguousarray(starts, np.int64)), np.array(chances, float)
        _accumulate(starts, totals)
        return Odds(starts, totals)

    @staticmethod
    def of_rows(chances: np.ndarray) -> "Odds":
        return Odds.of(np.arange(0, chances.size + 1, chances.shape[-1]), chances.ravel())


@kernel
def _accumulate(starts: np.ndarray, chances: np.ndarray) -> None:
    for row in range(len(starts) - 1):
        for position in range(starts[row] + 1, starts[row + 1]):
            chances[position] += chances[position - 1]


@inline
def draw(odds: Odds, row: int, chance: float) -> int:
    """Return the place of the outcome that a number in [0, 1) stands for, in a row that has any."""
    first, last = odds.starts[simd.natural(row)], odds.starts[simd.natural(row + 1)] - 1
    wanted, count = chance * odds.totals[simd.natural(last)], last - first + 1
    while count > 1:
        half = count >> 1
        first += half * (odds.totals[simd.natural(first + half - 1)] <= wanted)
        count -= half
    return simd.natural(first)


class Table(NamedTuple):
    """The outcomes of each row of a process."""

    n_actions: int
    odds: Odds
    successors: np.ndarray
    rewards: np.ndarray
    ends: np.ndarray

    @staticmethod
    def of(process: Process, is_terminal: np.ndarray) -> "Table":
        """Return the outcomes. A row that can end has one more, which stays in its state."""
        rows, n_actions = as_sparse(process.transitions), process.rewards.shape[1]
        counts, ends = np.diff(rows.indptr), process.ends.ravel()
        chances, successors = (own[: rows.indptr[-1]] for own in (rows.data, rows.indices))
        owners, enders = np.arange(len(counts)).repeat(counts), ends.nonzero()[0]
        rests = np.maximum(1 - np.bincount(owners, chances, len(counts))[enders], 0)
        places = rows.indptr[enders + 1]
        return Table(
            n_actions,
            Odds.of(np.append(0, (counts + ends).cumsum()), np.insert(chances, places, rests)),
            np.insert(successors.astype(np.int64), places, enders // n_actions),
            process.rewards.ravel().repeat(counts + ends),
            np.insert(is_terminal[successors], places, True),
        )


class Simulator(NamedTuple):
    """A user's compiled function."""

    step: Any


@generic
def outcome(world: Table, state: int, action: int, chance: float) -> tuple[int, float, bool]:
    """Return the next state, the reward, and whether the episode has ended."""
    place = draw(world.odds, state * world.n_actions + action, chance)
    return world.successors[place], world.rewards[place], world.ends[place]


@outcome.register
def _simulated(world: Simulator, state: int, action: int, chance: float) -> tuple[int, float, bool]:
    return world.step(state, action, chance)
