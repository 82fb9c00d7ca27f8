"""The parameters of a Gaussian mixture, in scikit-learn's layout for each covariance type."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from .._core.memory import frozen
from .._linalg.gaussians import Diagonal, Full

KINDS = "full", "tied", "diag", "spherical"
_COLLAPSED = (
    "A component's covariance is not positive definite: it may have collapsed onto a few rows. "
    "Raise reg_covar, or use fewer components."
)


def covariance_shape(kind: str, n_components: int, width: int) -> tuple[int, ...]:
    """Return the shape of the covariances."""
    k, d = n_components, width
    return {"full": (k, d, d), "tied": (d, d), "diag": (k, d), "spherical": (k,)}[kind]


def _root(covariance: np.ndarray) -> np.ndarray:
    lower, has_failed = lapack.dpotrf(covariance, lower=True)
    if has_failed:
        raise ValueError(_COLLAPSED)
    return lapack.dtrtri(lower, lower=True)[0].T


def roots_of(kind: str, covariances: np.ndarray) -> np.ndarray:
    """Return upper triangles U with U U' the precisions, or the inverse deviations."""
    if kind in KINDS[2:]:
        if not covariances.min() > 0:
            raise ValueError(_COLLAPSED)
        return covariances**-0.5
    return _root(covariances) if kind == "tied" else np.array(list(map(_root, covariances)))


def squared(kind: str, roots: np.ndarray) -> np.ndarray:
    """Return the matrices that have these roots."""
    return roots**2 if kind in KINDS[2:] else roots @ roots.swapaxes(-1, -2)


class Parameters(NamedTuple):
    """`roots` are those of the precisions."""

    kind: str
    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray
    roots: np.ndarray

    def densities(self) -> Diagonal | Full:
        """Return the model that scores each component's weighted log-density."""
        (k, d), is_diagonal = self.means.shape, self.kind in KINDS[2:]
        if is_diagonal:
            scales = diagonals = np.full((k, d), self.roots.reshape(k, -1), float)
        else:
            scales = np.full((k, d, d), self.roots.swapaxes(-1, -2), float)
            diagonals = scales.diagonal(axis1=1, axis2=2)
        with np.errstate(divide="ignore"):
            offsets = np.log(np.full(k, self.weights, float)) + np.log(diagonals).sum(axis=1)
        parts = (
            offsets - d * np.log(2 * np.pi) / 2,
            np.zeros(d),
            np.array(self.means, float, order="C"),
            scales,
        )
        return (Diagonal if is_diagonal else Full)(*map(frozen, parts))

    def count_free(self) -> int:
        """Return the number of free parameters."""
        k, d = self.means.shape
        spreads = {
            "full": k * d * (d + 1) // 2,
            "tied": d * (d + 1) // 2,
            "diag": k * d,
            "spherical": k,
        }
        return spreads[self.kind] + k * d + k - 1
