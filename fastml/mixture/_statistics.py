"""The E step on complete rows: shares and moments in one pass, about each component's mean.

Moments are of (row - mean, 1), weighted by the component's share of the row. With diagonal
covariances they are three lines: the squares, the sums and the total.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.blocks import split, sum_blocks
from .._core.jit import generic, inline, kernel
from .._core.memory import frozen
from .._core.rows import windows
from .._linalg.gaussians import Diagonal, Full
from .._linalg.scoring import Workspace, Workspaces, fill_scores, normalise, scoring_cost
from .._linalg.tables import Tables
from .._linalg.turned import (
    EQUAL,
    EVERY,
    SPAN,
    add_products,
    capacity,
    fill_weights,
    scale_line,
    take_roots,
    whole_spans,
)

_LANES = simd.TOTAL_LANES // 2
_FEW_FEATURES = 4


@inline
def _add_few_moments(model: Full, k: int, count: int, space: Workspace, out: np.ndarray) -> None:
    """A pass for each pair of features takes less than the roots that tiles need."""
    width = len(model.origin)
    for i in range(width):
        for j in range(i + 1):
            products = sums = total = simd.broadcast(0.0, _LANES)
            for r in range(0, whole_spans(count), _LANES):
                shares = simd.load(space.scores, (k, r), _LANES)
                terms = (simd.load(space.block, (i, r), _LANES) - model.means[k, i]) * shares
                gaps = simd.load(space.block, (j, r), _LANES) - model.means[k, j]
                products, sums, total = (
                    simd.fma(terms, gaps, products),
                    sums + terms,
                    total + shares,
                )
            out[i, j] += simd.lane_sum(products)
            if j == 0:
                out[width, i] += simd.lane_sum(sums)
            if i == 0:
                out[width, width] += simd.lane_sum(total)


@inline
def _add_many_moments(model: Full, k: int, count: int, space: Workspace, out: np.ndarray) -> None:
    width = len(model.origin)
    roots = space.spare[width]
    take_roots(space.scores[k], count, roots)
    for j in range(width):
        scale_line(space.block[j], model.means[k, j], roots, count, space.spare[j])
    add_products(space.spare, space.spare, count, True, out)


@generic
def _add_moments(model: Full, k: int, count: int, space: Workspace, out: np.ndarray) -> None:
    if len(model.origin) <= _FEW_FEATURES:
        _add_few_moments(model, k, count, space, out)
    else:
        _add_many_moments(model, k, count, space, out)


@_add_moments.register
def _add_powers(model: Diagonal, k: int, count: int, space: Workspace, out: np.ndarray) -> None:
    for j in range(len(model.origin)):
        squares = sums = total = simd.broadcast(0.0, _LANES)
        for r in range(0, whole_spans(count), _LANES):
            gaps = simd.load(space.block, (j, r), _LANES) - model.means[k, j]
            shares = simd.load(space.scores, (k, r), _LANES)
            terms = gaps * shares
            squares, sums, total = simd.fma(terms, gaps, squares), sums + terms, total + shares
        out[0, j] += simd.lane_sum(squares)
        out[1, j] += simd.lane_sum(sums)
        out[2, j] += simd.lane_sum(total)


@generic
def add_statistics(
    model: Any, rows: np.ndarray, start: int, count: int, space: Workspace, out: np.ndarray
) -> None:
    """Add the statistics of a block, whose scores are now shares times weights."""
    for k in range(len(out)):
        is_used = 0
        for r in range(0, whole_spans(count), SPAN):
            is_used |= simd.bits(simd.load(space.scores, (k, r), SPAN) > 0.0)
        if is_used:
            _add_moments(model, k, count, space, out[k])


class Draws(NamedTuple):
    """Shares are to be those of `size` draws, which a number from 0 to 1 for each row decides."""

    size: int
    marks: np.ndarray

    def of(self, picks: Any) -> "Draws":
        return Draws(self.size, frozen(self.marks[picks])) if self.size else self

    def shares(self, chances: np.ndarray) -> np.ndarray:
        """Return what `_draw_shares` does, of a line for each component."""
        if not self.size:
            return chances
        below = np.rint(self.size * chances.cumsum(axis=0) + self.marks - 0.5)
        return np.diff(below, axis=0, prepend=0) / self.size


EXACT = Draws(0, EQUAL)


@inline
def _draw_shares(draws: Draws, start: int, n_lines: int, count: int, scores: np.ndarray) -> None:
    """Evenly spaced draws from a random start have the right mean, and take one number a row."""
    for r in range(0, count, SPAN):
        marks = simd.load_within(draws.marks, start + r, SPAN) - 0.5
        before = simd.broadcast(0.0, SPAN)
        for k in range(n_lines):
            marks = simd.fma(simd.load(scores, (k, r), SPAN), float(draws.size), marks)
            simd.store(scores, (k, r), (simd.rint(marks) - before) * (1 / draws.size))
            before = simd.rint(marks)


@kernel
def _expect(
    model: Any, rows: np.ndarray, weights: np.ndarray, draws: Draws, space: Workspace,
    out: np.ndarray,
) -> float:  # fmt: skip
    n_lines, logs = len(model.offsets), simd.broadcast(0.0, SPAN)
    own = space.scores[len(space.scores) - 1]
    for start in range(0, len(rows), capacity(space.scores)):
        count = simd.minimum(len(rows) - start, capacity(space.scores))
        fill_scores(model, rows, start, count, space)
        normalise(space.scores, n_lines, count, False, space.totals)
        if draws.size:
            _draw_shares(draws, start, n_lines, count, space.scores)
        fill_weights(weights, EVERY, start, count, own)
        for r in range(0, whole_spans(count), SPAN):
            logs = simd.fma(simd.load(space.totals, r, SPAN), simd.load(own, r, SPAN), logs)
            for k in range(n_lines):
                # Products of smaller shares would be subnormal, which is slow.
                shares = simd.load(space.scores, (k, r), SPAN)
                shares = simd.where(shares > 1e-100, shares * simd.load(own, r, SPAN), 0.0)
                simd.store(space.scores, (k, r), shares)
        add_statistics(model, rows, start, count, space, out)
    return simd.lane_sum(logs)


def moments_shape(model: Any) -> tuple[int, int, int]:
    """Return the shape of all components' statistics."""
    if isinstance(model, Tables):
        return 1, len(model.logs) + 1, model.logs.shape[1]
    k, d = model.means.shape
    return (k, 3, d) if isinstance(model, Diagonal) else (k, d + 1, d + 1)


def expect_complete(
    model: Any,
    rows: np.ndarray,
    weights: np.ndarray,
    n_jobs: int | None,
    spaces: Workspaces,
    draws: Draws = EXACT,
) -> np.ndarray:
    """Return the moments, flat and sure only in their lower triangles, then the log-likelihood."""
    shape, cost = moments_shape(model), 2 * scoring_cost(model, rows)
    blocks = split(len(rows), cost / 3, at_least=256, multiple=SPAN)

    def work(part: slice) -> np.ndarray:
        out = np.zeros(math.prod(shape) + 1)
        space = spaces.of(model, part, len(blocks))
        for step, own in windows(rows, part, cost):
            out[-1] += _expect(
                model, own, weights[step], draws.of(step), space, out[:-1].reshape(shape)
            )
        return out

    return sum_blocks(work, blocks or [slice(0, 0)], n_jobs)
