"""Dependencies among columns: weights that change no fitted value, and which the shortest lack.

A dependency is a line with a factor for each column, in the `units` of that column's rounding.
"""

import numpy as np
from scipy.linalg import blas

# Lines that stray farther cannot be put right. Weights are then as good, but not the shortest.
_ASTRAY = 1e4


def _separated(lines: np.ndarray, units: np.ndarray, error: float) -> np.ndarray:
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
    return np.where(np.abs(lines) > min(max(100 * error, 1e-9), 1e-4), lines, 0)


def without_dependencies(
    root: np.ndarray, inverse: np.ndarray, lines: np.ndarray, units: np.ndarray, error: float
) -> np.ndarray:
    """Return the shortest right inverse of `root`, given any, and lines that are `error` out."""
    if not len(lines):
        return inverse
    idle = _separated(lines, units, error) / units
    # Unlike by QR, separate lines stay separate.
    for k, line in enumerate(idle):
        for _ in range(2):
            line -= idle[:k] @ line @ idle[:k]
            line /= blas.dnrm2(line)
    # Whatever the lines' errors would do to the fitted values is taken out again.
    strays, amounts = root @ idle.T, idle @ inverse
    if not np.abs(strays).max(axis=0, initial=0) @ np.abs(amounts).max(axis=1, initial=0) < _ASTRAY:
        return inverse
    shortest = inverse - (idle.T - inverse @ strays) @ amounts
    # Weights that cancel along a line would add the rounding of their columns to the fit.
    before, after = (np.abs(own).max(axis=1, initial=0) @ units for own in (inverse, shortest))
    return shortest if after <= max(10 * before, 1e-9) else inverse
