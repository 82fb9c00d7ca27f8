"""The nearest of a few centres, measured on turned blocks: quicker than preparing a screen."""

from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.blocks import map_blocks, split
from .._core.jit import inline, kernel
from .._core.memory import aligned_zeros, frozen
from .._core.rows import Csr, Rows, as_sparse, row_width, windows
from .._core.storage import is_mapped
from .._distance.exact import distance
from .._distance.metrics import FLOOR, SLACK, SquaredEuclidean
from .._linalg.turned import EVERY, SPAN, turn

_MOST_CENTRES, _WIDEST, _WIDEST_SPARSE = 16, 4096, 64
# Values times centres.
_MOST_TURNED = 2**23
NO_SQUARES = np.empty(0)


def are_few(centres: np.ndarray, rows_are_sparse: bool) -> bool:
    """Tell whether `nearest_of_few` is the quickest way."""
    widest = _WIDEST_SPARSE if rows_are_sparse else _WIDEST
    return len(centres) <= _MOST_CENTRES and centres.shape[1] <= widest


@inline
def squares_from(centre: np.ndarray, block: np.ndarray, r: int) -> simd.Vector:
    """Return the squared distances of a span of a turned block."""
    squares = simd.broadcast(0.0, SPAN)
    for j in range(len(centre)):
        # This way round, the load is part of the subtraction and takes no register.
        gaps = np.float64(centre[j]) - simd.load(block, (j, r), SPAN)
        squares = simd.fma(gaps, gaps, squares)
    return squares


@inline
def _exactly_nearest(rows: Rows, i: int, centres: Rows) -> int:
    winner, least = 0, np.inf
    for k in range(centres.shape[0]):
        squared = distance(SquaredEuclidean(), rows, i, centres, k)
        winner, least = (k, squared) if squared < least else (winner, least)
    return winner


class TurnedScreen(NamedTuple):
    """`stored` has the centres in the form of the rows, for those too close to call."""

    rows: Rows
    panels: np.ndarray
    centres: np.ndarray
    stored: Rows

    @staticmethod
    def of(rows: Rows, panels: np.ndarray, centres: np.ndarray) -> "TurnedScreen":
        centres = frozen(centres)
        stored = as_sparse(centres) if isinstance(rows, Csr) else centres
        return TurnedScreen(rows, panels, centres, stored)

    def scratch(self) -> Any:
        """Unlike the other screens, it keeps all its work in registers."""


@inline
def _label_span(
    screen: TurnedScreen, panel: int, start: int, labels: np.ndarray, squares: np.ndarray
) -> simd.Vector:
    """Label the rows from `start` on, which lie in one panel. Return their least squares."""
    best = second = simd.broadcast(np.inf, SPAN)
    leader = simd.broadcast(0.0, SPAN)
    for k in range(len(screen.centres)):
        own = squares_from(screen.centres[k], screen.panels[panel], 0)
        leader = simd.where(own < best, float(k), leader)
        second, best = simd.minimum(second, simd.maximum(own, best)), simd.minimum(own, best)
    simd.store_within(labels, start, simd.convert(leader, np.int32))
    if len(squares):
        simd.store_within(squares, start, best)
    unsure = simd.bits(second <= best * (1 + SLACK) + FLOOR) & simd.low_bits(len(labels) - start)
    while unsure:
        i = start + simd.lowest_bit(unsure)
        labels[i], unsure = _exactly_nearest(screen.rows, i, screen.stored), unsure & unsure - 1
    return best


@kernel
def label_turned(
    screen: TurnedScreen, start: int, stop: int, labels: np.ndarray, squares: np.ndarray
) -> None:
    """Label whole spans of rows that are all in the panels. `squares` may be empty."""
    for r in range(start, stop, SPAN):
        _label_span(screen, r // SPAN, r, labels, squares)


@kernel
def _turn_and_label(
    screen: TurnedScreen, zeros: np.ndarray, labels: np.ndarray, squares: np.ndarray
) -> float:
    """Return a size that any bad value would spoil."""
    size = 0.0
    for start in range(0, len(labels), SPAN):
        count = simd.minimum(len(labels) - start, SPAN)
        turn(screen.rows, EVERY, start, count, zeros, screen.panels[0])
        size += simd.lane_sum(_label_span(screen, 0, start, labels, squares))
    return size


def new_panels(n_rows: int, width: int) -> np.ndarray:
    """Return turned blocks of one span each, which a pass then reads from end to end."""
    return aligned_zeros((-(-n_rows // SPAN), max(width, simd.SIDE), SPAN), np.float64)


def _row_cost(width: int, n_centres: int) -> float:
    return 1 + n_centres * (0.2 + 0.04 * width)


def nearest_of_few(
    rows: Rows, centres: np.ndarray, n_jobs: int | None, squares: np.ndarray = NO_SQUARES
) -> tuple[np.ndarray, float]:
    """Return each row's nearest centre, and a size that any bad value would spoil.

    Ties go to the lowest. `squares` gets the squared distances.
    """
    n_rows, width = rows.shape
    labels, zeros = np.empty(n_rows, np.int32), frozen(np.zeros(width))
    cost = 0.25 * width + _row_cost(width, len(centres))

    def work(part: slice) -> float:
        panels = new_panels(SPAN, width)
        return sum(
            _turn_and_label(
                TurnedScreen.of(own, panels, centres), zeros, labels[step], squares[step]
            )
            for step, own in windows(rows, part, cost)
        )

    return labels, sum(map_blocks(work, split(n_rows, cost), n_jobs))


@kernel
def _turn_all(rows: Rows, zeros: np.ndarray, panels: np.ndarray) -> None:
    for start in range(0, rows.shape[0], SPAN):
        count = simd.minimum(rows.shape[0] - start, SPAN)
        turn(rows, EVERY, start, count, zeros, panels[start // SPAN])


class TurnedPoints:
    """So few points that all stay in the cache, and bounds would save nothing."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.panels = rows, new_panels(*rows.shape)
        _turn_all(rows, np.zeros(rows.shape[1]), self.panels)

    @staticmethod
    def suit(rows: Rows, n_centres: int) -> bool:
        """Tell whether they are so few."""
        n_rows, width = rows.shape
        is_small = n_rows * (width + 4) * max(n_centres, _MOST_CENTRES) <= _MOST_TURNED
        return is_small and width <= 8 * row_width(rows) and not is_mapped(rows)

    def row_cost(self, n_centres: int) -> float:
        """Return rough nanoseconds to label one point."""
        return _row_cost(self.rows.shape[1], n_centres)

    def against(self, centres: np.ndarray) -> TurnedScreen:
        """Return a screen for these centres, which have the rows' dtype."""
        return TurnedScreen.of(self.rows, self.panels, centres)
