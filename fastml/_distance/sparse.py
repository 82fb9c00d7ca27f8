"""A panel of sparse points, one in each lane, against one sparse row at a time.

Only the row's stored entries are visited. The features that it lacks add what they
would against zero: each point's `whole` total, less the part that the row covers. That
subtraction cancels, so a score is right only to within SLACK times the `whole`.
"""

from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.jit import generic, inline, kernel
from .._core.memory import aligned_zeros
from .._core.rows import Csr, entry, entry_range, stored_values
from .._core.simd import Vector
from .exact import SMALLEST_TOTAL, distance, row_scale
from .metrics import Cosine, Euclidean, Metric, SquaredEuclidean, merge, remainder, root, step
from .tiles import FLOAT_LANES

_CANCELLED = 1e-3


class SparsePanel(NamedTuple):
    """Lines for only those features that some point has. Line 0 is all zeros."""

    line_of: np.ndarray
    lines: np.ndarray
    wholes: np.ndarray


@inline
def squared_norm(rows: Csr, i: int) -> float:
    """Return the sum of the squares of row `i`."""
    stop, squares = rows.indptr[i + 1], simd.broadcast(0.0, 16)
    for at in range(rows.indptr[i], stop, 16):
        values = simd.convert(simd.load_within(rows.data[:stop], at, 16), np.float64)
        squares = simd.fma(values, values, squares)
    return simd.lane_sum(squares)


@generic
def _scale(metric: Metric, rows: Csr, i: int) -> float:
    """Return `exact.row_scale`, but for rounding."""
    return 1.0


@_scale.register
def _unit_scale(metric: Cosine, rows: Csr, i: int) -> float:
    squares = squared_norm(rows, i)
    return 1.0 / simd.sqrt(squares) if squares > SMALLEST_TOTAL else row_scale(metric, rows, i)


@kernel
def _fill_panel(metric: Metric, points: Csr, panel: SparsePanel) -> None:
    n_lines = 1
    for i in range(points.shape[0]):
        scale = _scale(metric, points, i)
        start, stop = entry_range(points, i)
        for position in range(start, stop):
            column, value = entry(points, i, position)
            if panel.line_of[column] == 0:
                panel.line_of[column] = n_lines
                n_lines += 1
            panel.lines[panel.line_of[column], i] = value * scale
    wholes = simd.broadcast_row(0.0)
    for line in range(n_lines):
        wholes = step(metric, wholes, simd.load_row(panel.lines, (line, 0)), 0.0)
    simd.store(panel.wholes, 0, wholes)


def sparse_panel(metric: Metric, points: Csr, zeros: np.ndarray | None = None) -> SparsePanel:
    """Return a panel of at most FLOAT_LANES points, which may use int32 `zeros` as its index."""
    n_lines = min(len(stored_values(points)), points.shape[1]) + 1
    panel = SparsePanel(
        np.zeros(points.shape[1], np.int32) if zeros is None else zeros,
        aligned_zeros((n_lines, FLOAT_LANES), np.float64),
        np.empty(FLOAT_LANES),
    )
    _fill_panel(metric, points, panel)
    return panel


@generic
def score_sparse_row(metric: Metric, panel: SparsePanel, rows: Csr, i: int) -> Vector:
    """Return the total of `rows[i]` against each lane."""
    inside = covered = simd.broadcast_row(0.0)
    scale = _scale(metric, rows, i)
    start, stop = entry_range(rows, i)
    for position in range(start, stop):
        column, value = entry(rows, i, position)
        line = simd.load_row(panel.lines, (panel.line_of[column], 0))
        inside = step(metric, inside, line, value * scale)
        covered = step(metric, covered, line, 0.0)
    return merge(metric, inside, remainder(metric, simd.load_row(panel.wholes, 0), covered))


@inline
def _add_entry(panel: SparsePanel, rows: Csr, i: int, at: int, sums: Any) -> tuple[Vector, float]:
    column, value = entry(rows, i, at)
    line = simd.load_row(panel.lines, (panel.line_of[column], 0))
    return simd.fma(line, value, sums[0]), sums[1] + value * value


@score_sparse_row.register(Euclidean | SquaredEuclidean)
def _score_by_products(metric: Metric, panel: SparsePanel, rows: Csr, i: int) -> Vector:
    """|a - b|**2 = |a|**2 + |b|**2 - 2 a.b. Two chains of sums hide each other's latency."""
    (at, stop), zeros = entry_range(rows, i), simd.broadcast_row(0.0)
    evens = odds = zeros, 0.0
    while at + 1 < stop:
        evens, odds = (
            _add_entry(panel, rows, i, at, evens),
            _add_entry(panel, rows, i, at + 1, odds),
        )
        at += 2
    if at < stop:
        evens = _add_entry(panel, rows, i, at, evens)
    wholes = simd.load_row(panel.wholes, 0)
    return simd.fma(evens[0] + odds[0], -2.0, wholes + (evens[1] + odds[1]))


@inline
def settle_sparse_row(
    metric: Metric, panel: SparsePanel, points: Csr, rows: Csr, i: int, out: np.ndarray
) -> None:
    """Write the distances of `rows[i]`, summing afresh any whose total lost too many digits."""
    totals = score_sparse_row(metric, panel, rows, i)
    simd.store_within(out, 0, root(metric, totals))
    doubtful = simd.bits(simd.absolute(totals) < simd.load_row(panel.wholes, 0) * _CANCELLED)
    while doubtful:
        lane = simd.lowest_bit(doubtful)
        doubtful &= doubtful - 1
        out[lane] = distance(metric, rows, i, points, lane)
