"""The M step, from moments as `_statistics.py` describes them."""

import numpy as np

from .._core.jit import kernel
from ._parameters import KINDS, Parameters, roots_of

# The share of an empty component, which keeps its parameters finite.
_LEAST_SHARE = 1e-150


@kernel
def _fill(
    moments: np.ndarray, is_diagonal: bool, floors: np.ndarray, shares: np.ndarray,
    means: np.ndarray, covariances: np.ndarray,
) -> None:  # fmt: skip
    """Move `means` by their shifts. Diagonal covariances have one line each."""
    width, whole = means.shape[1], 0.0
    for k in range(len(shares)):
        whole += moments[k, -1, -1]
    for k in range(len(shares)):
        total = np.maximum(moments[k, -1, -1], _LEAST_SHARE * whole)
        sums, own, shares[k] = (
            moments[k, 1 if is_diagonal else width],
            covariances[k],
            total / whole,
        )
        for i in range(width):
            shift = sums[i] / total
            means[k, i] += shift
            if is_diagonal:
                own[0, i] = np.maximum(moments[k, 0, i] / total - shift * shift, 0.0) + floors[i]
                continue
            pull = shift / total
            for j in range(i + 1):
                own[i, j] = own[j, i] = moments[k, i, j] / total - pull * sums[j]
            if floors[i]:
                # Beside a large variance, a floor can be less than rounding.
                own[i, i] += floors[i] + 4e-16 * width * moments[k, i, i] / total


def best_parameters(
    kind: str, centres: np.ndarray, moments: np.ndarray, floors: np.ndarray
) -> Parameters:
    """Return the likeliest parameters, with `floors` added to the variances."""
    (k, d), is_diagonal = centres.shape, kind in KINDS[2:]
    shares, means = np.empty(k), centres.astype(float)
    covariances = np.empty((k, 1 if is_diagonal else d, d))
    _fill(moments, is_diagonal, floors, shares, means, covariances)
    if kind == "tied":
        covariances = (covariances * shares[:, None, None]).sum(axis=0)
    elif is_diagonal:
        covariances = covariances[:, 0] if kind == "diag" else covariances.mean(axis=(1, 2))
    return Parameters(kind, shares, means, covariances, roots_of(kind, covariances))
