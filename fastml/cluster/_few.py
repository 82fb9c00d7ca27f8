"""The nearest of a few centres, measured on turned blocks: quicker than preparing a screen."""

from typing import Any

import numpy as np

from .._core import simd
from .._core.blocks import map_blocks, split
from .._core.jit import inline, kernel
from .._core.memory import frozen
from .._core.rows import Csr, Rows, as_sparse, windows
from .._distance.exact import distance
from .._distance.metrics import FLOOR, SLACK, SquaredEuclidean
from .._linalg.turned import EVERY, SPAN, block_length, capacity, new_block, turn

_MOST_CENTRES, _WIDEST, _WIDEST_SPARSE = 16, 256, 64


def are_few(rows: Rows, centres: np.ndarray) -> bool:
    """Tell whether `nearest_of_few` is the quickest way."""
    widest = _WIDEST_SPARSE if isinstance(rows, Csr) else _WIDEST
    return len(centres) <= _MOST_CENTRES and centres.shape[1] <= widest


@inline
def squares_from(centre: np.ndarray, block: np.ndarray, r: int) -> simd.Vector:
    """Return the squared distances of a span of a turned block."""
    squares = simd.broadcast(0.0, SPAN)
    for j in range(len(centre)):
        gaps = simd.load(block, (j, r), SPAN) - np.float64(centre[j])
        squares = simd.fma(gaps, gaps, squares)
    return squares


@inline
def _exactly_nearest(rows: Rows, i: int, centres: Rows) -> int:
    winner, least = 0, np.inf
    for k in range(centres.shape[0]):
        squared = distance(SquaredEuclidean(), rows, i, centres, k)
        winner, least = (k, squared) if squared < least else (winner, least)
    return winner


@kernel
def _label(
    rows: Rows, centres: np.ndarray, stored: Rows, zeros: np.ndarray, block: np.ndarray,
    labels: np.ndarray, squares: np.ndarray,
) -> None:  # fmt: skip
    """`stored` has the centres in the form of the rows, for those too close to call."""
    for start in range(0, len(labels), capacity(block)):
        count = simd.minimum(len(labels) - start, capacity(block))
        turn(rows, EVERY, start, count, zeros, block)
        for r in range(0, count, SPAN):
            best = second = simd.broadcast(np.inf, SPAN)
            leader = simd.broadcast(0.0, SPAN)
            for k in range(len(centres)):
                own = squares_from(centres[k], block, r)
                leader = simd.where(own < best, float(k), leader)
                second, best = (
                    simd.minimum(second, simd.maximum(own, best)),
                    simd.minimum(own, best),
                )
            simd.store_within(labels, start + r, simd.convert(leader, np.int32))
            simd.store_within(squares, start + r, best)
            unsure = simd.bits(second <= best * (1 + SLACK) + FLOOR) & simd.low_bits(count - r)
            while unsure:
                i = start + r + simd.lowest_bit(unsure)
                labels[i], unsure = _exactly_nearest(rows, i, stored), unsure & unsure - 1


def nearest_of_few(rows: Rows, centres: np.ndarray, n_jobs: int | None) -> tuple[Any, Any]:
    """Return each row's nearest centre, and its squared distance. Ties go to the lowest."""
    (n_rows, width), centres = rows.shape, frozen(centres)
    stored = as_sparse(centres) if isinstance(rows, Csr) else centres
    labels, squares, zeros = np.empty(n_rows, np.int32), np.empty(n_rows), frozen(np.zeros(width))
    cost = 2 + width * (0.25 + 0.04 * len(centres))

    def work(part: slice) -> None:
        block = new_block(width, block_length(width, part.stop - part.start))
        for step, own in windows(rows, part, cost):
            _label(own, centres, stored, zeros, block, labels[step], squares[step])

    map_blocks(work, split(n_rows, cost), n_jobs)
    return labels, squares
