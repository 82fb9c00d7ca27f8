"""One step of Adam (Kingma and Ba, 2015) or of momentum, on a vector of weights."""

from typing import NamedTuple

import numpy as np

from .._core import simd
from .._core.jit import inline
from ._network import LANES

# GATHER only sums the gradient.
ADAM, MOMENTUM, NESTEROV, GATHER = range(4)


class Rule(NamedTuple):
    """`decay` is Adam's beta_1 or the momentum. `n_steps` have been made before this epoch."""

    method: int
    alpha: float
    rate: float = 0.0
    decay: float = 0.0
    beta_2: float = 0.0
    epsilon: float = 0.0
    n_steps: int = 0


@inline
def rate_at(rule: Rule, step: int) -> float:
    """Return the rate for one of an epoch's steps, with Adam's correction of its first means."""
    if rule.method != ADAM:
        return rule.rate
    count = float(rule.n_steps + step + 1)
    return rule.rate * np.sqrt(1 - rule.beta_2**count) / (1 - rule.decay**count)


@inline
def _flushed(values: simd.Vector, least: float) -> simd.Vector:
    # What decays for ever would pass through subnormal numbers, which are slow.
    return simd.where(simd.absolute(values) < least, 0.0, values)


@inline
def descend(
    rule: Rule, rate: float, slopes: simd.Vector, at: int, weights: np.ndarray, means: np.ndarray,
    squares: np.ndarray,
) -> None:  # fmt: skip
    """Move the weights from `at` on. Momentum keeps its velocities in `means`.

    With g the slopes, b the decay, m the means and v the squares:

        Adam      m = b m + (1 - b) g,  v = b2 v + (1 - b2) g**2,  w -= rate m / (sqrt(v) + epsilon)
        momentum  m = b m - rate g,  w += m
        Nesterov  m = b m - rate g,  w += b m - rate g
    """
    # The square root of the least value that is kept.
    least = 1e-17 if weights.itemsize == 4 else 1e-150
    mean = simd.load(means, at, LANES) * rule.decay
    if rule.method == ADAM:
        slopes = _flushed(slopes, least)
        mean = simd.fma(slopes, 1 - rule.decay, mean)
        square = simd.load(squares, at, LANES) * rule.beta_2
        square = simd.fma(slopes * slopes, 1 - rule.beta_2, square)
        simd.store(squares, at, _flushed(square, 1e-3 * least * least))
        move = mean * -rate / (simd.sqrt(square) + rule.epsilon)
    else:
        move = mean = simd.fma(slopes, -rate, mean)
        if rule.method == NESTEROV:
            move = simd.fma(slopes, -rate, mean * rule.decay)
    simd.store(means, at, _flushed(mean, least * least))
    simd.store(weights, at, _flushed(simd.load(weights, at, LANES) + move, least * least))
