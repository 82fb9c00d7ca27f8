"""The few greatest eigenvalues of a large matrix, with a proof that none was missed.

Reducing the matrix to tridiagonal form costs several times as much, where they stand clear.
"""

import numpy as np
from scipy.linalg import blas, eigh

from .._linalg.triangles import factorise_upper

_SMALLEST, _SHARE = 300, 25
# From this size, even eigenvalues that lie close together are quicker found here.
_LARGE = 500
# Steps between looks at the residuals: at least so many, and a third more each time.
_ROUND = 8


def _are_greatest(matrix: np.ndarray, values: np.ndarray, vectors: np.ndarray) -> bool:
    """They are if the least of them, less what remains of the matrix, is positive definite."""
    rest = (vectors * values) @ vectors.T
    rest -= matrix
    rest.flat[:: len(rest) + 1] += values[0]
    return factorise_upper(rest.T)


def greatest_few(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray] | None:
    """Return what `eigh` does for the greatest `count`, if Lanczos's method soon finds them."""
    size = len(matrix)
    if size < max(_SMALLEST, _SHARE * count) or not 1e-100 < matrix.trace() < 1e100:
        return None
    most = 3 * count + 6 * _ROUND if size < _LARGE else min(6 * count + 30 * _ROUND, size // 2)
    basis, images = np.empty((2, most, size))
    vector, next_look = np.random.default_rng(0).normal(size=size), 2 * count + _ROUND
    for n in range(1, len(basis) + 1):
        for _ in range(2):
            vector = vector - basis[: n - 1] @ vector @ basis[: n - 1]
            vector /= np.linalg.norm(vector) or 1
        basis[n - 1], images[n - 1] = vector, (vector := blas.dsymv(1, matrix.T, vector))
        if n in (next_look, len(basis)):
            next_look += max(_ROUND, n // 3)
            values, mixes = eigh(basis[:n] @ images[:n].T, subset_by_index=(n - count, n - 1))
            vectors = basis[:n].T @ mixes
            if np.abs(images[:n].T @ mixes - vectors * values).max() < 1e-14 * values[-1]:
                return (values, vectors) if _are_greatest(matrix, values, vectors) else None
    return None
