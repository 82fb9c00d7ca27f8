"""Finding equal rows, by hashing."""

import numpy as np

from . import simd
from .blocks import in_steps
from .jit import inline, kernel
from .memory import frozen

_MIXER = 0x9E3779B97F4A7C15 - 2**64


@inline
def _are_equal(words: np.ndarray, i: int, j: int) -> bool:
    differences = 0
    for k in range(words.shape[1]):
        differences |= words[i, k] ^ words[j, k]
    return differences == 0


@kernel
def _number(
    words: np.ndarray, start: int, stop: int, count: int, slots: np.ndarray, firsts: np.ndarray,
    out: np.ndarray,
) -> int:  # fmt: skip
    for i in range(start, stop):
        code = 0
        for k in range(words.shape[1]):
            code = (code ^ words[i, k] ^ words[i, k] >> 32) * _MIXER
            code ^= code >> 29 & 0x7FFFFFFFF
        slot = simd.natural(code * _MIXER >> 28 & len(slots) - 1)
        while slots[slot] and not _are_equal(words, i, firsts[slots[slot] - 1]):
            slot = simd.natural(slot + 1 & len(slots) - 1)
        if not slots[slot]:
            firsts[count], slots[slot] = i, count + 1
            count += 1
        out[i] = slots[slot] - 1
    return count


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where each distinct row is first found, and which of them each row equals."""
    # Adding 0 turns -0 into 0.
    words, count = frozen(np.add(rows, 0.0, dtype=np.float64, order="C").view(np.int64)), 0
    slots = np.zeros(1 << (3 * len(rows) // 2 + 1).bit_length(), np.intp)
    firsts, numbers = np.empty((2, len(rows)), np.intp)
    for step in in_steps(slice(0, len(rows)), 50 + 2 * rows.shape[1]):
        count = _number(words, step.start, step.stop, count, slots, firsts, numbers)
    return firsts[:count], numbers
