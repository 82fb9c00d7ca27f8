"""Rows made of one entry, or none, from each column of a table."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .._core import simd
from .._core.blocks import map_rows
from .._core.estimator import in_chosen_interface
from .._core.jit import inline, kernel
from .._core.memory import require_memory
from .._core.staging.lookup import NOWHERE


class Entries(NamedTuple):
    """`places` has a line for each column, with where each row's entry goes.

    The entry is 1, or else is in the column of `numbers` that `sources` names.
    """

    places: np.ndarray
    sources: np.ndarray
    numbers: np.ndarray

    @staticmethod
    def of(n_columns: int, n_rows: int) -> "Entries":
        return Entries(
            np.empty((n_columns, n_rows), np.int32), np.full(n_columns, NOWHERE), np.empty((0, 0))
        )

    def place(self, j: int, table: np.ndarray, codes: np.ndarray) -> None:
        """Send each row of a column to the place of its value."""
        table.astype(np.int32).take(codes, out=self.places[j], mode="wrap")


@inline
def _value(entries: Entries, i: int, j: int) -> float:
    return 1.0 if entries.sources[j] < 0 else entries.numbers[i, simd.natural(entries.sources[j])]


@kernel
def _fill_dense(entries: Entries, first: int, stop: int, out: np.ndarray) -> None:
    for i in range(simd.natural(first), stop):
        for j in range(len(entries.places)):
            if entries.places[j, i] >= 0:
                out[i, simd.natural(entries.places[j, i])] = _value(entries, i, j)


@kernel
def _fill_sparse(
    entries: Entries, data: np.ndarray, indices: np.ndarray, indptr: np.ndarray
) -> None:
    count = indptr[0] = 0
    for i in range(len(indptr) - 1):
        for j in range(len(entries.places)):
            at = simd.natural(count)
            data[at], indices[at] = _value(entries, i, j), entries.places[j, i]
            count += entries.places[j, i] >= 0
        indptr[i + 1] = count


def assemble(
    entries: Entries, width: int, dtype: np.dtype, is_sparse: bool, n_jobs: int | None
) -> Any:
    """Return the matrix."""
    n_columns, n_rows = entries.places.shape
    # Kernels are not compiled for the rare types.
    kind = dtype if dtype.kind in "iub" or dtype in (np.float32, np.float64) else np.dtype(float)
    if not is_sparse:
        advice = "Use sparse_output=True, or set max_categories."
        require_memory(n_rows * width * kind.itemsize, "The result", advice)
        out, cost = np.zeros((n_rows, width), kind), n_columns + 0.1 * width * kind.itemsize
        map_rows(
            lambda part: _fill_dense(entries, part.start, part.stop, out), n_rows, cost, n_jobs
        )
        return out.astype(dtype, copy=False)
    size = entries.places.size
    index_type = np.int32 if size < 2**31 else np.int64
    data, indices = np.empty(size, kind), np.empty(size, index_type)
    indptr = np.empty(n_rows + 1, index_type)
    _fill_sparse(entries, data, indices, indptr)
    parts = data[: indptr[-1]].astype(dtype, copy=False), indices[: indptr[-1]], indptr
    return in_chosen_interface(csr_array(parts, (n_rows, width)))
