"""The sums that centres are made of, updated only by the points that move.

Each sum is kept as a float64 and its rounding error, about 32 digits in all. So no
origin is needed for timestamps, and a mean comes out the same whatever the order,
blocks or storage of its terms.
"""

from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.jit import generic, inline, kernel
from .._core.rows import Csr, Rows, entry, entry_range
from .._distance.exact import distance
from .._distance.metrics import SLACK, SquaredEuclidean
from ._screens import prefetch_picked

NO_CLUSTER = -1
# Sums that fall this far below their peak may be mostly the rounding of what has left.
_DRAINED = 1e-12
_STRIDE = 64
_LANES, _REGISTER = 16, simd.REGISTER_BYTES // 8


class Sums(NamedTuple):
    """For each cluster, the weighted sums of the features, and last the total weight."""

    values: np.ndarray
    errors: np.ndarray
    is_touched: np.ndarray

    @staticmethod
    def zeros(n_clusters: int, n_features: int) -> "Sums":
        values, errors = np.zeros((2, n_clusters, n_features + 1))
        return Sums(values, errors, np.zeros(n_clusters, bool))

    def merged(self, other: "Sums") -> "Sums":
        """Return the sums of both sets of points."""
        total = Sums.zeros(len(self.values), self.values.shape[1] - 1)
        for own in (self, other):
            changes = Sums(own.values.copy(), own.errors.copy(), np.ones(len(own.values), bool))
            absorb(changes, total, np.zeros((len(own.values), 2)))
        return total


@inline
def _two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """Return `a + b` and its rounding error (Knuth)."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


@inline
def _with_term(value: Any, error: Any, weight: float, term: Any) -> tuple[Any, Any]:
    """Return a sum and its error, with `weight * term` added."""
    total, rounding = _two_sum(value, term * weight)
    return total, error + (rounding + simd.product_error(term, weight))


@generic
def _add_vectors(
    rows: np.ndarray, i: int, weight: float, values: np.ndarray, errors: np.ndarray
) -> int:
    """Add the entries of a row that fill whole registers, and return how many they are."""
    count = rows.shape[1] // _REGISTER * _REGISTER
    for j in range(0, count, _REGISTER):
        terms = simd.convert(simd.load(rows, (i, j), _REGISTER), np.float64)
        old = simd.load(values, j, _REGISTER), simd.load(errors, j, _REGISTER)
        new = _with_term(old[0], old[1], weight, terms)
        simd.store(values, j, new[0])
        simd.store(errors, j, new[1])
    return count


@_add_vectors.register
def _add_no_vectors(
    rows: Csr, i: int, weight: float, values: np.ndarray, errors: np.ndarray
) -> int:
    return 0


@inline
def _add_row(rows: Rows, i: int, weight: float, values: np.ndarray, errors: np.ndarray) -> None:
    start, stop = entry_range(rows, i)
    for position in range(start + _add_vectors(rows, i, weight, values, errors), stop):
        column, value = entry(rows, i, position)
        values[column], errors[column] = _with_term(values[column], errors[column], weight, value)
    values[-1], error = _two_sum(values[-1], weight)
    errors[-1] += error


@kernel
def transfer(
    rows: Rows, weights: np.ndarray, start: int, before: np.ndarray, after: np.ndarray, out: Sums
) -> None:
    """Move points `start:` from clusters `before` to `after`."""
    # Rows are asked for two strides before they are added, since they lie far apart.
    moved = moved_next = 0
    for first in range(-2 * _STRIDE, len(after), _STRIDE):
        ahead, moved_ahead = first + 2 * _STRIDE, 0
        if ahead < len(after):
            old = simd.load_within(before, ahead, _STRIDE)
            moved_ahead = simd.bits(old != simd.load_within(after, ahead, _STRIDE))
            prefetch_picked(rows, weights, start + ahead, moved_ahead)
        while moved:
            at = simd.natural(first + simd.lowest_bit(moved))
            moved &= moved - 1
            i = simd.natural(start + at)
            cluster, weight = after[at], weights[i]
            for _ in range(1 + (before[at] != NO_CLUSTER)):
                _add_row(rows, i, weight, out.values[cluster], out.errors[cluster])
                out.is_touched[cluster] = True
                cluster, weight = before[at], -weight
        moved, moved_next = moved_next, moved_ahead


@kernel
def absorb(changes: Sums, sums: Sums, peaks: np.ndarray) -> bool:
    """Add `changes` to `sums`, and zero them. Tell whether any cluster is now drained.

    `peaks` holds each cluster's largest weight so far, and its largest sum.
    """
    is_drained, zeros = False, simd.broadcast(0.0, _LANES)
    for cluster in range(len(peaks)):
        if not changes.is_touched[cluster]:
            continue
        changes.is_touched[cluster], sizes = False, zeros
        for j in range(0, sums.values.shape[1], _LANES):
            at = (cluster, j)
            old = simd.load_within(sums.values, at, _LANES)
            total, error = _two_sum(old, simd.load_within(changes.values, at, _LANES))
            error = error + simd.load_within(sums.errors, at, _LANES)
            total, error = _two_sum(total, error + simd.load_within(changes.errors, at, _LANES))
            simd.store_within(sums.values, at, total)
            simd.store_within(sums.errors, at, error)
            simd.store_within(changes.values, at, zeros)
            simd.store_within(changes.errors, at, zeros)
            sizes = sizes + simd.absolute(total)
        weight, size = sums.values[cluster, -1], simd.lane_sum(sizes)
        peaks[cluster, 0] = simd.maximum(peaks[cluster, 0], weight)
        peaks[cluster, 1] = simd.maximum(peaks[cluster, 1], size)
        is_drained |= (weight < _DRAINED * peaks[cluster, 0]) | (
            size < _DRAINED * peaks[cluster, 1]
        )
    return is_drained


@kernel
def move_centres(sums: Sums, centres: np.ndarray) -> float:
    """Move each centre that has points to their mean. Return the sum of squared shifts."""
    total = 0.0
    for cluster in range(len(centres)):
        weight, weight_error = sums.values[cluster, -1], sums.errors[cluster, -1]
        squares = simd.broadcast(0.0, _LANES)
        for j in range(0, centres.shape[1] if weight > 0 else 0, _LANES):
            at = (cluster, j)
            old = simd.convert(simd.load_within(centres, at, _LANES), np.float64)
            value = simd.load_within(sums.values, at, _LANES)
            mean = value / weight
            left_over = (value - mean * weight) - simd.product_error(mean, weight)
            left_over = left_over + simd.load_within(sums.errors, at, _LANES) - mean * weight_error
            simd.store_within(centres, at, mean + left_over / weight)
            # Read back, since float32 centres are rounded.
            new = simd.convert(simd.load_within(centres, at, _LANES), np.float64)
            squares = simd.fma(new - old, new - old, squares)
        total += simd.lane_sum(squares)
    return total


@inline
def _shift(old: np.ndarray, new: np.ndarray, cluster: int) -> float:
    return simd.sqrt(distance(SquaredEuclidean(), old, cluster, new, cluster))


@kernel
def add_drift(old: np.ndarray, new: np.ndarray, drift: np.ndarray) -> bool:
    """Add what a move of the centres can take from each cluster's margins. Tell if any moved."""
    longest = runner_up = 0.0
    for cluster in range(len(new)):
        shift = _shift(old, new, cluster)
        runner_up = simd.maximum(runner_up, simd.minimum(shift, longest))
        longest = simd.maximum(longest, shift)
    for cluster in range(len(new) if longest else 0):
        shift = _shift(old, new, cluster)
        others = runner_up if shift == longest else longest
        drift[cluster] = (drift[cluster] + shift + others) * (1 + SLACK)
    return longest > 0
