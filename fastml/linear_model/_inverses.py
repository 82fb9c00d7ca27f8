"""Ways to solve with the logistic loss's curvature, or with something near it."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, lapack

from .._linalg.factor import Data, factorise
from .._linalg.spread import outsized
from .._linalg.triangles import scaled_cholesky, solve_by
from ._likelihood import Likelihood

Inverse = Callable[[np.ndarray], np.ndarray]
_FEW_SIDES = 3


def add_scaled(total: np.ndarray, factor: float, term: np.ndarray) -> None:
    """Add to a C-ordered array in place, with no array in between."""
    blas.daxpy(term.reshape(-1), total.ravel(), a=factor)


def inverse_of(matrix: np.ndarray) -> Inverse:
    """Return about the inverse of a matrix, whose diagonal is raised in place if need be."""
    while (factor := scaled_cholesky(matrix)) is None:
        if not np.isfinite(matrix).all():
            raise ValueError("The objective overflows. Scale X, or lower C.")
        matrix.flat[:: len(matrix) + 1] *= 1.001
    return _by_factor(*factor)


def clear_inverse(matrix: np.ndarray, ridges: np.ndarray, least: float) -> Inverse | None:
    """Like `inverse_of`, with each class's `ridges` added in place.

    It is None unless each feature is at `least` such a share of its size from those before it.
    """
    matrix.flat[:: len(matrix) + 1] += np.resize(ridges, len(matrix))
    first = matrix[: len(ridges), : len(ridges)]
    factor = scaled_cholesky(first) if np.isfinite(first).all() else None
    if factor is None or not factor[1].diagonal().min() > least:
        return None
    return _by_factor(*factor) if len(first) == len(matrix) else inverse_of(matrix)


def _by_factor(scales: np.ndarray, upper: np.ndarray) -> Inverse:
    def solve(forces: np.ndarray) -> np.ndarray:
        sides = forces.reshape(-1, len(scales)) * scales
        if len(sides) <= _FEW_SIDES:
            found = np.array([solve_by(upper, side) for side in sides])
        else:
            found = lapack.dpotrs(upper, sides.T)[0].T
        return np.multiply(found, scales, order="C").reshape(forces.shape)

    return solve


def careful_inverse(likelihood: Likelihood, parameters: np.ndarray, ridge: float) -> Inverse:
    """For columns so nearly dependent that their products lose what parts them."""
    data, is_centred = likelihood.bent_data(parameters), likelihood.has_intercept
    (total, mean, *_), _, inverse, *_ = factorise(data, data.scatter(), ridge)

    def solve(forces: np.ndarray) -> np.ndarray:
        step = (
            (forces[:, :-1] - forces[:, -1:] * (shift := mean - likelihood.origin))
            @ inverse
            @ inverse.T
        )
        return np.hstack([step, (forces[:, -1:] / total - step @ shift[:, None]) * is_centred])

    return solve


def _whitener(data: Data, ridge: float) -> np.ndarray:
    """Return R with R R' the inverse of the scatter plus the ridge, but for float32's rounding."""
    if data.rows.dtype != np.float32:
        return factorise(data, data.scatter(), ridge).inverse
    # Without a ridge, directions that have only rounding are left out.
    root = factorise(data, data.scatter(), 0.0).inverse
    _, values, axes = np.linalg.svd(root, full_matrices=False)
    return root @ axes.T / np.sqrt(1 + ridge * values**2)


def diagonal_inverse(likelihood: Likelihood, parameters: np.ndarray, ridge: float) -> Inverse:
    """For many features: each is taken alone, but for the `outsized`."""
    ((total,),), (mean,), (squares,) = likelihood.bent_spread(parameters)
    if not likelihood.has_intercept:
        mean, squares = 0 * mean, squares + total * mean**2
    # Rare words are correlated, so their diagonal overstates the curvature.
    bends, mean = 0.3 * squares + ridge, mean - likelihood.origin
    inverses = 1 / np.where(bends > 0, bends, np.inf)
    drifts = mean * inverses
    if len(large := outsized(squares, ridge)):
        root = _whitener(likelihood.bent_data(parameters, large), ridge)

    def solve(forces: np.ndarray) -> np.ndarray:
        step = np.empty(forces.shape)
        np.multiply(forces[:, :-1], inverses, out=step[:, :-1])
        for own, pull in zip(step, forces[:, -1], strict=True):
            add_scaled(own[:-1], -pull, drifts)
        if len(large):
            step[:, large] = (forces[:, large] - forces[:, -1:] * mean[large]) @ root @ root.T
        step[:, -1] = forces[:, -1] / total - step[:, :-1] @ mean
        return step

    return solve
