"""Brute-force search: queries in the lanes of panels, references streaming past.

References are read where they lie, a cache-sized chunk at a time, so the index holds
nothing but the rows themselves.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.blocks import in_steps, split
from .._core.jit import generic, inline, kernel
from .._core.memory import aligned_zeros
from .._core.rows import Csr, Rows, as_dense, as_sparse, row_width, row_window
from .._core.threads import checkpoint, thread_count
from .collectors import Collector, bound, offer
from .exact import distance, pair_cost
from .lattice import (
    Codes,
    Lattice,
    empty_codes,
    encode,
    fit_lattice,
    pack_words,
    panel_shape,
    score_limit,
)
from .metrics import (
    SLACK,
    Cosine,
    Euclidean,
    Metric,
    SquaredEuclidean,
    reach,
    step_cost,
)
from .sparse import SparsePanel, score_sparse_row, sparse_panel
from .tiles import FLOAT_LANES, STRIP_ROWS, WORD_LANES, float_panels, score_tiles

# Features in a chunk of references: as codes, a quarter of the second-level cache.
_CHUNK_FEATURES = 2**17
# Queries that share the encoding of each chunk.
_BLOCK_QUERIES = 2048
# Nanoseconds of set-up that a screen must earn back.
_SCREEN_COST = 150_000
# Threads share the references, not the queries, given few queries and this many features
# in all, and this many rows for each neighbour.
_SHARD_QUERIES, _SHARD_FEATURES, _SHARD_ROWS = 256, 2**20, 512
_GOLDEN = 0.6180339887


class _LatticeScreen(NamedTuple):
    panels: np.ndarray
    lattice: Lattice
    queries: Codes
    chunk: Codes


class _FloatScreen(NamedTuple):
    panels: np.ndarray


@generic
def _score(
    screen: _FloatScreen,
    metric: Metric,
    panel: int,
    chunk: Rows,
    start: int,
    stop: int,
    out: np.ndarray,
) -> None:
    """Score rows `start:stop` of a chunk against one panel of queries."""
    score_tiles(metric, screen.panels[panel], chunk, start, stop, out)


@_score.register
def _score_codes(
    screen: _LatticeScreen,
    metric: Metric,
    panel: int,
    chunk: Rows,
    start: int,
    stop: int,
    out: np.ndarray,
) -> None:
    score_tiles(
        screen.chunk, screen.panels[panel], screen.chunk.words, start, stop, out
    )


@_score.register
def _score_sparse(
    screen: SparsePanel,
    metric: Metric,
    panel: int,
    chunk: Rows,
    start: int,
    stop: int,
    out: np.ndarray,
) -> None:
    for i in range(start, stop):
        simd.store(out, (i - start, 0), score_sparse_row(metric, screen, chunk, i))


@generic
def _limit(screen: _FloatScreen, query: int, total: float) -> Any:
    """Return a score that no row within `total` of the query exceeds."""
    return total


@_limit.register
def _code_limit(screen: _LatticeScreen, query: int, total: float) -> Any:
    return score_limit(screen.lattice, screen.queries, query, total)


@_limit.register
def _sparse_limit(screen: SparsePanel, query: int, total: float) -> Any:
    return total + SLACK * screen.wholes[query]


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
            limits[lane] = _limit(screen, first + lane, reach(metric, farthest))
        for turn in range(period):
            start = (turn * stride & (period - 1)) * STRIP_ROWS
            stop = simd.minimum(start + STRIP_ROWS, n_rows)
            _score(screen, metric, first // lanes, chunk, start, stop, scores)
            for row in range(start, stop):
                beyond = simd.load_row(scores, (row - start, 0)) > simd.load_row(
                    limits, 0
                )
                survivors = ~simd.bits(beyond) & simd.low_bits(n_used)
                while survivors:
                    lane = simd.lowest_bit(survivors)
                    survivors &= survivors - 1
                    query = first + lane
                    exact = distance(metric, queries, query, chunk, row)
                    farthest = offer(found, query, exact, first_index + row)
                    limits[lane] = _limit(screen, query, reach(metric, farthest))


@kernel
def _pack_queries(codes: Codes, picks: np.ndarray, panels: np.ndarray) -> None:
    for panel in range(len(panels)):
        pack_words(codes, picks, panel * WORD_LANES, panels[panel])


@kernel
def scan(
    metric: Metric, queries: Rows, rows: Rows, start: int, stop: int, found: Collector
) -> None:
    """Offer each query all of `rows[start:stop]`: fastest for very few queries."""
    for row in range(start, stop):
        for query in range(queries.shape[0]):
            offer(found, query, distance(metric, queries, query, rows, row), row)


def _lattice_screen(
    metric: Metric, queries: np.ndarray, rows: np.ndarray, chunk_rows: int
) -> _LatticeScreen:
    lattice = fit_lattice(metric, queries, rows)
    n_queries, n_features = queries.shape
    codes = empty_codes(n_queries, n_features)
    encode(metric, lattice, queries, 1.0, 0, codes)
    n_panels = -(-n_queries // WORD_LANES)
    picks = np.arange((n_panels + 1) * WORD_LANES) % n_queries
    panels = aligned_zeros((n_panels, *panel_shape(codes)), np.int32)
    _pack_queries(codes, picks, panels)
    return _LatticeScreen(panels, lattice, codes, empty_codes(chunk_rows, n_features))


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

    def _uses_lattice(self) -> bool:
        is_euclidean = isinstance(self.metric, Euclidean | SquaredEuclidean | Cosine)
        return is_euclidean and not isinstance(self.rows, Csr)

    def query_cost(self, k: int) -> float:
        """Return rough nanoseconds for one query of a large batch."""
        feature_cost = 0.004 if self._uses_lattice() else step_cost(self.metric)
        screening = self.shape[0] * (0.04 + row_width(self.rows) * feature_cost)
        n_settled = k * (1 + np.log(self.shape[0] / k))
        return screening + n_settled * (30 + pair_cost(self.metric, self.rows))

    def blocks(self, n_queries: int, k: int) -> list[slice]:
        """Return blocks of queries, each for one call of `search`."""
        if isinstance(self.rows, Csr):
            lanes = at_most = FLOAT_LANES
        else:
            lanes = WORD_LANES if self._uses_lattice() else FLOAT_LANES
            at_most = max(min(_BLOCK_QUERIES, 2**22 // self.shape[1]), lanes)
            if self.shape[0] < _BLOCK_QUERIES:
                at_most *= 8
        if not isinstance(self.rows, Csr) and self._is_sharded(n_queries, k):
            return [slice(0, n_queries)]
        at_least = max(min(n_queries // 4, at_most // 2), lanes // 2)
        cost = self.query_cost(k)
        return split(
            n_queries, cost, at_least=at_least, at_most=at_most, multiple=lanes
        )

    def _is_sharded(self, n_queries: int, k: int) -> bool:
        is_large = self.shape[0] * row_width(self.rows) > _SHARD_FEATURES
        return (
            is_large and n_queries <= _SHARD_QUERIES and self.shape[0] > _SHARD_ROWS * k
        )

    def shards(self, n_queries: int, k: int, n_jobs: int | None) -> list[slice]:
        """Return a part of the rows for each thread, if queries are too few to share."""
        if not self._is_sharded(n_queries, k):
            return []
        n_rows = self.shape[0]
        count = min(thread_count(n_jobs), n_rows // (_SHARD_ROWS * k) + 1)
        return [
            slice(i * n_rows // count, (i + 1) * n_rows // count) for i in range(count)
        ]

    def search(self, queries: Rows, found: Collector) -> None:
        """Offer each query every row that `found` might keep."""
        metric, rows = self
        is_sparse = isinstance(rows, Csr)
        queries = as_sparse(queries) if is_sparse else as_dense(queries)
        n_queries, n_rows = queries.shape[0], rows.shape[0]
        row_cost = n_queries * pair_cost(metric, rows)
        if (n_queries <= 2 and not is_sparse) or row_cost * n_rows < _SCREEN_COST:
            for part in in_steps(slice(0, n_rows), row_cost):
                scan(metric, queries, rows, part.start, part.stop, found)
            return
        chunk_rows = int(_CHUNK_FEATURES / max(row_width(rows), 16) / STRIP_ROWS + 1)
        chunk_rows = min(chunk_rows * STRIP_ROWS, n_rows)
        screen: Any
        if self._uses_lattice():
            screen = _lattice_screen(metric, queries, rows, chunk_rows)
            scores = aligned_zeros((STRIP_ROWS + 1, WORD_LANES), np.int32)
        else:
            screen = (
                sparse_panel(metric, queries)
                if is_sparse
                else _FloatScreen(float_panels(queries))
            )
            scores = aligned_zeros((STRIP_ROWS + 1, FLOAT_LANES), np.float64)
        for start in _chunk_starts(n_rows, chunk_rows):
            chunk = row_window(rows, slice(start, start + chunk_rows))
            if isinstance(screen, _LatticeScreen):
                encode(metric, screen.lattice, chunk, -1.0, 0, screen.chunk)
            _sift(screen, metric, queries, chunk, start, scores[1:], scores[0], found)
