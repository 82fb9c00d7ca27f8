"""Estimating a bandwidth, from how far each row must look to find a share of the others."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._core.blocks import map_blocks
from .._core.distinct import distinct_rows
from .._core.estimator import check_seed
from .._core.inputs import read_matrix
from .._core.memory import frozen
from .._core.parameters import check_fraction, check_integer, check_jobs
from .._core.rows import dense_only
from .._core.targets import read_weights
from .._core.threads import checkpoint
from .._distance.metrics import SLACK, Euclidean, SquaredEuclidean
from .._distance.pairwise import pairwise

_FEW_QUERIES = 32
_BLOCK_VALUES = 2**18
_TASKS = 16


class _Search(NamedTuple):
    """Queries that each want the nearest of `points` at which their weight reaches `wanted`."""

    queries: np.ndarray
    points: np.ndarray
    # None is 1 for each.
    weights: np.ndarray | None
    wanted: float

    def select(self, totals: np.ndarray) -> np.ndarray:
        """Return the answer of each row of totals, which it may reorder."""
        if self.weights is None:
            totals.partition(place := int(self.wanted) - 1, axis=1)
            return totals[:, place]
        order = totals.argsort(axis=1)
        places = (self.weights[order].cumsum(axis=1)[:, :-1] < self.wanted).sum(axis=1)
        return totals[np.arange(len(totals)), order[np.arange(len(totals)), places]]

    def narrowed(self) -> "_Search":
        """Drop the points that are too near, or too far, to be any query's answer."""
        centre = frozen(self.queries.mean(axis=0, keepdims=True))
        lengths, own = (
            pairwise(Euclidean(), rows, centre, 1).T for rows in (self.points, self.queries)
        )
        radius = self.select(lengths.copy())[0]
        # Moving from the centre to a query changes each distance by at most `own`.
        margin = 2 * own.max() + SLACK * radius
        is_inside, kept = lengths[0] < radius - margin, np.abs(lengths[0] - radius) <= margin
        if self.weights is None:
            return self._replace(
                points=frozen(self.points[kept]), wanted=self.wanted - is_inside.sum()
            )
        wanted = self.wanted - self.weights[is_inside].sum()
        return _Search(self.queries, frozen(self.points[kept]), self.weights[kept], wanted)

    def answers(self) -> Iterator[np.ndarray]:
        """Yield the squared distances of the queries, which are in the order of `_arrange`."""
        checkpoint()
        n_queries, search = len(self.queries), self
        if n_queries > _FEW_QUERIES // 2 and n_queries * len(self.points) > _BLOCK_VALUES // 4:
            search = self.narrowed()
            # Where nothing is dropped, smaller groups would seldom repay their passes.
            if n_queries > (_FEW_QUERIES if len(search.points) < 0.9 * len(self.points) else 512):
                for half in np.array_split(self.queries, 2):
                    yield from search._replace(queries=half).answers()
                return
        size = max(_BLOCK_VALUES // len(search.points), _FEW_QUERIES // 4)
        for start in range(0, n_queries, size):
            checkpoint()
            some = self.queries[start : start + size]
            yield search.select(pairwise(SquaredEuclidean(), some, search.points, 1)).copy()


def _arrange(points: np.ndarray, order: np.ndarray) -> None:
    """Reorder numbers of points so that each half, and each half of that, lies close together."""
    if len(order) > _FEW_QUERIES:
        own, middle = points[order], (len(order) + 1) // 2
        order[:] = order[
            own[:, np.ptp(own[:: len(own) // 64 + 1], axis=0).argmax()].argpartition(middle)
        ]
        _arrange(points, order[:middle])
        _arrange(points, order[middle:])


def mean_reach(points: np.ndarray, weights: np.ndarray, quantile: float, n_jobs: Any) -> float:
    """Return the mean distance within which distinct `points` find a share of the weight."""
    total, order = weights.sum(), np.arange(len(points))
    are_counts = (weights == np.rint(weights)).all()
    wanted = max(int(total * quantile), 1) if are_counts else total * quantile * (1 - SLACK)
    _arrange(points, order)
    search = _Search(points, points, weights, wanted)
    if are_counts and total <= 8 * len(points):
        # Selecting among repeats is quicker than sorting by weight.
        search = _Search(points, frozen(points.repeat(weights.astype(int), axis=0)), None, wanted)
    parts = [order]
    while len(parts) < _TASKS and len(parts[0]) > 8 * _FEW_QUERIES:
        parts = [half for part in parts for half in np.array_split(part, 2)]

    def work(part: np.ndarray) -> float:
        totals = np.concatenate(list(search._replace(queries=frozen(points[part])).answers()))
        return (np.sqrt(totals) * weights[part]).sum()

    return float(sum(map_blocks(work, parts, n_jobs)) / total)


class Distinct(NamedTuple):
    """The distinct rows as float64, with their total weights, and which of them each row is."""

    points: np.ndarray
    weights: np.ndarray
    numbers: np.ndarray

    @staticmethod
    def of(rows: np.ndarray, weights: np.ndarray) -> "Distinct":
        firsts, numbers = distinct_rows(rows)
        points = frozen(rows.take(firsts, axis=0).astype(np.float64, copy=False))
        return Distinct(points, np.bincount(numbers, weights), numbers)

    def counted(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the points that have any weight, and their weights."""
        if self.weights.all():
            return self.points, self.weights
        return frozen(self.points[self.weights > 0]), self.weights[self.weights > 0]


def estimate_bandwidth(
    X: Any,
    *,
    quantile: float = 0.3,
    n_samples: int | None = None,
    random_state: Any = 0,
    sample_weight: Any = None,
    n_jobs: int | None = None,
) -> float:
    """Return the mean distance within which a row finds a share of all rows, itself included.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_samples, n_features)
    quantile : float, default=0.3
        The share.
    n_samples : int, default=None
        How many rows to draw and use. Time grows with up to the square of that. None is all.
    random_state : int, RandomState or None, default=0
    sample_weight : array-like of shape (n_samples,), default=None
        How many times each row counts.
    n_jobs : int, default=None
        The number of threads. None is all cores.

    Returns
    -------
    bandwidth : float

    Examples
    --------
    >>> from fastml.cluster import estimate_bandwidth
    >>> estimate_bandwidth([[0], [1], [10], [13]], quantile=0.5)
    2.0
    """
    check_jobs(n_jobs)
    quantile, random = (
        check_fraction("quantile", quantile, positive=False),
        check_seed(random_state),
    )
    rows = dense_only(read_matrix(X, "X", n_jobs, sets_scale=True).rows, "mean shift")
    weights = read_weights(sample_weight, len(rows))
    if n_samples is not None:
        drawn = random.permutation(np.flatnonzero(weights))[
            : check_integer("n_samples", n_samples, 1)
        ]
        rows, weights = rows[drawn], weights[drawn]
    return mean_reach(*Distinct.of(rows, weights).counted(), quantile, n_jobs)
