"""The bins of all columns, a byte each, laid out for summing histograms."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._core.blocks import in_steps, map_blocks, split
from .._core.memory import require_memory
from .._core.rows import Csr, Rows, take
from ._cells import LANES
from ._columns import BINNED, COLUMN, NOMINAL, assign_bins
from .bins import MOST_BINS, EdgeFinder, bin_column, edge_table, sketch
from .ranking import set_width, sparse_columns

_BIN_COST, _EDGE_COST = 5, 15
# A feature's line of the `edge_table`.
_EDGE_BYTES = 8 * (MOST_BINS + 1)
# Shorter columns are mostly Python, for which threads would only queue.
_SHORTEST_SHARED = 5000
# Rows that are binned together stay in the cache, unless they are very wide.
_PIECE_VALUES, _FEWEST_ROWS = 2**15, 256

Reader = Callable[[int, Any], np.ndarray]


def _column_reader(rows: Rows) -> tuple[Reader, np.ndarray]:
    """Return a function that gives some rows of a column as an array, and each column's entries."""
    if not isinstance(rows, Csr):
        counts = np.full(rows.shape[1], len(rows))
        return lambda j, picks: np.ascontiguousarray(rows[picks, j]), counts
    columns = sparse_columns(rows)

    def read(j: int, picks: Any) -> np.ndarray:
        column, stored = np.zeros(rows.shape[0], rows.dtype), slice(*columns.indptr[j : j + 2])
        column[columns.indices[stored]] = columns.data[stored]
        return column[picks]

    return read, np.diff(columns.indptr)


def sketch_columns(rows: Rows, weights: np.ndarray, share: float) -> list[np.ndarray]:
    """Return the `sketch` of each column."""
    read = _column_reader(rows)[0]
    return [sketch(read(j, slice(None)), weights, share) for j in range(rows.shape[1])]


class Binning:
    """Bins as (group, row, lane), of the rows `order` of `tables` laid end to end.

    `order` has the rows of one table before any of the next. `edges` lists each column's, or finds
    them in the first table. Columns with fewer than `min_entries` stored values cannot be split,
    and are left out.
    """

    def __init__(
        self,
        tables: list[Rows],
        categories: dict[int, np.ndarray],
        order: np.ndarray,
        edges: list[np.ndarray] | EdgeFinder,
        min_entries: int,
        n_jobs: int | None,
    ) -> None:
        readers, n_entries = zip(*map(_column_reader, tables), strict=True)
        self.n_rows, self._n_jobs, width = len(order), n_jobs, tables[0].shape[1]
        self.features = np.flatnonzero(n_entries[0] >= min_entries).astype(np.int32)
        n_groups = -(-len(self.features) // LANES)
        self.group_starts = np.linspace(0, len(self.features), n_groups + 1).astype(np.int32)
        require_memory(
            n_groups * LANES * (self.n_rows + _EDGE_BYTES), "The bins of X", "Use fewer columns."
        )
        self.bins = np.zeros((n_groups, self.n_rows, LANES), np.uint8)
        groups = np.arange(n_groups).repeat(np.diff(self.group_starts))
        lanes = np.arange(len(groups)) - self.group_starts[groups]
        self.bin_starts = np.zeros(width, np.int64)
        self.bin_starts[self.features] = groups * LANES * self.n_rows + lanes

        def edges_of(j: int) -> np.ndarray:
            if j in categories:
                # These leave each code, and the pooled level's, in a bin of its own.
                return np.arange(len(categories[j])) + 0.5
            return edges(partial(readers[0], j)) if isinstance(edges, EdgeFinder) else edges[j]

        self._edges = self._map_features(edges_of, _EDGE_COST)
        self._table, first = edge_table(self._edges), 0
        for rows, read in zip(tables, readers, strict=True):
            count = int(np.count_nonzero(order < rows.shape[0]))
            picks, order = order[:count], order[count:] - rows.shape[0]
            if isinstance(rows, Csr):
                self._fill_columns(read, picks, first)
            else:
                self._fill_rows(rows, picks, first)
            first += count
        self.columns = np.zeros(width, COLUMN)
        self.columns[self.features] = self._describe(categories)
        self.set_width = set_width(self.columns)

    def _map_features(self, work: Callable[[int], Any], value_cost: float) -> list[Any]:
        blocks = map_blocks(
            lambda part: [work(j) for j in self.features[part].tolist()],
            split(len(self.features), value_cost * self.n_rows),
            self._n_jobs if self.n_rows >= _SHORTEST_SHARED else 1,
        )
        return [own for block in blocks for own in block]

    def _fill_rows(self, rows: Rows, picks: np.ndarray, first: int) -> None:
        starts, cost = self.bin_starts[self.features], _BIN_COST * rows.shape[1]
        piece = max(_PIECE_VALUES // rows.shape[1], _FEWEST_ROWS)

        def work(block: slice) -> None:
            for step in in_steps(block, cost, piece):
                bins = self.bins.reshape(-1)[(first + step.start) * LANES :]
                assign_bins(
                    take(rows, picks[step]), self.features, self._table, starts, LANES, bins
                )

        map_blocks(work, split(len(picks), cost), self._n_jobs)

    def _fill_columns(self, read: Reader, picks: np.ndarray, first: int) -> None:
        edges = dict(zip(self.features.tolist(), self._edges, strict=True))

        def work(j: int) -> None:
            bins = self.bins.reshape(-1)[self.bin_starts[j] + first * LANES :: LANES]
            bins[: len(picks)] = bin_column(read(j, picks), edges[j])

        self._map_features(work, _BIN_COST)

    def _describe(self, categories: dict[int, np.ndarray]) -> np.ndarray:
        """Return the records of the features. Their ranks are found through `bin_starts`."""
        records = np.zeros(len(self.features), COLUMN)
        offsets = self._table.strides[0] * np.arange(len(records))
        records["values"] = self._table.ctypes.data + offsets
        records["value_bytes"], records["n_stored"] = self._table.itemsize, self.n_rows
        records["n_levels"] = [len(own) + 1 for own in self._edges]
        records["scale"] = np.where(np.isin(self.features, list(categories)), NOMINAL, BINNED)
        return records
