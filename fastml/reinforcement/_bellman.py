"""Bellman's backups: of all actions or of a policy's, at once or in Gauss-Seidel's order."""

from typing import NamedTuple

import numpy as np

from .._core import simd
from .._core.blocks import in_steps, map_rows
from .._core.jit import generic, inline, kernel
from .._core.memory import frozen
from .._core.rows import Csr, Rows, entry, entry_range
from .._linalg.products import NoOrigin, product_cost, row_dot
from ._process import Process

_AHEAD, _ROWS_AHEAD = 64, 8
_RIVALS = 256
# The values of so many states stay in the cache, and need not be asked for ahead.
_CACHED_STATES = 2**15
# With more actions, the best of a state often rises above its later rivals.
_FEW = 16


class Range(NamedTuple):
    """The least and the greatest of some changes."""

    low: float
    high: float

    @staticmethod
    def of(parts: list[tuple[float, float]], has_zero: bool) -> "Range":
        lows, highs = zip(*parts, *[(0.0, 0.0)] * has_zero, strict=True)
        return Range(min(lows), max(highs))

    @property
    def span(self) -> float:
        return self.high - self.low

    @property
    def middle(self) -> float:
        return (self.high + self.low) / 2


class _Terms(NamedTuple):
    discount: float
    # No action's value is above its ceiling plus this.
    rise: float
    # What an action must gain to replace the policy's. At 0, ties go to the lowest.
    margin: float


@generic
def _expected(rows: np.ndarray, s: int, values: np.ndarray) -> float:
    """Return a row times `values`, in a pass over consecutive rows."""
    return row_dot(rows, s, NoOrigin(), values)


@_expected.register
def _sparse_expected(rows: Csr, s: int, values: np.ndarray) -> float:
    if len(values) <= _CACHED_STATES:
        return row_dot(rows, s, NoOrigin(), values)
    total, (start, stop), last = 0.0, entry_range(rows, s), len(rows.indices) - 1
    for position in range(start, stop):
        simd.prefetch(values, rows.indices[simd.natural(simd.minimum(position + _AHEAD, last))])
        column, chance = entry(rows, s, position)
        total = simd.fma(chance, values[column], total)
    return total


@generic
def _prefetch(rows: np.ndarray, i: int) -> None:
    """Start loading a row, unless it is so long that the processor will."""


@_prefetch.register
def _prefetch_sparse(rows: Csr, i: int) -> None:
    simd.prefetch(rows.data, rows.indptr[i])
    simd.prefetch(rows.data, rows.indptr[i + 1] - 1)
    simd.prefetch(rows.indices, rows.indptr[i])


class _Notes(NamedTuple):
    """Of each action, its last value less the rise till then. Of each state, the best so far."""

    ceilings: np.ndarray
    policy: np.ndarray
    values: np.ndarray


@kernel
def _improve(
    rows: Rows, rewards: np.ndarray, values: np.ndarray, terms: _Terms, first: int, stop: int,
    notes: _Notes, rivals: np.ndarray,
) -> tuple[float, float]:  # fmt: skip
    """Back up the policy's actions, list their `rivals` without a branch, and then try those."""
    (ceilings, policy, out), n_actions = notes, rewards.shape[1]
    low, high, s = np.inf, -np.inf, simd.natural(first)
    while s < stop:
        head, count = s, 0
        while s < stop and count < _RIVALS and s - head < _RIVALS:
            coming = simd.natural(simd.minimum(s + _ROWS_AHEAD, stop - 1))
            _prefetch(rows, simd.natural(coming * n_actions + policy[coming]))
            kept = simd.natural(policy[s])
            best = rewards[s, kept] + terms.discount * _expected(rows, s * n_actions + kept, values)
            for a in range(n_actions):
                rivals[simd.natural(count), 0], rivals[simd.natural(count), 1] = s, a
                count += (ceilings[s, a] + terms.rise >= best) & (a != kept)
            ceilings[s, kept], out[s], s = best - terms.rise, best, s + 1
        for k in range(count):
            coming = simd.natural(simd.minimum(k + _ROWS_AHEAD, count - 1))
            _prefetch(rows, simd.natural(rivals[coming, 0] * n_actions + rivals[coming, 1]))
            state, a = simd.natural(rivals[k, 0]), simd.natural(rivals[k, 1])
            if n_actions > _FEW and ceilings[state, a] + terms.rise < out[state]:
                continue
            own = _expected(rows, state * n_actions + a, values)
            own = rewards[state, a] + terms.discount * own
            bar = out[state] + terms.margin
            is_better = (own > bar) | ((own == bar) & (a < policy[state]) & (terms.margin == 0))
            policy[state] = simd.where(is_better, a, policy[state])
            out[state], ceilings[state, a] = (
                simd.where(is_better, own, out[state]),
                own - terms.rise,
            )
        for state in range(head, s):
            change = out[state] - values[state]
            low, high = simd.minimum(change, low), simd.maximum(change, high)
    return low, high


class Improver:
    """Backs up all actions, but skips those that cannot have caught up with a state's best.

    From one backup to the next, no action gains more than the values do at most.
    """

    def __init__(self, process: Process) -> None:
        self._process, self._can_end = process, process.can_end
        self._ceilings, self._last = process.rewards.copy(), np.zeros(len(process.rewards))
        self._rise, self._travel = 0.0, float(np.abs(process.rewards.max(axis=1)).max())

    def back_up(
        self, values: np.ndarray, policy: np.ndarray, margin: float = 0.0
    ) -> tuple[np.ndarray, Range]:
        """Make `policy` greedy. Return the new values, and how they differ from `values`."""
        rows, rewards, _, discount, n_jobs = self._process
        np.subtract(values, self._last, self._last)
        gain, fall = float(self._last.max()), float(self._last.min())
        self._last[:], self._travel = values, self._travel + max(gain, -fall)
        # The last term is more than all rounding.
        self._rise += discount * max(gain, 0 if self._can_end else gain) + 1e-11 * self._travel
        terms, out = _Terms(discount, self._rise, margin), np.empty(len(values))
        notes = _Notes(self._ceilings, policy, out)

        def work(part: slice) -> tuple[float, float]:
            rivals = np.empty((_RIVALS + rewards.shape[1], 2), np.intp)
            return _improve(rows, rewards, values, terms, part.start, part.stop, notes, rivals)

        cost = 15 + (3 + product_cost(rows) / 2) * rewards.shape[1]
        return out, Range.of(map_rows(work, len(values), cost, n_jobs), self._can_end)


@generic
def _split_dot(rows: np.ndarray, i: int, s: int, values: np.ndarray) -> tuple[float, float]:
    """Return a row times `values` without state `s`, and its chance of that state."""
    return row_dot(rows, i, NoOrigin(), values) - rows[i, s] * values[s], rows[i, s]


@_split_dot.register
def _sparse_split_dot(rows: Csr, i: int, s: int, values: np.ndarray) -> tuple[float, float]:
    total, staying, (start, stop) = 0.0, 0.0, entry_range(rows, i)
    for position in range(start, stop):
        column, chance = entry(rows, i, position)
        total += simd.where(np.intp(column) == s, 0.0, chance) * values[column]
        staying += simd.where(np.intp(column) == s, chance, 0.0)
    return total, staying


@inline
def _settled(
    rows: Rows, i: int, s: int, reward: float, discount: float, values: np.ndarray
) -> float:
    """Return the value of taking an action until it leaves its state, or -inf if it never does."""
    total, staying = _split_dot(rows, i, s, values)
    leaving = 1 - discount * staying
    return simd.where(leaving > 0, (reward + discount * total) * (1 / leaving), -np.inf)


@kernel
def _relax(
    rows: Rows, rewards: np.ndarray, discount: float, margin: float, first: int, stop: int,
    step: int, values: np.ndarray, policy: np.ndarray,
) -> None:  # fmt: skip
    n_actions = rewards.shape[1]
    for state in range(first, stop, step):
        s = simd.natural(state)
        kept = chosen = simd.natural(policy[s])
        best = _settled(rows, s * n_actions + kept, s, rewards[s, kept], discount, values)
        if best == -np.inf:
            continue
        bar = best + margin
        for a in range(n_actions):
            if a != kept:
                own = _settled(rows, s * n_actions + a, s, rewards[s, a], discount, values)
                chosen, best = simd.where(own > bar, a, chosen), simd.where(own > bar, own, best)
                bar = simd.maximum(own, bar)
        values[s], policy[s] = best, chosen


def relax(
    rows: Rows, rewards: np.ndarray, discount: float, values: np.ndarray, policy: np.ndarray,
    margin: float = 0.0,
) -> None:  # fmt: skip
    """Back up the states in place, upwards and then downwards, so that news travels far."""
    terms, last = (rows, frozen(rewards), discount, margin), len(values) - 1
    cost = 2 * rewards.shape[1] * product_cost(rows)
    for step in in_steps(slice(0, len(values)), cost):
        _relax(*terms, step.start, step.stop, 1, values, policy)
    for step in in_steps(slice(0, len(values)), cost):
        _relax(*terms, last - step.start, last - step.stop, -1, values, policy)


@kernel
def _follow(
    rows: Rows, rewards: np.ndarray, discount: float, values: np.ndarray, shift: float, first: int,
    stop: int, out: np.ndarray,
) -> tuple[float, float]:  # fmt: skip
    low, high = np.inf, -np.inf
    for s in range(simd.natural(first), stop):
        own = rewards[s] + discount * _expected(rows, s, values)
        low, high = simd.minimum(own - values[s], low), simd.maximum(own - values[s], high)
        out[s] = own - shift
    return low, high


def follow(
    chain: Process, values: np.ndarray, shift: float, out: np.ndarray
) -> list[tuple[float, float]]:
    """Write the backup of a process with one action, less `shift`. Return ranges of its changes."""
    rows, rewards, _, discount, n_jobs = chain
    terms = rows, rewards[:, 0], discount, values, shift
    return map_rows(
        lambda part: _follow(*terms, part.start, part.stop, out),
        len(out),
        product_cost(rows),
        n_jobs,
    )
