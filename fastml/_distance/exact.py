"""The one definition of the distance between two rows.

Feature j is added, in float64, to partial total j % STREAMS, and the partial totals are
merged in order. Zeros add nothing, so dense and sparse rows give the same bits.
"""

import numpy as np

from .._core import simd
from .._core.jit import generic, inline
from .._core.rows import Csr, Rows, entry, row_width
from .._core.simd import Vector
from .metrics import (
    Chebyshev,
    Cosine,
    Metric,
    Minkowski,
    SquaredEuclidean,
    merge,
    merge_lanes,
    root,
    step,
    step_cost,
)

STREAMS = 16
# Up to here scalar code is faster than one partly filled vector.
_FEW_FEATURES = 4
# A smaller total may have lost terms to underflow.
SMALLEST_TOTAL = 1e-280
_ONE_HOT = np.eye(STREAMS)
_PAST_ALL_COLUMNS = np.uintp(2**63)


@inline
def features(rows: np.ndarray, i: int, first: int) -> Vector:
    """Return STREAMS features of a dense row as float64, with zeros past its end."""
    return simd.convert(simd.load_within(rows, (i, first), STREAMS), np.float64)


@generic
def _total(
    left: np.ndarray, i: int, u: float, right: np.ndarray, j: int, v: float, metric: Metric
) -> float:
    """Return the total of `u * left[i]` against `v * right[j]`."""
    if left.shape[1] <= _FEW_FEATURES:
        total = zero = simd.broadcast(0.0, 1)
        for column in range(left.shape[1]):
            a = simd.convert(simd.load(left, (i, column), 1), np.float64)
            b = simd.convert(simd.load(right, (j, column), 1), np.float64)
            total = merge(metric, total, step(metric, zero, a * u, b * v))
        return simd.lane(total, 0)
    totals = simd.broadcast(0.0, STREAMS)
    for first in range(0, left.shape[1], STREAMS):
        totals = step(metric, totals, features(left, i, first) * u, features(right, j, first) * v)
    return merge_lanes(metric, totals)


@_total.register
def _sparse_total(
    left: Csr, i: int, u: float, right: Csr, j: int, v: float, metric: Metric
) -> float:
    totals = simd.broadcast(0.0, STREAMS)
    p, p_stop = left.indptr[i], left.indptr[i + 1]
    q, q_stop = right.indptr[j], right.indptr[j + 1]
    while p < p_stop or q < q_stop:
        column_a, a = entry(left, i, p) if p < p_stop else (_PAST_ALL_COLUMNS, 0.0)
        column_b, b = entry(right, j, q) if q < q_stop else (_PAST_ALL_COLUMNS, 0.0)
        has_a, has_b = column_a <= column_b, column_b <= column_a
        stream = np.intp(column_a if has_a else column_b) % STREAMS
        spot = simd.load(_ONE_HOT, (stream, 0), STREAMS)
        totals = step(metric, totals, spot * (a * u * has_a), spot * (b * v * has_b))
        p += has_a
        q += has_b
    return merge_lanes(metric, totals)


@generic
def row_scale(metric: Metric, rows: Rows, i: int) -> float:
    """Return the factor that `metric` applies to a row before comparing it."""
    return 1.0


@row_scale.register
def _unit_scale(metric: Cosine, rows: Rows, i: int) -> float:
    for zoom in (1.0, 2.0**500):
        squared_norm = _total(rows, i, zoom, rows, i, 0.0, SquaredEuclidean())
        if squared_norm > SMALLEST_TOTAL:
            return zoom / simd.sqrt(squared_norm)
    return 0.0


@generic
def distance(metric: Metric, left: Rows, i: int, right: Rows, j: int) -> float:
    """Return the distance from `left[i]` to `right[j]`, both dense or both sparse."""
    return root(metric, _total(left, i, 1.0, right, j, 1.0, metric))


@distance.register
def _cosine_distance(metric: Cosine, left: Rows, i: int, right: Rows, j: int) -> float:
    u, v = row_scale(metric, left, i), row_scale(metric, right, j)
    if u == 0.0 or v == 0.0:
        return 1.0
    return root(metric, _total(left, i, u, right, j, v, metric))


@distance.register
def _minkowski_distance(metric: Minkowski, left: Rows, i: int, right: Rows, j: int) -> float:
    total = _total(left, i, 1.0, right, j, 1.0, metric)
    if not SMALLEST_TOTAL < total < 1 / SMALLEST_TOTAL:
        # High powers overflow or underflow at ordinary sizes, but not around 1.
        widest = _total(left, i, 1.0, right, j, 1.0, Chebyshev())
        metric = Minkowski(metric.p, 1.0 / simd.maximum(widest, 1e-300))
        total = _total(left, i, 1.0, right, j, 1.0, metric)
    return root(metric, total)


def pair_cost(metric: Metric, rows: Rows) -> float:
    """Return rough nanoseconds for one `distance` between rows like these."""
    if isinstance(rows, Csr):
        return 10 + row_width(rows) * (8 + 2 * STREAMS * step_cost(metric))
    return 4 + 2 * max(rows.shape[1], STREAMS) * step_cost(metric)
