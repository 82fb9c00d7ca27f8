"""Searching a k-d tree, eight boxes or a whole leaf in each vector.

The tree is binary and complete, but a search takes three levels at a step: the boxes of
node i's eight great-grandchildren are columns 8i to 8i + 7. Boxes and points are summed
in the order of `exact.distance`, and rounding is monotonic, so a box is never farther
than a point inside it.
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
from .collectors import Collector, bound, offer
from .exact import STREAMS, distance
from .metrics import Metric, Minkowski, merge, reach, root, step, step_cost

FAN = 8
LEAF_LANES = 32
# The largest total that a box or a limit can have, since infinity marks a visited box.
_FAR = float(np.finfo(np.float64).max)
_MOST_STEPS = 22


class KdTree(NamedTuple):
    """Points in leaf order, a row for each feature, and a column of boxes for each node."""

    metric: Metric
    points: np.ndarray  # (n_features, n_points + LEAF_LANES): a last leaf loads whole
    ids: np.ndarray  # each point's index in the training rows
    starts: np.ndarray  # each leaf's first point, and the number of points
    features: np.ndarray
    thresholds: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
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
        return 25 + 2 * LEAF_LANES * len(self.points) * step_cost(self.metric)

    def blocks(self, n_queries: int, k: int) -> list[slice]:
        """Return blocks of queries: large, so that sorting them brings leaves together."""
        n_visits = min(2.0 ** min(len(self.points), 40), len(self.starts))
        cost = n_visits * self.visit_cost() + 50 * k
        return split(n_queries, cost, at_least=min(n_queries // 8 + 1, 2**16))

    def search(self, queries: Rows, found: Collector) -> int:
        """Offer each query every point that `found` might keep. Count the leaves visited."""
        queries = as_dense(queries)
        order = _tree_order(self, queries)
        scratch = _Scratch(
            np.empty((_MOST_STEPS, FAN)),
            np.empty(LEAF_LANES),
            np.empty((1, len(self.points))),
        )
        done = n_visits = 0
        # What a query costs depends on the data, so calls stop after so much work.
        while done < len(order):
            checkpoint()
            n_done, n_visited = _search(self, queries, order[done:], scratch, found)
            done, n_visits = done + n_done, n_visits + n_visited
        return n_visits


class _Scratch(NamedTuple):
    boxes: np.ndarray  # the totals of the boxes still to visit, at each step down
    totals: np.ndarray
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
def _box_totals(tree: KdTree, query: np.ndarray, first: int) -> Vector:
    totals = zeros = simd.broadcast(0.0, FAN)
    for stream in range(simd.minimum(len(query), STREAMS)):
        partial = zeros
        for j in range(stream, len(query), STREAMS):
            low = simd.convert(simd.load(tree.lows, (j, first), FAN), np.float64)
            high = simd.convert(simd.load(tree.highs, (j, first), FAN), np.float64)
            nearest = simd.minimum(simd.maximum(low, query[j]), high)
            partial = step(tree.metric, partial, nearest, query[j])
        totals = merge(tree.metric, totals, partial)
    return simd.minimum(totals, _FAR)


@inline
def _point_totals(tree: KdTree, query: np.ndarray, first: int) -> Vector:
    totals = zeros = simd.broadcast(0.0, LEAF_LANES)
    for stream in range(simd.minimum(len(query), STREAMS)):
        partial = zeros
        for j in range(stream, len(query), STREAMS):
            values = simd.convert(
                simd.load(tree.points, (j, first), LEAF_LANES), np.float64
            )
            partial = step(tree.metric, partial, values, query[j])
        totals = merge(tree.metric, totals, partial)
    return simd.minimum(totals, _FAR)


@generic
def _settle(
    metric: Metric,
    total: float,
    tree: KdTree,
    at: int,
    queries: Rows,
    q: int,
    point: Any,
) -> float:
    """Return the exact distance of query `q` from point `at`, given their total."""
    return root(metric, total)


@_settle.register
def _settle_minkowski(
    metric: Minkowski,
    total: float,
    tree: KdTree,
    at: int,
    queries: Rows,
    q: int,
    point: Any,
) -> float:
    for j in range(len(tree.points)):
        point[0, j] = tree.points[j, at]
    return distance(metric, queries, q, point, 0)


@generic
def _least_distance(metric: Metric, total: float) -> float:
    """Return a distance that no point in a box with this total is nearer than."""
    return root(metric, total)


@_least_distance.register
def _least_minkowski(metric: Minkowski, total: float) -> float:
    return 0.0


@inline
def _next_box(tree: KdTree, boxes: Vector, nearest: float, first: int) -> int:
    """Return the nearest box; of several, the one with the lowest id, as it wins ties."""
    tied = simd.bits(boxes <= nearest)
    node = first + simd.lowest_bit(tied)
    while tied & (tied - 1):
        tied &= tied - 1
        rival = first + simd.lowest_bit(tied)
        if tree.least_ids[rival] < tree.least_ids[node]:
            node = rival
    return node


@inline
def _visit_leaf(
    tree: KdTree,
    leaf: int,
    queries: Rows,
    q: int,
    limit: float,
    scratch: _Scratch,
    found: Any,
) -> float:
    """Offer the leaf's points within `limit`, and return the new limit."""
    stop = tree.starts[leaf + 1]
    for first in range(tree.starts[leaf], stop, LEAF_LANES):
        totals = _point_totals(tree, queries[q], first)
        simd.store(scratch.totals, 0, totals)
        survivors = simd.low_bits(stop - first) & simd.bits(totals <= limit)
        while survivors:
            lane = simd.lowest_bit(survivors)
            at, total = first + lane, scratch.totals[lane]
            exact = _settle(tree.metric, total, tree, at, queries, q, scratch.point)
            farthest = offer(found, q, exact, tree.ids[at])
            limit = simd.minimum(reach(tree.metric, farthest), _FAR)
            survivors &= (survivors - 1) & simd.bits(totals <= limit)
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
    n_leaves = len(tree.starts) - 1
    n_top = n_leaves
    while n_top > FAN:
        n_top //= FAN
    n_done = n_visits = 0
    while n_done < len(order) and n_visits * queries.shape[1] < 2**20:
        q = order[n_done]
        n_done += 1
        limit = simd.minimum(reach(tree.metric, bound(found, q)[0]), _FAR)
        depth, first, is_new = 0, n_top, True
        while depth >= 0:
            if is_new:
                simd.store(
                    scratch.boxes, (depth, 0), _box_totals(tree, queries[q], first)
                )
                if depth == 0:
                    for unused in range(n_top, FAN):
                        scratch.boxes[0, unused] = np.inf
                is_new = False
            boxes = simd.load(scratch.boxes, (depth, 0), FAN)
            nearest = simd.lane_min(boxes)
            if nearest > limit:
                depth -= 1
                first = n_top if depth == 0 else first // FAN & -FAN
                continue
            node = _next_box(tree, boxes, nearest, first)
            scratch.boxes[depth, node - first] = np.inf
            farthest, its_index = bound(found, q)
            is_tied = _least_distance(tree.metric, nearest) >= farthest
            if is_tied and tree.least_ids[node] > its_index:
                continue
            if node < n_leaves:
                depth, first, is_new = depth + 1, FAN * node, True
            else:
                limit = _visit_leaf(
                    tree, node - n_leaves, queries, q, limit, scratch, found
                )
                n_visits += 1
    return n_done, n_visits
