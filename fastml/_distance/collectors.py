"""What a search keeps: each query's k nearest rows, or all rows within its radius.

Query q of a block is never offered row `q + own_offset`, which leaves a point out of
its own neighbours even when it has duplicates.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._core import simd
from .._core.jit import generic, inline, kernel
from .._core.memory import aligned_zeros

NOBODY = np.iinfo(np.intp).max
NO_OWN_ROW = -NOBODY
_LANES = simd.REGISTER_BYTES // 8
# Up to here, shifting a sorted list by vectors is faster than sifting a heap.
_LONGEST_LIST = 32 * _LANES


class Nearest(NamedTuple):
    """Each query's best `k` so far, farthest first: a sorted list, or a heap if long.

    Past `k`, a list is filled to whole vectors with minus infinity.
    """

    distances: np.ndarray
    indices: np.ndarray
    k: int
    own_offset: int

    @staticmethod
    def empty(n_queries: int, k: int, own_offset: int = NO_OWN_ROW) -> "Nearest":
        """Return room for `k` neighbours of each query."""
        width = -(-k // _LANES) * _LANES
        distances, indices = aligned_zeros((2, n_queries, width), np.float64)
        distances[:, :k], distances[:, k:] = np.inf, -np.inf
        indices.view(np.intp).fill(NOBODY)
        return Nearest(distances, indices.view(np.intp), k, own_offset)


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
def _precedes(distance: float, index: int, other: Any, other_index: Any) -> Any:
    return (distance < other) | ((distance <= other) & (index < other_index))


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


@inline
def _insert(found: Nearest, query: int, distance: float, index: int) -> None:
    """Drop the first of a list, and slide those farther than the new row into its place."""
    at, last = 0, found.indices.shape[1] - _LANES
    while True:
        distances = simd.load(found.distances, (query, at), _LANES)
        indices = simd.load(found.indices, (query, at), _LANES)
        following = simd.natural(at + _LANES if at < last else at)
        next_distance = found.distances[query, following] if at < last else -np.inf
        next_index = found.indices[query, following]
        slid_distances = simd.slide(distances, next_distance)
        slid_indices = simd.slide(indices, next_index)
        if not _precedes(distance, index, next_distance, next_index):
            break
        simd.store(found.distances, (query, at), slid_distances)
        simd.store(found.indices, (query, at), slid_indices)
        at += _LANES
    slides = _precedes(distance, index, slid_distances, slid_indices)
    is_replaced = _precedes(distance, index, distances, indices)
    distances = simd.where(is_replaced, distance, distances)
    indices = simd.where(is_replaced, index, indices)
    simd.store(
        found.distances, (query, at), simd.where(slides, slid_distances, distances)
    )
    simd.store(found.indices, (query, at), simd.where(slides, slid_indices, indices))


@generic
def _keep(found: Nearest, query: int, distance: float, index: int) -> None:
    if found.k <= _LONGEST_LIST:
        _insert(found, query, distance, index)
    else:
        _replace_farthest(found, query, found.k, distance, index)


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
def drain(found: Nearest, distances: np.ndarray, indices: np.ndarray) -> None:
    """Write out each query's neighbours by distance, then by index."""
    for query in range(len(indices)):
        for last in range(found.k - 1, -1, -1):
            at = found.k - 1 - last if found.k <= _LONGEST_LIST else 0
            distances[query, last] = found.distances[query, at]
            indices[query, last] = found.indices[query, at]
            if found.k > _LONGEST_LIST:
                distance, index = (
                    found.distances[query, last],
                    found.indices[query, last],
                )
                _replace_farthest(found, query, last, distance, index)
