"""Fisher's exact test, one-sided: the upper tail of the hypergeometric distribution."""

import math

import numpy as np

from .._core.blocks import map_rows
from .._core.jit import inline, kernel


@inline
def _log_ways(n: float, k: float) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


@inline
def _falling_tail(count: float, left: float, right: float, total: float) -> float:
    """Return the chance of at least `count`, which is above the mean."""
    if count > min(left, right):
        return 0.0
    first = _log_ways(right, count) + _log_ways(total - right, left - count)
    tail = term = 1.0
    while term > 1e-17 * tail:
        term *= (left - count) * (right - count) / (count + 1) / (total - left - right + count + 1)
        tail, count = tail + term, count + 1
    return tail * math.exp(first - _log_ways(total, left))


@kernel
def _fill(
    counts: np.ndarray, lefts: np.ndarray, rights: np.ndarray, total: float, out: np.ndarray
) -> None:
    for k in range(len(out)):
        count, left, right = counts[k], lefts[k], rights[k]
        if count * total > left * right:
            out[k] = _falling_tail(count, left, right, total)
        else:
            out[k] = 1 - _falling_tail(left - count + 1, left, total - right, total)


def p_values(counts: np.ndarray, lefts: np.ndarray, rights: np.ndarray, total: int) -> np.ndarray:
    """Return the chance that independent sets of baskets, of these sizes, share so many."""
    out = np.empty(len(counts))
    if len(out):
        map_rows(
            lambda part: _fill(counts[part], lefts[part], rights[part], float(total), out[part]),
            len(out),
            200 + total**0.5,
            None,
        )
    return out
