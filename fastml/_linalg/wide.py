"""Centred, weighted rows as an operator, for data whose scatter is too large to form."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator

from .._core import simd
from .._core.blocks import map_blocks, split, sum_blocks
from .._core.jit import kernel
from .._core.memory import SQUARE_BYTES, require_memory
from .._core.rows import (
    Csr,
    Rows,
    as_dense,
    entry,
    entry_range,
    less_means,
    row_window,
)
from .._core.threads import checkpoint
from .factor import Data
from .products import combine_rows, linear_scores
from .proximal import columns_of
from .spread import spread
from .strips import Triangle
from .survey import survey

_BLOCK_COLUMNS = 1024
_CANCELLED = 1e-6


@kernel
def _add_sparse_products(rows: Csr, columns: Csr, out: np.ndarray) -> None:
    """Add the products of `rows` with the first rows that `columns` have, as many as fit `out`."""
    for i in range(len(out)):
        first, stop = entry_range(rows, i)
        for position in range(first, stop):
            column, value = entry(rows, i, position)
            at, end = entry_range(columns, column)
            while at < end and columns.indices[simd.natural(at)] < out.shape[1]:
                other, factor = entry(columns, column, at)
                out[i, other] += value * factor
                at += 1


class Centred:
    """The matrix `roots[:, None] * (rows - mean)`. The caller holds BLAS to one thread."""

    def __init__(self, rows: Rows, roots: np.ndarray, mean: np.ndarray, n_jobs: int | None) -> None:
        self.rows, self._roots, self.mean, self._n_jobs = rows, roots, mean, n_jobs

    def times(self, vector: np.ndarray) -> np.ndarray:
        checkpoint()
        vectors = np.ascontiguousarray(vector).reshape(1, -1)
        scores = linear_scores(self.rows, vectors, np.zeros(1), self._n_jobs, self.mean)
        return scores[:, 0] * self._roots

    def combined(self, factors: np.ndarray) -> np.ndarray:
        return combine_rows(self.rows, factors.ravel() * self._roots, self.mean, self._n_jobs)

    def operator(self) -> Any:
        return LinearOperator(self.rows.shape, self.times, self.combined, dtype=np.float64)

    def _columns(self, part: slice, dtype: Any = np.float64) -> np.ndarray:
        checkpoint()
        own = self.rows[:, part]
        block = np.subtract(own, self.mean[part], np.empty(own.shape, dtype))
        if (self._roots != 1).any():
            block *= self._roots[:, None]
        return block

    def _parts(self, cost: float) -> list[slice]:
        return split(self.rows.shape[1], cost, at_least=256, at_most=_BLOCK_COLUMNS)

    def _among_sparse_rows(self, lift: float) -> Triangle:
        rows, roots = self.rows, self._roots
        offset = np.array([-(self.mean @ self.mean + lift) / 2])
        along = -linear_scores(rows, self.mean[None], offset, 1)
        lines = columns_of(rows, np.arange(rows.shape[1]))

        def fill(span: slice) -> np.ndarray:
            strip = along[span] + along[: span.stop].T
            _add_sparse_products(row_window(rows, span), lines, strip)
            if (roots != 1).any():
                strip *= roots[span, None] * roots[: span.stop]
            return strip

        return Triangle(len(roots), fill, self._n_jobs)

    def rough_triangle(self, lift: float) -> Triangle:
        """Return `among_rows`, in float32 if that is quicker, with `lift` added before weighing."""
        if isinstance(self.rows, Csr):
            return self._among_sparse_rows(lift)
        products, roots = self.among_rows(np.float32), self._roots

        def fill(span: slice) -> np.ndarray:
            return products[span, : span.stop] + lift * roots[span, None] * roots[: span.stop]

        return Triangle(len(roots), fill, self._n_jobs)

    def cancelled(self) -> float:
        """Return the squares that `among_rows` takes away again, and so has the rounding of."""
        is_sparse = isinstance(self.rows, Csr)
        return float(self.mean @ self.mean * (self._roots @ self._roots)) if is_sparse else 0.0

    def among_rows(self, dtype: Any = np.float64) -> np.ndarray:
        """Return the matrix times its transpose. Dense rows' products are summed in `dtype`."""
        n_rows, width = self.rows.shape
        require_memory(SQUARE_BYTES * n_rows**2, "The products of the rows", "Pass fewer rows.")
        if isinstance(self.rows, Csr):
            return self._among_sparse_rows(0.0).whole()

        def work(group: slice) -> np.ndarray:
            total = 0
            for start in range(group.start, group.stop, _BLOCK_COLUMNS):
                block = self._columns(slice(start, min(start + _BLOCK_COLUMNS, group.stop)), dtype)
                total += block @ block.T
            return np.asarray(total)

        groups = split(
            width, n_rows * (1 + 0.015 * n_rows), at_least=max(n_rows // 2, width // 16, 1)
        )
        return sum_blocks(work, groups, self._n_jobs).astype(float, copy=False)

    def mixed(self, factors: np.ndarray) -> np.ndarray:
        """Return `factors` times the matrix."""
        if len(factors) <= 2 or isinstance(self.rows, Csr):
            return np.array([self.combined(own) for own in factors]).reshape(-1, len(self.mean))
        out = np.empty((len(factors), len(self.mean)))

        def work(part: slice) -> None:
            out[:, part] = factors @ self._columns(part)

        map_blocks(work, self._parts(factors.shape[1] * (1 + 0.03 * len(factors))), self._n_jobs)
        return out

    def copy(self) -> np.ndarray:
        n_bytes = 24 * self.rows.shape[0] * self.rows.shape[1]
        require_memory(n_bytes, "Decomposing a copy of X", "Scale its columns, or use fewer.")
        return (as_dense(self.rows) - self.mean) * self._roots[:, None]


class Columns(NamedTuple):
    """Data, known by its columns. `mean` and `squares` are of the features, then the targets.

    `matrix` may have other rows and another mean, which differ from these by the same offsets.
    """

    matrix: Centred
    roots: np.ndarray
    mean: np.ndarray
    squares: np.ndarray

    @staticmethod
    def of(data: Data) -> "Columns":
        rows, parts = data.rows, [data.rows, data.targets][: 1 + bool(data.targets.size)]
        found = [spread(part, data.weights, data.n_jobs) for part in parts]
        mean, squares = (np.hstack([own[k][0] for own in found]) for k in (1, 2))
        total, width = found[0].totals[0, 0], rows.shape[1]
        data.check(found[0].sizes())
        offsets = np.zeros(width)
        if not data.is_centred:
            mean, squares = 0 * mean, squares + total * mean**2
        elif (
            isinstance(rows, Csr)
            and (is_far := squares < _CANCELLED * total * mean**2)[:width].any()
        ):
            # Sparse values are summed about 0, so a large mean leaves them no digits.
            rows, offsets = less_means(rows, data.weights, mean[:width] * is_far[:width])
            _, mean[:width], squares[:width] = survey(rows, data.weights, data.n_jobs).spread
        roots = np.sqrt(data.weights) if len(data.weights) else np.ones(rows.shape[0])
        matrix = Centred(rows, roots, mean[:width].copy(), data.n_jobs)
        mean[:width] += offsets
        return Columns(matrix, roots, mean, squares)

    def suit_single(self, rows: Rows) -> bool:
        """Tell whether products are worth summing in float32, which has the range for them."""
        is_single = not isinstance(rows, Csr) and rows.dtype == np.float32
        return (
            is_single and rows.size > 100_000 and 1e-20 < self.squares[: rows.shape[1]].sum() < 1e30
        )

    def goals(self, data: Data) -> np.ndarray:
        """Return the targets, centred and weighted as the rows are."""
        return (data.targets - self.mean[data.rows.shape[1] :]) * self.roots[:, None]
