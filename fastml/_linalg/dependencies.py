"""Dependencies among columns: weights that change no fitted value, and which the shortest lack.

A dependency is a line with a factor for each column, in the `units` of that column's rounding.
"""

import numpy as np
from scipy.linalg import blas


def _separated(lines: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Return lines with the same span, each with a column to itself, by elimination.

    A line that mixed two dependencies would lose the one whose columns have the larger `units`.
    """
    lines = lines.copy()
    for k, line in enumerate(lines):
        sizes = np.abs(line)
        line /= line[pivot := ((sizes > 1e-3 * sizes.max()) / units).argmax()]
        factors = lines[:, pivot] * (np.arange(len(lines)) != k)
        blas.dger(-1.0, line.copy(), factors, a=lines.T, overwrite_a=True)
    # Entries that are only rounding would be magnified in the columns' own units.
    return np.where(np.abs(lines) > 1e-9, lines, 0)


def without_dependencies(weights: np.ndarray, lines: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Return columns of weights, less their parts along some dependencies."""
    idle = _separated(lines, units) / units
    # Unlike by QR, separate lines stay separate.
    for k, line in enumerate(idle):
        for _ in range(2):
            line -= idle[:k] @ line @ idle[:k]
            line /= blas.dnrm2(line)
    return weights - idle.T @ (idle @ weights)
