"""The few greatest eigenvalues of a large matrix, with a proof that none was missed.

Reducing the matrix to tridiagonal form costs several times as much, where they stand clear.
"""

import numpy as np
from scipy.linalg import blas, eigh, lapack

_SMALLEST, _SHARE = 300, 25
# Steps between looks at the residuals.
_ROUND = 8
# Residuals must fall to the first. If two rounds leave the second share of them, they will not.
_SETTLED, _SLOW = 1e-14, 0.03


def _are_greatest(matrix: np.ndarray, values: np.ndarray, vectors: np.ndarray) -> bool:
    """They are if the least of them, less what remains of the matrix, is positive definite."""
    rest = (vectors * values) @ vectors.T
    rest -= matrix
    rest.flat[:: len(rest) + 1] += values[0]
    return not lapack.dpotrf(rest.T, overwrite_a=True, clean=False)[1]


def greatest_few(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray] | None:
    """Return what `eigh` does for the greatest `count`, if Lanczos's method soon finds them."""
    size = len(matrix)
    if size < max(_SMALLEST, _SHARE * count) or not 1e-100 < matrix.trace() < 1e100:
        return None
    basis, images = np.empty((2, 3 * count + 6 * _ROUND, size))
    vector, errors = np.random.default_rng(0).normal(size=size), []
    for n in range(1, len(basis) + 1):
        for _ in range(2):
            vector = vector - basis[: n - 1] @ vector @ basis[: n - 1]
            vector /= np.linalg.norm(vector) or 1
        basis[n - 1], images[n - 1] = vector, (vector := blas.dsymv(1, matrix.T, vector))
        if n > 2 * count and n % _ROUND == 0:
            values, mixes = eigh(basis[:n] @ images[:n].T, subset_by_index=(n - count, n - 1))
            vectors = basis[:n].T @ mixes
            errors.append(np.abs(images[:n].T @ mixes - vectors * values).max() / values[-1])
            if errors[-1] < _SETTLED:
                return (values, vectors) if _are_greatest(matrix, values, vectors) else None
            if len(errors) == 3 and errors[2] > _SLOW * errors[0] > _SETTLED**0.5:
                return None
    return None
