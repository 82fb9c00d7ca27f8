"""The statistics that centres are made of, updated only by the points that move.

A table of sums has a row for each cluster: the weighted sums of the features, then the
total weight, then the mass (the weighted squared norms).
"""

from typing import NamedTuple

import numpy as np

from .._core import simd
from .._core.jit import inline, kernel
from .._core.rows import Rows, entry, entry_range
from .._distance.metrics import SLACK
from ._screens import prefetch_picked

WEIGHT, MASS = -2, -1
NO_CLUSTER = -1
_STRIDE = 64


class Terms(NamedTuple):
    """What each point adds to its cluster's sums. Features count from `origin`."""

    rows: Rows
    origin: np.ndarray
    weights: np.ndarray
    norms: np.ndarray


@inline
def _add(terms: Terms, i: int, weight: float, sums: np.ndarray) -> None:
    start, stop = entry_range(terms.rows, i)
    for position in range(start, stop):
        column, value = entry(terms.rows, i, position)
        sums[column] += weight * (value - terms.origin[column])
    sums[WEIGHT] += weight
    sums[MASS] += weight * terms.norms[i]


@kernel
def transfer(
    terms: Terms, start: int, before: np.ndarray, after: np.ndarray, sums: np.ndarray
) -> int:
    """Move points `start:` from clusters `before` to `after`. Count those that moved."""
    n_moved = 0
    # Rows are asked for two strides before they are added, since they lie far apart.
    moved = moved_next = 0
    for first in range(-2 * _STRIDE, len(after), _STRIDE):
        ahead, moved_ahead = first + 2 * _STRIDE, 0
        if ahead < len(after):
            old = simd.load_within(before, ahead, _STRIDE)
            moved_ahead = simd.bits(old != simd.load_within(after, ahead, _STRIDE))
            prefetch_picked(terms.rows, terms.weights, terms.norms, start + ahead, moved_ahead)
        while moved:
            at = simd.natural(first + simd.lowest_bit(moved))
            moved &= moved - 1
            i = simd.natural(start + at)
            n_moved += terms.weights[i] > 0
            for cluster, sign in ((after[at], 1.0), (before[at], -1.0)):
                if cluster != NO_CLUSTER:
                    _add(terms, i, sign * terms.weights[i], sums[cluster])
        moved, moved_next = moved_next, moved_ahead
    return n_moved


@kernel
def move_centres(
    sums: np.ndarray, origin: np.ndarray, centres: np.ndarray, shifts: np.ndarray, drift: np.ndarray
) -> float:
    """Move each centre that has points to their mean. Return the sum of squared shifts."""
    total = longest = runner_up = 0.0
    for cluster in range(len(centres)):
        weight, squares = sums[cluster, WEIGHT], simd.broadcast(0.0, 16)
        for j in range(0, len(origin) if weight > 0 else 0, 16):
            old = simd.convert(simd.load_within(centres, (cluster, j), 16), np.float64)
            mean = simd.load_within(sums[cluster, :WEIGHT], j, 16) / weight
            simd.store_within(centres, (cluster, j), mean + simd.load_within(origin, j, 16))
            # Read back, since float32 centres are rounded.
            new = simd.convert(simd.load_within(centres, (cluster, j), 16), np.float64)
            squares = simd.fma(new - old, new - old, squares)
        total += simd.lane_sum(squares)
        shifts[cluster] = shift = simd.sqrt(simd.lane_sum(squares))
        runner_up = simd.maximum(runner_up, simd.minimum(shift, longest))
        longest = simd.maximum(longest, shift)
    for cluster in range(len(centres)):
        others = runner_up if shifts[cluster] == longest else longest
        drift[cluster] = (drift[cluster] + shifts[cluster] + others) * (1 + SLACK)
    return total
