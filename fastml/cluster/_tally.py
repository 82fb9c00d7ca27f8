"""Some points, and the sums of those nearest to each of any centres.

Labels and bounds are kept from one call to the next, so that only the points that may have moved
are looked at. That is a cache: each answer follows from the centres alone.
"""

from typing import Any, NamedTuple

import numpy as np

from .._core.blocks import merge_blocks, split
from .._core.rows import Rows, as_dense, row_width, take
from .._core.targets import read_weights
from .._distance.metrics import SLACK, Chebyshev
from .._distance.pairwise import pairwise
from .._linalg.turned import SPAN
from ._predictor import Assignment, assign, inertia, squared_distances
from ._screens import Points, Scratch, pieces, prepare
from ._sums import NO_CLUSTER, Sums, absorb, add_drift, transfer


class Outlier(NamedTuple):
    """A row, how many points with weight are copies of it, and their place."""

    squared: float
    row: Rows
    n_copies: int
    label: int


class Outliers(NamedTuple):
    """The number of points with weight in each cluster, and up to `most` of the farthest out."""

    sizes: np.ndarray
    farthest: list[Outlier]
    most: int

    def merged(self, other: "Outliers") -> "Outliers":
        by_row: dict[bytes, Outlier] = {}
        for own in self.farthest + other.farthest:
            met = by_row.get(key := (as_dense(own.row) + 0.0).tobytes())
            by_row[key] = own._replace(n_copies=own.n_copies + (met.n_copies if met else 0))
        farthest = sorted(by_row.values(), key=lambda own: -own.squared)[: self.most]
        return Outliers(self.sizes + other.sizes, farthest, self.most)


class Tally:
    """`number` tells the parts of one data set apart."""

    def __init__(
        self, points: Points, weights: np.ndarray, n_jobs: int | None, number: int = 0
    ) -> None:
        self.points, self.weights, self.number, self.n_jobs = points, weights, number, n_jobs
        self._centres: Any = None
        self._has_exiles = False

    @staticmethod
    def of_part(part: Any) -> "Tally":
        weights = part.weights if len(part.weights) else read_weights(None, part.rows.shape[0])
        return Tally(prepare(part.rows, 1), weights, 1, part.number)

    @property
    def labels(self) -> np.ndarray:
        return self._assignment.labels

    def _start(self, centres: np.ndarray) -> None:
        self._assignment = Assignment.unknown(len(self.weights), len(centres))
        self._spare_buffers: list[tuple[Scratch, Sums]] = []
        self._row_cost = self.points.row_cost(len(centres))
        # Each block fills a table of sums, which must stay small beside its rows.
        fewest = int(4 * centres.size / row_width(self.points.rows)) + 1
        self._blocks = split(len(self.weights), self._row_cost / 2, at_least=fewest, multiple=SPAN)

    def sums(self, centres: np.ndarray, is_new_run: bool = False) -> Sums:
        """Give each point its nearest centre, and return the clusters' sums."""
        if afresh := is_new_run or self._centres is None:
            self._start(centres)
        elif not add_drift(self._centres, centres, self._assignment.drift) and not self._has_exiles:
            return self._sums
        self._centres, self._has_exiles = centres.copy(), False
        self._screen = self.points.against(self._centres)
        self._update_sums(relabel=True, afresh=afresh)
        return self._sums

    def outcome(self, centres: np.ndarray) -> np.ndarray:
        """Return the weight of each cluster, and last the inertia."""
        weights = self.sums(centres).values[:, -1]
        return np.append(weights, inertia(self._screen, self.labels, self.weights, self.n_jobs))

    def inertia_about(self, point: np.ndarray) -> float:
        """Return the weighted sum of the squared distances from one point."""
        labels = np.zeros(len(self.weights), np.int32)
        return inertia(self.points.against(point[None]), labels, self.weights, self.n_jobs)

    def _squared(self, centres: np.ndarray) -> np.ndarray:
        self.sums(centres)
        return squared_distances(self._screen, self.labels, self.n_jobs) * (self.weights > 0)

    def _copies(self, row: Rows, among: np.ndarray) -> np.ndarray:
        return among[pairwise(Chebyshev(), take(self.points.rows, among), row, 1)[:, 0] == 0]

    def outliers(self, centres: np.ndarray, most: int) -> Outliers:
        """Return the distinct rows that are farthest from their centres."""
        squared, found = self._squared(centres), list[Outlier]()
        while len(found) < most and (largest := squared.max()) > 0:
            # Sparse rows are measured to 11 digits, which must not decide a tie.
            tied = np.flatnonzero(squared >= largest * (1 - SLACK))
            copies = self._copies(row := take(self.points.rows, tied[:1]), tied)
            found.append(Outlier(squared[tied[0]], row, len(copies), self.labels[tied[0]]))
            squared[copies] = 0
        return Outliers(np.bincount(self.labels[self.weights > 0], None, len(centres)), found, most)

    def sums_with(self, centres: np.ndarray, exiles: list[Outlier]) -> Sums:
        """Return the sums when the copies of some rows have the labels that are given here."""
        squared = self._squared(centres)
        for exile in exiles:
            if len(
                near := np.flatnonzero(np.abs(squared - exile.squared) <= SLACK * exile.squared)
            ):
                self.labels[copies := self._copies(exile.row, near)] = exile.label
                self._assignment.deadlines[copies], self._has_exiles = 0, True
        self._update_sums(relabel=False, afresh=True)
        return self._sums

    def _update_sums(self, *, relabel: bool, afresh: bool) -> None:
        """Bring the sums in line with the labels."""
        if afresh:
            self._sums = Sums.zeros(*self._centres.shape)
            self._peaks = np.zeros((len(self._centres), 2))
        is_drained = False

        def block_changes(block: slice) -> tuple[Scratch, Sums]:
            scratch, changes = self._take_buffers()
            for screen, span, part in pieces(self._screen, block, relabel):
                assignment = self._assignment.of(span)
                labels = assignment.labels[part]
                before = np.full_like(labels, NO_CLUSTER) if afresh else labels.copy()
                if relabel:
                    assign(screen, part, self._row_cost, scratch, assignment)
                transfer(screen.rows, self.weights[span], part.start, before, labels, changes)
            return scratch, changes

        def merge(buffers: tuple[Scratch, Sums]) -> None:
            nonlocal is_drained
            is_drained |= absorb(buffers[1], self._sums, self._peaks)
            self._spare_buffers.append(buffers)

        merge_blocks(block_changes, self._blocks, merge, self.n_jobs)
        if is_drained and not afresh:
            self._update_sums(relabel=False, afresh=True)

    def _take_buffers(self) -> tuple[Scratch, Sums]:
        try:
            return self._spare_buffers.pop()
        except IndexError:
            return self._screen.scratch(), Sums.zeros(*self._centres.shape)
