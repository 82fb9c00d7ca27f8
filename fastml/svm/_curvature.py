"""Solving with the identity plus the weighted scatter of rows about their mean."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve, qr
from scipy.sparse.linalg import LinearOperator, cg

from .._core.jit import kernel
from .._core.rows import Csr, Rows, as_dense, take, take_columns, to_scipy
from .._core.threads import checkpoint
from .._linalg.moments import moments
from .._linalg.products import combine_rows, linear_scores, product_cost
from .._linalg.spread import outsized
from .._linalg.triangles import factorise_upper, solve_by

# Products for a direct solution. Sparse rows get fewer, until iteration proves dearer or fails.
_SMALL, _PRODUCTS_A_NANOSECOND, _CALL_COST = 1e10, 10, 50_000
# Woodbury's identity loses as many digits as the largest curvature has.
_STIFFEST = 1e8
# Under so many features for each row, their own factor costs less than a basis of the rows.
_NEARLY_SQUARE = 4
# For each feature, the share of its squares that keeps rounding from making a matrix indefinite.
_LIFT = 1e-15
INDEFINITE = "The curvature is not positive definite. Scale X."


@kernel
def fill_curvature(
    moments: np.ndarray, mean: np.ndarray, peaks: np.ndarray, out: np.ndarray
) -> None:
    """Write the lower triangle of the matrix. `peaks` are the most that the squares have been."""
    for i in range(len(out)):
        for j in range(i + 1):
            out[i, j] = moments[i, j] - moments[-1, i] * mean[j]
        out[i, i] += 1 + _LIFT * len(out) * peaks[i]


class Formed:
    """The matrix itself, updated by the rows whose weights change."""

    is_accurate = True

    def __init__(self, rows: Rows, origin: np.ndarray, n_jobs: int | None) -> None:
        self._rows, self._origin, self._n_jobs = rows, origin, n_jobs
        self._weights, self._moments = np.zeros(rows.shape[0]), np.zeros((len(origin) + 1,) * 2)
        self._peaks = np.zeros(len(self._moments))

    def _sum(self, picks: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return moments(self._rows, weights, self._origin, self._n_jobs, picks=picks)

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
            self._moments = self._sum(weights.nonzero()[0], weights)
            self._peaks = self._moments.diagonal().copy()
        self._weights = weights.copy()
        return self._moments[-1, :-1] / (self._moments[-1, -1] or 1)

    def solve(self, sides: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """Return the solution for each row of `sides`."""
        matrix = np.zeros((len(mean), len(mean)))
        fill_curvature(self._moments, mean, self._peaks, matrix)
        if not factorise_upper(matrix.T):
            raise np.linalg.LinAlgError(INDEFINITE)
        return np.array([solve_by(matrix.T, side) for side in sides])


def _solver_of(scaled: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return what solves with the identity plus `scaled.T @ scaled`, which is never formed."""
    upper = np.linalg.qr(np.vstack([scaled, np.eye(scaled.shape[1])]), "r")
    return partial(cho_solve, (np.asfortranarray(upper), False), check_finite=False)


def _rough_solver(
    rows: Rows, weights: np.ndarray, centre: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """Return what solves with the diagonal, and with the block of the `outsized` columns."""
    if isinstance(rows, Csr):
        squares = to_scipy(rows).astype(np.float64).power(2).T @ weights
        squares = np.maximum(squares - weights.sum() * centre**2, 1e-14 * squares)
    else:
        squares = weights @ (rows - centre) ** 2
    diagonal = 1 + squares
    if not len(large := outsized(squares, 1.0)):
        return lambda side: side / diagonal
    block = _solver_of(
        (as_dense(take_columns(rows, large)) - centre[large]) * np.sqrt(weights)[:, None]
    )

    def solve(side: np.ndarray) -> np.ndarray:
        (found := side / diagonal)[large] = block(side[large])
        return found

    return solve


def _solve_through_rows(scaled: np.ndarray, sides: np.ndarray) -> np.ndarray | None:
    """Solve with the identity plus `scaled.T @ scaled`, unless its own factor serves better."""
    products = scaled @ scaled.T
    if np.linalg.norm(products, 1) < _STIFFEST:
        factor = cho_factor((products + np.eye(len(scaled))).T, check_finite=False)
        return sides - cho_solve(factor, scaled @ sides.T, check_finite=False).T @ scaled
    is_formed_well = _LIFT * scaled.shape[1] * products.trace() < 0.1
    if is_formed_well and scaled.shape[1] < _NEARLY_SQUARE * len(scaled):
        return None
    # Woodbury's identity would cancel, so the rows' span and the rest are taken apart.
    axes, upper = qr(scaled.T, mode="economic", check_finite=False)
    along = sides @ axes
    rest = sides - along @ axes.T
    return rest + (_solver_of(upper.T)(along.T).T - rest @ axes) @ axes.T


class Implied:
    """Products with the matrix, for conjugate gradients."""

    def __init__(self, rows: Rows, origin: np.ndarray, n_jobs: int | None) -> None:
        self._all, self._origin, self._n_jobs = rows, origin, n_jobs
        self.is_accurate, self._small = True, _SMALL / 200 if isinstance(rows, Csr) else _SMALL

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
        fewer, more = sorted(rows.shape)
        if fewer * max(fewer, 200) * more <= self._small:
            self.is_accurate = True
            if len(weights) <= len(centre):
                scaled = (as_dense(rows) - centre) * np.sqrt(weights)[:, None]
                if (solved := _solve_through_rows(scaled, sides)) is not None:
                    return solved
            (formed := Formed(rows, centre, self._n_jobs)).weigh(weights)
            return formed.solve(sides, np.zeros(len(centre)))
        n_products = 0

        def times(vector: np.ndarray) -> np.ndarray:
            nonlocal n_products
            n_products += 1
            checkpoint()
            scores = linear_scores(rows, vector[None], np.zeros(1), self._n_jobs, centre)[:, 0]
            return vector + combine_rows(rows, weights * scores, centre, self._n_jobs)

        shape = len(centre), len(centre)
        matrix = LinearOperator(shape, times, dtype=np.float64)
        scaling = LinearOperator(shape, _rough_solver(rows, weights, centre), dtype=np.float64)
        found = [cg(matrix, side, rtol=1e-6, maxiter=1000, M=scaling) for side in sides]
        self.is_accurate = not any(status for _, status in found)
        spent = n_products * (_CALL_COST + 2 * len(weights) * product_cost(rows))
        worth = min(max(self._small, _PRODUCTS_A_NANOSECOND * spent), _SMALL)
        self._small = worth if self.is_accurate else _SMALL
        return np.array([solution for solution, _ in found])
