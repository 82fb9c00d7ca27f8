"""The one definition of the distance between two rows.

Feature j is added, in float64, to partial total j % STREAMS, and the partial totals are
merged in order. Zeros add nothing, so dense and sparse rows give the same bits.
"""

import numpy as np

from .._core import simd
from .._core.jit import generic, inline
from .._core.rows import Csr, Rows, entry
from .._core.simd import Vector
from .metrics import (
    Chebyshev,
    Cosine,
    Metric,
    Minkowski,
    SquaredEuclidean,
    merge,
    root,
    step,
    step_cost,
)

STREAMS = 16
_ONE_HOT = np.eye(STREAMS)
_PAST_ALL_COLUMNS = np.uintp(2**63)


@inline
def features(rows: np.ndarray, i: int, first: int) -> Vector:
    """Return STREAMS features of a dense row as float64, with zeros past its end."""
    return simd.convert(simd.load_within(rows, (i, first), STREAMS), np.float64)


@generic
def _streams(
    left: np.ndarray,
    i: int,
    u: float,
    right: np.ndarray,
    j: int,
    v: float,
    metric: Metric,
) -> Vector:
    """Return the partial totals of `u * left[i]` against `v * right[j]`."""
    totals = simd.broadcast(0.0, STREAMS)
    for first in range(0, left.shape[1], STREAMS):
        a, b = features(left, i, first), features(right, j, first)
        totals = step(metric, totals, a * u, b * v)
    return totals


@_streams.register
def _sparse_streams(
    left: Csr, i: int, u: float, right: Csr, j: int, v: float, metric: Metric
) -> Vector:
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
    return totals


@inline
def _total(
    metric: Metric, left: Rows, i: int, u: float, right: Rows, j: int, v: float
) -> float:
    totals = _streams(left, i, u, right, j, v, metric)
    total = simd.lane(totals, 0)
    for stream in range(1, STREAMS):
        total = merge(metric, total, simd.lane(totals, stream))
    return total


@generic
def row_scale(metric: Metric, rows: Rows, i: int) -> float:
    """Return the factor that `metric` applies to a row before comparing it."""
    return 1.0


@row_scale.register
def _unit_scale(metric: Cosine, rows: Rows, i: int) -> float:
    squared_norm = _total(SquaredEuclidean(), rows, i, 1.0, rows, i, 0.0)
    return 1.0 / simd.sqrt(squared_norm) if squared_norm > 0.0 else 0.0


@generic
def distance(metric: Metric, left: Rows, i: int, right: Rows, j: int) -> float:
    """Return the distance from `left[i]` to `right[j]`, both dense or both sparse."""
    return root(metric, _total(metric, left, i, 1.0, right, j, 1.0))


@distance.register
def _cosine_distance(metric: Cosine, left: Rows, i: int, right: Rows, j: int) -> float:
    u, v = row_scale(metric, left, i), row_scale(metric, right, j)
    if u == 0.0 or v == 0.0:
        return 1.0
    return root(metric, _total(metric, left, i, u, right, j, v))


@distance.register
def _minkowski_distance(
    metric: Minkowski, left: Rows, i: int, right: Rows, j: int
) -> float:
    total = _total(metric, left, i, 1.0, right, j, 1.0)
    if not 1e-280 < total < 1e280:
        # High powers overflow or underflow at ordinary sizes, but not around 1.
        widest = _total(Chebyshev(), left, i, 1.0, right, j, 1.0)
        metric = Minkowski(metric.p, 1.0 / simd.maximum(widest, 1e-300))
        total = _total(metric, left, i, 1.0, right, j, 1.0)
    return root(metric, total)


def pair_cost(metric: Metric, rows: Rows) -> float:
    """Return rough nanoseconds for one `distance` between rows like these."""
    if isinstance(rows, Csr):
        return 10 + len(rows.data) / rows.shape[0] * (
            8 + 2 * STREAMS * step_cost(metric)
        )
    return 4 + 2 * max(rows.shape[1], STREAMS) * step_cost(metric)
