"""Weighted sums of rows and of their squares, taken about an origin near the data."""

import numpy as np

from .._core import simd
from .._core.blocks import map_rows, merge_blocks, split
from .._core.jit import generic, kernel
from .._core.rows import (
    Csr,
    Rows,
    as_dense,
    entry,
    entry_range,
    row_width,
    row_window,
    take,
    without_empty_columns,
)

_SAMPLED_ROWS = 65
_LANES = 16
_LANE_NUMBERS = np.arange(_LANES)
# Values in a block that is laid out for BLAS: 512 KiB.
_BLOCK_VALUES = 2**16


def typical_row(rows: Rows, weights: np.ndarray) -> np.ndarray:
    """Return the medians of a sample of the rows that have weight."""
    counted = weights.nonzero()[0]
    sample, kept = without_empty_columns(take(rows, counted[:: len(counted) // _SAMPLED_ROWS + 1]))
    medians = np.zeros(rows.shape[1])
    medians[kept] = np.sort(as_dense(sample), axis=0)[sample.shape[0] // 2]
    return medians


@generic
def _row_powers(rows: np.ndarray, i: int, origin: float) -> tuple[float, float]:
    sums = squares = simd.broadcast(0.0, _LANES)
    for j in range(0, rows.shape[1], _LANES):
        values = simd.convert(simd.load_within(rows, (i, j), _LANES), np.float64) - origin
        values = simd.where(simd.load(_LANE_NUMBERS, 0, _LANES) < rows.shape[1] - j, values, 0.0)
        sums, squares = sums + values, simd.fma(values, values, squares)
    return simd.lane_sum(sums), simd.lane_sum(squares)


@_row_powers.register
def _sparse_row_powers(rows: Csr, i: int, origin: float) -> tuple[float, float]:
    start, stop = entry_range(rows, i)
    total = (stop - start - rows.shape[1]) * origin
    squares = -total * origin
    for position in range(start, stop):
        value = entry(rows, i, position)[1] - origin
        total, squares = total + value, squares + value * value
    return total, squares


@kernel
def _fill_powers(rows: Rows, origin: float, sums: np.ndarray, squares: np.ndarray) -> None:
    for i in range(len(sums)):
        sums[i], squares[i] = _row_powers(rows, i, origin)


def row_powers(rows: Rows, origin: float, n_jobs: int | None) -> np.ndarray:
    """Return each row's sum, and sum of squares, of its values less `origin`."""
    out = np.empty((2, rows.shape[0]))
    map_rows(
        lambda part: _fill_powers(row_window(rows, part), origin, out[0, part], out[1, part]),
        rows.shape[0],
        4 + 0.3 * row_width(rows),
        n_jobs,
    )
    return out


def pooled_variance(rows: Rows, weights: np.ndarray, n_jobs: int | None) -> float:
    """Return the variance of all values together."""
    shares, origin = weights / (weights.sum() * rows.shape[1]), 0.0
    # The second pass starts from the mean that the first found.
    for _ in range(2):
        offset, square = (row_powers(rows, origin, n_jobs) * shares).sum(axis=1).tolist()
        origin += offset
    variance = square - offset**2
    return variance if variance > 1e-10 * square else 0.0


@generic
def _write_row(rows: np.ndarray, i: int, origin: np.ndarray, scale: float, out: np.ndarray) -> None:
    for j in range(0, rows.shape[1], _LANES):
        values = simd.convert(simd.load_within(rows, (i, j), _LANES), np.float64)
        simd.store_within(out, j, (values - simd.load_within(origin, j, _LANES)) * scale)


@_write_row.register
def _write_sparse_row(rows: Csr, i: int, origin: np.ndarray, scale: float, out: np.ndarray) -> None:
    for j in range(len(origin)):
        out[j] = -origin[j] * scale
    start, stop = entry_range(rows, i)
    for position in range(start, stop):
        column, value = entry(rows, i, position)
        out[column] = (value - origin[column]) * scale


@kernel
def _lay_out(
    rows: Rows, picks: np.ndarray, origin: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    for r in range(len(picks)):
        scale = simd.sqrt(weights[picks[r]])
        _write_row(rows, picks[r], origin, scale, out[r])
        out[r, len(origin)] = scale


def moments(
    rows: Rows, picks: np.ndarray, weights: np.ndarray, origin: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """Return the weighted sum of z z' over some rows, where z is a row less `origin`, and 1.

    The caller holds BLAS to one thread.
    """
    width = len(origin) + 1
    total, size = np.zeros((width, width)), max(_BLOCK_VALUES // width, 2 * width)

    def work(part: slice) -> np.ndarray:
        own, block = np.zeros((width, width)), np.empty((min(size, part.stop - part.start), width))
        for start in range(part.start, part.stop, size):
            some = picks[start : min(start + size, part.stop)]
            _lay_out(rows, some, origin, weights, block)
            own += block[: len(some)].T @ block[: len(some)]
        return own

    cost = 5 + width * (0.5 + 0.015 * width)
    blocks = split(len(picks), cost, at_least=width, at_most=int(2e8 / cost) + width)
    merge_blocks(work, blocks, total.__iadd__, n_jobs)
    return total
