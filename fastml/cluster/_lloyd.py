"""Lloyd's algorithm for min sum_i w_i |x_i - c(x_i)|**2.

Each iteration gives every point its nearest centre, then moves every centre to the mean
of its points. It ends when no label changes, or when the squared shifts of the centres
sum to at most `tol` times the mean variance of the features.
"""

import numpy as np

from .._core.blocks import merge_blocks, split
from .._core.rows import row_width, take
from .._distance.metrics import SLACK, Chebyshev
from .._distance.pairwise import pairwise
from ._predictor import Assignment, assign, inertia, squared_distances
from ._screens import Points, Scratch
from ._sums import NO_CLUSTER, Sums, absorb, move_centres, transfer


class Lloyd:
    """One run from given centres, advanced by `iterate` and completed by `finish`."""

    def __init__(
        self, points: Points, weights: np.ndarray, centres: np.ndarray, n_jobs: int | None
    ) -> None:
        n_points, n_clusters = len(weights), len(centres)
        self.centres = centres.copy()
        self.n_iter = 0
        self._points, self._weights, self._n_jobs = points, weights, n_jobs
        self._screen = points.against(self.centres)
        self._assignment = Assignment.unknown(n_points, n_clusters)
        self._is_settled = False
        self._small_shift = 0.0
        self._spare_buffers: list[tuple[Scratch, Sums]] = []
        self._row_cost = points.row_cost(n_clusters)
        # Each block fills a table of sums, which must stay small beside its rows.
        fewest = int(4 * centres.size / row_width(points.rows)) + 1
        self._blocks = split(n_points, self._row_cost / 2, at_least=fewest)

    @property
    def labels(self) -> np.ndarray:
        return self._assignment.labels

    def iterate(self, tol: float) -> bool:
        """Do one iteration, and tell whether the run has converged."""
        self._is_settled = self._update_sums(relabel=True, afresh=self.n_iter == 0) == 0
        self.n_iter += 1
        if self._is_settled:
            return True
        if self.count_used_clusters() < len(self.centres) and self._refill_empty_clusters():
            self._update_sums(relabel=False, afresh=True)
        shifts = np.empty(len(self.centres))
        shift = move_centres(self._sums, self.centres, shifts, self._assignment.drift)
        self._screen = self._points.against(self.centres)
        if self.n_iter == 1 and tol:
            self._small_shift = tol * self._mean_variance()
        return shift <= self._small_shift

    def finish(self) -> float:
        """Label the points by the last centres, and return the inertia."""
        if not self._is_settled:
            self._update_sums(relabel=True, afresh=False)
        return inertia(self._screen, self.labels, self._weights, self._n_jobs)

    def count_used_clusters(self) -> int:
        """Return how many clusters have points that carry weight."""
        return int(np.count_nonzero(self._sums.values[:, -1]))

    def _update_sums(self, *, relabel: bool, afresh: bool) -> int:
        """Bring the sums in line with the labels, and return how many points moved."""
        if afresh:
            self._sums = Sums.zeros(*self.centres.shape)
            self._peaks = np.zeros((len(self.centres), 2))
        n_moved, is_drained = 0, False

        def block_changes(block: slice) -> tuple[int, Scratch, Sums]:
            scratch, changes = self._take_buffers()
            labels = self.labels[block]
            before = np.full_like(labels, NO_CLUSTER) if afresh else labels.copy()
            if relabel:
                assign(self._screen, block, self._row_cost, scratch, self._assignment)
            count = transfer(self._points.rows, self._weights, block.start, before, labels, changes)
            return count, scratch, changes

        def merge(result: tuple[int, Scratch, Sums]) -> None:
            nonlocal n_moved, is_drained
            count, scratch, changes = result
            n_moved += count
            is_drained |= absorb(changes, self._sums, self._peaks)
            self._spare_buffers.append((scratch, changes))

        merge_blocks(block_changes, self._blocks, merge, self._n_jobs)
        if is_drained and not afresh:
            self._update_sums(relabel=False, afresh=True)
        return n_moved

    def _take_buffers(self) -> tuple[Scratch, Sums]:
        try:
            return self._spare_buffers.pop()
        except IndexError:
            return self._screen.scratch(), Sums.zeros(*self.centres.shape)

    def _mean_variance(self) -> float:
        weights = self._sums.values[:, -1]
        # Counted from a centre, so that a constant column has exactly its own mean.
        anchor = self.centres[weights.argmax()].astype(np.float64)
        mean = anchor + np.einsum("i,ij", weights, self.centres - anchor) / weights.sum()
        screen = self._points.against(mean[None].astype(self.centres.dtype))
        spread = inertia(screen, np.zeros_like(self.labels), self._weights, self._n_jobs)
        return float(spread / weights.sum() / len(mean))

    def _refill_empty_clusters(self) -> bool:
        """Give empty clusters the points farthest from their centres. Tell if any went.

        A point takes its duplicates along, as it would if they were one weighted row,
        and stays if that would leave its own cluster empty.
        """
        rows, labels, has_weight = self._points.rows, self.labels, self._weights > 0
        squared = squared_distances(self._screen, labels, self._n_jobs) * has_weight
        sizes = np.bincount(labels[has_weight], minlength=len(self.centres))
        empty = np.flatnonzero(sizes == 0).tolist()
        n_empty = len(empty)
        while empty and (largest := squared.max()) > 0:
            # Sparse rows are measured to 11 digits, which must not decide a tie.
            tied = np.flatnonzero(squared >= largest * (1 - SLACK))
            apart = pairwise(Chebyshev(), take(rows, tied), take(rows, tied[:1]), 1)
            copies, donor = tied[apart[:, 0] == 0], labels[tied[0]]
            squared[copies] = 0
            if len(copies) < sizes[donor]:
                sizes[donor] -= len(copies)
                labels[copies] = empty.pop(0)
                self._assignment.deadlines[copies] = 0
        return len(empty) < n_empty
