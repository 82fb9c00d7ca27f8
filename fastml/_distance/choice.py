"""Choosing between a k-d tree and brute force, from the data and never from a clock."""

import numpy as np

from .._core import simd
from .._core.inputs import Matrix
from .._core.memory import frozen
from .._core.rows import Csr, Rows
from .._core.schema import Schema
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
# Costs are those of 64-byte registers. Narrower ones slow brute force more than a tree.
_NARROWNESS = (64 / simd.REGISTER_BYTES) ** 0.5
# From this width a tree seldom wins, and the trial can take longer than the copy of the rows.
_DEFERRED_FEATURES = 16


def _stride(n_rows: int) -> int:
    return max(min(_PROBE_SHARE, n_rows // _FEWEST_PROBED_ROWS), n_rows // 2**15) | 1


def _beats_brute_force(tree: KdTree, rows: np.ndarray, k: int) -> bool:
    """Judge by how much of a small tree, over a sample of the rows, a query visits."""
    k, stride, n_sampled = min(k, 64), _stride(len(rows)), tree.shape[0]
    queries = frozen(rows[1 :: n_sampled // _PROBE_QUERIES * stride].copy())
    effort = tree.search(queries, Nearest.into(Found.empty(len(queries), k), 1))
    n_leaves, n_points = (count / len(queries) for count in effort)
    # Work grows in step with a tree that is searched in full, and not at all with one
    # that is barely touched.
    leaf_growth = stride ** ((n_leaves / (len(tree.starts) - 1)) ** 0.55)
    point_growth = stride ** ((n_points / n_sampled) ** 0.55)
    tree_cost = tree.cost(n_leaves * leaf_growth, n_points * point_growth)
    return tree_cost < _NARROWNESS * BruteIndex(tree.metric, rows).query_cost(k)


def _is_worth_a_trial(rows: Rows) -> bool:
    return rows.shape[0] >= _FEWEST_PROBED_ROWS and rows.shape[1] <= MOST_TREE_FEATURES


def _tree_if_faster(metric: Metric, rows: np.ndarray, k: int, n_jobs: int | None) -> KdTree | None:
    if rows.shape[1] <= _ALWAYS_TREE_FEATURES:
        return build_tree(metric, rows, n_jobs)
    if not _is_worth_a_trial(rows):
        return None
    trial = build_tree(metric, rows[:: _stride(len(rows))], n_jobs=1)
    if not _beats_brute_force(trial, rows, k):
        return None
    return trial if trial.shape == rows.shape else build_tree(metric, rows, n_jobs)


def _can_prune(metric: Metric, rows: Rows) -> bool:
    return not isinstance(rows, Csr) and not isinstance(metric, Cosine | Hamming)


def build_index(
    metric: Metric, data: Matrix, algorithm: str, k: int, n_jobs: int | None
) -> BruteIndex | KdTree:
    """Return an index with a copy of the rows, unless they are mapped. `algorithm` is a hint."""
    if is_mapped(rows := data.rows):
        return BruteIndex(metric, rows)
    if _can_prune(metric, rows) and algorithm != "brute":
        if algorithm != "auto":
            return build_tree(metric, rows, n_jobs)
        if tree := _tree_if_faster(metric, rows, k, n_jobs):
            return tree
    return BruteIndex(metric, data.own_rows(n_jobs))


class Deferred:
    """Rows whose index is chosen at the first query. Threads that race make equal ones."""

    def __init__(self, metric: Metric, rows: np.ndarray, k: int) -> None:
        self.shape, self._k = rows.shape, k
        self._state: tuple[BruteIndex | KdTree, bool] = BruteIndex(metric, rows), False

    @staticmethod
    def suits(metric: Metric, rows: Rows) -> bool:
        """Tell whether "auto" needs a trial that is worth putting off."""
        is_put_off = rows.shape[1] >= _DEFERRED_FEATURES and _is_worth_a_trial(rows)
        return is_put_off and _can_prune(metric, rows) and not is_mapped(rows)

    def chosen(self, n_jobs: int | None) -> BruteIndex | KdTree:
        """Return the index."""
        index, is_chosen = self._state
        if not is_chosen:
            data = Matrix(index.training_rows(), Schema(self.shape[1]), False)
            index = build_index(index.metric, data, "auto", self._k, n_jobs)
            self._state = index, True
        return index
