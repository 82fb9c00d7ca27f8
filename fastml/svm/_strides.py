"""The arithmetic of a Newton step, between the passes over the rows.

A step is `pose`, solving with the curvature, `aim`, scoring the rows by the step, and `arrive`.
"""

from typing import NamedTuple

import numpy as np

from .._core import simd
from .._core.jit import inline, kernel
from .._linalg.products import add_head, head_dot
from ._margins import Springs, best_length, respond, total_loss

_LANES = 16
_STIFFENING = 4
_MOST_STIFFENINGS = 12
# `mass` and `pull` are the sums of the rows' bends and pulls. `lift` is the bias's step, and
# `descent` the objective's rate of fall at the start of the last step.
STATE = np.dtype(
    [(name, float) for name in ("bias", "objective", "mass", "pull", "work", "lift", "descent")]
    + [(name, np.int64) for name in ("n_iter", "n_stiffenings", "has_converged")]
)


class Place(NamedTuple):
    """Where the method stands, and then what does not change."""

    states: np.ndarray
    weights: np.ndarray
    shortfalls: np.ndarray
    pulls: np.ndarray
    bends: np.ndarray
    springs: Springs
    sides: np.ndarray
    prices: np.ndarray
    is_squared: bool
    # The origin, less the row at which the score is penalised.
    lever: np.ndarray
    freedom: float
    tol: float
    rounding: float


@inline
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    return head_dot(a, len(a), b)


@kernel
def take_stock(at: Place) -> None:
    """Bring the rows' pulls and bends, and their sums, in line with the shortfalls."""
    respond(at.springs, at.shortfalls, at.pulls, at.bends)
    masses = totals = works = simd.broadcast(0.0, _LANES)
    for i in range(0, len(at.pulls), _LANES):
        pulls = simd.load_within(at.pulls, i, _LANES)
        masses, totals = masses + simd.load_within(at.bends, i, _LANES), totals + pulls
        works = simd.fma(pulls, simd.load_within(at.shortfalls, i, _LANES), works)
        works = simd.fma(simd.absolute(pulls), -at.springs.epsilon, works)
    state = at.states[0]
    state["mass"], state["pull"] = simd.lane_sum(masses), simd.lane_sum(totals)
    state["work"] = simd.lane_sum(works)


@kernel
def measure(at: Place) -> float:
    """Note the objective, and return the loss."""
    state = at.states[0]
    loss = total_loss(at.springs.epsilon, at.is_squared, at.shortfalls, at.sides, at.prices)
    penalty = _dot(at.weights, at.weights) + state["bias"] ** 2 / (at.freedom or 1.0)
    state["objective"] = penalty / 2 + loss
    return loss


@kernel
def pose(at: Place, offset: np.ndarray, sides: np.ndarray) -> None:
    """Turn the sum of pulls times rows, in `sides[0]`, into the force. Below it write the mean.

    `offset` is the rows' mean by their bends. Rows are taken less the origin.
    """
    for j in range(len(offset)):
        sides[0, j] -= at.weights[j] + at.states[0]["pull"] * offset[j]
        sides[1, j] = at.lever[j] + offset[j]


@kernel
def aim(at: Place, offset: np.ndarray, mean: np.ndarray, solved: np.ndarray) -> float:
    """Turn `solved[0]` into the step in the weights. Return that in the score at the origin.

    Far from the origin the bias and the weights are almost interchangeable. So the bias is
    eliminated, and what remains of that is added to the centred matrix as a term of rank 1.
    """
    state, step, coupled = at.states[0], solved[0], solved[1]
    mass, pull, bias = state["mass"], state["pull"], state["bias"]
    damping = 1 + mass * at.freedom
    drive, along, reach = (pull + mass * bias) / damping, _dot(mean, step), _dot(mean, coupled)
    resistance = 1 + mass / damping * reach
    add_head(coupled, (drive - mass / damping * along) / resistance, len(step), step)
    at_mean = (along + drive * reach) / resistance
    state["lift"] = (at.freedom * (pull - mass * at_mean) - bias) / damping
    return at_mean + state["lift"] - _dot(offset, step)


@inline
def _stiffen(at: Place) -> None:
    at.states[0]["n_stiffenings"] += 1
    factor = _STIFFENING if at.states[0]["n_stiffenings"] <= _MOST_STIFFENINGS else 1
    for i in range(len(at.pulls)):
        at.springs.stiffness[i] *= factor
        at.springs.anchors[i] = at.pulls[i]
    take_stock(at)


@inline
def _judge(at: Place, is_accurate: bool) -> None:
    state = at.states[0]
    if at.is_squared and state["descent"] > 1e-3 * state["objective"]:
        return
    # The duality gap, given that the pulls balance the weights.
    gap = measure(at) - state["work"]
    allowed = at.tol**2 * state["objective"] + at.rounding * 1e-14
    is_balanced = state["descent"] <= allowed and is_accurate
    if at.is_squared:
        state["has_converged"] = is_balanced
    elif is_balanced or state["descent"] < 1e-2 * gap:
        is_tight = gap <= 1e-3 * at.tol * state["objective"] + at.rounding
        state["has_converged"] = is_balanced and is_tight
        _stiffen(at)


@kernel
def arrive(at: Place, step: np.ndarray, moves: np.ndarray, is_accurate: bool) -> None:
    """Go the best length along a step, which `moves` the scores, and judge the outcome."""
    state, freedom = at.states[0], at.freedom or 1.0
    slope = _dot(at.weights, step) + state["bias"] * state["lift"] / freedom
    bend = _dot(step, step) + state["lift"] ** 2 / freedom
    length, state["descent"] = best_length(at.springs, at.shortfalls, moves, slope, bend)
    add_head(step, length, len(step), at.weights)
    add_head(moves, -length, len(moves), at.shortfalls)
    state["bias"] += length * state["lift"]
    state["n_iter"] += 1
    take_stock(at)
    _judge(at, is_accurate)
