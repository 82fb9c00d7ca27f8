"""The parameters of a Gaussian mixture, in scikit-learn's layout for each covariance type."""

from typing import Any, NamedTuple

import numpy as np

from .._core.jit import kernel
from .._core.memory import frozen
from .._core.parameters import check_choice
from .._linalg.cholesky import fill_whiteners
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


def roots_of(kind: str, covariances: np.ndarray) -> np.ndarray:
    """Return upper triangles U with U U' the precisions, or the inverse deviations."""
    if kind in KINDS[2:]:
        if not covariances.min() > 0:
            raise ValueError(_COLLAPSED)
        return covariances**-0.5
    out, stack = np.zeros(covariances.shape), (-1, *covariances.shape[-2:])
    if not fill_whiteners(np.ascontiguousarray(covariances).reshape(stack), out.reshape(stack)):
        raise ValueError(_COLLAPSED)
    return out.swapaxes(-1, -2)


def squared(kind: str, roots: np.ndarray) -> np.ndarray:
    """Return the matrices that have these roots."""
    return roots**2 if kind in KINDS[2:] else roots @ roots.swapaxes(-1, -2)


def gap_squares(kind: str, gaps: np.ndarray) -> np.ndarray:
    """Return what a gap in each component's mean adds to a covariance of its own."""
    if kind in KINDS[:2]:
        return gaps[:, None] * gaps[..., None]
    return gaps**2 if kind == "diag" else (gaps**2).mean(axis=1)


@kernel
def _make_offsets(scales: np.ndarray, stride: int, weights: np.ndarray) -> None:
    """Turn weights into peak log-densities. Every `stride`-th scale is on a diagonal."""
    for k in range(len(weights)):
        weights[k] = np.log(weights[k])
        for j in range(0, scales.shape[1], stride):
            weights[k] += np.log(scales[k, j] / np.sqrt(2 * np.pi))


class Parameters(NamedTuple):
    """`roots` are those of the precisions. Any `lifts` are added to the components' scores."""

    kind: str
    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray
    roots: np.ndarray
    lifts: Any = 0.0

    def densities(self) -> Diagonal | Full:
        """Return the model that scores each component's weighted log-density."""
        (k, d), is_diagonal = self.means.shape, self.kind in KINDS[2:]
        offsets, scales = np.empty(k), np.empty((k, d) if is_diagonal else (k, d, d))
        scales[:] = self.roots.reshape(k, -1) if is_diagonal else self.roots.swapaxes(-1, -2)
        offsets[:] = self.weights
        _make_offsets(scales.reshape(k, -1), 1 if is_diagonal else d + 1, offsets)
        offsets += self.lifts
        means = np.array(self.means, float, order="C")
        return (Diagonal if is_diagonal else Full)(
            *map(frozen, (offsets, np.zeros(d), means, scales))
        )

    def deviations(self) -> np.ndarray:
        """Return each component's standard deviations, in a shape that suits the means."""
        own = self.covariances
        return np.sqrt(
            own.diagonal(0, -2, -1) if self.kind in KINDS[:2] else own.reshape(len(own), -1)
        )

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


def fitted_parameters(model: Any) -> Parameters:
    """Return a model's fitted arrays as they are now, so that edits take effect."""
    model._check_fitted()
    kind = check_choice("covariance_type", model.covariance_type, KINDS)
    roots = np.asarray(model.precisions_cholesky_, float)
    if roots.shape != covariance_shape(kind, *model.means_.shape):
        raise ValueError(f"precisions_cholesky_ does not suit covariance_type={kind!r}. Fit again.")
    if kind in KINDS[:2] and np.tril(roots, -1).any():
        roots = roots_of(kind, np.linalg.inv(squared(kind, roots)))
    return Parameters(kind, model.weights_, model.means_, model.covariances_, roots)
