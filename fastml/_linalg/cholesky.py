"""Inverse Cholesky factors of many small matrices, on which LAPACK's calls are the cost."""

import numpy as np

from .._core.jit import kernel
from .products import add_head, head_dot


@kernel
def fill_whiteners(matrices: np.ndarray, out: np.ndarray) -> bool:
    """Turn zeros into lower triangles W with W M W' = 1. Fail if an M is not positive definite."""
    for k in range(len(matrices)):
        matrix, whitener = matrices[k], out[k]
        for i in range(len(matrix)):
            line, rest = whitener[i], matrix[i, i]
            line[i] = 1.0
            for j in range(i):
                overlap = head_dot(whitener[j], j + 1, matrix[i])
                add_head(whitener[j], -overlap, j + 1, line)
                rest -= overlap * overlap
            if not rest > 0:
                return False
            scale = 1 / np.sqrt(rest)
            for j in range(i + 1):
                line[j] *= scale
    return True
