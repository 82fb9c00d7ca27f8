"""Searching a k-d tree, eight boxes or a whole leaf in each vector.

The tree is binary and complete, but a search takes three levels at a step: node i's
great-grandchildren, nodes 8i to 8i + 7, have their boxes side by side in `boxes[i]`.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._core import simd
from .._core.jit import generic, inline, kernel
from .._core.rows import Rows
from .._core.simd import Vector
from . import _kdbuild
from .collectors import Collector, bound, finish, offer_all, quota
from .exact import distance
from .metrics import Metric, merge, reach, root, step

# The class is in `kdtree`, which imports this module.
KdTree: TypeAlias = Any

FAN, _LOW, _HIGH = int(_kdbuild.FAN), int(_kdbuild.LOW), int(_kdbuild.HIGH)
LEAF_LANES = 32
# The largest total that a box or a limit can have, since infinity marks a visited box.
_FAR = float(np.finfo(np.float64).max)
MOST_STEPS = 22
_HALVINGS = 5
# What a query costs depends on the data, so a kernel call ends after so many leaves.
_LEAVES_IN_A_CALL = 2**14
_LANE_NUMBERS = np.arange(LEAF_LANES)


class ExactTotals(NamedTuple):
    """Summing feature by feature gives the bits of `exact.distance`.

    Rounding is monotonic, so a box is then never farther than a point inside it.
    """


class RoughTotals(NamedTuple):
    """Totals only filter, and their survivors need `exact.distance`."""

    rest: np.ndarray  # the features that the tree leaves out, by training row


class Scratch(NamedTuple):
    """One thread's buffers."""

    box_totals: np.ndarray  # of the boxes still to visit, at each step down
    point_totals: np.ndarray
    distances: np.ndarray
    indices: np.ndarray
    query: np.ndarray
    point: np.ndarray
    effort: np.ndarray  # counts of the leaves visited and the points offered

    @staticmethod
    def for_tree(tree: KdTree) -> "Scratch":
        return Scratch(
            box_totals=np.empty((MOST_STEPS, FAN)),
            point_totals=np.empty(tree.largest_leaf + LEAF_LANES),
            distances=np.empty(tree.largest_leaf),
            indices=np.empty(tree.largest_leaf, np.intp),
            query=np.empty(len(tree.points)),
            point=np.empty((1, len(tree.columns))),
            effort=np.zeros(2, np.intp),
        )


@kernel
def locate(tree: KdTree, queries: np.ndarray, out: np.ndarray) -> None:
    """Set `out` to the leaf node that each query falls in."""
    for query in range(len(queries)):
        out[query] = 1
    # Level by level, so that the steps of many queries overlap.
    while out[0] < len(tree.starts) - 1:
        for query in range(len(queries)):
            node = simd.natural(out[query])
            column = simd.natural(tree.columns[simd.natural(tree.features[node])])
            out[query] = 2 * node + (queries[query, column] >= tree.thresholds[node])


@inline
def box_totals(tree: KdTree, query: np.ndarray, group: int) -> Vector:
    """Return the totals to the nearest points of a group of boxes."""
    totals = zeros = simd.broadcast(0.0, FAN)
    for j in range(len(query)):
        low = simd.convert(simd.load(tree.boxes, (group, j, _LOW, 0), FAN), np.float64)
        high = simd.convert(simd.load(tree.boxes, (group, j, _HIGH, 0), FAN), np.float64)
        nearest = simd.minimum(simd.maximum(low, query[j]), high)
        totals = merge(tree.metric, totals, step(tree.metric, zeros, nearest, query[j]))
    return simd.minimum(totals, _FAR)


@inline
def far_box_totals(tree: KdTree, query: np.ndarray, group: int) -> Vector:
    """Return the totals to the farthest corners of a group of boxes."""
    totals = zeros = simd.broadcast(0.0, FAN)
    for j in range(len(query)):
        low = simd.convert(simd.load(tree.boxes, (group, j, _LOW, 0), FAN), np.float64)
        high = simd.convert(simd.load(tree.boxes, (group, j, _HIGH, 0), FAN), np.float64)
        farthest = simd.maximum(query[j] - low, high - query[j])
        totals = merge(tree.metric, totals, step(tree.metric, zeros, farthest, 0.0))
    return totals


@inline
def point_totals(tree: KdTree, query: np.ndarray, first: int) -> Vector:
    """Return the totals to consecutive points."""
    totals = zeros = simd.broadcast(0.0, LEAF_LANES)
    for j in range(len(query)):
        values = simd.convert(simd.load(tree.points, (j, first), LEAF_LANES), np.float64)
        totals = merge(tree.metric, totals, step(tree.metric, zeros, values, query[j]))
    return simd.minimum(totals, _FAR)


@generic
def _settle(
    totals: ExactTotals, tree: KdTree, at: int, total: float, queries: Rows, q: int, point: Any
) -> float:
    """Return the exact distance of query `q` from point `at`, given their total."""
    return root(tree.metric, total)


@_settle.register
def _settle_anew(
    totals: RoughTotals, tree: KdTree, at: int, total: float, queries: Rows, q: int, point: Any
) -> float:
    for j in range(len(tree.points)):
        point[0, simd.natural(tree.columns[j])] = tree.points[j, at]
    for j in range(totals.rest.shape[1]):
        point[0, simd.natural(tree.columns[len(tree.points) + j])] = totals.rest[tree.ids[at], j]
    return distance(tree.metric, queries, q, point, 0)


@generic
def _least_distance(totals: ExactTotals, metric: Metric, total: float) -> float:
    """Return a distance that no point in a box with this total is nearer than."""
    return root(metric, total)


@_least_distance.register
def _least_rough_distance(totals: RoughTotals, metric: Metric, total: float) -> float:
    return 0.0


@inline
def _next_box(tree: KdTree, boxes: Vector, nearest: float, group: int) -> int:
    """Return the nearest box; of several, the one with the lowest id, as it wins ties."""
    tied = simd.bits(boxes <= nearest)
    node = FAN * group + simd.lowest_bit(tied)
    while tied & (tied - 1):
        tied &= tied - 1
        rival = FAN * group + simd.lowest_bit(tied)
        if tree.least_ids[rival] < tree.least_ids[node]:
            node = rival
    return simd.natural(node)


@inline
def _cut_for(totals: np.ndarray, size: int, wanted: int, limit: float) -> float:
    """Return a value that few more than `wanted` of `totals[:size]` are within."""
    lows, highs = simd.broadcast(limit, LEAF_LANES), simd.broadcast(0.0, LEAF_LANES)
    for first in range(0, size, LEAF_LANES):
        part = simd.load(totals, first, LEAF_LANES)
        lows = simd.minimum(lows, part)
        highs = simd.maximum(highs, simd.where(part <= limit, part, 0.0))
    low, high = simd.lane_min(lows), simd.lane_max(highs)
    if wanted == 1:
        return low
    for _ in range(_HALVINGS):
        middle, count = 0.5 * low + 0.5 * high, 0
        for first in range(0, size, LEAF_LANES):
            is_within = simd.load(totals, first, LEAF_LANES) <= middle
            count += simd.count_bits(simd.bits(is_within))
        low = simd.where(count < wanted, middle, low)
        high = simd.where(count < wanted, high, middle)
    return high


@inline
def _visit_leaf(
    tree: KdTree, leaf: int, queries: Rows, q: int, scratch: Scratch, found: Collector
) -> float:
    """Offer the leaf's points that are in reach, and return the new reach."""
    limit = simd.minimum(reach(tree.metric, bound(found, q)[0]), _FAR)
    start, size = tree.starts[leaf], tree.starts[leaf + 1] - tree.starts[leaf]
    lanes, n_in_reach = simd.load(_LANE_NUMBERS, 0, LEAF_LANES), 0
    for first in range(0, size, LEAF_LANES):
        totals = point_totals(tree, scratch.query, start + first)
        totals = simd.where(lanes < size - first, totals, np.inf)
        simd.store(scratch.point_totals, first, totals)
        n_in_reach += simd.count_bits(simd.bits(totals <= limit))
    scratch.effort[0] += 1
    # The nearest go first, so that few points are kept only to be dropped again.
    done, cut = -1.0, limit
    if n_in_reach > quota(found):
        cut = _cut_for(scratch.point_totals, size, quota(found), limit)
    while n_in_reach and done < limit:
        count = 0
        for first in range(0, size, LEAF_LANES):
            totals = simd.load(scratch.point_totals, first, LEAF_LANES)
            survivors = simd.bits((totals > done) & (totals <= cut))
            while survivors:
                spot = simd.natural(first + simd.lowest_bit(survivors))
                survivors &= survivors - 1
                at, total = simd.natural(start + spot), scratch.point_totals[spot]
                exact = _settle(tree.totals, tree, at, total, queries, q, scratch.point)
                scratch.distances[count], scratch.indices[count] = exact, tree.ids[at]
                count = simd.natural(count + (tree.ids[at] != q + found.own_offset))
        offer_all(found, q, scratch.distances[:count], scratch.indices[:count])
        scratch.effort[1] += count
        limit = simd.minimum(reach(tree.metric, bound(found, q)[0]), _FAR)
        done, cut = cut, limit
    return limit


@inline
def _start_at(tree: KdTree, home: int, scratch: Scratch) -> int:
    """Set the boxes still to visit as if the search had come down to `home`.

    Return the number of steps down.
    """
    n_steps, first_top = 0, len(tree.starts) - 1
    while first_top >= FAN:
        n_steps, first_top = n_steps + 1, simd.natural(first_top) // FAN
    lanes, node = simd.load(_LANE_NUMBERS, 0, FAN), simd.natural(home)
    for depth in range(n_steps, -1, -1):
        totals = box_totals(tree, scratch.query, node // FAN)
        if depth == 0:
            # Group 0 holds three levels, and only one is in step with the leaves.
            totals = simd.where((lanes > first_top - 1) & (lanes < 2 * first_top), totals, np.inf)
        totals = simd.where(lanes != node % FAN, totals, 0.0 if node == home else np.inf)
        simd.store(scratch.box_totals, (depth, 0), totals)
        node = simd.natural(node // FAN)
    return n_steps


@kernel
def search_some(
    tree: KdTree,
    queries: np.ndarray,
    homes: np.ndarray,
    order: np.ndarray,
    scratch: Scratch,
    found: Collector,
) -> int:
    """Search for the first few of the queries `order`, and return how many."""
    n_leaves = len(tree.starts) - 1
    n_done, enough = 0, scratch.effort[0] + _LEAVES_IN_A_CALL
    while n_done < len(order) and scratch.effort[0] < enough:
        q = simd.natural(order[n_done])
        n_done += 1
        for j in range(len(scratch.query)):
            scratch.query[j] = queries[q, simd.natural(tree.columns[j])]
        limit = simd.minimum(reach(tree.metric, bound(found, q)[0]), _FAR)
        depth, group = _start_at(tree, homes[q], scratch), homes[q] // FAN
        while depth >= 0:
            boxes = simd.load(scratch.box_totals, (depth, 0), FAN)
            if not simd.bits(boxes <= limit):
                depth, group = depth - 1, simd.natural(group) // FAN
                continue
            nearest = simd.lane_min(boxes)
            node = _next_box(tree, boxes, nearest, group)
            scratch.box_totals[depth, node % FAN] = np.inf
            farthest, its_index = bound(found, q)
            is_tied = _least_distance(tree.totals, tree.metric, nearest) >= farthest
            if is_tied and tree.least_ids[node] > its_index:
                continue
            if node < n_leaves:
                depth, group = depth + 1, node
                boxes = box_totals(tree, scratch.query, node)
                simd.store(scratch.box_totals, (depth, 0), boxes)
            else:
                limit = _visit_leaf(tree, node - n_leaves, queries, q, scratch, found)
        finish(found, q)
    return n_done
