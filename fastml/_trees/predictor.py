"""Sums over the trees of a grove, by whichever route is quicker. Both give the same bits."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._core.blocks import in_steps, map_blocks, split
from .._core.memory import require_memory
from .._core.rows import Csr, Rows, row_window
from .._core.storage import Stored, block_rows
from . import sieve, walk
from .grove import Grove

_NO_SUMS, _NO_EXITS = np.empty((0, 1)), np.empty((0, 1), np.intp)
# Below this many pairs of a row and a tree, building a sieve would not pay.
_FEW_PAIRS = 2000
_FEW_TREES = 4
_LONE_TREE = 3


class Query(NamedTuple):
    """Checked rows, and whether any value is missing."""

    rows: Rows
    has_gaps: bool


class Predictor:
    """Trees that add to `n_columns` sums in turn, given each nominal column's categories."""

    def __init__(self, grove: Grove, n_columns: int, categories: dict[int, np.ndarray]) -> None:
        self.grove, self.n_columns = grove, n_columns
        self._n_ranks = {j: len(levels) + 2 for j, levels in categories.items()}

    @cached_property
    def _sieve(self) -> sieve.Sieve | None:
        return sieve.build(self.grove, self._n_ranks) if sieve.suits(self.grove) else None

    def _quicker_sieve(self, rows: Rows) -> sieve.Sieve | None:
        n_rows, n_trees = rows.shape[0], self.grove.n_trees
        if isinstance(rows, Csr) or n_trees < _FEW_TREES or n_rows * n_trees < _FEW_PAIRS:
            return None
        if self._sieve is None:
            return None
        cost = sieve.row_cost(self._sieve) * max(n_rows, sieve.LANES // 3)
        return self._sieve if cost < walk.row_cost(self.grove, rows) * n_rows else None

    def _walk(self, query: Query, out: np.ndarray, exits: np.ndarray, n_jobs: int | None) -> None:
        # One tree meets each row fresh from memory, and goes deep where most rows are.
        lone = _LONE_TREE if self.grove.n_trees == 1 else 1
        rows, cost = query.rows, lone * walk.row_cost(self.grove, query.rows)

        def work(block: slice) -> None:
            state = walk.begin(self.grove, rows, query.has_gaps or self.grove.has_sets)
            for step in in_steps(block, cost):
                walk.descend(state, row_window(rows, step), out[step], exits[step])

        # Rows that go down a tree together share its trips to memory.
        enough = min(len(self.grove.branches) // self.grove.n_trees, 4096, rows.shape[0] // 2)
        map_blocks(work, split(rows.shape[0], cost, at_least=max(enough, 1)), n_jobs)

    def sums(self, query: Query, n_jobs: int | None, start: Any = 0.0) -> np.ndarray:
        """Return `start` plus the values of the leaves that each row reaches."""
        rows, shape = query.rows, (query.rows.shape[0], self.n_columns)
        require_memory(8 * shape[0] * shape[1], "The predictions", "Pass fewer rows at a time.")
        out = np.full(shape, start, np.float64)
        if isinstance(rows, Stored):
            for step in in_steps(slice(0, len(rows)), 1, block_rows(rows.shape[1]) or 1):
                out[step] += self.sums(query._replace(rows=rows[step]), n_jobs)
            return out
        if (chosen := self._quicker_sieve(rows)) is None:
            self._walk(query, out, _NO_EXITS, n_jobs)
            return out
        cost = sieve.row_cost(chosen)

        def work(block: slice) -> None:
            scratch = sieve.scratch(chosen)
            for step in in_steps(block, cost):
                sieve.sift(chosen, rows[step], scratch, out[step])

        map_blocks(work, split(len(rows), cost, multiple=sieve.LANES), n_jobs)
        return out

    def exits(self, query: Query, n_jobs: int | None) -> np.ndarray:
        """Return for each row and tree twice its last branch, plus the side that it took."""
        shape = query.rows.shape[0], self.grove.n_trees
        require_memory(8 * shape[0] * shape[1], "The leaves", "Pass fewer rows at a time.")
        exits = np.empty(shape, np.intp)
        self._walk(query, _NO_SUMS, exits, n_jobs)
        return exits
