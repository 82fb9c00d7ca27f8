"""Giving each point its nearest centre. Ties go to the lowest centre.

Hamerly's bound skips points whose label cannot have changed: a point's margin is how
much nearer its centre is than any other, and `drift[c]` is the most that all moves of
the centres so far can have taken from the margin of a point in cluster c.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._core import simd
from .._core.blocks import in_steps, map_blocks, map_rows, split
from .._core.jit import inline, kernel
from .._core.rows import Csr, Rows, prefetch_row, row_width, row_window, take
from .._core.sparse import in_column_order
from .._distance.brute import BruteIndex
from .._distance.exact import distance, pair_cost
from .._distance.metrics import SLACK, SquaredEuclidean
from .._distance.search import nearest
from .._linalg.turned import SPAN
from ._few import NO_SQUARES, TurnedScreen, are_few, label_turned, nearest_of_few
from ._screens import (
    BATCH,
    Points,
    Scratch,
    Screen,
    at_least,
    at_most,
    limit,
    measure,
    pieces,
    prepare,
    score_panel,
)
from ._unsorted import UNSURE, sure_labels

# Nanoseconds of exact distances that take less than preparing a screen.
_DIRECT_COST = 25_000
_BLOCK_VALUES = 2**22


class Assignment(NamedTuple):
    """Each point's label holds while `deadlines[i] > drift[labels[i]]`."""

    labels: np.ndarray
    deadlines: np.ndarray
    drift: np.ndarray

    @staticmethod
    def unknown(n_points: int, n_centres: int) -> "Assignment":
        return Assignment(np.zeros(n_points, np.int32), np.zeros(n_points), np.zeros(n_centres))

    def of(self, span: slice) -> "Assignment":
        """Return a view of some points."""
        return Assignment(self.labels[span], self.deadlines[span], self.drift)


@inline
def _find_leaders(scratch: Scratch) -> None:
    scores = scratch.scores
    best = simd.load_row(scores, (0, 0))
    second = simd.maximum(best, simd.load_row(scores, (len(scores) - 1, 0)))
    leader = best - best
    for centre in range(1, len(scores)):
        score = simd.load_row(scores, (centre, 0))
        leader = simd.where(score < best, centre, leader)
        second = simd.minimum(second, simd.maximum(score, best))
        best = simd.minimum(best, score)
    simd.store(scratch.leaders, (0, 0), best)
    simd.store(scratch.leaders, (1, 0), second)
    simd.store(scratch.leaders, (2, 0), leader)


@inline
def _settle(screen: Screen, i: int, leader: int, scores: np.ndarray, lane: int) -> int:
    """Return the nearest centre of a point whose scores are too close to call."""
    winner = leader
    least = distance(SquaredEuclidean(), screen.rows, i, screen.centres, leader)
    highest = limit(screen, i, least)
    for centre in range(len(scores)):
        if scores[centre, lane] <= highest and centre != leader:
            squared = distance(SquaredEuclidean(), screen.rows, i, screen.centres, centre)
            if squared < least or (squared == least and centre < winner):
                winner, least = centre, squared
    return winner


@inline
def _label_panel(screen: Screen, first: int, count: int, scratch: Scratch, out: Assignment) -> None:
    score_panel(screen, first, count, scratch)
    _find_leaders(scratch)
    unsure = 0
    for lane in range(count):
        i = simd.natural(scratch.picks[simd.natural(first + lane)])
        label = simd.natural(int(scratch.leaders[2, lane]))
        own = at_most(screen, i, label, scratch.leaders[0, lane])
        margin = at_least(screen, i, scratch.leaders[1, lane]) - own * (1 + SLACK)
        out.labels[i], out.deadlines[i] = label, out.drift[label] + margin
        if not margin > 0.0:
            unsure |= 1 << lane
            prefetch_row(screen.rows, i)
    while unsure:
        lane = simd.lowest_bit(unsure)
        unsure &= unsure - 1
        i = scratch.picks[first + lane]
        out.labels[i] = _settle(screen, i, out.labels[i], scratch.scores, lane)
        out.deadlines[i] = 0.0


@kernel
def _assign(screen: Screen, start: int, stop: int, scratch: Scratch, out: Assignment) -> None:
    """Relabel the points in `start:stop` that are past their deadline."""
    lanes = scratch.scores.shape[1]
    for batch in range(start, stop, BATCH):
        n_due = 0
        for offset in range(simd.minimum(stop - batch, BATCH)):
            scratch.picks[simd.natural(n_due)] = i = simd.natural(batch + offset)
            n_due += out.deadlines[i] <= out.drift[simd.natural(out.labels[i])]
        for first in range(0, n_due, lanes):
            _label_panel(screen, first, simd.minimum(n_due - first, lanes), scratch, out)


def assign(
    screen: Screen, block: slice, row_cost: float, scratch: Scratch, out: Assignment
) -> None:
    """Bring the labels of one block of points up to date. It must begin at a whole SPAN."""
    if isinstance(screen, TurnedScreen):
        return label_turned(screen, block.start, block.stop, out.labels, NO_SQUARES)
    for part in in_steps(block, row_cost):
        _assign(screen, part.start, part.stop, scratch, out)


@kernel
def _measure_all(
    screen: Screen, labels: np.ndarray, start: int, stop: int, out: np.ndarray
) -> None:
    for i in range(start, stop):
        out[i] = measure(screen, i, labels[i])


def squared_distances(screen: Screen, labels: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Return each point's squared distance from its nearest centre, which `labels` name."""
    out = np.empty(len(labels))
    if isinstance(screen, TurnedScreen):
        label_turned(screen, 0, len(labels), np.empty_like(labels), out)
        return out

    def work(block: slice) -> None:
        for own, span, part in pieces(screen, block, False):
            _measure_all(own, labels[span], part.start, part.stop, out[span])

    map_rows(work, len(labels), 4 + 0.2 * row_width(screen.rows), n_jobs)
    return out


def inertia(screen: Screen, labels: np.ndarray, weights: np.ndarray, n_jobs: int | None) -> float:
    """Return the weighted sum of `squared_distances`."""
    return float(np.einsum("i,i", squared_distances(screen, labels, n_jobs), weights))


def label_all(points: Points, centres: np.ndarray, n_jobs: int | None) -> tuple[Screen, np.ndarray]:
    """Return the screen of some centres, and each point's nearest."""
    screen, cost = points.against(centres), points.row_cost(len(centres))
    found = Assignment.unknown(n_points := points.rows.shape[0], len(centres))

    def work(block: slice) -> None:
        for own, span, part in pieces(screen, block):
            assign(own, part, cost, own.scratch(), found.of(span))

    map_blocks(work, split(n_points, cost, multiple=SPAN), n_jobs)
    return screen, found.labels


class NearestCentre(NamedTuple):
    """The fitted k-means model."""

    centres: np.ndarray

    def _blocks(self, rows: Rows) -> list[slice]:
        """Return blocks that are prepared one by one, so that their codes stay in cache."""
        n_rows, n_features = rows.shape
        if isinstance(rows, Csr):
            return [slice(0, n_rows)]
        cost = 8 + n_features * (0.2 + 0.004 * len(self.centres))
        # Each block encodes the centres again.
        fewest = min(8 * len(self.centres), n_rows // 4) + 1
        return split(n_rows, cost, at_least=fewest, at_most=_BLOCK_VALUES // n_features + fewest)

    def _label(self, rows: Rows, n_jobs: int | None) -> tuple[Screen, np.ndarray]:
        return label_all(prepare(rows, n_jobs, self.centres), self.centres, n_jobs)

    def takes_unchecked(self, rows_are_sparse: bool) -> bool:
        """Tell whether a pass shows bad values by itself."""
        return rows_are_sparse or are_few(self.centres, False)

    def predict_unchecked(
        self, rows: Rows, check: Callable[[float], None], n_jobs: int | None
    ) -> np.ndarray:
        """Like `predict`, given what `read_for_products` returns."""
        find = sure_labels if isinstance(rows, Csr) else nearest_of_few
        labels, size = find(rows, self.centres, n_jobs)
        check(size)
        if isinstance(rows, Csr) and len(unsure := (labels == UNSURE).nonzero()[0]):
            labels[unsure] = self.predict(in_column_order(take(rows, unsure), 1), n_jobs)
        return labels

    def predict(self, rows: Rows, n_jobs: int | None) -> np.ndarray:
        """Return each row's nearest centre."""
        if are_few(self.centres, isinstance(rows, Csr)):
            return nearest_of_few(rows, self.centres, n_jobs)[0]
        metric = SquaredEuclidean()
        if rows.shape[0] * len(self.centres) * pair_cost(metric, self.centres) < _DIRECT_COST:
            found = nearest(BruteIndex(metric, self.centres), rows, 1, False, n_jobs)
            return found.indices.ravel().astype(np.int32)

        def block_labels(block: slice) -> np.ndarray:
            return self._label(row_window(rows, block), n_jobs)[1]

        return np.concatenate(map_blocks(block_labels, self._blocks(rows), n_jobs))

    def few_inertia(
        self, rows: Rows, weights: np.ndarray, n_jobs: int | None
    ) -> tuple[float, float]:
        """Return the `inertia` if the centres `are_few`, and a size that bad values would spoil."""
        _, size = nearest_of_few(rows, self.centres, n_jobs, squares := np.empty(len(weights)))
        return float(np.einsum("i,i", squares, weights)), size

    def inertia(self, rows: Rows, weights: np.ndarray, n_jobs: int | None) -> float:
        """Return the weighted sum of squared distances to the nearest centres."""
        if are_few(self.centres, isinstance(rows, Csr)):
            return self.few_inertia(rows, weights, n_jobs)[0]

        def block_inertia(block: slice) -> float:
            screen, labels = self._label(row_window(rows, block), n_jobs)
            return inertia(screen, labels, weights[block], n_jobs)

        return sum(map_blocks(block_inertia, self._blocks(rows), n_jobs))
