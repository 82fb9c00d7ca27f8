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


class Found(NamedTuple):
    """Each query's nearest rows, by distance and then by index."""

    distances: np.ndarray
    indices: np.ndarray

    @staticmethod
    def empty(n_queries: int, k: int) -> "Found":
        return Found(np.empty((n_queries, k)), np.empty((n_queries, k), np.intp))


class Nearest(NamedTuple):
    """The best `k` so far, farthest first: a sorted list, or a heap if `k` is large.

    There is a slot for each query, or only one if a search finishes each query before
    the next. Past `k`, a slot is filled to whole vectors with minus infinity.
    """

    distances: np.ndarray
    indices: np.ndarray
    k: int
    own_offset: int
    out: Found

    @staticmethod
    def into(out: Found, n_slots: int, own_offset: int = NO_OWN_ROW) -> "Nearest":
        """Return a collector that writes finished queries to `out`."""
        k = out.indices.shape[1]
        shape = (2, n_slots, -(-k // _LANES) * _LANES)
        distances, indices = aligned_zeros(shape, np.float64)
        distances[:, :k], distances[:, k:] = np.inf, -np.inf
        indices.view(np.intp).fill(NOBODY)
        return Nearest(distances, indices.view(np.intp), k, own_offset, out)


class Within(NamedTuple):
    """(query, index, distance) triples. `n_found` goes on when there is no more room."""

    radii: np.ndarray
    queries: np.ndarray
    indices: np.ndarray
    distances: np.ndarray
    n_found: np.ndarray
    own_offset: int


Collector: TypeAlias = Nearest | Within


@generic
def bound(found: Nearest, query: int) -> tuple[float, int]:
    """Return the (distance, index) that a row must come before, to be kept."""
    slot = simd.natural(simd.minimum(query, len(found.indices) - 1))
    return found.distances[slot, 0], found.indices[slot, 0]


@bound.register
def _radius_bound(found: Within, query: int) -> tuple[float, int]:
    return found.radii[query], NOBODY


@generic
def quota(found: Nearest) -> int:
    """Return the most rows that a query keeps."""
    return found.k


@quota.register
def _no_quota(found: Within) -> int:
    return NOBODY


@inline
def _precedes(distance: Any, index: Any, other: Any, other_index: Any) -> Any:
    return (distance < other) | ((distance <= other) & (index < other_index))


@inline
def _replace_root(found: Nearest, slot: int, size: int, distance: float, index: int) -> None:
    """Drop the farthest row of a heap, and sift the new one down to its place."""
    distances, indices = found.distances[slot], found.indices[slot]
    hole = 0
    while 2 * hole + 1 < size:
        left = simd.natural(2 * hole + 1)
        right = left + (left + 1 < size)
        child = left + _precedes(distances[left], indices[left], distances[right], indices[right])
        if not _precedes(distance, index, distances[child], indices[child]):
            break
        distances[hole], indices[hole] = distances[child], indices[child]
        hole = child
    distances[hole], indices[hole] = distance, index


@inline
def _insert(found: Nearest, slot: int, distance: float, index: int) -> None:
    """Drop the first of a list, and slide down all that are farther than the new row."""
    at, last = 0, found.indices.shape[1] - _LANES
    while True:
        distances = simd.load(found.distances, (slot, at), _LANES)
        indices = simd.load(found.indices, (slot, at), _LANES)
        following = simd.natural(at + _LANES if at < last else at)
        next_distance = found.distances[slot, following] if at < last else -np.inf
        next_index = found.indices[slot, following]
        slid_distances = simd.slide(distances, next_distance)
        slid_indices = simd.slide(indices, next_index)
        if not _precedes(distance, index, next_distance, next_index):
            break
        simd.store(found.distances, (slot, at), slid_distances)
        simd.store(found.indices, (slot, at), slid_indices)
        at += _LANES
    slides = _precedes(distance, index, slid_distances, slid_indices)
    is_replaced = _precedes(distance, index, distances, indices)
    distances = simd.where(is_replaced, distance, distances)
    indices = simd.where(is_replaced, index, indices)
    simd.store(found.distances, (slot, at), simd.where(slides, slid_distances, distances))
    simd.store(found.indices, (slot, at), simd.where(slides, slid_indices, indices))


@generic
def _keep(found: Nearest, query: int, distance: float, index: int) -> None:
    slot = simd.natural(simd.minimum(query, len(found.indices) - 1))
    if found.k <= _LONGEST_LIST:
        _insert(found, slot, distance, index)
    else:
        _replace_root(found, slot, found.k, distance, index)


@_keep.register
def _append(found: Within, query: int, distance: float, index: int) -> None:
    at = found.n_found[0]
    found.n_found[0] = at + 1
    if at < len(found.indices):
        found.queries[at] = query
        found.distances[at], found.indices[at] = distance, index


@inline
def offer(found: Collector, query: int, distance: float, index: int) -> float:
    """Keep row `index` if it belongs, and return the distance that now bounds rows."""
    farthest, its_index = bound(found, query)
    is_other = index != query + found.own_offset
    if _precedes(distance, index, farthest, its_index) and is_other:
        _keep(found, query, distance, index)
    return bound(found, query)[0]


@generic
def _fill(found: Nearest, query: int, distances: np.ndarray, indices: np.ndarray) -> bool:
    """Put rows straight in their places if the query has none yet. Tell if it was so."""
    slot = simd.natural(simd.minimum(query, len(found.indices) - 1))
    if found.k > _LONGEST_LIST or found.indices[slot, found.k - 1] != NOBODY:
        return False
    for i in range(len(indices)):
        rank = 0
        for at in range(0, len(indices), _LANES):
            others = simd.load_within(distances, at, _LANES)
            other_indices = simd.load_within(indices, at, _LANES)
            are_nearer = _precedes(others, other_indices, distances[i], indices[i])
            rank += simd.count_bits(simd.bits(are_nearer) & simd.low_bits(len(indices) - at))
        if rank < found.k:
            place = simd.natural(found.k - 1 - rank)
            found.distances[slot, place], found.indices[slot, place] = (distances[i], indices[i])
    return True


@_fill.register
def _never_fill(found: Within, query: int, distances: np.ndarray, indices: np.ndarray) -> bool:
    return False


@inline
def offer_all(found: Collector, query: int, distances: np.ndarray, indices: np.ndarray) -> None:
    """Offer a leaf's worth of rows, none of them the query's own."""
    if len(indices) < 3 or not _fill(found, query, distances, indices):
        for i in range(len(indices)):
            offer(found, query, distances[i], indices[i])


@generic
def finish(found: Nearest, query: int) -> None:
    """Write out a query's neighbours, and empty its slot."""
    slot = simd.natural(simd.minimum(query, len(found.indices) - 1))
    for taken in range(found.k):
        rank = simd.natural(found.k - 1 - taken)
        farthest, freed = (taken, taken) if found.k <= _LONGEST_LIST else (0, rank)
        found.out.distances[query, rank] = found.distances[slot, farthest]
        found.out.indices[query, rank] = found.indices[slot, farthest]
        if found.k > _LONGEST_LIST:
            _replace_root(found, slot, rank, found.distances[slot, rank], found.indices[slot, rank])
        found.distances[slot, freed], found.indices[slot, freed] = np.inf, NOBODY


@finish.register
def _finish_within(found: Within, query: int) -> None:
    pass


@kernel
def finish_all(found: Collector, n_queries: int) -> None:
    """Finish the queries of a search that kept them all open."""
    for query in range(n_queries):
        finish(found, query)
