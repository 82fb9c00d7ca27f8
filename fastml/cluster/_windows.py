"""The weighted sums of the points in a window around each of many places.

With few features, a k-d tree skips boxes out of reach, and a flat window takes the stored
sums of those wholly inside it. With many, every point meets a tile of places.
"""

from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.blocks import map_blocks, map_rows, split
from .._core.jit import generic, inline, kernel
from .._core.memory import aligned_zeros, frozen
from .._distance.kdbuild import build_tree
from .._distance.kdsearch import (
    FAN,
    LEAF_LANES,
    MOST_STEPS,
    box_totals,
    far_box_totals,
    point_totals,
)
from .._distance.kdtree import KdTree
from .._distance.kernel_sums import Points, value_cost
from .._distance.kernels import Bell, Flat, Kernel, weigh
from .._distance.metrics import SquaredEuclidean

_MOST_TREE_FEATURES = 8
_LANE_NUMBERS = np.arange(LEAF_LANES)
_FAN_NUMBERS = np.arange(FAN)


class _SummedTree(NamedTuple):
    """A tree, with the terms of each point in leaf order, and their sums in each box."""

    tree: KdTree
    terms: np.ndarray
    box_sums: np.ndarray


@generic
def _inner_reach(window: Flat) -> float:
    """Return the total within which every point counts in full."""
    return window.reach


@_inner_reach.register
def _no_inner_reach(window: Bell) -> float:
    return -1.0


@inline
def _add_to_lanes(lanes: np.ndarray, k: int, terms: simd.Vector) -> None:
    simd.store(lanes, (k, 0), simd.load_like(lanes, (k, 0), terms) + terms)


@inline
def _add_leaf(
    window: Kernel, summed: _SummedTree, leaf: int, place: np.ndarray, lanes: np.ndarray
) -> None:
    stop = summed.tree.starts[leaf + 1]
    for first in range(summed.tree.starts[leaf], stop, LEAF_LANES):
        values = weigh(window, point_totals(summed.tree, place, simd.natural(first)))
        values = simd.where(simd.load(_LANE_NUMBERS, 0, LEAF_LANES) < stop - first, values, 0.0)
        for k in range(len(lanes)):
            terms = simd.load(summed.terms, (k, first), LEAF_LANES)
            simd.store(lanes, (k, 0), simd.fma(values, terms, simd.load(lanes, (k, 0), LEAF_LANES)))


@kernel
def _sum_by_tree(
    window: Kernel, summed: _SummedTree, places: np.ndarray, pending: np.ndarray,
    lanes: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    tree, n_leaves = summed.tree, len(summed.tree.starts) - 1
    # The boxes of the first group are at several depths, of which one leads to the leaves.
    top = n_leaves
    while top >= FAN:
        top //= FAN
    for q in range(len(places)):
        for k in range(len(lanes)):
            simd.store(lanes, (k, 0), simd.broadcast(0.0, LEAF_LANES))
        pending[0], n_pending = 0, 1
        while n_pending:
            n_pending -= 1
            group, numbers = simd.natural(pending[n_pending]), simd.load(_FAN_NUMBERS, 0, FAN)
            is_near = box_totals(tree, places[q], group) <= window.reach
            is_near = (
                is_near
                & ((0 if group else top) <= numbers)
                & (numbers < (FAN if group else 2 * top))
            )
            is_inside = is_near & (far_box_totals(tree, places[q], group) <= _inner_reach(window))
            for k in range(len(lanes) if simd.bits(is_inside) else 0):
                sums = simd.load(summed.box_sums, (group, k, 0), FAN)
                _add_to_lanes(lanes, k, simd.where(is_inside, sums, 0.0))
            crossed = simd.bits(is_near) & ~simd.bits(is_inside)
            while crossed:
                node = FAN * group + simd.lowest_bit(crossed)
                crossed &= crossed - 1
                if node < n_leaves:
                    pending[n_pending] = node
                    n_pending += 1
                else:
                    _add_leaf(window, summed, simd.natural(node - n_leaves), places[q], lanes)
        for k in range(len(lanes)):
            out[q, k] = simd.lane_sum(simd.load(lanes, (k, 0), LEAF_LANES))


def _summed_tree(points: np.ndarray, terms: np.ndarray, n_jobs: int | None) -> _SummedTree:
    tree = build_tree(SquaredEuclidean(), points, n_jobs)
    ordered = np.zeros((terms.shape[1], len(points) + LEAF_LANES))
    ordered[:, : len(points)] = terms.take(tree.ids, axis=0).T
    size, sums = len(tree.starts) - 1, np.zeros((len(ordered), len(tree.boxes) * FAN))
    is_filled = tree.starts[:-1] < tree.starts[1:]
    sums[:, size : 2 * size] = np.add.reduceat(ordered, tree.starts[:-1], axis=1) * is_filled
    while size := size // 2:
        sums[:, size : 2 * size] = sums[:, 2 * size : 4 * size].reshape(-1, size, 2).sum(axis=2)
    return _SummedTree(tree, ordered, sums.reshape(len(sums), -1, FAN).swapaxes(0, 1).copy())


class Windows:
    """Weighted float64 points, to be seen through `window`."""

    def __init__(
        self,
        window: Kernel,
        points: np.ndarray,
        weights: np.ndarray,
        origin: np.ndarray,
        n_jobs: Any,
    ) -> None:
        self._window, self._points, self._origin, self._n_jobs = window, points, origin, n_jobs
        self._terms = frozen(np.c_[(points - origin) * weights[:, None], weights])
        self._cost = len(points) * 2 * value_cost(window, points)
        self._summed: Any = None
        if points.shape[1] <= _MOST_TREE_FEATURES:
            self._summed = _summed_tree(points, self._terms, n_jobs)

    def means(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean of each place's window, or NaN, and the weight in it."""
        places, sums = frozen(places), np.empty((len(places), self._terms.shape[1]))

        def by_tree(part: slice) -> None:
            lanes = aligned_zeros((sums.shape[1], LEAF_LANES), np.float64)
            pending = np.empty(FAN * MOST_STEPS, np.intp)
            _sum_by_tree(self._window, self._summed, places[part], pending, lanes, sums[part])

        def by_tiles(part: slice) -> None:
            found = Points(self._window, places[part], self._points).sums_over_rows(self._terms)
            sums[part] = found[:, : part.stop - part.start].T

        if self._summed is None:
            blocks = split(len(places), self._cost, at_most=2048, multiple=32)
            map_blocks(by_tiles, blocks, self._n_jobs)
        else:
            # A flat window's work lies along its rim.
            share = (
                len(self._points) ** (-0.7 / places.shape[1])
                if isinstance(self._window, Flat)
                else 1
            )
            map_rows(by_tree, len(places), 100 + share * self._cost, self._n_jobs)
        with np.errstate(invalid="ignore"):
            return self._origin + sums[:, :-1] / sums[:, -1:], sums[:, -1]
