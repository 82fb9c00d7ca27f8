"""Cutting rows into blocks, and mapping over them.

Costs are rough nanoseconds. Bounds follow from shapes and costs alone, and merges
happen in block order, so results do not depend on the number of threads.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from .threads import checkpoint, run

Task = TypeVar("Task")
Result = TypeVar("Result")

# Handing a block to a thread costs about 50 us, and each block some Python.
_SHORTEST_BLOCK = 150_000
_AMPLE_BLOCK = 1_000_000
_FEW_BLOCKS = 4
_FEWEST_SHARED_VALUES = 5000
_MANY_BLOCKS = 256
# Ctrl-C is noticed only between kernel calls.
_LONGEST_CALL = 50_000_000


def split(
    n_rows: int,
    row_cost: float,
    *,
    at_least: int = 1,
    at_most: int | None = None,
    multiple: int = 1,
) -> list[slice]:
    """Return even blocks of rows, within about the given sizes."""
    cost = n_rows * row_cost
    if cost < _SHORTEST_BLOCK and 0 < n_rows <= (at_most or n_rows):
        return [slice(0, n_rows)]
    wanted = max(min(cost / _SHORTEST_BLOCK, _FEW_BLOCKS), cost / _AMPLE_BLOCK)
    count = int(min(wanted, _MANY_BLOCKS, n_rows / max(at_least, 1)))
    if count < 2 and 0 < n_rows <= (at_most or n_rows):
        return [slice(0, n_rows)]
    # A power of two shares out evenly on most machines.
    count = 1 << max(count.bit_length() - 1, 0)
    while at_most is not None and n_rows > count * at_most:
        count *= 2
    size = max(-(-n_rows // (count * multiple)), 1) * multiple
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def in_steps(rows: slice, row_cost: float, at_most: int | None = None) -> Iterator[slice]:
    """Yield parts of a block, each short enough for one kernel call."""
    size = min(max(int(_LONGEST_CALL / row_cost), 1), at_most or rows.stop + 1)
    for start in range(rows.start, rows.stop, size):
        checkpoint()
        yield slice(start, min(start + size, rows.stop))


def map_blocks(
    work: Callable[[Task], Result], blocks: Sequence[Task], n_jobs: int | None
) -> list[Result]:
    """Return `work(block)` for each block, computed on the pool."""
    if len(blocks) == 1:
        return [work(blocks[0])]
    results: list[Result] = []
    run(work, blocks, results.append, n_jobs)
    return results


def merge_blocks(
    statistics: Callable[[Task], Result],
    blocks: Sequence[Task],
    merge: Callable[[Result], Any],
    n_jobs: int | None,
) -> None:
    """Pass each block's statistics to `merge` in order, without keeping them all."""
    run(statistics, blocks, merge, n_jobs)


def sum_blocks(
    statistics: Callable[[Task], np.ndarray], blocks: Sequence[Task], n_jobs: int | None
) -> np.ndarray:
    """Return the sum of new arrays from at least one block. Overflow is left to show in it."""
    if len(blocks) == 1:
        return statistics(blocks[0])
    totals: list[np.ndarray] = []

    def add(part: np.ndarray) -> None:
        if not totals:
            return totals.append(part)
        with np.errstate(all="ignore"):
            totals[0] += part

    run(statistics, blocks, add, n_jobs)
    return totals[0]


def map_rows(
    work: Callable[[slice], Result], n_rows: int, row_cost: float, n_jobs: int | None
) -> list[Result]:
    """Return `work(rows)` for blocks that are each short enough for one kernel call."""
    longest = max(int(_LONGEST_CALL / row_cost), 1)
    return map_blocks(work, split(n_rows, row_cost, at_most=longest), n_jobs)


def jobs_for(n_values: float, n_jobs: int | None) -> int | None:
    """Return `n_jobs` for fits to so many values each, or 1 if they would only share the GIL."""
    return n_jobs if n_values >= _FEWEST_SHARED_VALUES else 1
