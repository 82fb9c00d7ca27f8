"""The problem that a linear machine solves, and how each row pulls on its score.

The objective is |w|**2 / 2 + (b / bias_scale)**2 / 2, plus each row's price times its excess,
or the square of that. The excess is how far the score lies outside the row's band: beyond the
margin for a class, and within epsilon of a target. At the optimum, w is the sum of the rows
times their pulls.
"""

from typing import NamedTuple

import numpy as np

from .._core import simd
from .._core.jit import inline, kernel
from .._core.memory import frozen
from .._core.rows import Rows

_LANES = 16
# In Newton steps. At the optimum a step is only rounding, which must not be magnified.
_LONGEST = 2


class Problem(NamedTuple):
    """A row pulls only the way of its `sides`: 1 for up, -1 for down and 0 for both."""

    rows: Rows
    goals: np.ndarray
    sides: np.ndarray
    prices: np.ndarray
    epsilon: float
    is_squared: bool
    bias_scale: float

    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the least and the most that each row can pull."""
        most = np.where(self.prices > 0, np.inf, 0) if self.is_squared else self.prices
        return np.where(self.sides > 0, 0, -most), np.where(self.sides < 0, 0, most)

    def loss(self, shortfalls: np.ndarray) -> float:
        """Return the loss of scores that are so far below the goals."""
        arrays = (frozen(own) for own in (shortfalls, self.sides, self.prices))
        return total_loss(float(self.epsilon), self.is_squared, *arrays)


@kernel
def total_loss(
    epsilon: float, is_squared: bool, shortfalls: np.ndarray, sides: np.ndarray, prices: np.ndarray
) -> float:
    """Return the sum of the rows' prices times their excesses, or the squares of those."""
    total = simd.broadcast(0.0, _LANES)
    for i in range(0, len(prices), _LANES):
        own = simd.load_within(shortfalls, i, _LANES)
        ways = simd.convert(simd.load_within(sides, i, _LANES), np.float64)
        excess = simd.where(ways != 0.0, ways * own, simd.absolute(own)) - epsilon
        # In this order a NaN is kept.
        excess = simd.where(excess < 0.0, 0.0, excess)
        costs = simd.load_within(prices, i, _LANES) * excess
        total = total + (costs * excess if is_squared else costs)
    return simd.lane_sum(total)


class Solution(NamedTuple):
    """`trouble` is why it may not be optimal."""

    weights: np.ndarray
    intercept: float
    n_iter: int
    trouble: str | None

    @staticmethod
    def nothing(rows: Rows) -> "Solution":
        return Solution(np.zeros(rows.shape[1]), 0.0, 0, None)


class Springs(NamedTuple):
    """Rows that pull in proportion to their excess, within limits, on top of `anchors`."""

    stiffness: np.ndarray
    anchors: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    epsilon: float


@inline
def _respond(springs: Springs, i: int, shortfalls: simd.Vector) -> tuple[simd.Vector, simd.Vector]:
    """Return the pulls of some rows, and how fast they change with the scores."""
    stiffness = simd.load_within(springs.stiffness, i, _LANES)
    lows = simd.load_within(springs.lows, i, _LANES)
    highs = simd.load_within(springs.highs, i, _LANES)
    strains = simd.fma(stiffness, shortfalls, simd.load_within(springs.anchors, i, _LANES))
    slack = stiffness * springs.epsilon
    pulls = strains - simd.minimum(simd.maximum(strains, slack * -1.0), slack)
    is_elastic = (lows < pulls) & (pulls < highs) & (slack <= simd.absolute(strains))
    return simd.minimum(simd.maximum(pulls, lows), highs), simd.where(is_elastic, stiffness, 0.0)


@kernel
def respond(springs: Springs, shortfalls: np.ndarray, pulls: np.ndarray, bends: np.ndarray) -> None:
    """Write each row's pull, and its stiffness or 0 where the pull is not changing."""
    for i in range(0, len(shortfalls), _LANES):
        own, stiffness = _respond(springs, i, simd.load_within(shortfalls, i, _LANES))
        simd.store_within(pulls, i, own)
        simd.store_within(bends, i, stiffness)


@inline
def _force_along(
    springs: Springs, shortfalls: np.ndarray, moves: np.ndarray, length: float
) -> tuple[float, float]:
    forces = bends = simd.broadcast(0.0, _LANES)
    for i in range(0, len(shortfalls), _LANES):
        own = simd.load_within(moves, i, _LANES)
        left = simd.fma(own, -length, simd.load_within(shortfalls, i, _LANES))
        pulls, stiffness = _respond(springs, i, left)
        forces, bends = simd.fma(pulls, own, forces), simd.fma(stiffness * own, own, bends)
    return simd.lane_sum(forces), simd.lane_sum(bends)


@inline
def _peak(values: np.ndarray) -> float:
    peaks = simd.broadcast(0.0, _LANES)
    for i in range(0, len(values), _LANES):
        peaks = simd.maximum(simd.absolute(simd.load_within(values, i, _LANES)), peaks)
    return simd.lane_max(peaks)


@inline
def best_length(
    springs: Springs, shortfalls: np.ndarray, moves: np.ndarray, slope: float, bend: float
) -> tuple[float, float]:
    """Return how far to go along `moves`, and the objective's rate of fall at the start.

    `slope` and `bend` are the penalty's first and second derivatives in that direction.
    """
    descent = _force_along(springs, shortfalls, moves, 0.0)[0] - slope
    low, high, length = 0.0, 2.0 * _LONGEST, 1.0
    farthest, ample = _peak(moves), 1e3 * _peak(shortfalls)
    if farthest > ample and ample > 0:
        # With no row to hold it back, a step can be a great many times too long.
        length = ample / farthest
    for _ in range(60 if descent > 0 else 0):
        force, stiffness = _force_along(springs, shortfalls, moves, length)
        rest = force - slope - length * bend
        if abs(rest) <= 1e-3 * descent or (rest > 0 and length >= _LONGEST):
            return length, descent
        low, high = (length, high) if rest > 0 else (low, length)
        length += rest / simd.maximum(stiffness + bend, 1e-300)
        if not low < length < high:
            length = np.sqrt(low * high) if low * high > 0 else high / 2
    return low, descent
