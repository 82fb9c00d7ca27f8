"""Distances and kernel values from a few rows to many points, as stages.

Tiles hold queries in their lanes, and so would idle on one row. Here features lie in the lanes,
and the points are read where the model keeps them.
"""

from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.jit import generic, inline
from .._core.memory import frozen
from .._core.rows import Csr, Rows, row_width
from .._core.simd import Vector
from .._core.staging.plan import DENSE, SPARSE, Stage
from .brute import BruteIndex, scan
from .collectors import NO_OWN_ROW, NOBODY, Found, Nearest, finish
from .exact import distance, pair_cost
from .kdsearch import Scratch, locate, search_some
from .kdtree import KdTree
from .kernels import Kernel, weigh
from .metrics import Metric, SquaredEuclidean, reach, step

_LANES = 8


class Centres(NamedTuple):
    """Points to measure Euclidean distances from."""

    points: np.ndarray


class Closest(NamedTuple):
    """Points to choose the nearest of."""

    points: np.ndarray


class Expansion(NamedTuple):
    """Points to take a kernel's values against."""

    rule: Kernel
    points: Rows


@inline
def _part(rows: np.ndarray, i: int, j: int) -> Vector:
    return simd.convert(simd.load_within(rows, (i, j), _LANES), np.float64)


@generic
def fill_totals(points: np.ndarray, metric: Metric, rows: Rows, i: int, out: np.ndarray) -> None:
    """Write row `i`'s squared distance from each point, or its product, within SLACK."""
    last = len(points) - 1
    for k in range(0, len(points), 4):
        second, third = simd.minimum(k + 1, last), simd.minimum(k + 2, last)
        fourth = simd.minimum(k + 3, last)
        a = b = c = d = simd.broadcast(0.0, _LANES)
        for j in range(0, points.shape[1], _LANES):
            own = _part(rows, i, j)
            a = step(metric, a, _part(points, k, j), own)
            b = step(metric, b, _part(points, second, j), own)
            c = step(metric, c, _part(points, third, j), own)
            d = step(metric, d, _part(points, fourth, j), own)
        simd.store_within(out, k, simd.lane_sums((a, b, c, d)))


@fill_totals.register
def _fill_sparse_totals(points: Csr, metric: Metric, rows: Csr, i: int, out: np.ndarray) -> None:
    for k in range(points.shape[0]):
        out[k] = distance(metric, rows, i, points, k)


def _cost(points: Rows) -> float:
    is_sparse = isinstance(points, Csr)
    each = pair_cost(SquaredEuclidean(), points) if is_sparse else 1 + 0.06 * row_width(points)
    return 5 + points.shape[0] * each


@inline
def _measure(centres: Centres, rows: np.ndarray, space: Any, out: np.ndarray) -> int:
    for i in range(len(rows)):
        fill_totals(centres.points, SquaredEuclidean(), rows, i, out[i])
        for k in range(0, out.shape[1], _LANES):
            simd.store_within(out, (i, k), simd.sqrt(simd.load_within(out, (i, k), _LANES)))
    return 0


def distances(points: np.ndarray) -> Stage:
    """Return the stage of each row's distance from each point."""
    return Stage(_measure, Centres(frozen(points)), len(points), _cost(points))


@inline
def _settle(points: np.ndarray, rows: np.ndarray, i: int, totals: np.ndarray, limit: float) -> int:
    winner, least = 0, np.inf
    for k in range(len(points)):
        if totals[k] <= limit:
            exact = distance(SquaredEuclidean(), rows, i, points, k)
            winner, least = (k, exact) if exact < least else (winner, least)
    return winner


@inline
def _find_closest(centres: Closest, rows: np.ndarray, space: Any, out: np.ndarray) -> int:
    points, totals = centres.points, space[0]
    simd.store(totals, len(points), simd.broadcast(np.inf, _LANES))
    for i in range(len(rows)):
        fill_totals(points, SquaredEuclidean(), rows, i, totals[: len(points)])
        least, n_close, winner = simd.broadcast(np.inf, _LANES), 0, 0
        for k in range(0, len(points), _LANES):
            least = simd.minimum(simd.load(totals, k, _LANES), least)
        limit = reach(SquaredEuclidean(), simd.lane_min(least))
        for k in range(0, len(points), _LANES):
            close = simd.bits(simd.load(totals, k, _LANES) <= limit)
            n_close += simd.count_bits(close)
            winner = simd.where(close != 0, k + simd.lowest_bit(close | 1 << _LANES), winner)
        out[i, 0] = winner if n_close == 1 else _settle(points, rows, i, totals, limit)
    return 0


def closest(points: np.ndarray) -> Stage:
    """Return the stage of each row's nearest point. Ties go to the lowest."""
    space = (np.empty(len(points) + _LANES),)
    return Stage(_find_closest, Closest(frozen(points)), 1, _cost(points), space)


@inline
def _expand(own: Expansion, rows: Rows, space: Any, out: np.ndarray) -> int:
    for i in range(len(out)):
        fill_totals(own.points, own.rule.metric, rows, i, out[i])
        for k in range(0, out.shape[1], 32):
            simd.store_within(out, (i, k), weigh(own.rule, simd.load_within(out, (i, k), 32)))
    return 0


def kernel_values(rule: Kernel, points: Rows) -> Stage:
    """Return the stage of the kernel's value between each row and each point."""
    count, form = points.shape[0], SPARSE if isinstance(points, Csr) else DENSE
    return Stage(_expand, Expansion(rule, points), count, _cost(points) + 0.4 * count, reads=form)


@generic
def _scan_row(rows: np.ndarray, i: int, index: BruteIndex, found: Nearest) -> None:
    scan(index.metric, rows[i : i + 1], index.rows, 0, len(index.rows), found)


@_scan_row.register
def _scan_sparse_row(rows: Csr, i: int, index: BruteIndex, found: Nearest) -> None:
    scan(index.metric, rows, index.rows, 0, index.rows.shape[0], found)


@generic
def _search(index: BruteIndex, rows: Rows, i: int, space: Any, found: Nearest) -> None:
    _scan_row(rows, i, index, found)
    finish(found, 0)


@_search.register
def _search_tree(index: KdTree, rows: np.ndarray, i: int, space: Any, found: Nearest) -> None:
    homes, order, scratch = space
    order[0] = scratch.effort[0] = scratch.effort[1] = 0
    locate(index, rows[i : i + 1], homes)
    search_some(index, rows[i : i + 1], homes, order, scratch, found)


@inline
def _find_nearest(model: Any, rows: Rows, space: Any, out: np.ndarray) -> int:
    (distances, indices, result, searching), k = space, out.shape[1] // 2
    for j in range(distances.shape[1]):
        distances[0, j], indices[0, j] = np.inf if j < k else -np.inf, NOBODY
    for i in range(len(out)):
        _search(model[0], rows, i, searching, Nearest(distances, indices, k, NO_OWN_ROW, result))
        for j in range(k):
            out[i, j], out[i, k + j] = result.distances[0, j], result.indices[0, j]
    return 0


def neighbours(index: BruteIndex | KdTree, k: int) -> Stage:
    """Return the stage of the distances of each row's `k` nearest, and then their indices."""
    found, form = Nearest.into(Found.empty(1, k), 1), DENSE
    searching: tuple[Any, ...] = ()
    if isinstance(index, KdTree):
        searching = np.empty(1, np.intp), np.empty(1, np.intp), Scratch.for_tree(index)
        cost = index.query_cost(k)
    else:
        cost = index.shape[0] * pair_cost(*index)
        form = SPARSE if isinstance(index.rows, Csr) else DENSE
    space = found.distances, found.indices, found.out, searching
    return Stage(_find_nearest, (index,), 2 * k, cost, space, form)
