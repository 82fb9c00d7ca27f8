"""Random numbers for kernels, from a 64-bit linear congruence whose state they pass along."""

import numpy as np

from . import simd
from .jit import inline, kernel


@inline
def advance(state: int) -> int:
    """Return the next state."""
    return state * 6364136223846793005 + 1442695040888963407


@inline
def below(state: int, count: int) -> int:
    """Return the whole number that a state stands for, from its best bits."""
    return simd.natural((state >> 33 & 0x7FFFFFFF) * count >> 31)


@inline
def fraction(state: int) -> float:
    """Return the number in [0, 1) that a state stands for."""
    return (state >> 11 & 2**53 - 1) * 2.0**-53


@kernel
def shuffle(order: np.ndarray, state: int) -> int:
    """Shuffle `order`, and return the state after that."""
    for k in range(1, len(order)):
        state = advance(state)
        other = below(state, k + 1)
        order[k], order[other] = order[other], order[k]
    return state
