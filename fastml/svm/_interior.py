"""An interior-point method for working sets on which SMO crawls.

On unscaled data, pairs of variables can need billions of steps. This method takes a few
dozen however the problem is conditioned (Mehrotra, 1992).
"""

import math
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from .._core.blas import serial_blas
from .._core.threads import checkpoint
from ._steps import BETA, DOWN, HIGH, LOW, RESIDUAL, UP, set_offsets

_MOST_ITERATIONS = 80


def _longest_step(slacks: np.ndarray, prices: np.ndarray, move: tuple[Any, ...]) -> float:
    fastest = max((-move[0] / slacks).max(), (-move[1] / prices).max())
    return 1 / max(fastest, 1)


def _minimise(
    bends: np.ndarray, slopes: np.ndarray, rooms: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise x'Bx / 2 - s'x, for x that sums to 0 and goes at most `rooms` down and up.

    Return x, and whether it ends at either limit.
    """
    widths, signs = rooms.sum(axis=0), np.array([[1.0], [-1.0]])
    slacks, x, bias = np.array([widths, widths]) / 2, (rooms[1] - rooms[0]) / 2, 0.0
    prices = np.full(slacks.shape, np.abs(bends @ x - slopes).max() + np.ptp(slopes))
    # Keeps rounding from making the matrix indefinite.
    ridge, scale = 1e-15 * bends.trace(), np.ptp(slopes)
    for _ in range(_MOST_ITERATIONS):
        checkpoint()
        if (gap := (slacks * prices).mean()) < 1e-15 * scale * np.abs(x).max():
            break
        factor = cho_factor(bends + np.diag((prices / slacks).sum(axis=0) + ridge))
        level, pull = cho_solve(factor, np.ones(len(x))), slopes - bends @ x - bias
        aims = np.zeros(slacks.shape)
        for is_final in (False, True):
            free = cho_solve(factor, pull + (signs * aims / slacks).sum(axis=0))
            lift = (free.sum() + x.sum()) / level.sum()
            shifts = signs * (free - lift * level)
            move = shifts, (aims - prices * shifts) / slacks - prices
            length = _longest_step(slacks, prices, move)
            if not is_final:
                reached = ((slacks + length * move[0]) * (prices + length * move[1])).mean()
                aims = gap * (reached / gap) ** 3 - move[0] * move[1]
        length *= 0.995
        slacks, prices = slacks + length * move[0], prices + length * move[1]
        x, bias = x + length * shifts[0], bias + length * lift
    return x, slacks * (bends.diagonal() + scale / widths) < 1e-3 * prices


def leap(block: np.ndarray, table: np.ndarray, n_members: int, epsilon: float) -> None:
    """Move a working set to about its optimum, with no variable changing sign, if that gains."""
    own = table[:, :n_members]
    block, beta = block[:n_members, :n_members].astype(np.float64), own[BETA]
    middle = ((own[RESIDUAL] + own[UP]).max() + (own[RESIDUAL] + own[DOWN]).min()) / 2
    wants_up = (own[LOW] == 0) | (own[HIGH] > 0) & (own[RESIDUAL] > middle)
    is_positive = np.where(beta == 0, wants_up, beta > 0)
    limits = np.where(is_positive, 0, own[LOW]), np.where(is_positive, own[HIGH], 0)
    slopes = own[RESIDUAL] - middle - np.where(is_positive, epsilon, -epsilon)
    # Centring changes nothing for moves that sum to 0, and makes the matrix semi-definite.
    bends = block - block.mean(axis=0)
    bends -= bends.mean(axis=1, keepdims=True)
    with serial_blas(), np.errstate(all="ignore"):
        try:
            moves, is_at = _minimise(bends, slopes, np.array([beta - limits[0], limits[1] - beta]))
        except (np.linalg.LinAlgError, ValueError):
            # The kernel is indefinite, or its values overflow.
            return
        new = np.select(list(is_at), limits, np.clip(beta + moves, *limits))
        excess = math.fsum(new - beta)
        rooms = (new - limits[0] if excess > 0 else limits[1] - new) * ~is_at.any(axis=0)
        if rooms.sum() > abs(excess):
            new -= rooms * (excess / rooms.sum())
        moves = new - beta
        is_balanced = abs(math.fsum(moves)) <= 1e-16 * np.abs(new).sum()
        if is_balanced and moves @ (slopes - bends @ moves / 2) > 0:
            own[RESIDUAL] -= block @ moves
            own[BETA] = new
            set_offsets(table, epsilon)
