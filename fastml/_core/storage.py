"""Dense data in any order and type, converted to rows a piece at a time."""

import mmap
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from . import simd
from .blocks import in_steps
from .jit import inline, kernel
from .memory import frozen
from .simd import SIDE

# Converted pieces of this size are still in the second-level cache when they are used.
_PIECE_BYTES = 2**19
# Separate columns cost a Python call each for every piece.
_FEWEST_FROM_COLUMNS = 4096
# Beyond so many bytes, passes that can convert as they go do so.
_LARGEST_COPY = 2**25


def float_type(dtype: np.dtype) -> type:
    """Return the type that values of `dtype` are worked on in."""
    return np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64


@inline
def _four_lines(lines: np.ndarray, j: int, r: int) -> Any:
    last = len(lines) - 1
    return (
        simd.load_within(lines, (simd.minimum(j, last), r), SIDE),
        simd.load_within(lines, (simd.minimum(j + 1, last), r), SIDE),
        simd.load_within(lines, (simd.minimum(j + 2, last), r), SIDE),
        simd.load_within(lines, (simd.minimum(j + 3, last), r), SIDE),
    )


@inline
def overlapping(j: int, width: int) -> int:
    """Move a last SIDE columns back to end with the row, since masked accesses may be slow."""
    return simd.minimum(j, simd.maximum(width - SIDE, 0))


@inline
def store_turned(lines: np.ndarray, first: int, out: np.ndarray) -> None:
    """Write the first lines of an array, from lane `first` on, as the columns of `out`."""
    for column in range(0, out.shape[1], SIDE):
        j = overlapping(column, out.shape[1])
        for i in range(0, len(out), SIDE):
            head = _four_lines(lines, j, first + i)
            square = head + _four_lines(lines, j + 4, first + i) if SIDE == 8 else head
            pieces = simd.transpose(square)
            if i + SIDE <= len(out) and out.shape[1] >= SIDE:
                simd.store_lines(out, (i, j), pieces)
                continue
            for k in range(simd.minimum(len(out) - i, SIDE)):
                simd.store_within(out, (i + k, j), pieces[k])


@kernel
def _transpose(lines: np.ndarray, first: int, out: np.ndarray) -> None:
    store_turned(lines, first, out)


def is_ready(values: Any) -> bool:
    """Tell whether kernels can read `values` as they are."""
    if not isinstance(values, np.ndarray) or values.dtype != float_type(values.dtype):
        return False
    return values.flags.c_contiguous and values.flags.aligned


def is_large(n_bytes: int) -> bool:
    """Tell whether a copy of so many bytes is worth avoiding."""
    return n_bytes > _LARGEST_COPY


def block_rows(width: int) -> int:
    """Return the most rows that are not `is_mapped`, wherever they lie."""
    return _LARGEST_COPY // (8 * width)


def _lies_in_a_file(array: Any) -> bool:
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array, mmap.mmap)


def is_mapped(values: Any) -> bool:
    """Tell whether values lie in a file, and are too many to be copied without need."""
    if isinstance(values, Stored):
        return values.is_mapped
    return isinstance(values, np.ndarray) and is_large(8 * values.size) and _lies_in_a_file(values)


class Lines(NamedTuple):
    """Rows from `first` on, which lie with a line of `values` for each column."""

    values: np.ndarray
    first: int


class Stored:
    """A matrix, or its separate columns. Indexing gives a copy of some of it, as rows."""

    ndim = 2

    def __init__(self, values: Any) -> None:
        self._values = values
        is_whole = isinstance(values, np.ndarray)
        self.shape = self._values.shape if is_whole else (len(values[0]), len(values))
        kind = self._values.dtype if is_whole else np.result_type(*{v.dtype for v in values})
        self.dtype, self.size = np.dtype(float_type(kind)), self.shape[0] * self.shape[1]
        self._lines = frozen(self._values.T) if is_whole and is_ready(self._values.T) else None
        fitting = _PIECE_BYTES // (self.shape[1] * self.dtype.itemsize) // 32 * 32
        parts = [values] if is_whole else values
        self.is_mapped = is_large(8 * self.size) and any(map(_lies_in_a_file, parts))
        self.has_lines = self._lines is not None
        self.is_by_columns = not is_whole or self.has_lines
        self.piece = max(fitting, 32 if is_whole else _FEWEST_FROM_COLUMNS)

    def __len__(self) -> int:
        return self.shape[0]

    def every(self, stride: int) -> "Stored":
        """Return a view of every so many rows."""
        if isinstance(self._values, np.ndarray):
            return Stored(self._values[::stride])
        return Stored([column[::stride] for column in self._values])

    def _select(self, rows: Any, columns: Any) -> np.ndarray:
        if isinstance(self._values, np.ndarray):
            return self._values[rows, columns]
        if isinstance(columns, int | np.integer):
            return self._values[columns][rows]
        chosen = np.arange(self.shape[1])[columns].ravel().tolist()
        rows = rows if isinstance(rows, slice) else rows.ravel()
        return np.array([self._values[j][rows] for j in chosen], self.dtype).T

    def __getitem__(self, index: Any) -> np.ndarray:
        if isinstance(index, slice) and index.step is None:
            start, stop, _ = index.indices(len(self))
            self.fill(
                slice(start, stop), out := np.empty((stop - start, self.shape[1]), self.dtype)
            )
            return frozen(out)
        values = self._select(*index if isinstance(index, tuple) else (index, slice(None)))
        return frozen(np.array(values, self.dtype, order="C"))

    def lines(self, block: slice, row_cost: float) -> Iterator[tuple[slice, Lines]]:
        """Yield the steps of a block of a matrix that `is_by_columns`, without turning them."""
        if self._lines is not None:
            return ((step, Lines(self._lines, step.start)) for step in in_steps(block, row_cost))
        steps = in_steps(block, row_cost, self.piece)
        return ((step, Lines(frozen(self._select(step, slice(None)).T), 0)) for step in steps)

    def fill(self, part: slice, out: np.ndarray) -> None:
        """Write consecutive rows."""
        if self._lines is not None:
            return _transpose(self._lines, part.start, out)
        values = self._select(part, slice(None))
        if values.shape[1] > 1 and abs(values.strides[0]) < abs(values.strides[1]):
            _transpose(frozen(np.require(values.T, self.dtype, ["C", "A"])), 0, out)
        else:
            out[:] = values
