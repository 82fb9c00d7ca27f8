"""Ridge's weights and leave-one-out errors for many penalties, from one decomposition.

Arrays have the axes (alpha, target, feature) or (alpha, target, row). The caller holds BLAS to
one thread.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas, cho_solve, eigh, qr

from .._core import simd
from .._core.blocks import jobs_for, map_blocks
from .._core.jit import kernel
from .._core.memory import aligned_zeros, frozen, require_memory
from .._core.rows import Rows, windows
from .._linalg.factor import Data, Factor
from .._linalg.graded import graded_svd
from .._linalg.triangles import factorise_upper, invert_upper, squares_of_rows
from .._linalg.turned import (
    EVERY,
    SPAN,
    block_length,
    capacity,
    multiply,
    new_block,
    new_tile,
    turn,
    whole_spans,
)
from .._linalg.wide import Columns

_WORST_CONDITION = 1e10
# Up to so many, an inverse for each is quicker than one spectrum.
_FEW_ALPHAS = 6
# From so many axes, eigenvalues stand in for singular values, if the least is clear of rounding.
_MANY_AXES, _CLEAR = 100, 1e-8


class Spectrum(NamedTuple):
    """The scatter's `squares` along its `axes`, and the targets' pulls along them."""

    axes: np.ndarray
    squares: np.ndarray
    pulls: np.ndarray

    @staticmethod
    def of(factor: Factor, ridge: float) -> "Spectrum":
        """Return the spectrum, given a factor of the scatter plus `ridge`."""
        if not len(factor.root):
            return Spectrum(
                np.zeros((1, factor.root.shape[1])),
                np.ones(1),
                np.zeros((factor.reduced.shape[1], 1)),
            )
        if len(factor.root) == factor.root.shape[1] > _MANY_AXES:
            squares, vectors = eigh(factor.root.T @ factor.root, check_finite=False, driver="evd")
            if squares[0] > _CLEAR * squares[-1]:
                pulls = factor.reduced.T @ factor.root @ vectors
                return Spectrum(np.ascontiguousarray(vectors.T), squares - ridge, pulls)
        left, values, right = graded_svd(factor.root)
        return Spectrum(
            np.ascontiguousarray(right), values**2 - ridge, factor.reduced.T @ left * values
        )

    def slopes(self, alphas: np.ndarray) -> np.ndarray:
        return self.pulls / (self.squares + alphas[:, None, None])

    def coefs(self, alphas: np.ndarray) -> np.ndarray:
        return self.slopes(alphas) @ self.axes


class _Terms(NamedTuple):
    """`slopes` give fitted values from places along `axes`, and `spans` leverages from squares."""

    origin: np.ndarray
    axes: np.ndarray
    slopes: np.ndarray
    spans: np.ndarray
    zeros: np.ndarray


@kernel
def _leave_out(
    rows: Rows, goals: np.ndarray, weights: np.ndarray, terms: _Terms, base: float,
    blocks: np.ndarray, tile: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    """Write each row's residuals in a fit to all the others. `base` is the intercept's leverage."""
    block, places, fitted, levers, n_targets = (
        blocks[0],
        blocks[1],
        blocks[2],
        blocks[3],
        goals.shape[1],
    )
    for start in range(0, len(goals), capacity(block)):
        count = simd.minimum(len(goals) - start, capacity(block))
        turn(rows, EVERY, start, count, terms.origin, block)
        multiply(terms.axes, block, count, False, tile, terms.zeros, places)
        multiply(terms.slopes, places, count, False, tile, terms.zeros, fitted)
        for j in range(len(terms.axes)):
            for r in range(0, whole_spans(count), SPAN):
                simd.store(
                    places,
                    (j, r),
                    simd.load(places, (j, r), SPAN) * simd.load(places, (j, r), SPAN),
                )
        multiply(terms.spans, places, count, False, tile, terms.zeros, levers)
        for k in range(len(terms.slopes)):
            line, own, lever, goal = (
                out[k, start:],
                fitted[k],
                levers[k // n_targets],
                goals[start:, k % n_targets],
            )
            shares = weights[start:]
            for r in range(count):
                line[r] = (goal[r] - own[r]) / (1 - shares[r] * (lever[r] + base))


def tall_residuals(
    data: Data, factor: Factor, spectrum: Spectrum, alphas: np.ndarray, part: slice
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield steps of a block, and their residuals in fits that leave each row out."""
    (total, mean, *_), width = factor.scatter, data.rows.shape[1]
    slopes, spans = (
        spectrum.slopes(alphas).reshape(-1, len(spectrum.axes)),
        1 / (spectrum.squares + alphas[:, None]),
    )
    terms = _Terms(
        mean[:width],
        spectrum.axes,
        np.ascontiguousarray(slopes),
        spans,
        np.zeros(n_lines := max(width, len(slopes))),
    )
    shape = new_block(n_lines, block_length(n_lines, part.stop - part.start)).shape
    space = aligned_zeros((4, *shape), float), new_tile()
    for step, rows in windows(data.rows, part, max(500 * len(slopes), 0.05 * width**2)):
        goals, out = (
            data.targets[step] - mean[width:],
            np.empty((len(slopes), step.stop - step.start)),
        )
        weights = frozen(data.weights[step] if len(data.weights) else np.ones(len(goals)))
        _leave_out(rows, goals, weights, terms, data.is_centred / total, *space, out)
        yield step, out.reshape(len(alphas), -1, len(goals))


def _row_spectrum(
    data: Data, columns: Columns, products: np.ndarray, alpha: float
) -> tuple[np.ndarray, np.ndarray, Any]:
    """Return the eigenvalues and vectors of the rows' products, without the intercept's.

    Where products lose too much, the right singular vectors, times their values, come third.
    """
    size, roots = products.trace() + columns.matrix.cancelled(), columns.roots
    if data.is_centred:
        # The intercept's direction gets the greatest eigenvalue, and is then left out.
        products += (2 * products.trace() + alpha) / (roots @ roots) * roots * roots[:, None]
    values, vectors = eigh(products.T, overwrite_a=True, check_finite=False, driver="evd")
    kept = slice(len(values) - data.is_centred)
    if size < _WORST_CONDITION * (max(values[0], 0) + alpha):
        return np.maximum(values[kept], 0), vectors[:, kept], None
    span = qr(roots[:, None])[0][:, data.is_centred :]
    left, values, right = graded_svd(span.T @ columns.matrix.copy())
    return values**2, span @ left, right.T * values


def _by_inverse(
    products: np.ndarray, unit: np.ndarray, goals: np.ndarray, alpha: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the goals times inv(products + alpha), and its diagonal, both away from `unit`."""
    # The intercept's direction gets a great eigenvalue, so that little is left to take away.
    lift = products.trace() + alpha
    upper = blas.dger(lift, unit, unit, a=products.T)
    upper[np.diag_indices(len(upper))] += alpha
    if not factorise_upper(upper):
        raise np.linalg.LinAlgError("The products of the rows are not positive definite.")
    factors = cho_solve((upper, False), goals, check_finite=False).T
    invert_upper(upper)
    return factors, squares_of_rows(upper) - unit**2 / (lift + alpha)


def wide_residuals(
    data: Data, columns: Columns, alphas: np.ndarray
) -> tuple[np.ndarray, Callable[[int, int], np.ndarray]]:
    """Return the residuals in fits that leave each row out, and what gives the weights."""
    n_bytes = 64 * len(data.targets) ** 2
    require_memory(n_bytes, "The products of the rows", "Set cv to a number of folds.")
    products, roots, goals, right = (
        columns.matrix.among_rows(),
        columns.roots,
        columns.goals(data),
        None,
    )
    size = products.trace() + columns.matrix.cancelled()
    if len(alphas) <= _FEW_ALPHAS and size < _WORST_CONDITION * alphas.min():
        work = partial(
            _by_inverse, products, roots / np.linalg.norm(roots) * data.is_centred, goals
        )
        n_jobs = jobs_for(products.size / 10, data.n_jobs)
        factors, diagonals = map(
            np.array, zip(*map_blocks(work, alphas.tolist(), n_jobs), strict=True)
        )
    else:
        values, vectors, right = _row_spectrum(data, columns, products, alphas.min())
        spans = 1 / (values + alphas[:, None])
        slopes = goals.T @ vectors * spans[:, None]
        factors, diagonals = slopes @ vectors.T, spans @ (vectors**2).T

    def coef_of(a: int, t: int) -> np.ndarray:
        return columns.matrix.combined(factors[a, t]) if right is None else right @ slopes[a, t]

    residuals = np.zeros(factors.shape)
    return np.divide(factors, (diagonals * roots)[:, None], residuals, where=roots > 0), coef_of
