"""The bins of all columns, a byte each, laid out for summing histograms."""

from collections.abc import Callable

import numpy as np

from .._core.blocks import map_blocks, split
from .._core.memory import require_memory
from .._core.rows import Csr, Rows
from ._cells import LANES
from ._columns import COLUMN
from .bins import sketch
from .ranking import Ranked, describe, rank_by_edges, rank_codes, set_width, sparse_columns

_BIN_COST = 8


def _column_reader(rows: Rows) -> tuple[Callable[[int], np.ndarray], np.ndarray]:
    """Return a function that gives a column as a dense array, and each column's entries."""
    if not isinstance(rows, Csr):
        return lambda j: np.ascontiguousarray(rows[:, j]), np.full(rows.shape[1], len(rows))
    columns = sparse_columns(rows)

    def read(j: int) -> np.ndarray:
        column, stored = np.zeros(rows.shape[0], rows.dtype), slice(*columns.indptr[j : j + 2])
        column[columns.indices[stored]] = columns.data[stored]
        return column

    return read, np.diff(columns.indptr)


def sketch_columns(rows: Rows, weights: np.ndarray, share: float) -> list[np.ndarray]:
    """Return the `sketch` of each column."""
    read = _column_reader(rows)[0]
    return [sketch(read(j), weights, share) for j in range(rows.shape[1])]


class Binning:
    """Bins as (group, row, lane), of the rows `order` of `tables` laid end to end.

    `edges` lists each column's, or finds them from its values in the first table. Columns with
    fewer than `min_entries` stored values cannot be split, and are left out.
    """

    def __init__(
        self,
        tables: list[Rows],
        categories: dict[int, np.ndarray],
        order: np.ndarray,
        edges: list[np.ndarray] | Callable[[np.ndarray], np.ndarray],
        min_entries: int,
        n_jobs: int | None,
    ) -> None:
        readers, n_entries = zip(*map(_column_reader, tables), strict=True)
        self.n_rows = len(order)
        self.features = np.flatnonzero(n_entries[0] >= min_entries).astype(np.int32)
        n_groups = -(-len(self.features) // LANES)
        self.group_starts = np.linspace(0, len(self.features), n_groups + 1).astype(np.int32)
        require_memory(n_groups * LANES * self.n_rows, "The bins of X", "Use fewer columns.")
        self.bins = np.zeros((n_groups, self.n_rows, LANES), np.uint8)
        self.bin_starts = np.zeros(tables[0].shape[1], np.int64)
        is_whole = self.n_rows == tables[0].shape[0] and bool((order[1:] > order[:-1]).all())
        is_whole &= len(tables) == 1

        def bin_feature(j: int) -> Ranked:
            first, *others = (read(j) for read in readers)
            column = np.concatenate([first, *others]) if others else first
            if j in categories:
                return rank_codes(column, len(categories[j]))
            return rank_by_edges(column, edges(first) if callable(edges) else edges[j])

        def fill(groups: slice) -> list[Ranked]:
            parts = []
            for group in range(groups.start, groups.stop):
                for lane, j in enumerate(self.features[slice(*self.group_starts[group:][:2])]):
                    part = bin_feature(j)
                    self.bins[group, :, lane] = part.ranks if is_whole else part.ranks[order]
                    self.bin_starts[j] = group * LANES * self.n_rows + lane
                    parts.append(part._replace(ranks=self.bins))
            return parts

        blocks = map_blocks(fill, split(n_groups, _BIN_COST * LANES * self.n_rows), n_jobs)
        self._parts = [part for block in blocks for part in block]
        self.columns = np.zeros(len(self.bin_starts), COLUMN)
        self.columns[self.features] = describe(self._parts, self.n_rows)
        self.set_width = set_width(self.columns)
