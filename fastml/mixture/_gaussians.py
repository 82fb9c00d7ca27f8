"""A Gaussian mixture and its data, as EM sees them. The caller holds BLAS to one thread."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._core.blocks import sum_blocks
from .._core.memory import frozen
from .._linalg.scoring import Workspaces
from .._linalg.spread import spread
from ._gaps import Posterior, gappy_blocks
from ._parameters import KINDS, Parameters
from ._statistics import expect_complete, moments_shape
from ._update import best_parameters

_FLOOR = 1e-6


class Statistics(NamedTuple):
    """Moments as `_statistics.py` describes them, and the means that they are taken about."""

    centres: np.ndarray
    moments: np.ndarray


def _filled(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return a copy with a typical value of its column in each gap."""
    filled = rows.copy()
    for j, column in enumerate(rows.T):
        there = column[(column == column) & (weights > 0)]
        if not len(there):
            raise ValueError(f"Column {j} of X is all NaN. Drop it.")
        filled[column != column, j] = np.median(there)
    return frozen(filled)


class Gaussians:
    """Weighted rows, which may have gaps. `filled` has none, and serves to start from."""

    def __init__(
        self, rows: np.ndarray, weights: np.ndarray, has_gaps: bool, kind: str, n_components: int,
        reg_covar: float | None, n_jobs: int | None,
    ) -> None:  # fmt: skip
        self._rows, self.weights, self._kind, self._n_jobs = rows, weights, kind, n_jobs
        self.filled = _filled(rows, weights) if has_gaps else rows
        self._blocks = gappy_blocks(rows, n_components) if has_gaps else []
        is_whole = ~np.isnan(rows).any(axis=1) if has_gaps else slice(None)
        self._spaces = Workspaces()
        self._complete = frozen(rows[is_whole]), frozen(weights[is_whole])
        columns = spread(self.filled, weights, n_jobs)
        ((self._total,),), (self.mean,), (squares,) = columns
        self.sizes = columns.sizes()
        variances = (squares.mean() if kind == "spherical" else squares) / self._total
        # A constant column cannot be swamped.
        floors = _FLOOR * np.where(variances > 0, np.minimum(variances, 1), 1)
        self._floors = np.full(rows.shape[1], floors if reg_covar is None else reg_covar, float)

    def expect(self, parameters: Parameters) -> tuple[Statistics, float]:
        """Return the expected statistics, and the mean log-likelihood."""
        model = parameters.densities()

        def work(picks: np.ndarray) -> np.ndarray:
            return Posterior(model, self._rows[picks]).statistics(self.weights[picks])

        total = expect_complete(model, *self._complete, self._n_jobs, self._spaces)
        if self._blocks:
            total += sum_blocks(work, self._blocks, self._n_jobs)
        moments = total[:-1].reshape(moments_shape(model))
        return Statistics(model.means, moments), total[-1] / self._total

    def start(self, centres: np.ndarray, shares: Iterable[np.ndarray]) -> Parameters:
        """Return the parameters of components that lie near `centres` and have these shares."""
        moments, width = [], centres.shape[1]
        unit = np.eye(width) if self._kind in KINDS[:2] else np.ones(1)
        kind = "tied" if self._kind in KINDS[:2] else "spherical"
        for centre, own in zip(centres, shares, strict=True):
            model = Parameters(kind, np.ones(1), centre[None], unit, unit).densities()
            picks = own.nonzero()[0]
            data = (
                (self.filled, own)
                if 2 * len(picks) > len(own)
                else (self.filled[picks], own[picks])
            )
            sums = expect_complete(
                model, frozen(data[0]), frozen(data[1]), self._n_jobs, Workspaces()
            )
            moments.append(sums[:-1].reshape(moments_shape(model)[1:]))
        return self.maximise(Statistics(centres.astype(float), np.array(moments)))

    def maximise(self, statistics: Statistics) -> Parameters:
        """Return the parameters that are best for some statistics."""
        return best_parameters(self._kind, *statistics, self._floors)
