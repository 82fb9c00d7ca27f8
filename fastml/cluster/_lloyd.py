"""Lloyd's algorithm for min sum_i w_i |x_i - c(x_i)|**2.

Each iteration gives every point its nearest centre, then moves every centre to the mean
of its points. It ends when the squared shifts of the centres sum to at most `tol` times the
mean variance of the features, as they do once no label changes.
"""

from typing import Any

import numpy as np

from ._sums import Sums, move_centres
from ._tally import Outlier, Outliers, Tally


class Lloyd:
    """One run from given centres, over parts that are each a `Tally`."""

    def __init__(self, tallies: Any, centres: np.ndarray) -> None:
        self.centres, self.n_iter = centres.copy(), 0
        self._tallies, self._small_shift = tallies, 0.0

    def iterate(self, tol: float) -> bool:
        """Do one iteration, and tell whether the run has converged."""
        sums = self._tallies.reduce(Tally.sums, Sums.merged, self.centres, self.n_iter == 0)
        self.n_iter += 1
        if not sums.values[:, -1].all() and (exiles := self._choose_exiles(sums)):
            sums = self._tallies.reduce(Tally.sums_with, Sums.merged, self.centres, exiles)
        shift = move_centres(sums, self.centres)
        if self.n_iter == 1 and tol:
            self._small_shift = tol * self._mean_variance(sums.values[:, -1])
        return shift <= self._small_shift

    def finish(self) -> tuple[float, int]:
        """Label the points by the last centres. Return the inertia, and the clusters in use."""
        totals = self._tallies.sum(Tally.outcome, self.centres)
        return float(totals[-1]), int(np.count_nonzero(totals[:-1]))

    def labels(self) -> np.ndarray:
        """Return the labels that `finish` gave, if the points are here."""
        return self._tallies.part.labels

    def _mean_variance(self, weights: np.ndarray) -> float:
        # Counted from a centre, so that a constant column has exactly its own mean.
        anchor = self.centres[weights.argmax()].astype(np.float64)
        mean = anchor + np.einsum("i,ij", weights, self.centres - anchor) / weights.sum()
        spread = self._tallies.sum(Tally.inertia_about, mean.astype(self.centres.dtype))
        return float(spread / weights.sum() / len(mean))

    def _choose_exiles(self, sums: Sums) -> list[Outlier]:
        """Return the points farthest from their centres, each labelled with an empty cluster.

        A point takes its duplicates along, as it would if they were one weighted row,
        and stays if that would leave its own cluster empty.
        """
        most = int(np.count_nonzero(sums.values[:, -1] == 0))
        while True:
            found = self._tallies.reduce(Tally.outliers, Outliers.merged, self.centres, most)
            empty, exiles = np.flatnonzero(found.sizes == 0).tolist(), []
            for own in found.farthest:
                if empty and own.n_copies < found.sizes[own.label]:
                    found.sizes[own.label] -= own.n_copies
                    exiles.append(own._replace(label=empty.pop(0)))
            if not empty or len(found.farthest) < most:
                return exiles
            most *= 2
