"""Building a k-d tree on all threads: the top level by level, then whole subtrees."""

import math

import numpy as np

from .._core.blocks import map_blocks, split
from .._core.memory import aligned_zeros
from ._kdbuild import bound_nodes, split_nodes
from .exact import STREAMS
from .kdsearch import FAN, LEAF_LANES, ExactTotals, RoughTotals
from .kdtree import KdTree
from .metrics import Metric, Minkowski

_MOST_MEAN_LEAF = 96
# Subtrees of up to this many values are built in one call.
_SMALL_SUBTREE = 2**15
_LARGE_SUBTREE = 2**21


def _columns_by_spread(rows: np.ndarray) -> np.ndarray:
    """Return the features in the tree's order. It holds only the STREAMS widest."""
    if rows.shape[1] <= STREAMS:
        return np.arange(rows.shape[1])
    spreads = rows[:: len(rows) // 128 | 1].std(axis=0, dtype=np.float64)
    return (-spreads).argsort(kind="stable")


def _unsplit_tree(metric: Metric, rows: np.ndarray, depth: int, n_jobs: int | None) -> KdTree:
    (n_points, n_features), n_leaves = rows.shape, 2**depth
    columns, width = _columns_by_spread(rows), min(n_features, STREAMS)
    points = np.empty((width, n_points + LEAF_LANES), rows.dtype)
    points[:, n_points:] = 0
    rest = np.empty((n_points, n_features - width), rows.dtype)
    ids = np.empty(n_points, np.int64)

    def fill(part: slice) -> None:
        block = rows[part] if width == n_features else rows[part].take(columns, axis=1)
        points[:, part], rest[part] = block[:, :width].T, block[:, width:]
        ids[part] = np.arange(part.start, part.stop)

    map_blocks(fill, split(n_points, n_features, at_most=2**16 // n_features + 16), n_jobs)
    starts = np.zeros(n_leaves + 1, np.int64)
    starts[-1] = n_points
    n_groups = max(2 * n_leaves // FAN, 1)
    is_exact = width == n_features and not isinstance(metric, Minkowski)
    return KdTree(
        metric,
        ExactTotals() if is_exact else RoughTotals(rest),
        columns,
        points,
        ids,
        starts,
        features=np.zeros(n_leaves, np.int64),
        thresholds=np.zeros(n_leaves, rows.dtype),
        boxes=aligned_zeros((n_groups, width, 2, FAN), rows.dtype),
        least_ids=np.empty(n_groups * FAN, np.int64),
        largest_leaf=n_points,
    )


def build_tree(metric: Metric, rows: np.ndarray, n_jobs: int | None) -> KdTree:
    """Return a tree over a copy of dense `rows`."""
    depth = max(math.ceil(math.log2(len(rows) / _MOST_MEAN_LEAF)), 0)
    tree = _unsplit_tree(metric, rows, depth, n_jobs)
    splits = (tree.points, tree.ids, tree.starts, tree.features, tree.thresholds)
    boxes = (tree.points, tree.ids, tree.starts, tree.boxes, tree.least_ids)
    size = tree.points.size
    n_subtrees = max(min(size / _SMALL_SUBTREE, 16), size / _LARGE_SUBTREE, 1)
    top_depth = min(int(math.log2(n_subtrees)), depth)

    def finish_subtree(node: int) -> None:
        split_nodes(*splits, node, depth - top_depth)
        bound_nodes(*boxes, node, depth - top_depth + 1)

    for level in range(top_depth):
        nodes = range(2**level, 2 ** (level + 1))
        map_blocks(lambda node: split_nodes(*splits, node, 1), nodes, n_jobs)
    map_blocks(finish_subtree, range(2**top_depth, 2 ** (top_depth + 1)), n_jobs)
    bound_nodes(*boxes, 1, top_depth)
    return tree._replace(largest_leaf=int((tree.starts[1:] - tree.starts[:-1]).max()))
