"""Searching a k-d tree, eight boxes or a whole leaf in each vector.

The tree is binary and complete, but a search takes three levels at a step: node i's
great-grandchildren, nodes 8i to 8i + 7, have their boxes side by side in `boxes[i]`.
"""

from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.blocks import split
from .._core.jit import generic, inline, kernel
from .._core.memory import frozen
from .._core.rows import Rows, as_dense
from .._core.simd import Vector
from .._core.threads import checkpoint
from . import _kdbuild
from .collectors import Collector, bound, offer
from .exact import distance
from .metrics import Metric, merge, reach, root, step, step_cost

FAN, _LOW, _HIGH = int(_kdbuild.FAN), int(_kdbuild.LOW), int(_kdbuild.HIGH)
LEAF_LANES = 32
# The largest total that a box or a limit can have, since infinity marks a visited box.
_FAR = float(np.finfo(np.float64).max)
_MOST_STEPS = 22
_LANE_NUMBERS = np.arange(LEAF_LANES)


class ExactTotals(NamedTuple):
    """Summing feature by feature gives the bits of `exact.distance`.

    Rounding is monotonic, so a box is then never farther than a point inside it.
    """


class RoughTotals(NamedTuple):
    """Totals only filter, and their survivors need `exact.distance`."""


class KdTree(NamedTuple):
    """Points in leaf order, a row for each feature, and a tight box for each node."""

    metric: Metric
    totals: ExactTotals | RoughTotals
    points: np.ndarray  # (n_features, n_points + LEAF_LANES): a last leaf loads whole
    ids: np.ndarray  # each point's index in the training rows
    starts: np.ndarray  # each leaf's first point, and the number of points
    features: np.ndarray
    thresholds: np.ndarray
    boxes: np.ndarray
    least_ids: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.ids), len(self.points)

    def training_rows(self) -> Rows:
        """Return the indexed rows in their first order."""
        rows = np.empty(self.shape, self.points.dtype)
        rows[self.ids] = self.points[:, : len(self.ids)].T
        return frozen(rows)

    def visit_cost(self) -> float:
        """Return rough nanoseconds to visit one leaf, with its share of the boxes."""
        leaf_size = len(self.ids) / (len(self.starts) - 1) + LEAF_LANES / 2
        return 25 + 1.3 * leaf_size * len(self.points) * step_cost(self.metric)

    def blocks(self, n_queries: int, k: int) -> list[slice]:
        """Return blocks of queries: large, so that sorting them brings leaves together."""
        n_visits = min(2.0 ** min(len(self.points), 40), len(self.starts))
        cost = n_visits * self.visit_cost() + 50 * k
        return split(
            n_queries,
            cost,
            at_least=min(n_queries // 8 + 1, 2**14),
            at_most=2**19 // (k + 8) + 1,
        )

    def search(self, queries: Rows, found: Collector) -> int:
        """Offer each query every point that `found` might keep. Count the leaves visited."""
        queries = as_dense(queries)
        order = _tree_order(self, queries)
        scratch = _Scratch(
            np.empty((_MOST_STEPS, FAN)),
            *np.empty((2, 1, len(self.points))),
        )
        done = n_visits = 0
        # What a query costs depends on the data, so calls stop after so much work.
        while done < len(order):
            checkpoint()
            n_done, n_visited = _search(self, queries, order[done:], scratch, found)
            done, n_visits = done + n_done, n_visits + n_visited
        return n_visits


class _Scratch(NamedTuple):
    box_totals: np.ndarray  # of the boxes still to visit, at each step down
    query: np.ndarray
    point: np.ndarray


@kernel
def _locate(tree: KdTree, queries: np.ndarray, out: np.ndarray) -> None:
    """Set `out` to each query's node at the deepest level that uint16 can number."""
    first_node = simd.minimum(len(tree.starts) - 1, 2**16)
    for query in range(len(queries)):
        node = 1
        while node < first_node:
            value = queries[query, np.uintp(tree.features[node])]
            node = 2 * node + (value >= tree.thresholds[node])
        out[query] = node - first_node


def _tree_order(tree: KdTree, queries: np.ndarray) -> np.ndarray:
    if len(queries) < 256:
        return np.arange(len(queries))
    nodes = np.empty(len(queries), np.uint16)
    _locate(tree, queries, nodes)
    return nodes.argsort(kind="stable")


@inline
def _box_totals(tree: KdTree, query: np.ndarray, group: int) -> Vector:
    totals = zeros = simd.broadcast(0.0, FAN)
    for j in range(query.shape[1]):
        low = simd.convert(simd.load(tree.boxes, (group, j, _LOW, 0), FAN), np.float64)
        high = simd.convert(
            simd.load(tree.boxes, (group, j, _HIGH, 0), FAN), np.float64
        )
        nearest = simd.minimum(simd.maximum(low, query[0, j]), high)
        totals = merge(
            tree.metric, totals, step(tree.metric, zeros, nearest, query[0, j])
        )
    return simd.minimum(totals, _FAR)


@inline
def _point_totals(tree: KdTree, query: np.ndarray, first: int) -> Vector:
    totals = zeros = simd.broadcast(0.0, LEAF_LANES)
    for j in range(query.shape[1]):
        values = simd.convert(
            simd.load(tree.points, (j, first), LEAF_LANES), np.float64
        )
        totals = merge(
            tree.metric, totals, step(tree.metric, zeros, values, query[0, j])
        )
    return simd.minimum(totals, _FAR)


@generic
def _settle(
    totals: ExactTotals, tree: KdTree, at: int, total: float, scratch: _Scratch
) -> float:
    """Return the exact distance of the query from point `at`, given their total."""
    return root(tree.metric, total)


@_settle.register
def _settle_anew(
    totals: RoughTotals, tree: KdTree, at: int, total: float, scratch: _Scratch
) -> float:
    for j in range(len(tree.points)):
        scratch.point[0, j] = tree.points[j, at]
    return distance(tree.metric, scratch.query, 0, scratch.point, 0)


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
def _visit_leaf(
    tree: KdTree, leaf: int, q: int, limit: float, scratch: _Scratch, found: Collector
) -> float:
    """Offer the leaf's points within `limit`, and return the new limit."""
    first, stop = tree.starts[leaf], tree.starts[leaf + 1]
    while first < stop:
        totals = _point_totals(tree, scratch.query, first)
        lanes = simd.load(_LANE_NUMBERS, 0, LEAF_LANES)
        totals = simd.where(lanes < stop - first, totals, np.inf)
        # Nearest first, so that few points are kept only to be dropped again.
        while simd.bits(totals <= limit):
            nearest = simd.lane_min(totals)
            lane = simd.lowest_bit(simd.bits(totals <= nearest))
            totals = simd.where(lanes != lane, totals, np.inf)
            at = simd.natural(first + lane)
            exact = _settle(tree.totals, tree, at, nearest, scratch)
            farthest = offer(found, q, exact, tree.ids[at])
            limit = simd.minimum(reach(tree.metric, farthest), _FAR)
        first += LEAF_LANES
    return limit


@kernel
def _search(
    tree: KdTree,
    queries: np.ndarray,
    order: np.ndarray,
    scratch: _Scratch,
    found: Collector,
) -> tuple[int, int]:
    """Search for some of the queries `order`. Return how many, and the leaves visited."""
    n_leaves = n_top = len(tree.starts) - 1
    while n_top >= FAN:
        n_top //= FAN
    n_done = n_visits = 0
    while n_done < len(order) and n_visits * queries.shape[1] < 2**20:
        q = simd.natural(order[n_done])
        n_done += 1
        for j in range(queries.shape[1]):
            scratch.query[0, j] = queries[q, j]
        limit = simd.minimum(reach(tree.metric, bound(found, q)[0]), _FAR)
        # Of the three levels in group 0, only one is a whole number of steps from leaves.
        group = depth = 0
        simd.store(scratch.box_totals, (0, 0), simd.broadcast(np.inf, FAN))
        top = _box_totals(tree, scratch.query, 0)
        for node in range(n_top, 2 * n_top):
            scratch.box_totals[0, node] = simd.lane(top, node)
        while depth >= 0:
            boxes = simd.load(scratch.box_totals, (depth, 0), FAN)
            nearest = simd.lane_min(boxes)
            if nearest > limit:
                depth, group = depth - 1, simd.natural(group) // FAN
                continue
            node = _next_box(tree, boxes, nearest, group)
            scratch.box_totals[depth, node % FAN] = np.inf
            farthest, its_index = bound(found, q)
            is_tied = _least_distance(tree.totals, tree.metric, nearest) >= farthest
            if is_tied and tree.least_ids[node] > its_index:
                continue
            if node < n_leaves:
                depth, group = depth + 1, node
                simd.store(
                    scratch.box_totals,
                    (depth, 0),
                    _box_totals(tree, scratch.query, node),
                )
            else:
                limit = _visit_leaf(tree, node - n_leaves, q, limit, scratch, found)
                n_visits += 1
    return n_done, n_visits
