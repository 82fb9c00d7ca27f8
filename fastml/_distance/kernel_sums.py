"""Kernel values between a few points, held in vector lanes, and rows that stream past.

Rows are read where they lie, and each strip of values is used while it is in the cache.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.blocks import in_steps, map_blocks, map_rows, split
from .._core.jit import generic, kernel
from .._core.memory import aligned_zeros
from .._core.rows import (
    Csr,
    Rows,
    as_dense,
    as_sparse,
    entry,
    entry_range,
    row_width,
    row_window,
    take,
)
from .._core.threads import checkpoint
from .kernels import Flat, Kernel, Linear, SingleRbf, lane_type, weigh
from .sparse import SparsePanel, settle_sparse_row, sparse_panel
from .tiles import FLOAT_LANES, STRIP_ROWS, float_panels, score_picked_tiles

# Values that a block of queries holds, as points and as sums.
_BLOCK_VALUES = 2**17
# Nanoseconds above which a value is quicker copied from across the diagonal than worked out.
_WORTH_MIRRORING = 3
# Beyond so many sparse points, threads should not each lay out all of them.
_FEW_POINTS = 300


class _SparsePack(NamedTuple):
    panel: SparsePanel
    points: Csr


@generic
def _score_strip(
    pack: np.ndarray, number: int, metric: Any, rows: Rows, picks: np.ndarray, out: np.ndarray
) -> None:
    """Set `out[r]` to the totals of `rows[picks[r]]` against one panel of a pack."""
    score_picked_tiles(metric, pack[number], rows, picks, 0, len(picks), out)


@_score_strip.register
def _score_sparse_strip(
    pack: _SparsePack, number: int, metric: Any, rows: Csr, picks: np.ndarray, out: np.ndarray
) -> None:
    for r in range(len(picks)):
        settle_sparse_row(metric, pack.panel, pack.points, rows, picks[r], out[r])


@kernel
def _fill(
    rule: Kernel, pack: Any, first: int, stop: int, rows: Rows, picks: np.ndarray,
    totals: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    for start in range(0, len(picks), STRIP_ROWS):
        strip = picks[start : start + STRIP_ROWS]
        for number, column in enumerate(range(first, stop, totals.shape[1])):
            _score_strip(pack, number, rule.metric, rows, strip, totals)
            for r in range(len(strip)):
                simd.store_within(
                    out, (start + r, column), weigh(rule, simd.load_row(totals, (r, 0)))
                )


@kernel
def _add_over_points(
    rule: Kernel, pack: Any, factors: np.ndarray, rows: Rows, picks: np.ndarray,
    totals: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    for start in range(0, len(picks), STRIP_ROWS):
        strip = picks[start : start + STRIP_ROWS]
        for number, column in enumerate(range(0, len(factors), totals.shape[1])):
            _score_strip(pack, number, rule.metric, rows, strip, totals)
            for r in range(len(strip)):
                values = weigh(rule, simd.load_row(totals, (r, 0)))
                terms = values * simd.load_like(factors, column, values)
                out[simd.natural(start + r)] += simd.lane_sum(terms)


@kernel
def _add_over_rows(
    rule: Kernel, pack: Any, first: int, stop: int, rows: Rows, picks: np.ndarray, factors: Rows,
    totals: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    for number, column in enumerate(range(first, stop, totals.shape[1])):
        for start in range(0, len(picks), STRIP_ROWS):
            strip = picks[start : start + STRIP_ROWS]
            _score_strip(pack, number, rule.metric, rows, strip, totals)
            for r in range(len(strip)):
                values, row = weigh(rule, simd.load_row(totals, (r, 0))), simd.natural(strip[r])
                if _is_nothing(rule, values):
                    continue
                begin, end = entry_range(factors, row)
                for position in range(begin, end):
                    k, factor = entry(factors, row, position)
                    total = simd.fma(values, factor, simd.load_like(out, (k, column), values))
                    simd.store(out, (k, column), total)


@generic
def _is_nothing(rule: Kernel, values: simd.Vector) -> bool:
    return False


@_is_nothing.register
def _is_out_of_reach(rule: Flat, values: simd.Vector) -> bool:
    return simd.bits(values > 0.0) == 0


def value_cost(rule: Kernel, rows: Rows) -> float:
    """Return rough nanoseconds for one value."""
    if isinstance(rows, Csr):
        return 0.5 + 0.06 * row_width(rows)
    shaping = 0.05 if isinstance(rule, Linear | Flat) else 0.3
    return (shaping + 0.02 * rows.shape[1]) / (2 if isinstance(rule, SingleRbf) else 1)


class Points:
    """Points that are laid out to meet `rows`. Many threads may use them at once."""

    def __init__(self, rule: Kernel, points: Rows, rows: Rows) -> None:
        self._rule, self._type, self.count = rule, lane_type(rule), points.shape[0]
        self._lanes = simd.TILE_BYTES // np.dtype(self._type).itemsize
        self._padded = -(-self.count // self._lanes) * self._lanes
        self.row_cost = self._padded * value_cost(rule, rows)
        self._rows = rows
        self._points = (
            as_sparse(points) if isinstance(rows, Csr) else float_panels(points, self._type)
        )

    def _packs(self) -> Iterator[tuple[Any, int, int]]:
        """Yield what kernels take, with the first of its points and one past its last lane."""
        if not isinstance(self._points, Csr):
            yield self._points, 0, self._padded
            return
        # A sparse panel is as long as a row, so one is held at a time.
        zeros = np.zeros(self._rows.shape[1], np.int32)
        for first in range(0, self.count, FLOAT_LANES):
            checkpoint()
            some = row_window(self._points, slice(first, stop := first + FLOAT_LANES))
            yield _SparsePack(sparse_panel(self._rule.metric, some, zeros), some), first, stop
            zeros[some.indices[some.indptr[0] : some.indptr[-1]]] = 0

    def _calls(self, n_rows: int) -> Iterator[tuple[Any, int, int, slice, np.ndarray]]:
        totals = aligned_zeros((STRIP_ROWS, self._lanes), self._type)
        for pack, first, stop in self._packs():
            for step in in_steps(slice(0, n_rows), self.row_cost * (stop - first) / self._padded):
                yield pack, first, stop, step, totals

    def fill(self, picks: np.ndarray, out: np.ndarray) -> None:
        """Set `out[r, p]` to the value between `rows[picks[r]]` and point p."""
        for pack, first, stop, step, totals in self._calls(len(picks)):
            _fill(self._rule, pack, first, stop, self._rows, picks[step], totals, out[step])

    def add_over_points(self, factors: np.ndarray, picks: np.ndarray, out: np.ndarray) -> None:
        """Add to `out[r]` the values of `rows[picks[r]]`, times each point's factor."""
        padded = np.zeros(self._padded)
        padded[: self.count] = factors
        for pack, first, stop, step, totals in self._calls(len(picks)):
            own = padded[first:stop]
            _add_over_points(self._rule, pack, own, self._rows, picks[step], totals, out[step])

    def sums_over_rows(self, factors: Rows) -> np.ndarray:
        """Return `factors.T @ values`, with spare columns after those of the points."""
        # An odd number of cache lines keeps the sums from competing for one set of the cache.
        out = aligned_zeros((factors.shape[1], self._padded | 8), np.float64)
        picks = np.arange(self._rows.shape[0])
        for pack, first, stop, step, totals in self._calls(len(picks)):
            _add_over_rows(
                self._rule, pack, first, stop, self._rows, picks[step], factors, totals, out
            )
        return out


def among(rule: Kernel, rows: Rows, members: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Return the values between all pairs of some rows."""
    n, cost = len(members), value_cost(rule, rows)
    out = aligned_zeros((n, n), lane_type(rule))
    if cost < _WORTH_MIRRORING and (n <= _FEW_POINTS or not isinstance(rows, Csr)):
        points = Points(rule, take(rows, members), rows)
        map_rows(lambda part: points.fill(members[part], out[part]), n, points.row_cost, n_jobs)
        return out

    def fill(part: slice) -> None:
        # Each point is laid out once, and meets the rows from its own strip on.
        own = Points(rule, take(rows, members[part]), rows)
        own.fill(members[part.start :], values := np.empty((n - part.start, own.count), out.dtype))
        out[part.start :, part], out[part, part.start :] = values, values.T

    map_blocks(fill, split(n, n * cost, at_most=64, multiple=32), n_jobs)
    return out


def sums_at(rule: Kernel, queries: Rows, rows: Rows, factors: Rows) -> np.ndarray:
    """Return `sums_over_rows` at a block of queries, which may be stored otherwise than `rows`."""
    queries = as_sparse(queries) if isinstance(rows, Csr) else as_dense(queries)
    return Points(rule, queries, rows).sums_over_rows(factors)


def query_blocks(queries: Rows, rows: Rows, n_sums: int, cost: float) -> list[slice]:
    """Return blocks whose points and sums stay in the cache."""
    width = n_sums + (0 if isinstance(rows, Csr) else queries.shape[1])
    return split(queries.shape[0], cost, at_most=max(_BLOCK_VALUES // width, 64), multiple=64)


def expand(
    rule: Kernel, queries: Rows, rows: Rows, factors: Rows, n_jobs: int | None
) -> np.ndarray:
    """Return the kernel's values between the queries and the rows, times `factors`."""

    def work(block: slice) -> np.ndarray:
        return sums_at(rule, row_window(queries, block), rows, factors)[
            :, : block.stop - block.start
        ].T

    cost = 20 + rows.shape[0] * value_cost(rule, rows)
    return np.concatenate(
        map_blocks(work, query_blocks(queries, rows, factors.shape[1], cost), n_jobs)
    )
