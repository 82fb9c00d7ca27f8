"""Counting candidates on bitsets, with the processor's own vector instructions.

A bitset has a bit for each basket. An entry is an item, its count and the slot of its bitset.
"""

from typing import Any

import numpy as np
from numba import types

from .._core import simd
from .._core.jit import array_at, callback

WORDS = 8
_WORDS, _ENTRIES = types.CPointer(types.int64), types.CPointer(types.int32)


@callback(types.int64(_WORDS, _WORDS, _ENTRIES, _WORDS, _ENTRIES, *[types.int64] * 4))
def intersect(
    pivot_at: Any, bits_at: Any, entries_at: Any, out_bits_at: Any, out_at: Any, n_entries: int,
    n_words: int, n_kept: int, min_count: int,
) -> int:  # fmt: skip
    """Append to `n_kept` entries those that share enough baskets with a pivot. Count them all."""
    pivot, entries = array_at(pivot_at, n_words), array_at(entries_at, (n_entries, 3))
    out = array_at(out_at, (n_kept + n_entries, 3))
    out_bits = array_at(out_bits_at, (len(out), n_words))
    for k in range(n_entries):
        slot, place = simd.natural(np.int64(entries[k, 2])), simd.natural(n_kept)
        bits, totals = array_at(bits_at, (slot + 1, n_words)), simd.broadcast(0, WORDS)
        for word in range(0, n_words, WORDS):
            shared = simd.load(pivot, word, WORDS) & simd.load(bits, (slot, word), WORDS)
            simd.store(out_bits, (place, word), shared)
            totals = totals + simd.count_bits(shared)
        count = simd.lane_sum(totals)
        out[place, 0], out[place, 1], out[place, 2] = entries[k, 0], count, place
        n_kept += count >= min_count
    return n_kept
