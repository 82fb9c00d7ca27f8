"""Checking SciPy's sparse matrices, and putting their rows in order."""

import sys
from typing import Any

import numpy as np

from . import simd
from .blocks import map_rows
from .jit import kernel
from .rows import Csr, make_csr, to_scipy

# Counting ranks is quadratic in a row's length, but beats a comparison sort up to here.
_LONGEST_RANKED_ROW = 1024
_LANES = 32


def is_sparse(data: Any) -> bool:
    """Tell whether `data` is a SciPy sparse matrix, without importing SciPy."""
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(data)


@kernel
def _is_in_range(rows: Csr) -> bool:
    """Tell whether every bound of a row, and every column, lies within its array."""
    bounds, n_rows = rows.indptr, rows.shape[0]
    if len(bounds) != n_rows + 1 or len(rows.indices) != len(rows.data):
        return False
    # Any difference that must not be negative leaves its sign here.
    signs = bounds[0] | len(rows.indices) - bounds[n_rows]
    for i in range(n_rows):
        signs |= bounds[i + 1] | bounds[i + 1] - bounds[i]
    outside, indices = 0, rows.indices[bounds[0] : bounds[n_rows]]
    for at in range(0, len(indices), 32):
        columns = simd.load_within(indices, at, 32)
        outside |= simd.bits((columns < 0) | (columns > rows.shape[1] - 1))
    return signs >= 0 and outside == 0


@kernel
def _are_rising(rows: Csr, first: int, last: int) -> bool:
    """Tell whether each of rows `first:last` has its columns in order, and none twice."""
    falls = 0
    for i in range(first, last):
        stop = rows.indptr[i + 1] - 1
        for at in range(rows.indptr[i], stop, 16):
            columns = simd.load_within(rows.indices, at, 16)
            is_out_of_order = simd.load_within(rows.indices, at + 1, 16) <= columns
            falls |= simd.bits(is_out_of_order) & simd.low_bits(stop - at)
    return falls == 0


@kernel
def _sort_rows(
    rows: Csr, first: int, last: int, ranks: np.ndarray, data: np.ndarray, indices: np.ndarray
) -> bool:
    """Copy rows `first:last` in column order. Fail on a long row or a repeated column."""
    for i in range(first, last):
        start, stop = rows.indptr[i], rows.indptr[i + 1]
        length, rank_sum = stop - start, 0
        if length > _LONGEST_RANKED_ROW:
            return False
        # An entry's rank is how many of its row have a lower column.
        for k in range(0, length, _LANES):
            columns = simd.load_within(rows.indices, start + k, _LANES)
            counts = simd.filled_like(columns, 0)
            for at in range(start, stop):
                is_above = columns > rows.indices[simd.natural(at)]
                counts = counts + simd.where(is_above, simd.filled_like(columns, 1), 0)
            simd.store(ranks, k, counts)
        for k in range(length):
            at, place = simd.natural(start + k), simd.natural(start + ranks[k])
            data[place], indices[place] = rows.data[at], rows.indices[at]
            rank_sum += ranks[k]
        if 2 * rank_sum != length * (length - 1):
            return False
    return True


def _checked(rows: Csr, argument: str) -> Csr:
    if not _is_in_range(rows):
        raise ValueError(f"{argument} is a broken sparse matrix: an index is out of range.")
    return rows


def _is_tidy(rows: Csr, n_jobs: int | None) -> bool:
    n_rows = rows.shape[0]
    cost = 2 + 0.15 * len(rows.data) / n_rows
    return all(
        map_rows(lambda part: _are_rising(rows, part.start, part.stop), n_rows, cost, n_jobs)
    )


def _as_given(matrix: Any, dtype: type) -> Csr:
    indices = matrix.indices
    if indices.dtype == np.int64:
        # An index out of range must stay so when it is narrowed.
        indices = np.where(indices < matrix.shape[1], np.maximum(indices, -1), -1)
    return make_csr(matrix.data.astype(dtype, copy=False), indices, matrix.indptr, matrix.shape)


def read_sparse(
    matrix: Any, dtype: type, argument: str, n_jobs: int | None, tidies: bool = True
) -> Csr:
    """Return the rows of a sparse matrix, sharing its memory unless it `tidies` them."""
    if matrix.format == "csc":
        # SciPy's conversion trusts the indices.
        _checked(_as_given(matrix.T, dtype), argument)
    rows = _checked(_as_given(matrix.tocsr(), dtype), argument)
    return in_column_order(rows, n_jobs) if tidies and not _is_tidy(rows, n_jobs) else rows


def in_column_order(rows: Csr, n_jobs: int | None) -> Csr:
    """Return a copy with sorted rows, in which the entries of one place are summed."""
    data, indices = np.zeros_like(rows.data), np.zeros_like(rows.indices)

    def work(part: slice) -> bool:
        ranks = np.empty(_LONGEST_RANKED_ROW, indices.dtype)
        return _sort_rows(rows, part.start, part.stop, ranks, data, indices)

    if all(map_rows(work, rows.shape[0], 20 + 3 * len(data) / max(rows.shape[0], 1), n_jobs)):
        return make_csr(data, indices, rows.indptr, rows.shape)
    matrix = to_scipy(rows).copy()
    matrix.sum_duplicates()
    return _as_given(matrix, rows.dtype.type)
