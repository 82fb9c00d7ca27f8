"""The sums of squares that R2 is made of. Those of separate parts can be merged."""

from typing import Any, NamedTuple

import numpy as np

from . import simd
from .jit import inline, kernel
from .memory import frozen
from .targets import given_weights, read_value_rows

_LANES = 16
_ONES = np.ones(_LANES)


class Squares(NamedTuple):
    """For each target: the rows' weight, their mean, and squares about it and the predictions."""

    weights: np.ndarray
    means: np.ndarray
    spreads: np.ndarray
    errors: np.ndarray


@inline
def weights_at(weights: np.ndarray, n_rows: int, i: int) -> simd.Vector:
    """Return 16 weights from row `i` on: 1 each if none are given, and 0 past the end."""
    if len(weights):
        return simd.load_within(weights, i, _LANES)
    return simd.load_within(_ONES[: simd.minimum(n_rows - i, _LANES)], 0, _LANES)


@kernel
def _add_squares(
    y: np.ndarray, found: np.ndarray, weights: np.ndarray, anchor: float, out: np.ndarray
) -> None:
    """Write the four `Squares` of one target. One that is all `anchor` has no spread at all."""
    total = shift = spread = error = simd.broadcast(0.0, _LANES)
    for i in range(0, len(y), _LANES):
        own = weights_at(weights, len(y), i)
        total, shift = total + own, simd.fma(simd.load_within(y, i, _LANES) - anchor, own, shift)
    mean = anchor + simd.lane_sum(shift) / simd.lane_sum(total)
    for i in range(0, len(y), _LANES):
        own, values = weights_at(weights, len(y), i), simd.load_within(y, i, _LANES)
        gaps, misses = values - mean, values - simd.load_within(found, i, _LANES)
        spread, error = simd.fma(gaps * gaps, own, spread), simd.fma(misses * misses, own, error)
    out[0], out[1] = simd.lane_sum(total), mean
    out[2], out[3] = simd.lane_sum(spread), simd.lane_sum(error)


def squares_of(y: Any, predictions: np.ndarray, sample_weight: Any) -> Squares:
    """Check y and the weights, and return the sums."""
    found = predictions.reshape(len(predictions), -1)
    values, weights = read_value_rows(y, len(found))[0], given_weights(sample_weight, len(found))
    if found.shape != values.shape:
        raise ValueError(f"y has {values.shape[1]} targets, but the model has {found.shape[1]}.")
    sums, heaviest = np.empty((found.shape[1], 4)), weights.argmax() if len(weights) else 0
    for k, out in enumerate(sums):
        goals, guesses = (frozen(np.ascontiguousarray(own[:, k], float)) for own in (values, found))
        _add_squares(goals, guesses, weights, goals[heaviest], out)
    if not np.isfinite(sums[:, 3]).all() and not np.isfinite(found).all():
        raise ValueError("The predictions contain NaN or infinity.")
    return Squares(*sums.T)


def merged(parts: Squares) -> Squares:
    """Return the sums of all rows, from those with a first axis for parts of them."""
    weights, gaps = parts.weights.sum(axis=0), parts.means - parts.means[0]
    shifts = (gaps * parts.weights).sum(axis=0) / weights
    spreads = (parts.spreads + parts.weights * (gaps - shifts) ** 2).sum(axis=0)
    return Squares(weights, parts.means[0] + shifts, spreads, parts.errors.sum(axis=0))


def explained(squares: Squares) -> float:
    """Return R2, as a mean over the targets. A constant one scores 1 if it is met, or else 0."""
    pairs = zip(squares.spreads.tolist(), squares.errors.tolist(), strict=True)
    shares = [1 - error / spread if spread else float(error == 0) for spread, error in pairs]
    return sum(shares) / len(shares)


def r_squared(y: Any, predictions: Any, sample_weight: Any = None) -> float:
    """Check y and the weights, and return R2."""
    if len(predictions) < 2:
        from sklearn.metrics import r2_score

        # It has the warning, and the NaN.
        return r2_score(y, predictions, sample_weight=sample_weight)
    return explained(squares_of(y, np.asarray(predictions), sample_weight))
