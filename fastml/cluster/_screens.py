"""Cheap scores of points against centres, and the distances that a score allows.

Points are prepared once for a whole fit, and `against(centres)` gives a screen. Dense
points are scored as lattice codes, sparse ones by dot products. A few points need
no scores: see `_few.py`.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._core import simd
from .._core.blocks import in_steps, map_rows
from .._core.jit import generic, inline, kernel
from .._core.memory import aligned_zeros, frozen
from .._core.rows import Csr, Rows, as_sparse, entry, entry_range, prefetch_row, row_width
from .._core.storage import Stored, is_mapped
from .._distance.exact import distance
from .._distance.lattice import (
    Codes,
    Lattice,
    empty_codes,
    encode,
    fit_lattice,
    pack_words,
    panel_shape,
    score_limit,
    steps_apart,
)
from .._distance.metrics import SLACK, SquaredEuclidean
from .._distance.sparse import squared_norm
from .._distance.tiles import FLOAT_LANES, WORD_LANES, score_tiles
from ._few import TurnedPoints, TurnedScreen

# Below this share of the squared norms, a dot product has too few digits left.
_CANCELLED = 1e-4
_DOT_LANES = simd.REGISTER_BYTES // 4
# Points that are picked at a time.
BATCH = 2048
_PIECE_VALUES = 2**17


class Scratch(NamedTuple):
    """One thread's buffers, for a panel of points at a time."""

    picks: np.ndarray  # the points to score, then two panels of valid spares
    scores: np.ndarray  # (n_centres, lanes)
    leaders: np.ndarray  # each lane's best score, second best, and best centre
    work: np.ndarray


def _scratch(n_centres: int, lanes: int, dtype: type, work: np.ndarray) -> Scratch:
    lines = aligned_zeros((n_centres + 3, lanes), dtype)
    return Scratch(np.zeros(BATCH + 2 * lanes, np.intp), lines[3:], lines[:3], work)


class DenseScreen(NamedTuple):
    rows: np.ndarray
    centres: np.ndarray
    lattice: Lattice
    codes: Codes
    centre_codes: Codes
    centre_error: float

    def scratch(self) -> Scratch:
        panel = aligned_zeros(panel_shape(self.codes), np.int32)
        return _scratch(len(self.centres), WORD_LANES, np.int32, panel)


class SparseScreen(NamedTuple):
    rows: Csr
    centres: Csr
    norms: np.ndarray
    centre_norms: np.ndarray
    columns: np.ndarray  # the centres, dense and transposed

    def scratch(self) -> Scratch:
        return _scratch(len(self.centre_norms), FLOAT_LANES, np.float64, np.empty(0))


Screen: TypeAlias = DenseScreen | SparseScreen | TurnedScreen


class DensePoints:
    """Dense rows with their codes, which take two bytes a value. Those of a memory map are made
    anew for each pass, by `pieces`."""

    lanes, score_type = WORD_LANES, np.int32

    def __init__(self, rows: np.ndarray, n_jobs: int | None, *others: np.ndarray) -> None:
        self.rows = rows
        self._lattice = lattice = fit_lattice(SquaredEuclidean(), rows, *others)
        self._is_streamed = is_mapped(rows)
        self._codes = codes = empty_codes(0 if self._is_streamed else len(rows), rows.shape[1])
        map_rows(
            lambda part: encode(SquaredEuclidean(), lattice, rows[part], 1.0, part.start, codes),
            len(codes.norms),
            10 + 0.3 * rows.shape[1],
            n_jobs,
        )

    def row_cost(self, n_centres: int) -> float:
        """Return rough nanoseconds to score one point."""
        return 4 + 0.1 * self.rows.shape[1] + n_centres * (0.04 + 0.004 * self.rows.shape[1])

    def against(self, centres: np.ndarray) -> DenseScreen:
        """Return a screen for these centres, which have the rows' dtype."""
        centres, codes = frozen(centres), empty_codes(*centres.shape)
        encode(SquaredEuclidean(), self._lattice, centres, -1.0, 0, codes)
        error = float(codes.errors.max())
        return DenseScreen(self.rows, centres, self._lattice, self._codes, codes, error)


@kernel
def _fill_norms(rows: Csr, first: int, last: int, out: np.ndarray) -> None:
    for i in range(first, last):
        out[i] = squared_norm(rows, i)


def _squared_norms(rows: Csr, n_jobs: int | None) -> np.ndarray:
    norms, cost = np.empty(rows.shape[0]), 3 + 0.3 * row_width(rows)
    map_rows(lambda part: _fill_norms(rows, part.start, part.stop, norms), len(norms), cost, n_jobs)
    return norms


class SparsePoints:
    """Sparse rows with their squared norms."""

    lanes, score_type = FLOAT_LANES, np.float64

    def __init__(self, rows: Csr, n_jobs: int | None) -> None:
        self.rows = rows
        self._norms = _squared_norms(rows, n_jobs)

    def row_cost(self, n_centres: int) -> float:
        """Return rough nanoseconds to score one point."""
        return 10 + n_centres + row_width(self.rows) * (1 + 0.1 * n_centres)

    def against(self, centres: np.ndarray) -> SparseScreen:
        """Return a screen for these centres, which have the rows' dtype."""
        stored = as_sparse(frozen(centres))
        norms = _squared_norms(stored, 1)
        return SparseScreen(self.rows, stored, self._norms, norms, Stored(centres.T)[:])


Points: TypeAlias = DensePoints | SparsePoints | TurnedPoints


def pieces(
    screen: Screen, block: slice, is_scored: bool = True
) -> Iterator[tuple[Screen, slice, slice]]:
    """Yield screens for a block of points, which kernels can read and, if `is_scored`, score.

    With each come the `span` of the points that it has, and the `part` of those to work on.
    """
    if not isinstance(screen, DenseScreen) or len(screen.codes.norms):
        yield screen, slice(None), block
        return
    size = max(_PIECE_VALUES // screen.rows.shape[1] // WORD_LANES, 1) * WORD_LANES
    codes = empty_codes(size * is_scored, screen.rows.shape[1])
    for span in in_steps(block, 1, size):
        rows = screen.rows[span]
        if is_scored:
            encode(SquaredEuclidean(), screen.lattice, rows, 1.0, 0, codes)
        yield screen._replace(rows=rows, codes=codes), span, slice(0, len(rows))


def prepare(rows: Rows, n_jobs: int | None, *others: np.ndarray) -> Points:
    """Return `rows` ready to be screened, against centres among them or the `others`."""
    return (
        SparsePoints(rows, n_jobs) if isinstance(rows, Csr) else DensePoints(rows, n_jobs, *others)
    )


def prepare_for(n_centres: int, rows: Rows, n_jobs: int | None) -> Points:
    """Like `prepare`, for passes that never have more than `n_centres`."""
    return TurnedPoints(rows) if TurnedPoints.suit(rows, n_centres) else prepare(rows, n_jobs)


@inline
def prefetch_picked(rows: Rows, values: np.ndarray, first: int, picked: int) -> None:
    """Start loading the row and the value of point `first + b`, for each set bit b."""
    while picked:
        i = first + simd.lowest_bit(picked)
        picked &= picked - 1
        prefetch_row(rows, i)
        simd.prefetch(values, i)


@generic
def score_panel(screen: DenseScreen, first: int, count: int, scratch: Scratch) -> None:
    """Fill `scratch.scores` for `count` points, from `scratch.picks[first]` on."""
    pack_words(screen.codes, scratch.picks, first, scratch.work)
    centres = screen.centre_codes
    score_tiles(centres, scratch.work, centres.words, 0, len(screen.centres), scratch.scores)


@score_panel.register
def _score_sparse_panel(screen: SparseScreen, first: int, count: int, scratch: Scratch) -> None:
    """The score is |c|**2 - 2 x.c, lowered by the centre's share of the rounding."""
    n_centres = len(screen.centre_norms)
    for lane in range(count):
        i = scratch.picks[first + lane]
        start, stop = entry_range(screen.rows, i)
        for low in range(0, n_centres, _DOT_LANES):
            scores = simd.load_within(screen.centre_norms, low, _DOT_LANES) * (1 - SLACK)
            for position in range(start, stop):
                column, value = entry(screen.rows, i, position)
                line = simd.load_within(screen.columns, (column, low), _DOT_LANES)
                scores = simd.fma(simd.convert(line, np.float64), -2.0 * value, scores)
            for centre in range(low, simd.minimum(low + _DOT_LANES, n_centres)):
                scratch.scores[centre, lane] = simd.lane(scores, centre - low)


@generic
def at_least(screen: DenseScreen, i: int, score: Any) -> float:
    """Return a distance that no centre with this score or more is nearer than."""
    steps = steps_apart(screen.codes, i, score) - screen.codes.errors[i]
    return (steps - screen.centre_error) * screen.lattice.step


@at_least.register
def _sparse_at_least(screen: SparseScreen, i: int, score: Any) -> float:
    return simd.sqrt(simd.maximum(score + screen.norms[i] * (1 - SLACK), 0.0))


@generic
def at_most(screen: DenseScreen, i: int, centre: int, score: Any) -> float:
    """Return a distance that `centre`, with this score, is not farther than."""
    farthest_out = simd.maximum(screen.codes.norms[i], screen.centre_codes.norms[centre])
    if farthest_out > screen.lattice.radius * screen.lattice.radius:
        return np.inf
    steps = steps_apart(screen.codes, i, score + 1) + screen.codes.errors[i]
    return (steps + screen.centre_codes.errors[centre]) * screen.lattice.step


@at_most.register
def _sparse_at_most(screen: SparseScreen, i: int, centre: int, score: Any) -> float:
    slack = SLACK * (screen.norms[i] + 2 * screen.centre_norms[centre])
    return simd.sqrt(score + screen.norms[i] + slack)


@generic
def limit(screen: DenseScreen, i: int, squared: float) -> Any:
    """Return a score that no centre within a `squared` distance of point `i` exceeds."""
    return score_limit(screen.lattice, screen.codes, i, squared)


@limit.register
def _sparse_limit(screen: SparseScreen, i: int, squared: float) -> Any:
    return squared * (1 + SLACK) - screen.norms[i] * (1 - SLACK)


@generic
def measure(screen: DenseScreen, i: int, centre: int) -> float:
    """Return the squared distance of point `i` from `centre`, to at least 11 digits."""
    squares = simd.broadcast(0.0, _DOT_LANES)
    for j in range(0, screen.rows.shape[1], _DOT_LANES):
        own = simd.convert(simd.load_within(screen.rows, (i, j), _DOT_LANES), np.float64)
        other = simd.convert(simd.load_within(screen.centres, (centre, j), _DOT_LANES), np.float64)
        squares = simd.fma(own - other, own - other, squares)
    return simd.lane_sum(squares)


@measure.register
def _measure_sparse(screen: SparseScreen, i: int, centre: int) -> float:
    squared = norms = screen.norms[i] + screen.centre_norms[centre]
    start, stop = entry_range(screen.rows, i)
    for position in range(start, stop):
        column, value = entry(screen.rows, i, position)
        squared -= 2.0 * value * screen.columns[column, centre]
    if squared > _CANCELLED * norms:
        return squared
    return distance(SquaredEuclidean(), screen.rows, i, screen.centres, centre)
