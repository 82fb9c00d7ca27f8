"""Lloyd's algorithm for min sum_i w_i |x_i - c(x_i)|**2.

Each iteration gives every point its nearest centre, then moves every centre to the mean
of its points. It ends when no label changes, or when the squared shifts of the centres
sum to at most `tol` times the mean variance of the features.
"""

import numpy as np

from .._core.blocks import merge_blocks, split
from .._core.rows import row_width, take
from .._distance.metrics import Chebyshev
from .._distance.pairwise import pairwise
from ._predictor import Assignment, assign, inertia, squared_distances
from ._screens import Points, Scratch
from ._sums import NO_CLUSTER, WEIGHT, Terms, move_centres, transfer

# Sums that fall this far below their peak are mostly the rounding of what has left.
_DRAINED = 1e-6


class Lloyd:
    """One run from given centres, advanced by `iterate` and completed by `finish`."""

    def __init__(
        self, points: Points, weights: np.ndarray, centres: np.ndarray, n_jobs: int | None
    ) -> None:
        (n_points, n_features), n_clusters = points.rows.shape, len(centres)
        self.centres = centres.copy()
        self.n_iter = 0
        self._points, self._n_jobs = points, n_jobs
        self._terms = Terms(points.rows, points.origin, weights, points.norms)
        self._screen = points.against(self.centres)
        self._assignment = Assignment.unknown(n_points, n_clusters)
        self._is_current = False
        self._small_shift = 0.0
        self._spare_scratch: list[Scratch] = []
        self._sums = np.zeros((n_clusters, n_features + 2))
        self._peaks = np.zeros((n_clusters, 2))
        self._row_cost = points.row_cost(n_clusters)
        # Each block fills a table of sums, which must stay small beside its rows.
        fewest = int(4 * self._sums.size / row_width(points.rows)) + 1
        self._blocks = split(n_points, self._row_cost / 2, at_least=fewest)

    @property
    def labels(self) -> np.ndarray:
        return self._assignment.labels

    def iterate(self, tol: float) -> bool:
        """Do one iteration, and tell whether the run has converged."""
        n_moved = self._update_sums(relabel=True, afresh=self.n_iter == 0)
        self.n_iter += 1
        self._is_current = n_moved == 0
        if self._is_current:
            return True
        totals = self._sums[:, WEIGHT:]
        if (totals < _DRAINED * self._peaks).any():
            self._update_sums(relabel=False, afresh=True)
        if not totals[:, 0].all() and self._refill_empty_clusters():
            self._update_sums(relabel=False, afresh=True)
        np.maximum(self._peaks, totals, out=self._peaks)
        shifts, drift = np.empty(len(self.centres)), self._assignment.drift
        shift = move_centres(self._sums, self._terms.origin, self.centres, shifts, drift)
        self._screen = self._points.against(self.centres)
        if self.n_iter == 1 and tol:
            self._small_shift = tol * self._mean_variance()
        return shift <= self._small_shift

    def finish(self) -> float:
        """Label the points by the last centres, and return the inertia."""
        if not self._is_current:
            self._update_sums(relabel=True, afresh=False)
        return inertia(self._screen, self.labels, self._terms.weights, self._n_jobs)

    def count_used_clusters(self) -> int:
        """Return how many clusters have points that carry weight."""
        if (self._sums[:, WEIGHT] > _DRAINED * self._peaks[:, 0]).all():
            return len(self.centres)
        return int(np.count_nonzero(np.bincount(self.labels, self._terms.weights)))

    def _update_sums(self, *, relabel: bool, afresh: bool) -> int:
        """Bring the sums in line with the labels, and return how many points moved."""
        n_moved = 0

        def block_changes(block: slice) -> tuple[np.ndarray, int]:
            labels = self.labels[block]
            before = np.full_like(labels, NO_CLUSTER) if afresh else labels.copy()
            if relabel:
                scratch = self._take_scratch()
                assign(self._screen, block, self._row_cost, scratch, self._assignment)
                self._spare_scratch.append(scratch)
            # Nothing is merged before the first block ends, so it needs no table.
            changes = np.zeros(self._sums.shape) if block.start else self._sums
            return changes, transfer(self._terms, block.start, before, labels, changes)

        def merge(result: tuple[np.ndarray, int]) -> None:
            nonlocal n_moved
            if result[0] is not self._sums:
                self._sums += result[0]
            n_moved += result[1]

        if afresh:
            self._sums.fill(0)
            self._peaks.fill(0)
        merge_blocks(block_changes, self._blocks, merge, self._n_jobs)
        return n_moved

    def _take_scratch(self) -> Scratch:
        try:
            return self._spare_scratch.pop()
        except IndexError:
            return self._screen.scratch()

    def _mean_variance(self) -> float:
        totals = self._sums.sum(axis=0)
        mean = self._terms.origin + totals[:WEIGHT] / totals[WEIGHT]
        screen = self._points.against(mean[None].astype(self.centres.dtype))
        spread = inertia(screen, np.zeros_like(self.labels), self._terms.weights, self._n_jobs)
        return float(spread / totals[WEIGHT] / len(mean))

    def _refill_empty_clusters(self) -> bool:
        """Give empty clusters the points farthest from their centres. Tell if any went.

        A point takes its duplicates along, as it would if they were one weighted row,
        and stays if that would leave its own cluster empty.
        """
        rows, labels, counts_at_all = (self._terms.rows, self.labels, self._terms.weights > 0)
        squared = squared_distances(self._screen, labels, self._n_jobs) * counts_at_all
        sizes = np.bincount(labels[counts_at_all], minlength=len(self.centres))
        empty = np.flatnonzero(sizes == 0).tolist()
        n_empty = len(empty)
        while empty and squared[farthest := squared.argmax()] > 0:
            tied = np.flatnonzero(squared == squared[farthest])
            apart = pairwise(Chebyshev(), take(rows, tied), take(rows, tied[:1]), 1)
            copies, donor = tied[apart[:, 0] == 0], labels[farthest]
            squared[copies] = 0
            if len(copies) < sizes[donor]:
                sizes[donor] -= len(copies)
                labels[copies] = empty.pop(0)
                self._assignment.deadlines[copies] = 0
        return len(empty) < n_empty
