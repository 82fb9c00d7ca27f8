"""The passes of SMO over a table of variables.

The problem is to minimise b'Kb / 2 - p'b + epsilon |b|_1, with b in a box and summing to 0.
A variable's residual is p - Kb. Raising it pays at the rate RESIDUAL + UP, and lowering it
costs RESIDUAL + DOWN, so b is optimal when no rate up exceeds any rate down.
"""

import numpy as np

from .._core import simd
from .._core.jit import inline, kernel
from .._core.memory import aligned_zeros

RESIDUAL, BETA, LOW, HIGH, UP, DOWN = range(6)
# Two registers, since a pass keeps four vectors.
LANES = simd.TOTAL_LANES // 2
_NUMBERS = np.arange(float(LANES))


def new_table(n_variables: int) -> np.ndarray:
    """Return a table padded to whole vectors, in which no variable can move."""
    table = aligned_zeros((6, -(-n_variables // LANES) * LANES), np.float64)
    table[UP], table[DOWN] = -np.inf, np.inf
    return table


def excerpt(table: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Return a table of some variables."""
    part = new_table(len(members))
    part[:, : len(members)] = table.take(members, axis=1)
    return part


@inline
def _set_offsets(table: np.ndarray, i: int, epsilon: float) -> None:
    beta = table[BETA, i]
    table[UP, i] = (epsilon if beta < 0 else -epsilon) if beta < table[HIGH, i] else -np.inf
    table[DOWN, i] = (-epsilon if beta > 0 else epsilon) if beta > table[LOW, i] else np.inf


@kernel
def set_offsets(table: np.ndarray, epsilon: float) -> None:
    """Bring UP and DOWN into line with BETA."""
    for i in range(table.shape[1]):
        _set_offsets(table, i, epsilon)


@inline
def _load(array: np.ndarray, row: int, first: int) -> simd.Vector:
    return simd.convert(simd.load(array, (row, first), LANES), np.float64)


@inline
def _first_best(values: simd.Vector, places: simd.Vector) -> tuple[int, float]:
    best = simd.lane_max(values)
    return simd.natural(int(simd.lane_min(simd.where(values < best, 1e18, places)))), best


@inline
def _shift(
    block: np.ndarray, table: np.ndarray, i: int, j: int, step: float
) -> tuple[int, float, float]:
    """Update residuals for a step from j to i. Return the best to raise, and the extreme rates."""
    tops, bottoms = simd.broadcast(-np.inf, LANES), simd.broadcast(np.inf, LANES)
    places = numbers = simd.load(_NUMBERS, 0, LANES)
    for k in range(0, table.shape[1], LANES):
        change = _load(block, j, k) - _load(block, i, k)
        residuals = simd.fma(change, step, _load(table, RESIDUAL, k))
        simd.store(table, (RESIDUAL, k), residuals)
        ups = residuals + _load(table, UP, k)
        places, tops = simd.where(ups > tops, numbers, places), simd.maximum(ups, tops)
        bottoms = simd.minimum(residuals + _load(table, DOWN, k), bottoms)
        numbers = numbers + LANES
    best, top = _first_best(tops, places)
    return best, top, simd.lane_min(bottoms)


@inline
def _partner(block: np.ndarray, diagonal: np.ndarray, table: np.ndarray, i: int, top: float) -> int:
    """Return the variable whose lowering gains most (Fan, Chen and Lin, 2005)."""
    bests, own = simd.broadcast(-np.inf, LANES), diagonal[i]
    places = numbers = simd.load(_NUMBERS, 0, LANES)
    for k in range(0, table.shape[1], LANES):
        slopes = top - (_load(table, RESIDUAL, k) + _load(table, DOWN, k))
        bends = simd.fma(_load(block, i, k), -2.0, simd.load(diagonal, k, LANES) + own)
        gains = slopes * simd.absolute(slopes) / simd.maximum(bends, 1e-250)
        places, bests = simd.where(gains > bests, numbers, places), simd.maximum(gains, bests)
        numbers = numbers + LANES
    return _first_best(bests, places)[0]


@kernel
def take_steps(
    block: np.ndarray, diagonal: np.ndarray, table: np.ndarray, epsilon: float, target: float,
    most: int,
) -> int:  # fmt: skip
    """Move pairs of variables until the gap between rates is within `target`. Count the steps."""
    i, top, bottom = _shift(block, table, 0, 0, 0.0)
    for n_steps in range(most):
        if not top - bottom > target:
            return n_steps
        j = _partner(block, diagonal, table, i, top)
        rising, falling = table[BETA, i], table[BETA, j]
        # A step ends at 0, where the rate changes.
        ceiling = 0.0 if rising < 0 else table[HIGH, i]
        floor = 0.0 if falling > 0 else table[LOW, j]
        slope = top - (table[RESIDUAL, j] + table[DOWN, j])
        bend = simd.maximum(diagonal[i] + diagonal[j] - 2.0 * block[i, j], 1e-250)
        # Rounded to what both variables can hold, or their sum would drift.
        step = (rising + simd.minimum(slope / bend, 1e300)) - rising
        step = falling - (falling - step)
        step = simd.minimum(step, simd.minimum(ceiling - rising, falling - floor))
        table[BETA, i] = rising + step if step < ceiling - rising else ceiling
        table[BETA, j] = falling - step if step < falling - floor else floor
        _set_offsets(table, i, epsilon)
        _set_offsets(table, j, epsilon)
        i, top, bottom = _shift(block, table, i, j, step)
    return most


@kernel
def summarise(table: np.ndarray) -> tuple[float, int, float]:
    """Return the total rate of the variables inside their box, their count, and the largest beta.

    The total is NaN unless all residuals and betas are finite.
    """
    total, n_free, peak = 0.0, 0, 0.0
    for i in range(table.shape[1]):
        total += 0.0 * table[RESIDUAL, i] + 0.0 * table[BETA, i]
        peak = simd.maximum(abs(table[BETA, i]), peak)
        if table[UP, i] == table[DOWN, i]:
            total, n_free = total + (table[RESIDUAL, i] + table[UP, i]), n_free + 1
    return total, n_free, peak


@kernel
def read_diagonal(block: np.ndarray, out: np.ndarray) -> float:
    """Copy the diagonal. Return the largest size in it and in the first row, or NaN."""
    peak = poison = 0.0
    for i in range(len(out)):
        out[i] = block[i, i]
        peak = simd.maximum(simd.maximum(abs(out[i]), abs(np.float64(block[0, i]))), peak)
        poison += 0.0 * out[i] + 0.0 * block[0, i]
    return peak + poison


@kernel
def survey(table: np.ndarray, rates: np.ndarray, places: np.ndarray) -> tuple[float, float]:
    """Return the highest rate up and the lowest rate down.

    Variables are dealt in turn to the columns of `rates`. Each keeps its highest rate up and
    its lowest rate down, negated, and `places` says whose they are.
    """
    for column in range(rates.shape[1]):
        rates[0, column] = rates[1, column] = -np.inf
    numbers, column = simd.load(_NUMBERS, 0, LANES), 0
    for k in range(0, table.shape[1], LANES):
        residuals = _load(table, RESIDUAL, k)
        _keep_best(rates, places, 0, column, residuals + _load(table, UP, k), numbers)
        _keep_best(rates, places, 1, column, (residuals + _load(table, DOWN, k)) * -1.0, numbers)
        numbers, column = numbers + LANES, column + LANES if column + LANES < rates.shape[1] else 0
    top = bottom = -np.inf
    for column in range(rates.shape[1]):
        top, bottom = simd.maximum(rates[0, column], top), simd.maximum(rates[1, column], bottom)
    return top, -bottom


@inline
def _keep_best(
    rates: np.ndarray, places: np.ndarray, side: int, column: int, new: simd.Vector,
    numbers: simd.Vector,
) -> None:  # fmt: skip
    old = _load(rates, side, column)
    simd.store(places, (side, column), simd.where(new > old, numbers, _load(places, side, column)))
    simd.store(rates, (side, column), simd.maximum(new, old))


@kernel
def choose(
    table: np.ndarray, rates: np.ndarray, places: np.ndarray, top: float, bottom: float,
    earlier: np.ndarray, is_chosen: np.ndarray, out: np.ndarray,
) -> int:  # fmt: skip
    """List in `out` the violators that `survey` found, and then `earlier` members. Count them."""
    count = 0
    for side, bar in enumerate((bottom, -top)):
        for column in range(rates.shape[1]):
            if rates[side, column] > bar:
                count = _admit(int(places[side, column]), is_chosen, out, count)
    # Those inside their box are the likeliest to move again.
    for wants_free in (True, False):
        for i in earlier:
            if count < len(out) and (table[UP, i] == table[DOWN, i]) == wants_free:
                count = _admit(i, is_chosen, out, count)
    for k in range(count):
        is_chosen[out[k]] = False
    return count


@inline
def _admit(i: int, is_chosen: np.ndarray, out: np.ndarray, count: int) -> int:
    if is_chosen[i]:
        return count
    is_chosen[i], out[count] = True, i
    return count + 1
