"""How well the centres so far cover the points, and what each of some trials would gain.

A point's potential is its weight times its squared distance from the nearest centre. Before there
is one, it is the weight. Potentials are summed by panels of `lanes` points, for drawing.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._core import simd
from .._core.blocks import map_blocks, split, sum_blocks
from .._core.jit import inline, kernel
from .._core.memory import aligned_zeros, frozen
from .._core.rows import Rows, as_dense, row_width, take
from .._linalg.turned import EVERY, SPAN, turn, whole_spans
from ._few import TurnedPoints, new_panels, squares_from
from ._screens import (
    DensePoints,
    Points,
    Scratch,
    Screen,
    SparsePoints,
    limit,
    measure,
    pieces,
    prefetch_picked,
    score_panel,
)

_LONGEST_BLOCK = 20_000_000
# Panels between asking for a row and using it: survivors lie far apart in memory.
_LOOKAHEAD = 3
NO_POINT, _NO_ROWS = -1, frozen(np.empty((0, 0)))


class Potentials(NamedTuple):
    """`sums` count the centre at `rows[pending]`, if there is one, and `squared` may not yet."""

    weights: np.ndarray
    squared: np.ndarray
    sums: np.ndarray
    lanes: int
    rows: Rows
    pending: int


def _panel_weights(weights: np.ndarray, lanes: int) -> np.ndarray:
    return np.add.reduceat(weights, np.arange(0, len(weights), lanes))


class _Cover(NamedTuple):
    weights: np.ndarray
    squared: np.ndarray  # each point's squared distance from its nearest centre
    limits: np.ndarray  # (n_panels, lanes): the score that a nearer centre must meet
    potentials: np.ndarray  # each panel's sum of weight times squared distance
    survivors: np.ndarray  # (n_panels, n_trials): a bit for each point a trial may near


@inline
def _screen_panel(screen: Screen, panel: int, scratch: Scratch, cover: _Cover) -> None:
    lanes = cover.limits.shape[1]
    first, last = panel * lanes, len(cover.squared) - 1
    count = simd.minimum(last + 1 - first, lanes)
    for lane in range(2 * lanes):
        scratch.picks[lane] = simd.minimum(first + lane, last)
    score_panel(screen, 0, count, scratch)
    limits, wanted = simd.load_row(cover.limits, (panel, 0)), 0
    for trial in range(len(scratch.scores)):
        survivors = simd.bits(simd.load_row(scratch.scores, (trial, 0)) <= limits)
        cover.survivors[panel, trial] = survivors & simd.low_bits(count)
        wanted |= cover.survivors[panel, trial]
    prefetch_picked(screen.rows, cover.squared, first, wanted)


@kernel
def _try_centres(
    screen: Screen, start: int, stop: int, scratch: Scratch, cover: _Cover, gains: np.ndarray
) -> None:
    """Add to `gains` what each trial would take off the potential of panels `start:stop`."""
    for panel in range(start - _LOOKAHEAD, stop):
        if panel + _LOOKAHEAD < stop:
            _screen_panel(screen, panel + _LOOKAHEAD, scratch, cover)
        for trial in range(len(gains) if panel >= start else 0):
            survivors, gain = cover.survivors[panel, trial], 0.0
            while survivors:
                i = simd.natural(panel * cover.limits.shape[1] + simd.lowest_bit(survivors))
                survivors &= survivors - 1
                nearer_by = cover.squared[i] - measure(screen, i, trial)
                gain += cover.weights[i] * simd.maximum(nearer_by, 0.0)
            gains[trial] += gain


@kernel
def _adopt_centre(screen: Screen, trial: int, start: int, stop: int, cover: _Cover) -> None:
    """Let panels `start:stop` be covered by a trial centre too."""
    lanes = cover.limits.shape[1]
    for panel in range(start, stop):
        first, ahead = panel * lanes, simd.minimum(panel + _LOOKAHEAD, stop - 1)
        wanted = cover.survivors[ahead, trial]
        prefetch_picked(screen.rows, cover.squared, ahead * lanes, wanted)
        count = simd.minimum(len(cover.squared) - first, lanes)
        survivors = cover.survivors[panel, trial]
        if not survivors:
            continue
        while survivors:
            lane = simd.lowest_bit(survivors)
            survivors &= survivors - 1
            i = simd.natural(first + lane)
            cover.squared[i] = simd.minimum(cover.squared[i], measure(screen, i, trial))
            cover.limits[panel, lane] = limit(screen, i, cover.squared[i])
        shares = simd.broadcast(0.0, 4)
        for i in range(first, first + count, 4):
            weights = simd.load_within(cover.weights, i, 4)
            shares = simd.fma(weights, simd.load_within(cover.squared, i, 4), shares)
        cover.potentials[panel] = simd.lane_sum(shares)


def _panels(
    screen: Screen, block: slice, cover: _Cover
) -> Iterator[tuple[Screen, int, int, _Cover]]:
    """Yield the `pieces` of a block of panels: a screen, a range of its panels, and its cover."""
    lanes = cover.limits.shape[1]
    points = slice(block.start * lanes, min(block.stop * lanes, len(cover.squared)))
    for own, span, part in pieces(screen, points):
        panels = slice((span.start or 0) // lanes, None)
        covered = _Cover(cover.weights[span], cover.squared[span], *(a[panels] for a in cover[2:]))
        yield own, part.start // lanes, -(-part.stop // lanes), covered


def _first_bits(count: int) -> int:
    return 2**count - 1 if count < 64 else -1


class ScreenedCover:
    """Measures only the points that a screen shows a trial may come nearer to."""

    def __init__(
        self, points: DensePoints | SparsePoints, weights: np.ndarray, n_trials: int,
        n_jobs: int | None,
    ) -> None:  # fmt: skip
        self._points, self._n_jobs, self._n_centres = points, n_jobs, 0
        sums = _panel_weights(weights, lanes := points.lanes)
        self._cover = cover = _Cover(
            weights,
            np.ones(len(weights)),
            aligned_zeros((len(sums), lanes), points.score_type),
            sums,
            np.full((len(sums), n_trials), _first_bits(lanes)),
        )
        cover.survivors[-1] = _first_bits(len(weights) - (len(sums) - 1) * lanes)
        self.potentials = Potentials(weights, cover.squared, sums, lanes, _NO_ROWS, NO_POINT)
        cost = lanes * points.row_cost(n_trials)
        self._blocks = split(len(sums), cost / 2, at_most=int(_LONGEST_BLOCK / cost) + 1)

    def gains(self, trials: np.ndarray) -> np.ndarray:
        """Return what each of some points would take off the potential, as a centre."""
        self._screen = self._points.against(as_dense(take(self._points.rows, trials)))
        if not self._n_centres:
            self._cover.squared.fill(np.inf)
            return np.zeros(1)

        def work(block: slice) -> np.ndarray:
            gains = np.zeros(len(trials))
            for own, start, stop, covered in _panels(self._screen, block, self._cover):
                _try_centres(own, start, stop, own.scratch(), covered, gains)
            return gains

        return sum_blocks(work, self._blocks, self._n_jobs)

    def adopt(self, trial: int) -> None:
        """Make a centre of one of the last trials."""

        def work(block: slice) -> None:
            for own, start, stop, covered in _panels(self._screen, block, self._cover):
                _adopt_centre(own, trial, start, stop, covered)

        self._n_centres += 1
        # About one point in as many as there are centres is nearest to the newest.
        n_nearest = self._points.lanes / self._n_centres
        cost = 10 + n_nearest * (40 + row_width(self._points.rows) / 4)
        map_blocks(work, split(len(self._cover.potentials), cost), self._n_jobs)


class _Table(NamedTuple):
    weights: np.ndarray
    squared: np.ndarray  # in whole spans
    potentials: np.ndarray  # (n_trials, n_spans): with each trial as a centre too
    zeros: np.ndarray


@kernel
def _try_directly(
    rows: Rows, centres: np.ndarray, panels: np.ndarray, is_turned: bool, table: _Table,
    start: int, stop: int, gains: np.ndarray,
) -> None:  # fmt: skip
    """Cover points `start:stop` by the last of `centres`, and add what each other would gain."""
    for r in range(start, stop, SPAN):
        panel = panels[r // SPAN if is_turned else 0]
        if not is_turned:
            turn(rows, EVERY, r, simd.minimum(stop - r, SPAN), table.zeros, panel)
        newest = squares_from(centres[len(gains)], panel, 0)
        simd.store(table.squared, r, simd.minimum(newest, simd.load(table.squared, r, SPAN)))
        for trial in range(len(gains)):
            squares = squares_from(centres[trial], panel, 0)
            before = simd.load(table.squared, r, SPAN)
            after, weights = simd.minimum(squares, before), simd.load_within(table.weights, r, SPAN)
            table.potentials[trial, r // SPAN] = simd.lane_sum(after * weights)
            gains[trial] += simd.lane_sum((before - after) * weights)


class DirectCover:
    """Measures every point against every trial: screens rule out little while centres are few.

    A centre is adopted in the pass of the next trials, so that a round reads the rows once.
    """

    def __init__(
        self, points: Points, weights: np.ndarray, n_trials: int, n_jobs: int | None
    ) -> None:
        self._points, self._n_jobs, (n_points, width) = points, n_jobs, points.rows.shape
        sums, squared = _panel_weights(weights, SPAN), np.ones(whole_spans(n_points))
        self._table = _Table(
            weights, squared, np.empty((n_trials, len(sums))), frozen(np.zeros(width))
        )
        self.potentials = Potentials(weights, squared, sums, SPAN, points.rows, NO_POINT)
        cost = width * 0.1 + n_trials * (1 + 0.05 * width)
        self._blocks = split(n_points, cost, at_most=int(_LONGEST_BLOCK / cost) + 1, multiple=SPAN)

    def gains(self, trials: np.ndarray) -> np.ndarray:
        """Return what each of some points would take off the potential, as a centre."""
        points, table, newest = self._points, self._table, self.potentials.pending
        if newest == NO_POINT:
            table.squared.fill(np.inf)
            newest = trials[0]
        self._trials = trials.tolist()
        centres = as_dense(take(points.rows, np.array([*self._trials, newest])))

        def work(block: slice) -> np.ndarray:
            gains, start, stop = np.zeros(len(trials)), block.start, block.stop
            if isinstance(points, TurnedPoints):
                _try_directly(points.rows, centres, points.panels, True, table, start, stop, gains)
            else:
                panels = new_panels(SPAN, len(table.zeros))
                _try_directly(points.rows, centres, panels, False, table, start, stop, gains)
            return gains

        return sum_blocks(work, self._blocks, self._n_jobs)

    def adopt(self, trial: int) -> None:
        """Make a centre of one of the last trials."""
        sums, newest = self._table.potentials[trial], self._trials[trial]
        self.potentials = self.potentials._replace(sums=sums, pending=newest)
