"""Inverse Cholesky factors of many small matrices, on which LAPACK's calls are the cost."""

import numpy as np

from .._core import simd
from .._core.jit import inline, kernel

_LANES = 8


@inline
def _add_head(line: np.ndarray, factor: float, count: int, out: np.ndarray) -> None:
    """Add a multiple of a line that is zero from `count` on."""
    for j in range(0, count, _LANES):
        total = simd.fma(
            simd.load_within(line, j, _LANES), factor, simd.load_within(out, j, _LANES)
        )
        simd.store_within(out, j, total)


@inline
def _head_dot(line: np.ndarray, count: int, other: np.ndarray) -> float:
    totals = simd.broadcast(0.0, _LANES)
    for j in range(0, count, _LANES):
        totals = simd.fma(
            simd.load_within(line, j, _LANES), simd.load_within(other, j, _LANES), totals
        )
    return simd.lane_sum(totals)


@kernel
def fill_whiteners(matrices: np.ndarray, out: np.ndarray) -> bool:
    """Turn zeros into lower triangles W with W M W' = 1. Fail if an M is not positive definite."""
    for k in range(len(matrices)):
        matrix, whitener = matrices[k], out[k]
        for i in range(len(matrix)):
            line, rest = whitener[i], matrix[i, i]
            line[i] = 1.0
            for j in range(i):
                overlap = _head_dot(whitener[j], j + 1, matrix[i])
                _add_head(whitener[j], -overlap, j + 1, line)
                rest -= overlap * overlap
            if not rest > 0:
                return False
            scale = 1 / np.sqrt(rest)
            for j in range(i + 1):
                line[j] *= scale
    return True
