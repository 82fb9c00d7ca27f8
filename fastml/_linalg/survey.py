"""The means, variances and ranges of columns that may have gaps, in one pass."""

from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.blocks import merge_blocks, split
from .._core.jit import generic, inline, kernel
from .._core.memory import frozen
from .._core.rows import Csr, Rows, entry, entry_range, row_width, windows
from .._core.storage import Lines, Stored
from .spread import Spread

# The lines of a block's sums, which are taken about its first value in each column.
_ORIGIN, _WEIGHT, _SUM, _SQUARES, _LOW, _HIGH, _N_STORED, _MISSING = range(8)
_LANES, _STRIP = 8, 32
_PLACES = np.arange(_LANES)


@inline
def _with_values(sums: Any, values: simd.Vector, weights: simd.Vector, origin: Any) -> Any:
    """Return the total weight, the sum and the sum of squares, with the values that are there."""
    shares = simd.where(values != values, 0.0, weights)
    gaps = simd.where(shares > 0.0, values - origin, 0.0)
    return sums[0] + shares, simd.fma(gaps, shares, sums[1]), simd.fma(gaps * shares, gaps, sums[2])


@generic
def _add(rows: np.ndarray, first: int, stop: int, weights: np.ndarray, out: np.ndarray) -> None:
    for j in range(0, rows.shape[1], _LANES):
        origin, total = simd.load(out, (_ORIGIN, j), _LANES), simd.load(out, (_WEIGHT, j), _LANES)
        low, high = simd.load(out, (_LOW, j), _LANES), simd.load(out, (_HIGH, j), _LANES)
        sums = squares = simd.broadcast(0.0, _LANES)
        for i in range(simd.natural(first), stop):
            # A strip is more rows side by side than the processor's own guesses follow.
            simd.prefetch(rows, (i + _STRIP, j))
            values = simd.convert(simd.load_within(rows, (i, j), _LANES), np.float64)
            low, high = simd.minimum(values, low), simd.maximum(values, high)
            shares = simd.filled_like(values, weights[i] if len(weights) else 1.0)
            origin = simd.where(total > 0.0, origin, values)
            total, sums, squares = _with_values((total, sums, squares), values, shares, origin)
        simd.store(out, (_ORIGIN, j), origin)
        simd.store(out, (_WEIGHT, j), total)
        simd.store(out, (_SUM, j), simd.load(out, (_SUM, j), _LANES) + sums)
        simd.store(out, (_SQUARES, j), simd.load(out, (_SQUARES, j), _LANES) + squares)
        simd.store(out, (_LOW, j), low)
        simd.store(out, (_HIGH, j), high)


@_add.register
def _add_sparse(rows: Csr, first: int, stop: int, weights: np.ndarray, out: np.ndarray) -> None:
    for i in range(simd.natural(first), stop):
        weight, (start, end) = weights[i] if len(weights) else 1.0, entry_range(rows, i)
        for position in range(start, end):
            j, value = entry(rows, i, position)
            own = out[:, j]
            own[_LOW], own[_HIGH] = simd.minimum(value, own[_LOW]), simd.maximum(value, own[_HIGH])
            own[_N_STORED] += weight > 0
            if value != value:
                own[_MISSING] += weight
            elif weight > 0:
                own[_ORIGIN] = own[_ORIGIN] if own[_WEIGHT] else value
                gap = value - own[_ORIGIN]
                own[_WEIGHT], own[_SUM] = own[_WEIGHT] + weight, own[_SUM] + weight * gap
                own[_SQUARES] += weight * gap * gap


@kernel
def _add_lines(rows: Lines, n_rows: int, weights: np.ndarray, out: np.ndarray) -> None:
    """Like `_add_rows`, with rows in the lanes."""
    for j in range(len(rows.values)):
        line = rows.values[j, rows.first : rows.first + n_rows]
        for i in range(0 if out[_WEIGHT, j] else n_rows):
            if line[i] == line[i] and (not len(weights) or weights[i] > 0):
                out[_ORIGIN, j] = line[i]
                break
        origin, total = out[_ORIGIN, j], simd.broadcast(0.0, _LANES)
        sums, squares, low, high = total, total, total + out[_LOW, j], total + out[_HIGH, j]
        for i in range(0, n_rows, _LANES):
            values = simd.convert(simd.load_within(line, i, _LANES), np.float64)
            if i + _LANES > n_rows:
                values = simd.where(simd.load(_PLACES, 0, _LANES) < n_rows - i, values, np.nan)
            low, high = simd.minimum(values, low), simd.maximum(values, high)
            shares = simd.filled_like(values, 1.0)
            if len(weights):
                shares = simd.load_within(weights, i, _LANES)
            total, sums, squares = _with_values((total, sums, squares), values, shares, origin)
        out[_WEIGHT, j] += simd.lane_sum(total)
        out[_SUM, j] += simd.lane_sum(sums)
        out[_SQUARES, j] += simd.lane_sum(squares)
        out[_LOW, j], out[_HIGH, j] = simd.lane_min(low), simd.lane_max(high)


@kernel
def _add_rows(rows: Rows, weights: np.ndarray, out: np.ndarray) -> None:
    for first in range(0, rows.shape[0], _STRIP):
        _add(rows, first, simd.minimum(first + _STRIP, rows.shape[0]), weights, out)


class Survey(NamedTuple):
    """Of the values that are there. Ranges ignore weights, and are NaN for an empty column."""

    spread: Spread
    lows: np.ndarray
    highs: np.ndarray

    def merged(self, other: "Survey") -> "Survey":
        """Return the survey of both sets of rows."""
        with np.errstate(all="ignore"):
            both = self.spread.merged(other.spread)
        return Survey(both, np.fmin(self.lows, other.lows), np.fmax(self.highs, other.highs))

    def peak(self) -> float:
        """Return the largest magnitude."""
        return float(np.fmax.reduce(np.fmax(self.highs, -self.lows), initial=0.0))


def _of_block(rows: Rows, weights: np.ndarray, part: slice, cost: float) -> Survey:
    width, is_sparse = rows.shape[1], isinstance(rows, Csr)
    out = np.zeros((8, width + _LANES), order="F" if is_sparse else "C")
    out[_LOW], out[_HIGH] = np.inf, -np.inf
    if isinstance(rows, Stored) and rows.is_by_columns:
        for step, lines in rows.lines(part, cost):
            _add_lines(lines, step.stop - step.start, weights[step], out)
    else:
        for step, own in windows(rows, part, cost):
            _add_rows(own, weights[step], out)
    origins, totals, sums, squares, lows, highs, n_stored, missing = out[:, :width]
    is_there = totals > 0
    with np.errstate(all="ignore"):
        shifts = sums / np.where(is_there, totals, 1)
        means, squares = (
            np.where(is_there, origins + shifts, 0),
            np.maximum(squares - sums * shifts, 0),
        )
    ranges = (np.where(lows <= highs, own, np.nan) for own in (lows, highs))
    found = Survey(Spread(totals.copy(), means, squares), *ranges)
    if not is_sparse:
        return found
    shares = weights[part] if len(weights) else np.ones(part.stop - part.start)
    has_zeros = n_stored < np.count_nonzero(shares)
    unstored, zeros = np.maximum(shares.sum() - totals - missing, 0) * has_zeros, np.zeros(width)
    ends = np.where(has_zeros, 0, np.nan)
    return found.merged(Survey(Spread(unstored, zeros, zeros), ends, ends))


def survey(rows: Rows, weights: np.ndarray, n_jobs: int | None) -> Survey:
    """Return the survey of rows that may be `Stored`. Infinite values show in the ranges."""
    cost, found = 2 + 0.25 * row_width(rows), list[Survey]()

    def merge(part: Survey) -> None:
        found[:] = [found[0].merged(part) if found else part]

    blocks = split(rows.shape[0], cost, at_least=int(200 * rows.shape[1] / row_width(rows)))
    merge_blocks(lambda part: _of_block(rows, frozen(weights), part, cost), blocks, merge, n_jobs)
    return found[0]


def deviations(spread: Spread) -> np.ndarray:
    """Return each column's standard deviation, or 1 if that is no more than rounding."""
    with np.errstate(all="ignore"):
        sizes = np.sqrt(spread.squares / spread.totals)
    return np.where(sizes <= 4e-16 * np.abs(spread.means), 1, sizes)
