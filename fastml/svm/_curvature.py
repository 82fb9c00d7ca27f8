"""Solving with the identity plus the weighted scatter of rows about their mean."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse.linalg import LinearOperator, cg

from .._core.rows import Csr, Rows, row_width, take, to_scipy
from .._core.threads import checkpoint
from .._linalg.moments import moments
from .._linalg.products import combine_rows, linear_scores

_ALWAYS_NARROW = 64
_FEW_ROWS = 2000
# Per stored value, forming the matrix may cost this many products.
_MOST_PRODUCTS = 1500


def is_narrow(rows: Rows) -> bool:
    """Tell whether forming the matrix pays."""
    n_rows, width = rows.shape
    return width <= _ALWAYS_NARROW or (
        width <= n_rows and width**2 <= _MOST_PRODUCTS * row_width(rows)
    )


class Formed:
    """The matrix itself, updated by the rows whose weights change."""

    is_accurate = True

    def __init__(self, rows: Rows, origin: np.ndarray, n_jobs: int | None) -> None:
        self._rows, self._origin, self._n_jobs = rows, origin, n_jobs
        self._weights, self._moments = np.zeros(rows.shape[0]), np.zeros((len(origin) + 1,) * 2)
        self._peaks = self._moments.diagonal()

    def _sum(self, picks: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return moments(self._rows, picks, weights, self._origin, self._n_jobs)

    def _update(self, weights: np.ndarray) -> bool:
        """Add and take away rows, and tell whether that was both cheap and accurate."""
        changed = (weights != self._weights).nonzero()[0]
        if len(changed) >= np.count_nonzero(weights):
            return False
        self._moments += self._sum(changed[weights[changed] > 0], weights)
        self._peaks = np.maximum(self._peaks, self._moments.diagonal())
        self._moments -= self._sum(changed[self._weights[changed] > 0], self._weights)
        return bool((self._peaks <= 1e3 * (self._moments.diagonal() + 1)).all())

    def weigh(self, weights: np.ndarray) -> np.ndarray:
        """Take new weights, and return the rows' mean less the origin."""
        if not self._update(weights):
            self._moments = self._sum((weights != 0).nonzero()[0], weights)
            self._peaks = self._moments.diagonal().copy()
        self._weights = weights
        return self._moments[-1, :-1] / (self._moments[-1, -1] or 1)

    def solve(self, sides: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """Return the solution for each row of `sides`."""
        matrix = self._moments[:-1, :-1] - self._moments[-1, :-1, None] * mean
        # Rounding must not make it indefinite.
        matrix.flat[:: len(matrix) + 1] += 1 + 1e-15 * len(matrix) * self._peaks[:-1]
        factor = cho_factor(matrix.T, overwrite_a=True, check_finite=False)
        return cho_solve(factor, sides.T, check_finite=False).T


def _rough_inverse(rows: Rows, weights: np.ndarray, centre: np.ndarray) -> Callable[..., Any]:
    """Return a solver by the diagonal, or for few dense rows by Woodbury's identity."""
    if isinstance(rows, Csr):
        squares = to_scipy(rows).astype(np.float64).power(2).T @ weights
        diagonal = 1 + np.maximum(squares - weights.sum() * centre**2, 1e-14 * squares)
        return lambda vector: vector / diagonal
    scaled = (rows - centre) * np.sqrt(weights)[:, None]
    diagonal = 1 + np.einsum("ij,ij->j", scaled, scaled)
    if len(rows) > _FEW_ROWS:
        return lambda vector: vector / diagonal
    # Columns that would swamp the identity are scaled down.
    floors = np.maximum(1e-8 * diagonal, 1)
    scaled /= (roots := np.sqrt(floors))
    factor = cho_factor((scaled @ scaled.T + np.eye(len(rows))).T, check_finite=False)

    def solve(vector: np.ndarray) -> np.ndarray:
        vector = vector / roots
        return (vector - cho_solve(factor, scaled @ vector, check_finite=False) @ scaled) / roots

    return solve


class Implied:
    """Products with the matrix, for conjugate gradients."""

    def __init__(self, rows: Rows, origin: np.ndarray, n_jobs: int | None) -> None:
        self._all, self._origin, self._n_jobs = rows, origin, n_jobs
        self.is_accurate = True

    def weigh(self, weights: np.ndarray) -> np.ndarray:
        """Take new weights, and return the rows' mean less the origin."""
        picks = (weights != 0).nonzero()[0]
        self._rows, self._weights = take(self._all, picks), weights[picks]
        return combine_rows(self._all, weights / (weights.sum() or 1), self._origin, self._n_jobs)

    def solve(self, sides: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """Return about the solution for each row of `sides`."""
        rows, weights, centre = self._rows, self._weights, self._origin + mean
        if not len(weights):
            return sides

        def times(vector: np.ndarray) -> np.ndarray:
            checkpoint()
            scores = linear_scores(rows, vector[None], np.zeros(1), self._n_jobs, centre)[:, 0]
            return vector + combine_rows(rows, weights * scores, centre, self._n_jobs)

        shape = len(centre), len(centre)
        matrix = LinearOperator(shape, times, dtype=np.float64)
        scaling = LinearOperator(shape, _rough_inverse(rows, weights, centre), dtype=np.float64)
        found = [cg(matrix, side, rtol=1e-6, maxiter=1000, M=scaling) for side in sides]
        self.is_accurate = not any(status for _, status in found)
        return np.array([solution for solution, _ in found])
