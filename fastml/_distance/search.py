"""Nearest-neighbour and radius queries on any index, a block of queries at a time."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._core.blocks import map_blocks
from .._core.memory import frozen, require_memory
from .._core.rows import Rows, row_window, take
from .brute import BruteIndex
from .collectors import NO_OWN_ROW, NOBODY, Found, Nearest, Within
from .kdtree import KdTree
from .precomputed import PrecomputedIndex

Index: TypeAlias = BruteIndex | KdTree | PrecomputedIndex

_CENSUS_QUERIES = 64
# Bytes for each neighbour: its index and distance, in its block and in the result.
_NEIGHBOR_BYTES = 32


def own_offset(block: slice, is_training: bool) -> int:
    """Return what makes the training rows of a block skip themselves."""
    return block.start if is_training else NO_OWN_ROW


def _search_whole(index: Index, queries: Rows, own: int, out: Found) -> None:
    n_slots = queries.shape[0] if isinstance(index, BruteIndex) else 1
    found = Nearest.into(out, n_slots, own)
    index.search(queries, found)
    if isinstance(index, PrecomputedIndex) and (out.indices == NOBODY).any():
        raise ValueError(
            f"{found.k} neighbors per sample are required, but the precomputed graph "
            "stores fewer for some. Lower n_neighbors, or store more distances."
        )


def _search_shards(
    index: BruteIndex, shards: list[slice], queries: Rows, own: int, out: Found
) -> None:
    def search_shard(rows: slice) -> Found:
        part = Found.empty(*out.indices.shape)
        shard = BruteIndex(index.metric, row_window(index.rows, rows))
        _search_whole(shard, queries, max(own - rows.start, NO_OWN_ROW), part)
        return Found(part.distances, part.indices + rows.start)

    parts = map_blocks(search_shard, shards, len(shards))
    distances, indices = map(np.hstack, zip(*parts, strict=True))
    order = distances.argsort(kind="stable")[:, : out.indices.shape[1]]
    out.distances[:] = np.take_along_axis(distances, order, axis=1)
    out.indices[:] = np.take_along_axis(indices, order, axis=1)


def search_block(index: Index, queries: Rows, own: int, n_jobs: int | None, out: Found) -> None:
    """Fill `out` with the neighbours of one of `index.blocks` of queries."""
    if isinstance(index, BruteIndex):
        shards = index.shards(queries.shape[0], out.indices.shape[1], n_jobs)
        if len(shards) > 1:
            return _search_shards(index, shards, queries, own, out)
    return _search_whole(index, queries, own, out)


def nearest(index: Index, queries: Rows, k: int, is_training: bool, n_jobs: int | None) -> Found:
    """Return the distances and indices of each query's `k` nearest rows."""
    n_queries = queries.shape[0]
    advice = "Lower n_neighbors, or pass fewer queries at a time."
    require_memory(16 * n_queries * k, "The neighbors", advice)
    out = Found.empty(n_queries, k)

    def fill(block: slice) -> None:
        part = Found(out.distances[block], out.indices[block])
        own = own_offset(block, is_training)
        search_block(index, row_window(queries, block), own, n_jobs, part)

    map_blocks(fill, index.blocks(n_queries, k), n_jobs)
    return out


class Neighborhoods(NamedTuple):
    """Query q has the neighbours at `starts[q]:starts[q + 1]`."""

    distances: np.ndarray
    indices: np.ndarray
    starts: np.ndarray


def _require_room(n_neighbors: float) -> None:
    advice = "Lower radius, or pass fewer queries at a time."
    require_memory(_NEIGHBOR_BYTES * n_neighbors, "The neighbors", advice)


def _collect(index: Index, queries: Rows, radii: np.ndarray, room: int, own: int) -> Within:
    slots = np.empty(room, np.intp), np.empty(room, np.intp), np.empty(room)
    found = Within(frozen(radii), *slots, np.zeros(1, np.intp), own)
    index.search(queries, found)
    return found


def _mean_neighbors(index: Index, queries: Rows, radii: np.ndarray) -> float:
    if len(radii) < 8 * _CENSUS_QUERIES:
        return min(index.shape[0], 256)
    picks = np.linspace(0, len(radii) - 1, _CENSUS_QUERIES).astype(np.intp)
    parts = [picks[block] for block in index.blocks(_CENSUS_QUERIES, 1)]
    census = (_collect(index, take(queries, p), radii[p], 0, NO_OWN_ROW) for p in parts)
    return sum(int(found.n_found[0]) for found in census) / _CENSUS_QUERIES


def _grouped(found: Within, n_rows: int, by_distance: bool) -> tuple[Any, Any, Any]:
    """Return the distances and indices, query by query, and each query's count."""
    count = found.n_found[0]
    queries, indices = found.queries[:count], found.indices[:count]
    distances = found.distances[:count]
    order = (queries * n_rows + indices).argsort()
    if by_distance:
        order = order[np.lexsort((distances[order], queries[order]))]
    counts = np.bincount(queries, minlength=len(found.radii))
    return distances[order], indices[order], counts


def within(
    index: Index,
    queries: Rows,
    radii: np.ndarray,
    is_training: bool,
    by_distance: bool,
    n_jobs: int | None,
) -> Neighborhoods:
    """Return the rows within each query's radius, by index or `by_distance`."""
    expected = _mean_neighbors(index, queries, radii)
    _require_room(expected * len(radii))
    counted: list[int] = []

    def gather(block: slice) -> tuple[Any, Any, Any]:
        part, own = row_window(queries, block), own_offset(block, is_training)
        room = int(2 * (expected + 8) * part.shape[0])
        found = _collect(index, part, radii[block], room, own)
        counted.append(count := int(found.n_found[0]))
        _require_room(sum(counted))
        if count > room:
            found = _collect(index, part, radii[block], count, own)
        return _grouped(found, index.shape[0], by_distance)

    blocks = index.blocks(len(radii), min(int(expected) + 1, index.shape[0]))
    distances, indices, counts = zip(*map_blocks(gather, blocks, n_jobs), strict=True)
    starts = np.concatenate([[0], *counts]).cumsum()
    return Neighborhoods(np.concatenate(distances), np.concatenate(indices), starts)
