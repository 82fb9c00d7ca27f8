"""Choosing between a k-d tree and brute force, from the data and never from a clock."""

import numpy as np

from .._core.inputs import Matrix
from .._core.memory import frozen
from .._core.rows import Csr
from .._core.storage import is_mapped
from .brute import BruteIndex
from .collectors import Found, Nearest
from .kdbuild import build_tree
from .kdtree import KdTree
from .metrics import Cosine, Hamming, Metric

_ALWAYS_TREE_FEATURES = 7
MOST_TREE_FEATURES = 64
_FEWEST_PROBED_ROWS = 2048
_PROBE_SHARE = 32
_PROBE_QUERIES = 16


def _tree_is_faster(metric: Metric, rows: np.ndarray, k: int) -> bool:
    """Judge by how much of a small tree, over a sample of the rows, a query visits."""
    n_rows, n_features = rows.shape
    if n_features <= _ALWAYS_TREE_FEATURES:
        return True
    if n_features > MOST_TREE_FEATURES or n_rows < _FEWEST_PROBED_ROWS:
        return False
    k = min(k, 64)
    stride = max(min(_PROBE_SHARE, n_rows // _FEWEST_PROBED_ROWS), n_rows // 2**15) | 1
    sample = rows[::stride]
    tree = build_tree(metric, sample, n_jobs=1)
    queries = frozen(rows[1 :: len(sample) // _PROBE_QUERIES * stride].copy())
    effort = tree.search(queries, Nearest.into(Found.empty(len(queries), k), 1))
    n_leaves, n_points = (count / len(queries) for count in effort)
    # Work grows in step with a tree that is searched in full, and not at all with one
    # that is barely touched.
    leaf_growth = stride ** ((n_leaves / (len(tree.starts) - 1)) ** 0.55)
    point_growth = stride ** ((n_points / len(sample)) ** 0.55)
    tree_cost = tree.cost(n_leaves * leaf_growth, n_points * point_growth)
    return tree_cost < BruteIndex(metric, rows).query_cost(k)


def build_index(
    metric: Metric, data: Matrix, algorithm: str, k: int, n_jobs: int | None
) -> BruteIndex | KdTree:
    """Return an index with a copy of the rows, unless they are mapped. `algorithm` is a hint."""
    if is_mapped(rows := data.rows):
        return BruteIndex(metric, rows)
    can_prune = not isinstance(rows, Csr) and not isinstance(metric, Cosine | Hamming)
    if (
        can_prune
        and algorithm != "brute"
        and (algorithm != "auto" or _tree_is_faster(metric, rows, k))
    ):
        return build_tree(metric, rows, n_jobs)
    return BruteIndex(metric, data.own_rows(n_jobs))
