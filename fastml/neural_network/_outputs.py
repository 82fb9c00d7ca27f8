"""The output layer's links and losses, on a turned block with a line for each output."""

import numpy as np

from .._core import simd
from .._core.jit import inline
from .._core.memory import aligned_zeros
from .._linalg.scoring import normalise
from .._linalg.turned import SPAN
from ._layers import logistic
from ._network import EXP, LANES, LOGISTIC, SOFTMAX, Network, Sheets, padded, sheet

# Lines for the goals, the weights and the totals of a softmax.
_SPARE = 3


def new_blocks(count: int, network: Network) -> np.ndarray:
    """Return two blocks for each of so many threads."""
    return aligned_zeros((count, 2, padded(int(network.sizes[-1])) + _SPARE, SPAN), np.float64)


@inline
def read_outputs(network: Network, units: Sheets, at: int, count: int, blocks: np.ndarray) -> None:
    """Write the sums that reach the outputs of some rows to the first block."""
    outputs = sheet(units, len(network.sizes) - 1)
    width = network.sizes[len(network.sizes) - 1]
    for r in range(count):
        for k in range(width):
            blocks[0, k, r] = outputs[at + r, k]


@inline
def apply_link(network: Network, count: int, block: np.ndarray) -> None:
    """Turn sums into outputs. A softmax leaves the logarithm of its totals in the last line."""
    width = network.sizes[len(network.sizes) - 1]
    if network.link == SOFTMAX:
        normalise(block, width, count, False, block[len(block) - 1])
    elif network.link in (LOGISTIC, EXP):
        for k in range(width):
            for r in range(0, count, LANES):
                sums = simd.load(block, (k, r), LANES)
                outputs = logistic(sums) if network.link == LOGISTIC else simd.exp(sums)
                simd.store(block, (k, r), outputs)


@inline
def _loss(link: int, sums: simd.Vector, outputs: simd.Vector, goals: simd.Vector) -> simd.Vector:
    """Return one output's loss, from its sum s, its value p and its goal y.

    softmax   -y s, to which the caller adds log(sum(exp(s))) once for all outputs
    identity  (p - y)**2 / 2
    logistic  log(1 + exp(s)) - y s = max(s, 0) - log(max(p, 1 - p)) - y s
    exp       y (log(y) - s) - y + p
    """
    if link == SOFTMAX:
        return 0.0 - sums * goals
    if link not in (LOGISTIC, EXP):
        return (outputs - goals) * (outputs - goals) * 0.5
    is_binary = link == LOGISTIC
    logs = simd.log(
        simd.maximum(outputs, 1.0 - outputs) if is_binary else simd.maximum(goals, 1e-300)
    )
    if is_binary:
        return simd.maximum(sums, 0.0) - sums * goals - logs
    return (logs - sums) * goals - goals + outputs


@inline
def find_errors(
    network: Network, goals: np.ndarray, weights: np.ndarray, picks: np.ndarray, count: int,
    blocks: np.ndarray, out: np.ndarray,
) -> float:  # fmt: skip
    """Write the weighted errors of the outputs in `blocks`, and return their weighted loss.

    With each link's own loss, the error is weight * (output - goal).
    A softmax's `goals` are one column of class codes.
    """
    width, outputs, sums = network.sizes[len(network.sizes) - 1], blocks[0], blocks[1]
    wanted, shares, total = sums[len(sums) - 1], sums[len(sums) - 2], simd.broadcast(0.0, SPAN)
    simd.store(shares, 0, total)
    for r in range(count):
        shares[r] = weights[simd.natural(picks[r])] if len(weights) else 1.0
    for k in range(width):
        simd.store(sums, (k, 0), simd.load(outputs, (k, 0), SPAN))
    apply_link(network, count, outputs)
    if network.link == SOFTMAX:
        total = simd.load(outputs, (len(outputs) - 1, 0), SPAN)
    for k in range(width):
        for r in range(count if k < goals.shape[1] else 0):
            wanted[r] = goals[simd.natural(picks[r]), k]
        own, goal = simd.load(outputs, (k, 0), SPAN), simd.load(wanted, 0, SPAN)
        if network.link == SOFTMAX:
            goal = simd.where(goal != float(k), 0.0, simd.filled_like(goal, 1.0))
        total = total + _loss(network.link, simd.load(sums, (k, 0), SPAN), own, goal)
        # Errors this small would make subnormal products, which are slow.
        misses = simd.where(simd.absolute(own - goal) < 1e-25, 0.0, own - goal)
        simd.store(outputs, (k, 0), misses * simd.load(shares, 0, SPAN))
        for r in range(count):
            out[r, k] = outputs[k, r]
    is_row = simd.load(shares, 0, SPAN) > 0.0
    return simd.lane_sum(simd.where(is_row, total * simd.load(shares, 0, SPAN), 0.0))
