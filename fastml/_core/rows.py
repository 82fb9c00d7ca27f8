"""A matrix as kernels see it, dense or sparse, and the accessors that serve both."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from . import simd
from .blocks import in_steps, map_rows
from .jit import generic, inline, kernel
from .memory import frozen
from .storage import Stored

_SAMPLED_ROWS, _ALWAYS_DENSE = 65, 32


class Csr(NamedTuple):
    """Sparse rows. Unless read without tidying, each has sorted and distinct indices.

    `indptr` need not start at 0, so a window on some rows copies nothing.
    """

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    shape: tuple[int, int]

    @property
    def dtype(self) -> np.dtype:
        return self.data.dtype


# Read-only, C-ordered, and float32 or float64. Drivers that say so also take `Stored` data.
Rows: TypeAlias = Any


@generic
def entry_range(rows: np.ndarray, i: int) -> tuple[int, int]:
    """Return the first position of row `i`'s stored entries, and one past the last."""
    return 0, rows.shape[1]


@entry_range.register
def _sparse_entry_range(rows: Csr, i: int) -> tuple[int, int]:
    return rows.indptr[i], rows.indptr[i + 1]


@generic
def entry(rows: np.ndarray, i: int, position: int) -> tuple[Any, Any]:
    """Return the column and the float64 value of a stored entry of row `i`."""
    return np.uintp(position), np.float64(rows[i, np.uintp(position)])


@entry.register
def _sparse_entry(rows: Csr, i: int, position: int) -> tuple[Any, Any]:
    at = np.uintp(position)
    return np.uintp(rows.indices[at]), np.float64(rows.data[at])


@generic
def prefetch_row(rows: np.ndarray, i: int) -> None:
    """Start loading the head of row `i`. The processor follows on from there."""
    for column in range(0, simd.minimum(rows.shape[1], 256), 64 // rows.itemsize):
        simd.prefetch(rows, (i, column))
    simd.prefetch(rows, (i, rows.shape[1] - 1))


@prefetch_row.register
def _prefetch_sparse_row(rows: Csr, i: int) -> None:
    start = rows.indptr[i]
    for offset in range(0, 32, 8):
        simd.prefetch(rows.data, start + offset)
    for offset in range(0, 32, 16):
        simd.prefetch(rows.indices, start + offset)


def stored_values(rows: Rows) -> np.ndarray:
    """Return a flat view of the values that `rows` store."""
    if isinstance(rows, Csr):
        return rows.data[rows.indptr[0] : rows.indptr[-1]]
    return rows.reshape(-1)


def row_width(rows: Rows) -> float:
    """Return the mean number of stored entries in a row, and at least 1."""
    if isinstance(rows, Csr):
        return max(len(stored_values(rows)) / rows.shape[0], 1)
    return getattr(rows, "n_stored", rows.shape[1])


def _index_type(n_columns: int) -> type:
    return np.int32 if n_columns < 2**31 else np.int64


def make_csr(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, shape: Any) -> Csr:
    """Return these parts in the types that kernels expect, sharing what they can."""
    return Csr(
        frozen(np.ascontiguousarray(data)),
        frozen(np.ascontiguousarray(indices, _index_type(shape[1]))),
        frozen(np.ascontiguousarray(indptr, np.int64)),
        (int(shape[0]), int(shape[1])),
    )


def to_scipy(rows: Csr) -> Any:
    """Return `rows` as a `scipy.sparse.csr_array`."""
    from scipy.sparse import csr_array

    stored = slice(rows.indptr[0], rows.indptr[-1])
    parts = (rows.data[stored], rows.indices[stored], rows.indptr - stored.start)
    return csr_array(parts, shape=rows.shape)


def from_scipy(matrix: Any) -> Csr:
    """Return the rows of a CSR matrix that is known to be sound."""
    return make_csr(matrix.data, matrix.indices, matrix.indptr, matrix.shape)


def as_public(rows: Rows) -> Any:
    """Return rows in a form that users and other libraries take."""
    return to_scipy(rows) if isinstance(rows, Csr) else rows


@inline
def compress_row(
    dense: np.ndarray, i: int, count: int, data: np.ndarray, indices: np.ndarray
) -> int:
    """Write the entries of row `i` after `count` others, and return how many there are then."""
    for j in range(dense.shape[1]):
        data[simd.natural(count)], indices[count] = dense[i, j], j
        count += dense[i, j] != 0
    return count


@kernel
def _compress(dense: np.ndarray, data: np.ndarray, indices: np.ndarray, indptr: np.ndarray) -> None:
    count = indptr[0] = 0
    for i in range(len(dense)):
        count = indptr[i + 1] = compress_row(dense, i, count, data, indices)


def as_sparse(rows: Rows) -> Csr:
    """Return `rows` in sparse form."""
    if isinstance(rows, Csr):
        return rows
    data, indices = (
        np.empty(rows.size, rows.dtype),
        np.empty(rows.size, _index_type(rows.shape[1])),
    )
    indptr = np.empty(len(rows) + 1, np.int64)
    _compress(rows, data, indices, indptr)
    return make_csr(data, indices, indptr, rows.shape)


def as_dense(rows: Rows) -> np.ndarray:
    """Return `rows` in dense form."""
    if not isinstance(rows, Csr):
        return rows[:]
    dense, stored = (np.zeros(rows.shape, rows.dtype), slice(rows.indptr[0], rows.indptr[-1]))
    owners = np.arange(len(dense)).repeat(rows.indptr[1:] - rows.indptr[:-1])
    np.add.at(dense.reshape(-1), owners * rows.shape[1] + rows.indices[stored], rows.data[stored])
    return frozen(dense)


def dense_if_full(rows: Rows) -> Rows:
    """Return sparse rows in dense form if they are narrow, or that takes few times more memory."""
    is_full = isinstance(rows, Csr) and rows.shape[1] <= max(5 * row_width(rows), _ALWAYS_DENSE)
    return as_dense(rows) if is_full else rows


def are_sparse(rows: Rows) -> bool:
    """Tell whether rows are sparse, here or in their parts."""
    return isinstance(rows, Csr) or getattr(rows, "is_sparse", False)


def dense_only(rows: Rows, user: str) -> np.ndarray:
    """Return `rows`, or raise if they are sparse."""
    if are_sparse(rows):
        raise TypeError(f"X is sparse, but {user} needs dense data. Use X.toarray().")
    return rows


def row_window(rows: Rows, part: slice) -> Rows:
    """Return a view of consecutive rows."""
    if not isinstance(rows, Csr):
        return rows[part]
    indptr = rows.indptr[part.start : part.stop + 1]
    return Csr(rows.data, rows.indices, indptr, (len(indptr) - 1, rows.shape[1]))


def windows(rows: Rows, part: slice, row_cost: float) -> Iterator[tuple[slice, Rows]]:
    """Yield the steps of a block, each with its rows as a kernel takes them."""
    for step in in_steps(part, row_cost, rows.piece if isinstance(rows, Stored) else None):
        yield step, row_window(rows, step)


@kernel
def _gather(
    rows: Csr, starts: np.ndarray, indptr: np.ndarray, data: np.ndarray, indices: np.ndarray
) -> None:
    for i in range(len(starts)):
        for at in range(simd.natural(indptr[i]), indptr[i + 1]):
            position = simd.natural(at - indptr[i] + starts[i])
            data[at], indices[at] = rows.data[position], rows.indices[position]


def take(rows: Rows, picks: np.ndarray, n_jobs: int | None = 1) -> Rows:
    """Return a copy of some rows, stored as `rows` are."""
    if not isinstance(rows, Csr):
        return frozen(rows[picks])
    starts, stops = rows.indptr.take(picks), rows.indptr[1:].take(picks)
    indptr = np.zeros(len(picks) + 1, np.int64)
    np.cumsum(stops - starts, out=indptr[1:])
    data, indices = np.empty(indptr[-1], rows.dtype), np.empty(indptr[-1], rows.indices.dtype)
    map_rows(
        lambda part: _gather(rows, starts[part], indptr[part.start :], data, indices),
        len(picks),
        4 + row_width(rows),
        n_jobs,
    )
    return make_csr(data, indices, indptr, (len(picks), rows.shape[1]))


def at_hand(
    rows: Rows, y: np.ndarray, weights: np.ndarray, order: np.ndarray
) -> tuple[Any, Any, Any, Any]:
    """Return the same, or if the rows are `Stored`, a copy of just those in `order`."""
    if not isinstance(rows, Stored):
        return rows, y, weights, order
    return (
        rows[order],
        frozen(y[order]),
        frozen(weights[order]) if len(weights) else weights,
        np.arange(len(order)),
    )


def take_columns(rows: Rows, chosen: np.ndarray) -> Rows:
    """Return a copy of some sorted columns."""
    if isinstance(rows, Csr):
        return from_scipy(to_scipy(rows)[:, chosen])
    return rows[:, chosen] if isinstance(rows, Stored) else frozen(rows.take(chosen, axis=1))


def without_empty_columns(rows: Rows) -> tuple[Rows, np.ndarray | slice]:
    """Drop the columns that store nothing, if they are most, as of hashed text. Say which stay."""
    if not isinstance(rows, Csr) or rows.shape[1] < max(2**13, len(rows.data) / 4):
        return rows, slice(None)
    columns = rows.indices[rows.indptr[0] : rows.indptr[-1]]
    is_used = np.zeros(rows.shape[1], bool)
    is_used[0] = is_used[columns] = True
    if 2 * np.count_nonzero(is_used) > len(is_used):
        return rows, slice(None)
    kept, places = is_used.nonzero()[0], np.empty(len(is_used), rows.indices.dtype)
    places[kept] = np.arange(len(kept))
    parts = stored_values(rows), places[columns], rows.indptr - rows.indptr[0]
    return make_csr(*parts, (rows.shape[0], len(kept))), kept


def typical_row(rows: Rows, weights: np.ndarray) -> np.ndarray:
    """Return the medians of a sample of the rows that have weight."""
    picks = np.arange(0, rows.shape[0], rows.shape[0] // _SAMPLED_ROWS + 1)
    if len(weights) and not weights[picks].all():
        counted = weights.nonzero()[0] if weights.any() else picks
        picks = counted[:: len(counted) // _SAMPLED_ROWS + 1]
    sample, kept = without_empty_columns(take(rows, picks))
    medians = np.zeros(rows.shape[1])
    medians[kept] = np.sort(as_dense(sample), axis=0)[sample.shape[0] // 2]
    return medians


def less_means(rows: Csr, weights: np.ndarray, means: np.ndarray) -> tuple[Csr, np.ndarray]:
    """Take `means` from the columns that all rows with weight store. Also return those."""
    own = to_scipy(rows).copy()
    counted = own[weights > 0] if len(weights) else own
    is_full = np.bincount(counted.indices, minlength=len(means)) == counted.shape[0]
    offsets = (means * is_full).astype(rows.dtype)
    own.data -= offsets[own.indices]
    return from_scipy(own), offsets
