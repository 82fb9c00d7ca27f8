"""Least squares on sparse rows by conjugate gradients, as CGLS (Hestenes and Stiefel, 1952).

With A the centred, weighted rows, a step goes along p as far as lowers |y - A w|**2 + ridge |w|**2.
The next p is the forces A'(y - A w) - ridge w, scaled by column, plus a share of the last.
"""

import math
from itertools import chain
from typing import NamedTuple

import numpy as np

from .._core import simd
from .._core.blocks import map_blocks, split
from .._core.jit import kernel
from .._core.memory import frozen
from .._core.rows import Csr, row_width, windows
from .._core.threads import checkpoint
from .._linalg.products import NoOrigin, add_row, product_cost, row_dot

_LANES = 8
# Rare words are correlated, so each column counts as if it had so many rows' squares more.
_EVENING_ROWS = 3
# Scaled steps leave the span of the rows. A ridge of this share of a row's squares draws them back,
# and their slope then understates less, so it is allowed some slack.
_FIRM = 1e-3


class _ByColumn(NamedTuple):
    """`forces` has a line for each block of rows, and their sum comes to lie in the first."""

    weights: np.ndarray
    direction: np.ndarray
    forces: np.ndarray
    scales: np.ndarray
    mean: np.ndarray


@kernel
def _project(
    rows: Csr, roots: np.ndarray, direction: np.ndarray, shift: float, out: np.ndarray
) -> float:
    """Write A p, and return its squares."""
    squares = 0.0
    for i in range(len(out)):
        out[i] = (row_dot(rows, i, NoOrigin(), direction) - shift) * roots[i]
        squares += out[i] * out[i]
    return squares


@kernel
def _pull(
    rows: Csr, roots: np.ndarray, image: np.ndarray, length: float, residuals: np.ndarray,
    forces: np.ndarray,
) -> tuple[float, float]:  # fmt: skip
    """Move the residuals, and add the rows times them. Return the sum of pulls, and the squares."""
    pulls = squares = 0.0
    for i in range(len(residuals)):
        residual = residuals[i] = residuals[i] - length * image[i]
        add_row(rows, i, NoOrigin(), residual * roots[i], forces)
        pulls, squares = pulls + residual * roots[i], squares + residual * residual
    return pulls, squares


@kernel
def _move(own: _ByColumn, length: float, pulls: float, ridge: float) -> tuple[float, float]:
    """Move the weights, and finish and scale the forces. Return the slope, and w'w."""
    slopes = squares = simd.broadcast(0.0, _LANES)
    for j in range(0, len(own.weights), _LANES):
        direction = simd.load_within(own.direction, j, _LANES)
        weights = simd.fma(direction, length, simd.load_within(own.weights, j, _LANES))
        forces = simd.fma(simd.load_within(own.mean, j, _LANES), -pulls, weights * -ridge)
        for block in range(len(own.forces)):
            forces = forces + simd.load_within(own.forces, (block, j), _LANES)
        scaled = forces * simd.load_within(own.scales, j, _LANES)
        simd.store_within(own.weights, j, weights)
        simd.store_within(own.forces, (0, j), scaled)
        slopes, squares = simd.fma(scaled, forces, slopes), simd.fma(weights, weights, squares)
    return simd.lane_sum(slopes), simd.lane_sum(squares)


@kernel
def _turn(own: _ByColumn, kept: float) -> tuple[float, float]:
    """Use up the forces for a direction that has a `kept` share of the last. Return p'mean, p'p."""
    shifts = squares = zeros = simd.broadcast(0.0, _LANES)
    for j in range(0, len(own.weights), _LANES):
        scaled = simd.load_within(own.forces, (0, j), _LANES)
        direction = simd.fma(simd.load_within(own.direction, j, _LANES), kept, scaled)
        simd.store_within(own.direction, j, direction)
        for block in range(len(own.forces)):
            simd.store_within(own.forces, (block, j), zeros)
        shifts = simd.fma(direction, simd.load_within(own.mean, j, _LANES), shifts)
        squares = simd.fma(direction, direction, squares)
    return simd.lane_sum(shifts), simd.lane_sum(squares)


class Conjugate:
    """Rows, the roots of their weights, and their columns' means and squared deviations."""

    def __init__(
        self, rows: Csr, roots: np.ndarray, mean: np.ndarray, squares: np.ndarray, ridge: float,
        n_jobs: int | None,
    ) -> None:  # fmt: skip
        (n_rows, width), cost = rows.shape, product_cost(rows)
        self._roots, self._mean, self._ridge, self._n_jobs = roots, frozen(mean), ridge, n_jobs
        row_squares = squares.sum() / n_rows
        if ridge > _FIRM * row_squares:
            self._scales, self._slack = 1 / (squares + (ridge + _EVENING_ROWS * row_squares)), 10
        else:
            self._scales, self._slack = np.full(width, 1 / (squares.max() + ridge or 1)), 1
        self._rounding = 1e-30 * (squares @ self._scales)
        # Each block has its own sums, which should not outnumber its entries.
        blocks = split(n_rows, cost, at_least=int(4 * width / row_width(rows)))
        self._blocks = [list(windows(rows, part, cost)) for part in blocks]

    def solve(self, goals: np.ndarray, tol: float, most: int) -> tuple[np.ndarray, int]:
        """Return the weights, and the number of steps that they took."""
        roots, ridge, width = self._roots, self._ridge, len(self._mean)
        forces = np.zeros((len(self._blocks), width))
        own = _ByColumn(np.zeros(width), np.zeros(width), forces, self._scales, self._mean)
        unit = np.abs(goals).max() or 1
        residuals, image, numbers = goals / unit, np.zeros(len(goals)), range(len(self._blocks))

        def project(k: int) -> float:
            checkpoint()
            return sum(
                _project(rows, roots[step], own.direction, shift, image[step])
                for step, rows in self._blocks[k]
            )

        def pull(k: int) -> list[tuple[float, float]]:
            checkpoint()
            return [
                _pull(rows, roots[step], image[step], length, residuals[step], forces[k])
                for step, rows in self._blocks[k]
            ]

        share, whole = max(tol * self._slack, 1e-14) ** 2, residuals @ residuals
        length, slope, first = 0.0, np.inf, 0.0
        for n_iter in range(most + 1):
            sums = chain(*map_blocks(pull, numbers, self._n_jobs))
            pulls, errors = map(math.fsum, zip(*sums, strict=True))
            before, (slope, squares) = slope, _move(own, length, pulls, ridge)
            errors, first = errors + ridge * squares, first or slope
            # Under a great ridge there is little to gain, but the weights still want their digits.
            enough = max(share * min(errors, 100 * first), self._rounding * errors)
            if slope <= enough or errors <= share * whole or n_iter == most:
                break
            shift, squares = _turn(own, slope / before)
            length = slope / (sum(map_blocks(project, numbers, self._n_jobs)) + ridge * squares)
        return own.weights * unit, n_iter
