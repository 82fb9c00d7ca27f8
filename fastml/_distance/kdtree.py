"""The k-d tree as an index: its arrays, and how queries are fed to its kernels."""

from typing import NamedTuple

import numpy as np

from .._core.blocks import split
from .._core.memory import frozen
from .._core.rows import Rows, as_dense
from .._core.threads import checkpoint
from .collectors import Collector
from .kdsearch import LEAF_LANES, ExactTotals, RoughTotals, Scratch, locate, search_some
from .metrics import Metric, step_cost


class Effort(NamedTuple):
    """What a search did."""

    n_leaves: int
    n_points: int


class KdTree(NamedTuple):
    """Points in leaf order, a row for each feature, and a tight box for each node."""

    metric: Metric
    totals: ExactTotals | RoughTotals
    columns: np.ndarray  # the features in `points`, then those in `totals.rest`
    points: np.ndarray  # has LEAF_LANES spare points, so that the last leaf loads whole
    ids: np.ndarray  # each point's index in the training rows
    starts: np.ndarray  # each leaf's first point, and the number of points
    features: np.ndarray
    thresholds: np.ndarray
    boxes: np.ndarray
    least_ids: np.ndarray
    largest_leaf: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.ids), len(self.columns)

    def training_rows(self) -> Rows:
        """Return the indexed rows in their first order."""
        rows = np.empty(self.shape, self.points.dtype)
        for column, values in zip(self.columns, self.points, strict=False):
            rows[self.ids, column] = values[: len(self.ids)]
        if isinstance(self.totals, RoughTotals):
            rows[:, self.columns[len(self.points) :]] = self.totals.rest
        return frozen(rows)

    def cost(self, n_leaves: float, n_points: float) -> float:
        """Return rough nanoseconds to visit so many leaves, and offer so many points."""
        leaf_size = len(self.ids) / (len(self.starts) - 1) + LEAF_LANES / 2
        leaf_cost = 25 + 1.3 * leaf_size * len(self.points) * step_cost(self.metric)
        is_rough = isinstance(self.totals, RoughTotals)
        return n_leaves * leaf_cost + n_points * (20 + is_rough * (30 + len(self.columns)))

    def query_cost(self, k: int) -> float:
        """Return rough nanoseconds for one query."""
        return self.cost(min(2 ** len(self.points), len(self.starts)), 2 * k)

    def blocks(self, n_queries: int, k: int) -> list[slice]:
        """Return blocks of queries: large, so that their leaves overlap when sorted."""
        cost = self.query_cost(k)
        at_least = min(n_queries // 16 + 1, 2**14)
        return split(n_queries, cost, at_least=at_least, at_most=2**19 // (k + 8) + 1)

    def search(self, queries: Rows, found: Collector) -> Effort:
        """Offer each query every point that `found` might keep."""
        queries = as_dense(queries)
        homes = np.empty(len(queries), np.intp)
        locate(self, queries, homes)
        # NumPy sorts 16-bit keys by radix.
        spare_bits = max(len(self.starts).bit_length() - 16, 0)
        order = (homes >> spare_bits).astype(np.uint16).argsort(kind="stable")
        scratch = Scratch.for_tree(self)
        while len(order):
            checkpoint()
            order = order[search_some(self, queries, homes, order, scratch, found) :]
        return Effort(*scratch.effort.tolist())
