"""What a search keeps: each query's k nearest rows, or all rows within its radius.

Query q of a block is never offered row `q + own_offset`, which leaves a point out of
its own neighbours even when it has duplicates.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from .._core.jit import generic, inline, kernel

NOBODY = np.iinfo(np.intp).max
NO_OWN_ROW = -NOBODY


class Nearest(NamedTuple):
    """A heap for each query, with its farthest neighbour first until it is sorted."""

    distances: np.ndarray
    indices: np.ndarray
    own_offset: int

    @staticmethod
    def empty(n_queries: int, k: int, own_offset: int = NO_OWN_ROW) -> "Nearest":
        """Return room for `k` neighbours of each query, to be `cleared` before use."""
        shape = (n_queries, k)
        return Nearest(np.empty(shape), np.empty(shape, np.intp), own_offset)

    def cleared(self) -> "Nearest":
        """Forget all neighbours, in place."""
        self.distances.fill(np.inf)
        self.indices.fill(NOBODY)
        return self


class Within(NamedTuple):
    """(query, index, distance) triples. `count` goes on when there is no more room."""

    radii: np.ndarray
    queries: np.ndarray
    indices: np.ndarray
    distances: np.ndarray
    count: np.ndarray
    own_offset: int


Collector: TypeAlias = Nearest | Within


@generic
def bound(found: Nearest, query: int) -> tuple[float, int]:
    """Return the (distance, index) that a row must come before, to be kept."""
    return found.distances[query, 0], found.indices[query, 0]


@bound.register
def _radius_bound(found: Within, query: int) -> tuple[float, int]:
    return found.radii[query], NOBODY


@inline
def _precedes(distance: float, index: int, other: float, other_index: int) -> bool:
    return (distance < other) | ((distance == other) & (index < other_index))


@inline
def _replace_farthest(
    found: Nearest, query: int, size: int, distance: float, index: int
) -> None:
    distances, indices = found.distances[query], found.indices[query]
    hole, child = np.uintp(0), np.uintp(1)
    while child < np.uintp(size):
        rival = child + np.uintp(child + np.uintp(1) < np.uintp(size))
        child += np.uintp(
            _precedes(
                distances[child], indices[child], distances[rival], indices[rival]
            )
        )
        if not _precedes(distance, index, distances[child], indices[child]):
            break
        distances[hole], indices[hole] = distances[child], indices[child]
        hole, child = child, child + child + np.uintp(1)
    distances[hole], indices[hole] = distance, index


@generic
def _keep(found: Nearest, query: int, distance: float, index: int) -> None:
    _replace_farthest(found, query, found.indices.shape[1], distance, index)


@_keep.register
def _append(found: Within, query: int, distance: float, index: int) -> None:
    at = found.count[0]
    found.count[0] = at + 1
    if at < len(found.indices):
        found.queries[at], found.indices[at], found.distances[at] = (
            query,
            index,
            distance,
        )


@inline
def offer(found: Collector, query: int, distance: float, index: int) -> float:
    """Keep row `index` if it belongs, and return the distance that now bounds rows."""
    farthest, its_index = bound(found, query)
    if (
        _precedes(distance, index, farthest, its_index)
        and index != query + found.own_offset
    ):
        _keep(found, query, distance, index)
    return bound(found, query)[0]


@kernel
def sort_nearest(found: Nearest) -> None:
    """Turn each heap into a list by distance, then by index."""
    for query in range(len(found.indices)):
        for last in range(found.indices.shape[1] - 1, 0, -1):
            distance, index = found.distances[query, last], found.indices[query, last]
            found.distances[query, last], found.indices[query, last] = bound(
                found, query
            )
            _replace_farthest(found, query, last, distance, index)
