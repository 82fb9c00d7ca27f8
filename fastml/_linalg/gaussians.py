"""Models for `scoring` that are Gaussian log-densities: an offset less half a squared distance."""

from typing import NamedTuple

import numpy as np

from .._core import simd
from .._core.jit import inline
from .._core.rows import Rows
from .._core.simd import TOTAL_LANES
from .scoring import Workspace, fill_scores
from .turned import EVERY, SPAN, multiply, turn, whole_spans

# Up to here, a tile would be mostly empty.
_FEW_FEATURES = 6


class Diagonal(NamedTuple):
    """Independent features. `origin` is zero, and `scales` are the inverse deviations."""

    offsets: np.ndarray
    origin: np.ndarray
    means: np.ndarray
    scales: np.ndarray


class Full(NamedTuple):
    """`scales` are lower triangles that turn deviations into independent ones."""

    offsets: np.ndarray
    origin: np.ndarray
    means: np.ndarray
    scales: np.ndarray

    @property
    def depth(self) -> int:
        return len(self.origin)


@inline
def _finish(squares: simd.Vector, offset: float) -> simd.Vector:
    # A row too far for float64 is still no NaN.
    return simd.fma(simd.minimum(squares, 1e300), -0.5, offset)


@fill_scores.register
def _fill_diagonal(model: Diagonal, rows: Rows, start: int, count: int, space: Workspace) -> None:
    turn(rows, EVERY, start, count, model.origin, space.block)
    for r in range(0, whole_spans(count), SPAN):
        for k in range(len(model.offsets)):
            squares = simd.broadcast(0.0, SPAN)
            for j in range(len(model.origin)):
                gaps = model.means[k, j] - simd.load(space.block, (j, r), SPAN)
                gaps = gaps * model.scales[k, j]
                squares = simd.fma(gaps, gaps, squares)
            simd.store(space.scores, (k, r), _finish(squares, model.offsets[k]))


@inline
def _fill_few(model: Full, k: int, count: int, space: Workspace) -> None:
    for r in range(0, whole_spans(count), TOTAL_LANES):
        squares = simd.broadcast(0.0, TOTAL_LANES)
        for i in range(len(model.origin)):
            total = simd.broadcast(0.0, TOTAL_LANES)
            for j in range(i + 1):
                gaps = model.means[k, j] - simd.load(space.block, (j, r), TOTAL_LANES)
                total = simd.fma(gaps, model.scales[k, i, j], total)
            squares = simd.fma(total, total, squares)
        simd.store(space.scores, (k, r), _finish(squares, model.offsets[k]))


@inline
def _many_squares(model: Full, k: int, space: Workspace, r: int) -> simd.Vector:
    for j in range(len(model.origin)):
        simd.store(space.spare, (j, 0), simd.load(space.block, (j, r), SPAN) - model.means[k, j])
    multiply(model.scales[k], space.spare, SPAN, True, space.tile, model.origin, space.other)
    squares = simd.broadcast(0.0, SPAN)
    for j in range(len(model.origin)):
        gaps = simd.load(space.other, (j, 0), SPAN)
        squares = simd.fma(gaps, gaps, squares)
    return squares


@fill_scores.register
def _fill_full(model: Full, rows: Rows, start: int, count: int, space: Workspace) -> None:
    turn(rows, EVERY, start, count, model.origin, space.block)
    for k in range(len(model.offsets)):
        if len(model.origin) <= _FEW_FEATURES:
            _fill_few(model, k, count, space)
            continue
        for r in range(0, whole_spans(count), SPAN):
            squares = _many_squares(model, k, space, r)
            simd.store(space.scores, (k, r), _finish(squares, model.offsets[k]))
