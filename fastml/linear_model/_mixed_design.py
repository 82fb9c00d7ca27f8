"""A mixed model's terms in units that suit arithmetic, and the way back to those of X.

The shared terms are 1 and an orthonormal basis of the centred X. The random ones are 1 and some
standardised columns. The target is what least squares leaves of y. The caller holds BLAS to one
thread.
"""

from typing import Any

import numpy as np
from scipy.linalg import qr

from .._linalg.factor import Data, factorise
from ._strata import Strata, stratify
from ._variances import Point


class MixedDesign:
    """`columns` have random slopes. `size` counts the shared terms."""

    def __init__(self, data: Data, columns: np.ndarray) -> None:
        self._data, self._columns, width = data, columns, data.rows.shape[1]
        self._factor = factor = factorise(data, data.scatter(), 0.0, 1e-12)
        self.total, self.size = factor.scatter.total, len(factor.root) + 1
        self.mean, squares = factor.scatter.mean, factor.scatter.matrix.diagonal()
        for column in columns[~(squares[columns] > 0)][:1]:
            raise ValueError(f"Column {column} of X is constant, so it cannot be in random_slopes.")
        self._spreads, q = np.sqrt(squares[columns] / self.total), len(columns) + 1
        self._plain = factor.inverse @ factor.reduced[:, 0]
        # From a centred row of X to its line, but for the 1s and y.
        self._basis = np.zeros((width, q + self.size + 1))
        self._basis[columns, np.arange(1, q)] = 1 / self._spreads
        self._basis[:, q + 1 : -1], self._basis[:, -1] = factor.inverse, -self._plain

    def _lines(self, part: slice) -> np.ndarray:
        data = self._data
        lines = (data.rows[part] - self.mean[:-1]) @ self._basis
        lines[:, 0] = lines[:, len(self._columns) + 1] = 1
        lines[:, -1] += data.targets[part, 0] - self.mean[-1]
        if len(data.weights):
            lines *= np.sqrt(data.weights[part, None])
        return lines

    def strata(self, codes: np.ndarray, n_groups: int) -> Strata:
        """Return the statistics of the groups."""
        shape = n_groups, len(self._columns) + 1, self._basis.shape[1]
        return stratify(self._lines, codes, shape)

    def is_explained(self, strata: Strata) -> bool:
        """Tell whether least squares has left nothing of y but rounding."""
        left = strata.within[-1, -1] + np.square(strata.tables[..., -1]).sum()
        return left <= 1e-26 * self._factor.scatter.matrix[-1, -1]

    def line(self, point: Point) -> tuple[np.ndarray, np.ndarray]:
        """Return the shared weights, and a row of X and y that they go through."""
        weights, through = -point.residuals[:-1], self.mean.copy()
        through[-1] += weights[0]
        return self._plain + self._factor.inverse @ weights[1:], through

    def uncertainty(self, point: Point, freedom: float, is_restricted: bool) -> dict[str, Any]:
        """Return the fitted attributes other than the shared weights."""
        inverse, root, centre = self._factor.inverse, self._factor.root, self.mean[:-1]
        freedom = freedom if freedom > 0 else np.nan
        noise = point.inverse[-1, -1] ** -2 / freedom
        shared = _uncentred(centre, inverse) @ point.inverse[:-1, :-1] * np.sqrt(noise)
        # A weight that other columns could stand in for has no standard error.
        shared[1:][np.abs(np.einsum("ij,ji->i", inverse, root) - 1) > 1e-6] = np.nan
        back = _uncentred(centre[self._columns], np.diag(1 / self._spreads))
        random = back @ point.axes * point.sizes * np.sqrt(noise)
        deviance = point.deviance + freedom * (1 + np.log(2 * np.pi / freedom))
        if is_restricted and len(root):
            deviance += 2 * np.log(np.abs(qr(root.T, mode="r")[0].diagonal())).sum()
        return {
            "noise_variance_": float(noise),
            "fixed_covariance_": shared @ shared.T,
            "standard_errors_": np.linalg.norm(shared, axis=1),
            "random_covariance_": random @ random.T,
            "random_effects_": point.effects() @ back.T,
            "log_likelihood_": float(-deviance / 2),
        }


def _uncentred(centre: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Return what turns the weights of 1 and `(x - centre) @ basis` into those of 1 and x."""
    return np.block([[np.ones((1, 1)), -centre[None] @ basis], [np.zeros((len(basis), 1)), basis]])
