"""Solving (K + D) c = y, for a kernel matrix K and a diagonal D. BLAS is held to one thread.

The Cholesky factor is found in float32, at half the cost, and the solution is refined in float64
until it is as good as that type allows. Where that stalls, the factor is found in float64.
"""

from typing import Any

import numpy as np
from scipy.linalg import lstsq

from .._core.memory import require_memory
from .._linalg.strips import StripFactor, Triangle

_MOST_REFINEMENTS, _SETTLED, _STALLED = 12, 1e-10, 0.3


def _refined(matrix: Triangle, ridges: np.ndarray, y: np.ndarray, dtype: Any) -> np.ndarray | None:
    try:
        factor = StripFactor(matrix, ridges, dtype)
    except np.linalg.LinAlgError:
        return None
    found, before = factor.solve(y), 1.0
    for _ in range(_MOST_REFINEMENTS):
        step = factor.solve(y - matrix.times(found) - ridges[:, None] * found)
        size = np.max(np.abs(step).max(axis=0) / np.maximum(np.abs(found).max(axis=0), 1e-300))
        if not size < _STALLED * before:
            break
        found, before = found + step, size
        if size < _SETTLED:
            break
    # With the factor in float64, a stall is the rounding of the residuals themselves.
    return found if before < (1e-8 if dtype == np.float32 else 1) or size < 1e-8 else None


def solve(matrix: Triangle, ridges: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return the coefficients, and whether they are only those of least squares."""
    with np.errstate(all="ignore"):
        for dtype in (np.float32, np.float64):
            if (found := _refined(matrix, ridges, y, dtype)) is not None:
                return found, False
    require_memory(32 * matrix.size**2, "The kernel matrix", "Raise alpha.")
    (whole := matrix.whole()).flat[:: matrix.size + 1] += ridges
    if not np.isfinite(whole).all():
        raise ValueError("The kernel's values overflow. Scale X, or lower gamma or degree.")
    found, _, rank, _ = lstsq(
        whole, y, matrix.size * 2e-16, overwrite_a=True, lapack_driver="gelsy"
    )
    return found, rank < matrix.size
