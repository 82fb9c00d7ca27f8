"""Turned blocks: a few hundred rows, less an origin, laid out with a line for each feature.

Rows then lie in vector lanes, so that products need no sums across lanes until the end, however
few the features are. A block stays in the cache while everything is done with it.
"""

import functools
from typing import Any

import numpy as np

from .._core import simd
from .._core.jit import generic, inline
from .._core.memory import aligned_zeros
from .._core.rows import Csr, entry, entry_range
from .._core.simd import SIDE
from .._core.storage import Lines, overlapping
from .._distance.metrics import Product
from .._distance.tiles import FLOAT_LANES, TILE_ROWS, Stretch, score_tiles

_Four = tuple[simd.Vector, simd.Vector, simd.Vector, simd.Vector]
# Lines are worked on in whole multiples of this.
SPAN = 32
_SPARE_LINES = 8
# Values between asking for memory and reading it.
_AHEAD = 512
# Four lines against four would have more sums than 16 registers leave room for.
# The sums of a fourth line are then never used, and so never computed.
TILE_LINES = 4 if simd.REGISTER_BYTES == 64 else 3
# Keeps lines from competing for one set of the cache.
_PADDING = 16
# A strip of so many lines stays in the cache while it is turned.
_MIRRORED_SIDE = 64
# As `picks`, every row in order. As `weights`, 1 for each.
EVERY, EQUAL = np.empty(0, np.intp), np.empty(0)
EQUAL.flags.writeable = False


def new_block(n_lines: int, length: int, dtype: type = np.float64) -> np.ndarray:
    """Return a block for `length` rows, with spare lines for whole tiles."""
    return aligned_zeros((n_lines + _SPARE_LINES, length + _PADDING), dtype)


def block_length(n_lines: int, n_rows: int) -> int:
    """Return how many rows a block should hold."""
    return min(256 if n_lines < 400 else 64, whole_spans(n_rows))


@inline
def capacity(block: np.ndarray) -> int:
    """Return how many rows a block holds."""
    return block.shape[1] - _PADDING


@inline
def whole_spans(count: int) -> int:
    """Return `count`, rounded up."""
    return (count + SPAN - 1) & -SPAN


@inline
def picked(picks: np.ndarray, place: int) -> int:
    """Return the number of a row."""
    return simd.natural(picks[simd.natural(place)] if len(picks) else place)


@inline
def _four_picked(picks: np.ndarray, place: int, last: int) -> tuple[int, int, int, int]:
    a, b = picked(picks, simd.minimum(place, last)), picked(picks, simd.minimum(place + 1, last))
    c = picked(picks, simd.minimum(place + 2, last))
    return a, b, c, picked(picks, simd.minimum(place + 3, last))


@inline
def _piece(rows: np.ndarray, i: int, j: int, origin: simd.Vector) -> simd.Vector:
    return simd.convert(simd.load_within(rows, (i, j), SIDE), np.float64) - origin


@inline
def _four_pieces(rows: np.ndarray, numbers: Any, j: int, origin: simd.Vector) -> _Four:
    a, b = _piece(rows, numbers[0], j, origin), _piece(rows, numbers[1], j, origin)
    return a, b, _piece(rows, numbers[2], j, origin), _piece(rows, numbers[3], j, origin)


@generic
def turn(
    rows: np.ndarray, picks: np.ndarray, start: int, count: int, origin: np.ndarray,
    out: np.ndarray,
) -> None:  # fmt: skip
    """Write `count` rows to the first lines of `out`. The last row fills up a span."""
    last = start + count - 1
    for r in range(0, whole_spans(count), SIDE):
        upper = _four_picked(picks, start + r, last)
        lower = _four_picked(picks, start + r + 4, last)
        for column in range(0, rows.shape[1], SIDE):
            # The processor's own guesses fall behind on rows that are read side by side.
            if not len(picks):
                for step in range(0, SIDE * SIDE, 8):
                    simd.prefetch(rows, (upper[0] + SIDE, SIDE * column + step + _AHEAD))
            j = overlapping(column, rows.shape[1])
            own = simd.load_within(origin, j, SIDE)
            head = _four_pieces(rows, upper, j, own)
            square = head + _four_pieces(rows, lower, j, own) if SIDE == 8 else head
            simd.store_lines(out, (j, r), simd.transpose(square))


@turn.register
def _turn_sparse(
    rows: Csr, picks: np.ndarray, start: int, count: int, origin: np.ndarray, out: np.ndarray
) -> None:
    for j in range(rows.shape[1]):
        for r in range(0, whole_spans(count), SIDE):
            simd.store(out, (j, r), simd.broadcast(-origin[j], SIDE))
    for r in range(count):
        i = picked(picks, start + r)
        first, stop = entry_range(rows, i)
        for position in range(first, stop):
            column, value = entry(rows, i, position)
            out[column, r] = value - origin[column]


@turn.register
def _copy_lines(
    rows: Lines, picks: np.ndarray, start: int, count: int, origin: np.ndarray, out: np.ndarray
) -> None:
    for j in range(len(rows.values)):
        line = rows.values[j, rows.first + start : rows.first + start + count]
        for r in range(0, count, SPAN):
            values = simd.convert(simd.load_within(line, r, SPAN), np.float64)
            simd.store(out, (j, r), values - origin[j])


@inline
def fill_weights(
    weights: np.ndarray, picks: np.ndarray, start: int, count: int, out: np.ndarray
) -> None:
    """Write the weights of some rows, and zeros to fill up a span."""
    if not len(weights):
        for r in range(count):
            out[r] = 1.0
    else:
        for r in range(count):
            out[r] = weights[picked(picks, start + r)]
    for r in range(count, whole_spans(count)):
        out[simd.natural(r)] = 0.0


@inline
def take_roots(values: np.ndarray, count: int, out: np.ndarray) -> None:
    """Write the square roots of the head of a line."""
    for r in range(0, whole_spans(count), SPAN):
        simd.store(out, r, simd.sqrt(simd.load(values, r, SPAN)))


@inline
def scale_line(
    line: np.ndarray, centre: float, factors: np.ndarray, count: int, out: np.ndarray
) -> None:
    """Write `(line - centre) * factors`."""
    for r in range(0, whole_spans(count), SPAN):
        values = simd.convert(simd.load(line, r, SPAN), np.float64) - centre
        simd.store(out, r, values * simd.convert(simd.load(factors, r, SPAN), np.float64))


@inline
def multiply(
    matrix: np.ndarray, block: np.ndarray, count: int, is_triangular: bool, tile: np.ndarray,
    offsets: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    """Write `matrix @ block + offsets[:, None]`, through a `new_tile`."""
    for r in range(0, whole_spans(count), FLOAT_LANES):
        for first in range(0, len(matrix), TILE_ROWS):
            stop = simd.minimum(first + TILE_ROWS, len(matrix))
            depth = stop if is_triangular else matrix.shape[1]
            score_tiles(Product(), Stretch(block, r, depth), matrix, first, stop, tile)
            for k in range(first, stop):
                simd.store(out, (k, r), simd.load_row(tile, (k - first, 0)) + offsets[k])


def new_tile() -> np.ndarray:
    """Return the scratch space of `multiply`."""
    return aligned_zeros((TILE_ROWS, FLOAT_LANES), np.float64)


@inline
def times_four(value: simd.Vector, others: _Four, totals: _Four) -> _Four:
    """Return each of `totals` plus `value` times one of `others`."""
    return (
        simd.fma(value, others[0], totals[0]),
        simd.fma(value, others[1], totals[1]),
        simd.fma(value, others[2], totals[2]),
        simd.fma(value, others[3], totals[3]),
    )


@inline
def _add_four(out: np.ndarray, i: int, j: int, totals: _Four) -> None:
    if i < len(out):
        sums = simd.convert(simd.lane_sums(totals), np.float64)
        simd.store_within(out, (i, j), simd.load_within(out, (i, j), 4) + sums)


@inline
def add_products(
    left: np.ndarray, right: np.ndarray, count: int, is_symmetric: bool, out: np.ndarray
) -> None:
    """Add `left @ right.T` to `out`: only its lower triangle is sure, if `is_symmetric`."""
    zero = simd.filled_like(simd.load_register(left, (0, 0)), 0)
    for i in range(0, len(out), TILE_LINES):
        stop = simd.minimum(i + TILE_LINES, len(out)) if is_symmetric else out.shape[1]
        for j in range(0, stop, 4):
            a = b = c = d = (zero, zero, zero, zero)
            for r in range(0, whole_spans(count), simd.REGISTER_BYTES // left.itemsize):
                own = (
                    simd.load_register(left, (i, r)),
                    simd.load_register(left, (i + 1, r)),
                    simd.load_register(left, (i + 2, r)),
                    simd.load_register(left, (i + 3, r)),
                )
                a = times_four(simd.load_register(right, (j, r)), own, a)
                b = times_four(simd.load_register(right, (j + 1, r)), own, b)
                c = times_four(simd.load_register(right, (j + 2, r)), own, c)
                d = times_four(simd.load_register(right, (j + 3, r)), own, d)
            _add_four(out, i, j, (a[0], b[0], c[0], d[0]))
            _add_four(out, i + 1, j, (a[1], b[1], c[1], d[1]))
            _add_four(out, i + 2, j, (a[2], b[2], c[2], d[2]))
            if TILE_LINES == 4:
                _add_four(out, i + 3, j, (a[3], b[3], c[3], d[3]))


@functools.lru_cache(4)
def _lower_triangle(width: int) -> np.ndarray:
    return np.tri(width, dtype=bool)


def mirrored(lower: np.ndarray) -> np.ndarray:
    """Return the symmetric matrices that have these lower triangles, which it may write over."""
    if (width := lower.shape[-1]) <= _MIRRORED_SIDE:
        return np.where(_lower_triangle(width), lower, lower.swapaxes(-1, -2))
    for start in range(0, width, _MIRRORED_SIDE):
        own = slice(start, start + _MIRRORED_SIDE)
        lower[..., own, own] = mirrored(lower[..., own, own])
        lower[..., :start, own] = lower[..., own, :start].swapaxes(-1, -2)
    return lower
