"""Distances and kernel values from a few rows to many points, as stages.

The general route holds queries in its lanes, and so idles on one row. Here the lanes hold
features, with the points read where the model keeps them, or else a copy of the points.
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
from .kernels import Kernel, Laplacian, Rbf, weigh
from .metrics import Metric, Product, SquaredEuclidean, reach, step
from .tiles import FLOAT_LANES, STRIP_ROWS, TILE_ROWS, float_panels, score_few

_LANES = 8
# The values of points that are worth a second copy, as panels.
_MOST_TILED = 2**21
# A product of lifted points is out by about 1e-16 of their squared lengths. Up to this many
# halvings in those, kernel values are still right to 1e-13.
_MOST_HALVINGS = 1000
# Bounds what each term of such a product adds to its error, as a share of those squares.
_ROUNDING = 1e-15


class Centres(NamedTuple):
    """Points to measure Euclidean distances from."""

    points: np.ndarray


class Closest(NamedTuple):
    """Points to choose the nearest of."""

    points: np.ndarray


class TiledClosest(NamedTuple):
    """The same with `panels` of the points, as `_lifted` gives them, and their largest square."""

    points: np.ndarray
    origin: np.ndarray
    panels: np.ndarray
    longest: float


class Expansion(NamedTuple):
    """Points to take a kernel's values against."""

    rule: Kernel
    points: Rows


class TiledExpansion(NamedTuple):
    """The same with `panels` of the points, as `_lifted` gives them."""

    rule: Kernel
    points: np.ndarray
    origin: np.ndarray
    panels: np.ndarray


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


def _lifted(points: np.ndarray, origin: np.ndarray, is_distance: bool) -> np.ndarray:
    """Return points whose products with (x, |x|**2, 1), for x = row - origin, are the totals."""
    near = points - origin
    ends = [np.ones(len(near)), (near**2).sum(axis=1)] if is_distance else np.zeros((2, len(near)))
    return np.column_stack([-2 * near if is_distance else near, *ends])


@inline
def _lift(rows: np.ndarray, first: int, origin: np.ndarray, out: np.ndarray) -> int:
    """Write as many rows as fit, from `first` on, to meet `_lifted` points. Return how many."""
    count, width = simd.minimum(len(rows) - first, len(out)), rows.shape[1]
    for r in range(count):
        squares = simd.broadcast(0.0, _LANES)
        for j in range(0, width, _LANES):
            near = _part(rows, first + r, j) - simd.load_within(origin, j, _LANES)
            simd.store_within(out, (r, j), near)
            squares = simd.fma(near, near, squares)
        out[r, width], out[r, width + 1] = simd.lane_sum(squares), 1
    return count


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
def _choose(points: np.ndarray, rows: np.ndarray, i: int, totals: np.ndarray, error: float) -> int:
    """Return the nearest point, given totals that are out by at most SLACK and `error`."""
    simd.store(totals, len(points), simd.broadcast(np.inf, _LANES))
    least, n_close, winner = simd.broadcast(np.inf, _LANES), 0, 0
    for k in range(0, len(points), _LANES):
        least = simd.minimum(simd.load(totals, k, _LANES), least)
    limit = reach(SquaredEuclidean(), simd.lane_min(least) + 2 * error)
    for k in range(0, len(points), _LANES):
        close = simd.bits(simd.load(totals, k, _LANES) <= limit)
        n_close += simd.count_bits(close)
        winner = simd.where(close != 0, k + simd.lowest_bit(close | 1 << _LANES), winner)
    return winner if n_close == 1 else _settle(points, rows, i, totals, limit)


@inline
def _find_closest(own: Closest, rows: np.ndarray, space: Any, out: np.ndarray) -> int:
    for i in range(len(rows)):
        fill_totals(own.points, SquaredEuclidean(), rows, i, space[0][: len(own.points)])
        out[i, 0] = _choose(own.points, rows, i, space[0], 0.0)
    return 0


@inline
def _find_closest_tiled(own: TiledClosest, rows: np.ndarray, space: Any, out: np.ndarray) -> int:
    (lifted, tile, totals), width = space, rows.shape[1]
    for first in range(0, len(rows), TILE_ROWS):
        count = _lift(rows, first, own.origin, lifted)
        for panel in range(len(own.panels)):
            score_few(Product(), own.panels[panel], lifted[:count], tile)
            for r in range(count):
                simd.store(totals, (r, panel * FLOAT_LANES), simd.load_row(tile, (r, 0)))
        for r in range(count):
            error = (width + 8) * _ROUNDING * (lifted[r, width] + own.longest)
            out[first + r, 0] = _choose(own.points, rows, first + r, totals[r], error)
    return 0


def closest(points: np.ndarray, may_copy: bool) -> Stage:
    """Return the stage of each row's nearest point. Ties go to the lowest."""
    count, width = points.shape
    if not may_copy or count < FLOAT_LANES // 2:
        space = (np.empty(count + _LANES),)
        # Several times the true cost, since the general route measures many rows at once.
        return Stage(_find_closest, Closest(frozen(points)), 1, 8 * _cost(points), space)
    lifted = _lifted(points, origin := points.mean(axis=0, dtype=float), True)
    model = TiledClosest(frozen(points), origin, float_panels(lifted), float(lifted[:, -1].max()))
    buffers = tuple(
        np.empty((TILE_ROWS, n)) for n in (width + 2, FLOAT_LANES, count + 2 * FLOAT_LANES)
    )
    # Above the true cost, since the general route has a quicker filter.
    return Stage(_find_closest_tiled, model, 1, 100 + count * (0.6 + 0.034 * width), buffers)


@inline
def _expand(own: Expansion, rows: Rows, space: Any, out: np.ndarray) -> int:
    for i in range(len(out)):
        fill_totals(own.points, own.rule.metric, rows, i, out[i])
        for k in range(0, out.shape[1], 32):
            simd.store_within(out, (i, k), weigh(own.rule, simd.load_within(out, (i, k), 32)))
    return 0


@inline
def _expand_tiled(own: TiledExpansion, rows: np.ndarray, space: Any, out: np.ndarray) -> int:
    lifted, totals = space
    for first in range(0, len(rows), STRIP_ROWS):
        count = _lift(rows, first, own.origin, lifted)
        for panel in range(len(own.panels)):
            score_few(Product(), own.panels[panel], lifted[:count], totals)
            for r in range(count):
                values = weigh(own.rule, simd.load_row(totals, (r, 0)))
                simd.store_within(out, (first + r, panel * FLOAT_LANES), values)
    return 0


def _tiled(rule: Kernel, points: np.ndarray) -> Stage | None:
    if isinstance(rule, Laplacian):
        return None
    is_distance, (count, width) = isinstance(rule, Rbf), points.shape
    origin = points.mean(axis=0, dtype=float) if is_distance else np.zeros(width)
    lifted = _lifted(points, origin, is_distance)
    if is_distance and not rule.rate * lifted[:, -1].max() <= _MOST_HALVINGS:
        return None
    model = TiledExpansion(rule, points, origin, float_panels(lifted))
    space = np.empty((STRIP_ROWS, width + 2)), np.empty((STRIP_ROWS, FLOAT_LANES))
    return Stage(_expand_tiled, model, count, count * (0.4 + 0.017 * width), space)


def kernel_values(rule: Kernel, points: Rows) -> Stage:
    """Return the stage of the kernel's value between each row and each point."""
    count, form = points.shape[0], SPARSE if isinstance(points, Csr) else DENSE
    if form == DENSE and 0 < points.size <= _MOST_TILED and (stage := _tiled(rule, points)):
        return stage
    return Stage(_expand, Expansion(rule, points), count, _cost(points) + 0.4 * count, reads=form)


@generic
def _scan_row(rows: np.ndarray, i: int, index: BruteIndex, found: Nearest) -> None:
    scan(index.metric, rows[i : i + 1], index.rows, 0, len(index.rows), found)


@_scan_row.register
def _scan_sparse_row(rows: Csr, i: int, index: BruteIndex, found: Nearest) -> None:
    """Sparse rows come one at a time, so `i` is 0."""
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
