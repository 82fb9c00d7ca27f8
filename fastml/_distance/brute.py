"""Brute-force search: queries in the lanes of panels, references streaming past.

References are read where they lie, a cache-sized chunk at a time, so the index holds
nothing but the rows themselves.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.blocks import in_steps, split
from .._core.jit import inline, kernel
from .._core.rows import Csr, Rows, as_dense, as_sparse, row_width, row_window
from .._core.storage import Stored
from .._core.threads import checkpoint, thread_count
from .collectors import Collector, bound, finish_all, offer
from .exact import distance, pair_cost
from .metrics import Metric, reach, step_cost
from .screens import limit, load_chunk, make_screen, score, score_lines, uses_lattice
from .tiles import FLOAT_LANES, STRIP_ROWS, WORD_LANES

# Features in a chunk of references: as codes, a quarter of the second-level cache.
_CHUNK_FEATURES = 2**17
# Queries that share the encoding of each chunk.
_BLOCK_QUERIES = 2048
# The most that their codes, panels and lists of neighbours may take.
_BLOCK_BYTES = 2**23
# Nanoseconds of set-up that a screen must earn back.
_SCREEN_COST = 30_000
# Threads share the references, not the queries, given few queries and this many features
# in all, and this many rows for each neighbour.
_SHARD_QUERIES, _SHARD_FEATURES, _SHARD_ROWS = 256, 2**20, 512
_GOLDEN = 0.6180339887


@inline
def _scattered(count: int) -> tuple[int, int]:
    """Return a period and a stride that visit 0..count out of order.

    On sorted data, rows met in order would each be nearer than all before them.
    """
    period = 1
    while period < count:
        period *= 2
    return period, int(period * _GOLDEN) | 1


@kernel
def _sift(
    screen: Any,
    metric: Metric,
    queries: Rows,
    chunk: Rows,
    first_index: int,
    scores: np.ndarray,
    limits: np.ndarray,
    found: Collector,
) -> None:
    """Offer each query those rows of `chunk` that the screen cannot rule out."""
    lanes, n_rows = len(limits), chunk.shape[0]
    period, stride = _scattered((n_rows + STRIP_ROWS - 1) // STRIP_ROWS)
    for first in range(0, queries.shape[0], lanes):
        n_used = simd.minimum(queries.shape[0] - first, lanes)
        for lane in range(n_used):
            farthest = bound(found, first + lane)[0]
            limits[lane] = limit(screen, first + lane, reach(metric, farthest))
        for turn in range(period):
            start = (turn * stride & (period - 1)) * STRIP_ROWS
            stop = simd.minimum(start + STRIP_ROWS, n_rows)
            score(screen, metric, first // lanes, chunk, start, stop, scores)
            for row in range(start, stop):
                beyond = simd.load_row(scores, (row - start, 0)) > simd.load_row(limits, 0)
                survivors = ~simd.bits(beyond) & simd.low_bits(n_used)
                while survivors:
                    lane = simd.lowest_bit(survivors)
                    survivors &= survivors - 1
                    query = first + lane
                    exact = distance(metric, queries, query, chunk, row)
                    farthest = offer(found, query, exact, first_index + row)
                    limits[lane] = limit(screen, query, reach(metric, farthest))


@kernel
def scan(
    metric: Metric, queries: Rows, rows: Rows, start: int, stop: int, found: Collector
) -> None:
    """Offer each query all of `rows[start:stop]`: fastest for very few queries."""
    for row in range(start, stop):
        for query in range(queries.shape[0]):
            offer(found, query, distance(metric, queries, query, rows, row), row)


def _chunk_starts(n_rows: int, chunk_rows: int) -> Iterator[int]:
    period, stride = _scattered(-(-n_rows // chunk_rows))
    for turn in range(period):
        if (start := turn * stride % period * chunk_rows) < n_rows:
            checkpoint()
            yield start


class BruteIndex(NamedTuple):
    """Dense or sparse rows, searched in full under any metric."""

    metric: Metric
    rows: Rows

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.shape

    def training_rows(self) -> Rows:
        """Return the indexed rows."""
        return self.rows

    def query_cost(self, k: int) -> float:
        """Return rough nanoseconds for one query of a large batch."""
        feature_cost = 0.004 if uses_lattice(*self) else step_cost(self.metric)
        screening = self.shape[0] * (0.07 + row_width(self.rows) * feature_cost)
        n_settled = k * (1 + np.log(self.shape[0] / k))
        return screening + n_settled * (30 + pair_cost(self.metric, self.rows))

    def blocks(self, n_queries: int, k: int) -> list[slice]:
        """Return blocks of queries, each for one call of `search`."""
        if isinstance(self.rows, Csr):
            lanes = at_most = FLOAT_LANES
        else:
            lanes = WORD_LANES if uses_lattice(*self) else FLOAT_LANES
            at_most = _BLOCK_QUERIES * (8 if self.shape[0] < _BLOCK_QUERIES else 1)
            at_most = max(min(at_most, _BLOCK_BYTES // (4 * self.shape[1] + 16 * k)), lanes)
        if not isinstance(self.rows, Csr) and self._is_sharded(n_queries, k):
            return [slice(0, n_queries)]
        at_least = max(min(n_queries // 4, at_most // 2), lanes // 2)
        cost = self.query_cost(k)
        return split(n_queries, cost, at_least=at_least, at_most=at_most, multiple=lanes)

    def _is_sharded(self, n_queries: int, k: int) -> bool:
        is_large = self.shape[0] * row_width(self.rows) > _SHARD_FEATURES
        return is_large and n_queries <= _SHARD_QUERIES and self.shape[0] > _SHARD_ROWS * k

    def shards(self, n_queries: int, k: int, n_jobs: int | None) -> list[slice]:
        """Return a part of the rows for each thread, if queries are too few to share."""
        if isinstance(self.rows, Stored) or not self._is_sharded(n_queries, k):
            return []
        n_rows = self.shape[0]
        count = min(thread_count(n_jobs), n_rows // (_SHARD_ROWS * k) + 1)
        return [slice(i * n_rows // count, (i + 1) * n_rows // count) for i in range(count)]

    def search(self, queries: Rows, found: Collector) -> None:
        """Offer each query every row that `found` might keep."""
        metric, rows = self
        is_sparse = isinstance(rows, Csr)
        queries = as_sparse(queries) if is_sparse else as_dense(queries)
        n_queries, n_rows = queries.shape[0], rows.shape[0]
        row_cost = n_queries * pair_cost(metric, rows)
        is_brief = (n_queries <= 2 and not is_sparse) or row_cost * n_rows < _SCREEN_COST
        if is_brief and not isinstance(rows, Stored):
            for part in in_steps(slice(0, n_rows), row_cost):
                scan(metric, queries, rows, part.start, part.stop, found)
        else:
            self._screen_rows(queries, found)
        finish_all(found, n_queries)

    def _screen_rows(self, queries: Rows, found: Collector) -> None:
        metric, rows = self
        n_strips = int(_CHUNK_FEATURES / max(row_width(rows), 16) / STRIP_ROWS) + 1
        chunk_rows = min(n_strips * STRIP_ROWS, rows.shape[0])
        screen = make_screen(metric, queries, rows, chunk_rows)
        lines = score_lines(screen, STRIP_ROWS + 1)
        for start in _chunk_starts(rows.shape[0], chunk_rows):
            chunk = row_window(rows, slice(start, min(start + chunk_rows, rows.shape[0])))
            load_chunk(screen, metric, chunk)
            _sift(screen, metric, queries, chunk, start, lines[1:], lines[0], found)
