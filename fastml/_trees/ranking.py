"""Each column's values as ranks, so that no node has to sort them again.

Rank 0 is a missing value. The others count from 1: distinct values, bins or categories.
"""

from bisect import bisect_right
from contextlib import closing, nullcontext
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .._core.blocks import map_blocks, split
from .._core.memory import Shelf, require_memory
from .._core.rows import Csr, Rows, take_columns, to_scipy
from .._core.storage import is_mapped
from ._columns import BINNED, COLUMN, EXACT, NOMINAL, rank_entries, rank_in_order
from .bins import bin_column, find_edges

_RANK_COST = 12
_MANY_ROWS = 2000


class Ranked(NamedTuple):
    """A dense column, in the terms of `_columns.pxd`."""

    ranks: np.ndarray
    values: np.ndarray
    n_levels: int
    scale: int

    def rank_of(self, value: float) -> int:
        """Return the rank of the last value, or code, that is not above `value`."""
        if self.scale == NOMINAL:
            return int(value) + 1
        return bisect_right(self.values, value, key=float)


class Entries(NamedTuple):
    """Sparse columns: a CSC array of ranks, and each column's run of `values`."""

    ranks: Any
    values: np.ndarray
    value_starts: np.ndarray
    n_levels: np.ndarray
    zero_ranks: np.ndarray
    scales: np.ndarray


def _address(array: np.ndarray) -> int:
    return array.__array_interface__["data"][0]


def _has_zeros(array: np.ndarray) -> bool:
    return int(np.count_nonzero(array)) < len(array)


def _describe(parts: list[Ranked], n_rows: int) -> np.ndarray:
    """Return the records through which Cython reads dense columns."""
    records = [
        (_address(r), 0, _address(v), n, n_rows, 0, r.itemsize, v.itemsize, scale, _has_zeros(r))
        for r, v, n, scale in parts
    ]
    return np.array(records, COLUMN)


def set_width(columns: np.ndarray) -> int:
    """Return the bytes that a set of any nominal column's ranks takes."""
    return int(columns["n_levels"][columns["scale"] == NOMINAL].max(initial=0)) // 8 + 1


class Ranking:
    """Ranked columns. `columns` holds addresses, which stay valid while this lives."""

    def __init__(self, parts: list[Ranked] | Entries, n_rows: int, columns: Any = None) -> None:
        self._parts, self.n_rows = parts, n_rows
        self.is_sparse = isinstance(parts, Entries)
        if isinstance(parts, Entries):
            self._set_columns(self._describe_entries(parts))
        else:
            self._set_columns(_describe(parts, n_rows) if columns is None else columns)

    def _describe_entries(self, entries: Entries) -> np.ndarray:
        ranks, columns = entries.ranks, np.zeros(len(entries.n_levels), COLUMN)
        self._rows, starts = ranks.indices.astype(np.int32, copy=False), ranks.indptr.astype(int)
        columns["ranks"] = _address(ranks.data) + 4 * starts[:-1]
        columns["rows"] = _address(self._rows) + 4 * starts[:-1]
        columns["value_bytes"] = size = entries.values.itemsize
        columns["values"] = _address(entries.values) + size * entries.value_starts
        columns["n_levels"], columns["n_stored"] = entries.n_levels, np.diff(starts)
        columns["zero_rank"], columns["scale"] = entries.zero_ranks, entries.scales
        return columns

    def _set_columns(self, columns: np.ndarray) -> None:
        self.columns, self.usable = columns, np.flatnonzero(columns["n_stored"])
        self.has_sets, self.set_width = NOMINAL in columns["scale"], set_width(columns)

    def column(self, j: int) -> Ranked:
        """Return a column in dense form."""
        if not isinstance(entries := self._parts, Entries):
            return entries[j]
        stored, n_levels = slice(*entries.ranks.indptr[j : j + 2]), int(entries.n_levels[j])
        ranks = np.full(self.n_rows, entries.zero_ranks[j])
        ranks[entries.ranks.indices[stored]] = entries.ranks.data[stored]
        values = entries.values[entries.value_starts[j] :][:n_levels]
        return Ranked(ranks, values, n_levels, int(entries.scales[j]))

    def of_features(self, features: np.ndarray) -> "Ranking":
        """Return a view of some columns."""
        view = object.__new__(Ranking)
        vars(view).update(vars(self))
        view._set_columns(self.columns[features])
        return view

    def of_rows(self, picks: np.ndarray) -> "Ranking":
        """Return the ranks of some rows, which may then leave gaps."""
        if isinstance(self._parts, Entries):
            ranks = self._parts.ranks[picks].sorted_indices()
            return Ranking(self._parts._replace(ranks=ranks), len(picks))
        return Ranking([part._replace(ranks=part.ranks[picks]) for part in self._parts], len(picks))


def _rank_by_counting(column: np.ndarray) -> Ranked | None:
    """Return the ranks of whole numbers in a short range, whose repeats slow a sort down."""
    if len(column) < _MANY_ROWS or (column[:16] % 1).any():
        return None
    low = float(column.min())
    if not float(column.max()) - low < min(4 * len(column), 2**24):
        return None
    offsets = (column - low).astype(np.intp)
    is_used = np.zeros(offsets.max() + 1, bool)
    is_used[offsets] = True
    values = (np.flatnonzero(is_used) + low).astype(column.dtype)
    ranks = is_used.cumsum(dtype=_rank_type(len(values))).take(offsets)
    is_exact = (values.take(ranks - 1) == column).all()
    return Ranked(ranks, values, len(values), EXACT) if is_exact else None


def _rank_type(n_levels: int) -> Any:
    return np.min_scalar_type(n_levels) if n_levels < 2**16 else np.int32


def _rank_by_sorting(lines: np.ndarray) -> tuple[list[Ranked], np.ndarray]:
    """Return the ranks of some lines, which share arrays, and their records."""
    # NumPy sorts with vectors only where there is no NaN.
    keys = np.fmin(lines, np.inf) if np.isnan(lines).any() else lines
    ranks, values = np.zeros(lines.shape, np.int32), np.empty_like(lines)
    rank_in_order(lines, keys.argsort(), ranks, values, counts := np.empty(len(lines), np.int32))
    most = int(counts.max())
    ranks, values = ranks.astype(_rank_type(most), copy=False), values[:, :most].copy()
    records, numbers = np.zeros(len(lines), COLUMN), np.arange(len(lines))
    records["ranks"] = _address(ranks) + ranks.strides[0] * numbers
    records["values"] = _address(values) + values.strides[0] * numbers
    records["n_levels"], records["n_stored"], records["scale"] = counts, lines.shape[1], EXACT
    records["rank_bytes"], records["value_bytes"] = ranks.itemsize, values.itemsize
    records["has_gaps"] = ranks.min(axis=1) == 0
    parts = zip(ranks, values, counts.tolist(), strict=True)
    return [Ranked(own, line[:count], count, EXACT) for own, line, count in parts], records


def rank_values(column: np.ndarray) -> Ranked:
    """Return the exact ranks of a contiguous column."""
    return _rank_by_counting(column) or _rank_by_sorting(column[None])[0][0]


def rank_codes(column: np.ndarray, n_categories: int) -> Ranked:
    """Return the ranks of a nominal column. The pooled level comes after the categories."""
    ranks = np.fmax(column + 1, 0).astype(np.uint8)
    return Ranked(ranks, np.zeros(1), n_categories + 1, NOMINAL)


def rank_by_edges(column: np.ndarray, edges: np.ndarray) -> Ranked:
    """Return the bins of a contiguous column as its ranks."""
    return Ranked(bin_column(column, edges), np.append(edges, np.inf), len(edges) + 1, BINNED)


def _rank_entries(columns: Any) -> Entries:
    width, counts = columns.shape[1], np.diff(columns.indptr)
    # Each column gets one more entry, which stands for its zeros.
    values = np.concatenate([columns.data, np.zeros(width, columns.dtype)])
    numbers = np.arange(width, dtype=np.int32)
    owners, starts = (
        np.concatenate([numbers.repeat(counts), numbers]),
        columns.indptr[:-1] + numbers,
    )
    present = np.flatnonzero(~np.isnan(values))
    ranks, n_levels = np.zeros(len(values), np.int32), np.zeros(width, np.int32)
    order, starts = present[np.argsort(values[present])], starts.astype(np.int64)
    distinct = np.empty_like(values)
    rank_entries(values, order, owners, starts, ranks, distinct, n_levels)
    stored = type(columns)((ranks[:-width], columns.indices, columns.indptr), columns.shape)
    return Entries(stored, distinct, starts, n_levels, ranks[-width:], np.full(width, EXACT))


def _bin_entries(columns: Any, max_bins: int, weights: np.ndarray) -> Entries:
    entries = _rank_entries(columns)
    entries, total = entries._replace(values=entries.values.astype(np.float64)), weights.sum()
    for j in np.flatnonzero(entries.n_levels > max_bins):
        stored = slice(*columns.indptr[j : j + 2])
        values, own = np.append(columns.data[stored], 0), weights[columns.indices[stored]]
        edges = find_edges(values, np.append(own, max(total - own.sum(), 0)), max_bins)
        ranks, edges, entries.n_levels[j], entries.scales[j] = rank_by_edges(values, edges)
        entries.ranks.data[stored], entries.zero_ranks[j] = ranks[:-1], ranks[-1]
        entries.values[entries.value_starts[j] :][: len(edges)] = edges
    return entries


def sparse_columns(rows: Csr) -> Any:
    """Return a CSC copy without stored zeros."""
    columns = to_scipy(rows).tocsc()
    columns.eliminate_zeros()
    return columns


def rank(
    rows: Rows,
    categories: dict[int, np.ndarray],
    n_jobs: int | None,
    bins: tuple[int, np.ndarray] | None = None,
) -> Ranking:
    """Rank every column: exactly, or by `bins`, which are their most and the rows' weights."""
    n_rows, width = rows.shape
    if isinstance(rows, Csr):
        columns = sparse_columns(rows)
        return Ranking(_bin_entries(columns, *bins) if bins else _rank_entries(columns), n_rows)
    require_memory(
        rows.size * (1 if bins else 4 if is_mapped(rows) else 8),
        "The ranks of X",
        "Use max_bins, or less data.",
    )

    # The distinct values may be as many as X has, and a tree reads two for each of its splits.
    shelf = Shelf((width, n_rows), rows.dtype) if is_mapped(rows) and not bins else None

    def rank_column(j: int) -> Ranked:
        column = np.ascontiguousarray(rows[:, j])
        if j in categories:
            return rank_codes(column, len(categories[j]))
        if bins:
            return rank_by_edges(column, find_edges(column, bins[1], bins[0]))
        ranked = rank_values(column)
        return ranked._replace(values=shelf.put(j, ranked.values)) if shelf else ranked

    def rank_some(numbers: list[int]) -> tuple[list[Ranked], np.ndarray]:
        if bins or shelf or n_rows >= _MANY_ROWS or numbers[0] in categories:
            return (parts := [rank_column(j) for j in numbers]), _describe(parts, n_rows)
        # Short columns take longer to hand to NumPy than to sort.
        return _rank_by_sorting(np.ascontiguousarray(take_columns(rows, np.array(numbers)).T))

    plain = [j for j in range(width) if j not in categories]
    blocks = [plain[part] for part in split(len(plain), _RANK_COST * n_rows, at_most=256)]
    blocks += [[j] for j in categories]
    with closing(shelf) if shelf else nullcontext():
        parts, records = zip(*map_blocks(rank_some, blocks, n_jobs), strict=True)
    listed, places = list(chain(*parts)), np.argsort([*plain, *categories])
    columns = np.concatenate(records, dtype=COLUMN)[places]
    return Ranking([listed[k] for k in places.tolist()], n_rows, columns)
