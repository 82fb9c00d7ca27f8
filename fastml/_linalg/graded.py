"""Singular values of columns in very unlike units. The caller holds BLAS to one thread.

The usual method is right only to the rounding of the largest value, which beside a column of
nanoseconds is more than all the others. Jacobi's is slower, and keeps each value's own digits
(Drmač and Veselić, 2008).
"""

import numpy as np
from scipy.linalg import lapack, svd, svdvals

_UNEVEN = 1e8


def is_graded(matrix: np.ndarray) -> bool:
    """Tell whether some columns would be lost in the rounding of others."""
    sizes = np.maximum(matrix.max(axis=0), -matrix.min(axis=0))
    return bool(sizes.max() > _UNEVEN * sizes.min(initial=np.inf, where=sizes > 0))


def graded_svd(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the thin decomposition, as `svd` does."""
    if not is_graded(matrix):
        return svd(matrix, full_matrices=False, check_finite=False)
    is_wide = len(matrix) < matrix.shape[1]
    # The first option asks for accuracy under any scaling of rows and columns.
    values, left, right, work, _, failure = lapack.dgejsv(
        matrix.T if is_wide else matrix, joba=2, jobr=0, jobp=0
    )
    if failure:
        raise np.linalg.LinAlgError("The singular values did not converge. Scale X.")
    left, right = (right, left) if is_wide else (left, right)
    return left, values * (work[1] / work[0]), right.T


def graded_values(matrix: np.ndarray) -> np.ndarray:
    """Return only the singular values."""
    return graded_svd(matrix)[1] if is_graded(matrix) else svdvals(matrix, check_finite=False)
