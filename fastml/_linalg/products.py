"""Rows times a vector, and a vector times rows.

Dense rows are taken less an `origin`, value by value, so that large offsets cost no digits.
"""

from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.blocks import map_blocks, split
from .._core.jit import generic, inline, kernel
from .._core.memory import frozen, require_memory
from .._core.rows import Csr, Rows, entry, entry_range, row_width, windows
from .._core.storage import Stored

_LANES, _HEAD_LANES = 16, 8
_RUN = 8


@inline
def head_dot(line: np.ndarray, count: int, other: np.ndarray) -> float:
    """Return the product with a line that ends, or is zero, from `count` on."""
    totals = simd.broadcast(0.0, _HEAD_LANES)
    for j in range(0, count, _HEAD_LANES):
        own = simd.load_within(line, j, _HEAD_LANES)
        totals = simd.fma(own, simd.load_within(other, j, _HEAD_LANES), totals)
    return simd.lane_sum(totals)


@inline
def add_head(line: np.ndarray, factor: float, count: int, out: np.ndarray) -> None:
    """Add a multiple of a line that ends, or is zero, from `count` on."""
    for j in range(0, count, _HEAD_LANES):
        own = simd.load_within(line, j, _HEAD_LANES)
        simd.store_within(out, j, simd.fma(own, factor, simd.load_within(out, j, _HEAD_LANES)))


class NoOrigin(NamedTuple):
    """Leaves rows as they are."""


@generic
def _less(origin: np.ndarray, first: int, values: simd.Vector) -> simd.Vector:
    return values - simd.load_within(origin, first, _LANES)


@_less.register
def _unchanged(origin: NoOrigin, first: int, values: simd.Vector) -> simd.Vector:
    return values


@inline
def _values(rows: np.ndarray, i: int, first: int, origin: np.ndarray) -> simd.Vector:
    return _less(
        origin, first, simd.convert(simd.load_within(rows, (i, first), _LANES), np.float64)
    )


@generic
def row_dot(rows: np.ndarray, i: int, origin: np.ndarray, vector: np.ndarray) -> float:
    """Return row `i` times `vector`. Sparse rows ignore `origin`."""
    totals = simd.broadcast(0.0, _LANES)
    for j in range(0, rows.shape[1], _LANES):
        factors = simd.convert(simd.load_within(vector, j, _LANES), np.float64)
        totals = simd.fma(_values(rows, i, j, origin), factors, totals)
    return simd.lane_sum(totals)


@row_dot.register
def _sparse_row_dot(rows: Csr, i: int, origin: np.ndarray, vector: np.ndarray) -> float:
    # Two entries a turn halve the branches, which rows of uneven length are slowed by.
    (at, stop), evens, odds = entry_range(rows, i), 0.0, 0.0
    while at + 1 < stop:
        (first, value), (second, other) = entry(rows, i, at), entry(rows, i, at + 1)
        evens, odds, at = evens + value * vector[first], odds + other * vector[second], at + 2
    if at < stop:
        first, value = entry(rows, i, at)
        evens += value * vector[first]
    return evens + odds


@generic
def add_row(rows: np.ndarray, i: int, origin: np.ndarray, factor: float, out: np.ndarray) -> None:
    """Add row `i` times `factor` to `out`. Sparse rows ignore `origin`."""
    for j in range(0, rows.shape[1], _LANES):
        total = simd.fma(_values(rows, i, j, origin), factor, simd.load_within(out, j, _LANES))
        simd.store_within(out, j, total)


@add_row.register
def _add_sparse_row(rows: Csr, i: int, origin: np.ndarray, factor: float, out: np.ndarray) -> None:
    at, stop = entry_range(rows, i)
    while at + 1 < stop:
        (first, value), (second, other) = entry(rows, i, at), entry(rows, i, at + 1)
        out[first] += factor * value
        out[second] += factor * other
        at += 2
    if at < stop:
        first, value = entry(rows, i, at)
        out[first] += factor * value


@generic
def add_rows(
    rows: np.ndarray,
    start: int,
    count: int,
    origin: np.ndarray,
    factors: np.ndarray,
    out: np.ndarray,
) -> None:
    """Like `add_row` for some consecutive rows, which are in the cache."""
    # Long rows are best read a few at a time, from end to end.
    run = _RUN if rows.shape[1] > 64 else count
    for first in range(0, count, run):
        for j in range(0, rows.shape[1], _LANES):
            totals = simd.load_within(out, j, _LANES)
            for r in range(first, simd.minimum(first + run, count)):
                totals = simd.fma(_values(rows, start + r, j, origin), factors[r], totals)
            simd.store_within(out, j, totals)


@add_rows.register
def _add_sparse_rows(
    rows: Csr, start: int, count: int, origin: np.ndarray, factors: np.ndarray, out: np.ndarray
) -> None:
    for r in range(count):
        add_row(rows, simd.natural(start + r), origin, factors[r], out)


@kernel
def _multiply(
    rows: Rows, origin: Any, vectors: np.ndarray, offsets: np.ndarray, out: np.ndarray
) -> None:
    if len(vectors) == 1:
        vector, offset = vectors[0], offsets[0]
        for i in range(len(out)):
            out[i, 0] = row_dot(rows, i, origin, vector) + offset
        return
    for i in range(len(out)):
        for k in range(len(vectors)):
            out[i, k] = row_dot(rows, i, origin, vectors[k]) + offsets[k]


@kernel
def _combine(
    rows: Rows, origin: np.ndarray, picks: np.ndarray, factors: np.ndarray, out: np.ndarray
) -> None:
    k = 0
    while k < len(picks):
        i = simd.natural(picks[k])
        # A run of rows is added with one trip through `out`.
        if k + _RUN <= len(picks) and picks[k + _RUN - 1] == i + _RUN - 1:
            add_rows(rows, i, _RUN, origin, factors[i:], out)
            k += _RUN
        else:
            add_row(rows, i, origin, factors[i], out)
            k += 1


def product_cost(rows: Rows) -> float:
    """Return rough nanoseconds for one row times one vector."""
    return 3 + row_width(rows) * (0.7 if isinstance(rows, Csr) else 0.2)


def linear_scores(
    rows: Rows,
    vectors: np.ndarray,
    offsets: np.ndarray,
    n_jobs: int | None,
    origin: np.ndarray | None = None,
) -> np.ndarray:
    """Return `(rows - origin) @ vectors.T + offsets`."""
    shape = rows.shape[0], len(vectors)
    require_memory(8 * shape[0] * shape[1], "The scores", "Pass fewer rows at a time.")
    if origin is not None and isinstance(rows, Csr):
        offsets, origin = offsets - (vectors * origin).sum(axis=1), None
    terms = NoOrigin() if origin is None else origin, frozen(vectors), frozen(offsets.copy())
    out, cost = np.empty(shape), shape[1] * product_cost(rows)

    def work(part: slice) -> None:
        for step, own in windows(rows, part, cost):
            _multiply(own, *terms, out[step])

    map_blocks(work, split(shape[0], cost), n_jobs)
    return out


def combine_rows(
    rows: Rows, factors: np.ndarray, origin: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """Return `factors @ (rows - origin)`."""
    picks, width = (factors != 0).nonzero()[0], rows.shape[1]

    def work(part: slice) -> np.ndarray:
        total = np.zeros(width)
        if not isinstance(rows, Stored):
            _combine(rows, origin, picks[part], factors, total)
            return total
        for step, own in windows(rows, slice(picks[part][0], picks[part][-1] + 1), 1):
            _combine(own, origin, factors[step].nonzero()[0], factors[step], total)
        return total

    # Each block has its own sums, which should not outnumber its entries.
    blocks = split(len(picks), product_cost(rows), at_least=int(4 * width / row_width(rows)))
    total = sum(map_blocks(work, blocks, n_jobs), np.zeros(width))
    return total - factors.sum() * origin if isinstance(rows, Csr) else total
