"""Sweeps of a chain whose neighbouring states move alike, as on grids and in queues.

A slice of states is stored as a line of chances for each distance that any of them can move,
so that a sweep loads runs of values and gathers none.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from .._core import simd
from .._core.blocks import in_steps, map_blocks, split
from .._core.jit import inline, kernel
from .._core.memory import aligned_zeros
from .._core.relay import claim, finish_round, new_relay, nth_task
from .._core.rows import Csr, entry, entry_range
from .._core.threads import thread_count
from ._process import Process

_SLICE = 16
_MOST_LINES = 32
# With fewer entries in a line, on average, gathering is as quick.
_LEAST_FILL = 3
# Lines that repay a thread's part in a sweep.
_SHARE = 4000
# Slices that a sweep does at a time, and that fit the second-level cache.
_STRIDE, _CACHED = 32, 800


class _Lines(NamedTuple):
    """`spans` has each slice's first line and one past its last. `moves` are their distances."""

    spans: np.ndarray
    moves: np.ndarray
    chances: np.ndarray


@kernel
def _lay_out(
    rows: Csr, discount: float, first: int, stop: int, line: int, room: int, out: _Lines
) -> bool:
    """Write some slices from `line` on. Fail if they need lines from `room` on."""
    for number in range(first, stop):
        head = out.spans[number, 0] = line
        for s in range(number * _SLICE, simd.minimum((number + 1) * _SLICE, rows.shape[0])):
            start, end = entry_range(rows, simd.natural(s))
            for position in range(start, end):
                column, chance = entry(rows, s, position)
                move = np.intp(column) - s
                # The slice's line for this move, or else the next free one.
                is_other = simd.bits(simd.load(out.moves, head, _MOST_LINES) != move)
                own = head + simd.lowest_bit(~is_other | 1 << line - head)
                if own == line:
                    if line == room or line - head == _MOST_LINES:
                        return False
                    out.moves[line], line = move, line + 1
                    simd.store(out.chances, (own, 0), simd.broadcast(0.0, _SLICE))
                out.chances[simd.natural(own), s & _SLICE - 1] += discount * chance
        out.spans[number, 1] = line
    return True


class _Waves(NamedTuple):
    """So many sweeps follow each other through the cache, each `lag` slices behind the last."""

    depth: int
    lag: int


@inline
def _sweep(lines: _Lines, vectors: np.ndarray, sweep: int, first: int, stop: int) -> None:
    values, out = vectors[sweep & 1], vectors[~sweep & 1]
    for number in range(simd.maximum(first, 0), simd.minimum(stop, len(lines.spans))):
        at = (number + 1) * _SLICE
        total = simd.load(vectors, (2, at), _SLICE)
        for line in range(simd.natural(lines.spans[number, 0]), lines.spans[number, 1]):
            later = simd.load(values, at + lines.moves[line], _SLICE)
            total = simd.fma(simd.load(lines.chances, (line, 0), _SLICE), later, total)
        simd.store(out, at, total)


@kernel
def _take_part(
    lines: _Lines, vectors: np.ndarray, sweeps: tuple[int, int], waves: _Waves, relay: np.ndarray,
    seat: int,
) -> None:  # fmt: skip
    """Each task sweeps a part that narrows from sweep to sweep. Then the seams catch up."""
    n_tasks, n_slices, lag, goal = len(relay) - 1, len(lines.spans), waves.lag, 0
    for sweep in range(sweeps[0], sweeps[1], waves.depth):
        depth = simd.minimum(sweeps[1] - sweep, waves.depth)
        # Stage 0 sweeps each task's part, and stage 1 only the seam at its start.
        for stage in range(1 + (depth > 1)):
            n_done, goal = 0, goal + n_tasks
            for step in range(n_tasks):
                task = nth_task(seat, n_tasks, n_tasks, step)
                if not claim(relay, task, goal):
                    continue
                first, stop = task * n_slices // n_tasks, (task + 1) * n_slices // n_tasks
                n_done, narrowing = n_done + 1, lag * (task > 0)
                for k in range(depth * stage):
                    _sweep(lines, vectors, sweep + k, first - k * narrowing, first + k * narrowing)
                for front in range(first, (stop + depth * lag) * (1 - stage), _STRIDE):
                    for k in range(depth):
                        start, end = front - k * lag, stop - k * lag * (task + 1 < n_tasks)
                        end = simd.minimum(start + _STRIDE, end)
                        _sweep(
                            lines,
                            vectors,
                            sweep + k,
                            simd.maximum(start, first + k * narrowing),
                            end,
                        )
            finish_round(relay, n_done, goal)


class Bands:
    """Room for the chains of one process, which are `load`ed in turn."""

    def __init__(self, chain: Process) -> None:
        self._size, self._n_jobs = len(chain.rewards), chain.n_jobs
        n_slices = -(-self._size // _SLICE)
        self._room = min(len(chain.transitions.data) // (_LEAST_FILL * n_slices) + 2, _MOST_LINES)
        n_lines = self._room * n_slices
        chances, moves = (
            aligned_zeros((n_lines, _SLICE), float),
            np.zeros(n_lines + _MOST_LINES, np.int32),
        )
        self._lines = _Lines(np.empty((n_slices, 2), np.int64), moves, chances)
        # Values before and after a sweep, and the rewards, with a slice to spare at each end.
        self._vectors = aligned_zeros((3, (n_slices + 2) * _SLICE), float)
        self._states = self._vectors[:, _SLICE : _SLICE + self._size]

    def load(self, chain: Process) -> bool:
        """Take a chain, and tell whether it fits."""

        def work(part: slice) -> bool:
            places = part.start, part.stop, part.start * self._room, part.stop * self._room
            return _lay_out(chain.transitions, chain.discount, *places, self._lines)

        self._states[2] = chain.rewards[:, 0]
        fits = map_blocks(work, split(len(self._lines.spans), 40 * self._room), self._n_jobs)
        self._lag = int(max(self._lines.moves.max(), -self._lines.moves.min())) // _SLICE + 1
        return all(fits)

    def sweep(self, values: np.ndarray, n_sweeps: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the values after some sweeps, and what the last one changed."""
        self._states[0], n_lines = values, len(self._lines.chances)
        n_seats = max(min(thread_count(self._n_jobs), n_lines // _SHARE), 1)
        room = min(_CACHED, len(self._lines.spans) // (2 * n_seats))
        waves = _Waves(max(room // self._lag, 1), self._lag)
        for step in in_steps(slice(0, n_sweeps), 2 * n_lines):
            terms = self._lines, self._vectors, (step.start, step.stop), waves, new_relay(n_seats)
            map_blocks(partial(_take_part, *terms), range(n_seats), self._n_jobs)
        last = self._states[n_sweeps & 1].copy()
        return last, last - self._states[~n_sweeps & 1]
