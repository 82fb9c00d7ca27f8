"""Greedy k-means++ (Arthur and Vassilvitskii, 2007).

Each round draws 2 + ln k trial points in proportion to weight times squared distance
from the centres so far, and keeps the one that lowers the sum of those most. Random
numbers are used as scikit-learn uses them, so a seed gives the same start in both,
unless its rounding (of float32 sums, or between tied trials) tips a choice.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from .._core import simd
from .._core.blocks import map_blocks, split, sum_blocks
from .._core.jit import inline, kernel
from .._core.memory import aligned_zeros, frozen
from .._core.rows import Rows, as_dense, row_width, take
from .._core.storage import is_mapped
from .._distance.metrics import SLACK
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
# Up to so many features and centres, measuring all points takes less than screening them.
_WIDEST_DIRECT, _MOST_DIRECT = 64, 16


class _Cover(NamedTuple):
    """How well the centres so far cover the points. Points come in panels of `lanes`."""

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


@inline
def _draw_point(
    weights: np.ndarray, squared: np.ndarray, potentials: np.ndarray, lanes: int, target: float
) -> int:
    """Return the point at which the running total of the potential passes `target`."""
    panel, before, end = 0, 0.0, 0.0
    for own in range(len(potentials)):
        if potentials[own] > 0:
            panel, before, end = own, end, end + potentials[own]
            if end > target:
                break
    point, left = panel * lanes, target - before
    for i in range(panel * lanes, simd.minimum((panel + 1) * lanes, len(squared))):
        share = weights[i] * squared[i]
        if share > 0 and left >= 0:
            point = i
        left -= share
    return point


@kernel
def _draw(
    weights: np.ndarray, squared: np.ndarray, potentials: np.ndarray, lanes: int,
    fractions: np.ndarray, out: np.ndarray,
) -> bool:  # fmt: skip
    """Write the points at these fractions of the total potential, unless that is 0."""
    total = 0.0
    for panel in range(len(potentials)):
        total += potentials[panel]
    for draw in range(len(fractions)):
        out[draw] = _draw_point(weights, squared, potentials, lanes, fractions[draw] * total)
    return total > 0


@kernel
def _best_trial(gains: np.ndarray) -> int:
    # Two points that are each other's only gain tie, but for rounding.
    most, best = 0.0, 0
    for trial in range(len(gains)):
        most = simd.maximum(gains[trial], most)
    while gains[best] < most * (1 - SLACK):
        best += 1
    return best


class _Table(NamedTuple):
    """Lines of squared distances and of their potentials, with an entry for each span.

    One line is for the centres so far. Those after it, in a ring, have each trial too.
    """

    weights: np.ndarray
    squared: np.ndarray
    potentials: np.ndarray
    zeros: np.ndarray


@kernel
def _try_directly(
    rows: Rows, trials: np.ndarray, panels: np.ndarray, is_turned: bool, table: _Table, line: int,
    start: int, stop: int, gains: np.ndarray,
) -> None:  # fmt: skip
    """Add to `gains` what each trial would take off the potential of points `start:stop`."""
    for r in range(start, stop, SPAN):
        panel = panels[r // SPAN if is_turned else 0]
        if not is_turned:
            turn(rows, EVERY, r, simd.minimum(stop - r, SPAN), table.zeros, panel)
        for trial in range(len(trials)):
            own = (line + 1 + trial) % len(table.squared)
            squares = squares_from(trials[trial], panel, 0)
            before = simd.load(table.squared, (line, r), SPAN)
            after, weights = simd.minimum(squares, before), simd.load_within(table.weights, r, SPAN)
            simd.store(table.squared, (own, r), after)
            table.potentials[own, r // SPAN] = simd.lane_sum(after * weights)
            gains[trial] += simd.lane_sum((before - after) * weights)


def _directly(
    points: Points, weights: np.ndarray, n_clusters: int, n_trials: int,
    random: np.random.RandomState, n_jobs: int | None,
) -> list[int]:  # fmt: skip
    """Measure every point against every trial: screens rule out little while centres are few."""
    rows, (n_points, width) = points.rows, points.rows.shape
    squared = np.empty((1 + n_trials, whole_spans(n_points)))
    potentials = np.empty((1 + n_trials, squared.shape[1] // SPAN))
    table, line = _Table(weights, squared, potentials, frozen(np.zeros(width))), 0
    squared[0], potentials[0] = 1, np.add.reduceat(weights, np.arange(0, n_points, SPAN))
    cost = width * 0.1 + n_trials * (1 + 0.05 * width)
    blocks = split(n_points, cost, at_most=int(_LONGEST_BLOCK / cost) + 1, multiple=SPAN)

    def block_gains(block: slice) -> np.ndarray:
        is_turned, gains = isinstance(points, TurnedPoints), np.zeros(len(trials))
        panels = points.panels if isinstance(points, TurnedPoints) else new_panels(SPAN, width)
        _try_directly(rows, centres, panels, is_turned, table, line, block.start, block.stop, gains)
        return gains

    chosen: list[int] = []
    while len(chosen) < n_clusters:
        fractions = random.random_sample(n_trials if chosen else 1)
        trials = np.empty(len(fractions), np.intp)
        if not _draw(weights, squared[line, :n_points], potentials[line], SPAN, fractions, trials):
            break
        if not chosen:
            squared[0] = np.inf
        centres = as_dense(take(rows, trials))
        gains = sum_blocks(block_gains, blocks, n_jobs)
        best = _best_trial(gains) if chosen else 0
        chosen.append(trials[best])
        line = (line + 1 + best) % len(squared)
    return chosen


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


def _by_screens(
    points: DensePoints | SparsePoints, weights: np.ndarray, n_clusters: int, n_trials: int,
    random: np.random.RandomState, n_jobs: int | None,
) -> list[int]:  # fmt: skip
    n_points = len(weights)
    n_panels = -(-n_points // points.lanes)
    cover = _Cover(
        weights,
        np.ones(n_points),
        aligned_zeros((n_panels, points.lanes), points.score_type),
        np.add.reduceat(weights, np.arange(0, n_points, points.lanes)),
        np.full((n_panels, n_trials), _first_bits(points.lanes)),
    )
    cover.survivors[-1] = _first_bits(n_points - (n_panels - 1) * points.lanes)
    cost = points.lanes * points.row_cost(n_trials)
    blocks = split(n_panels, cost / 2, at_most=int(_LONGEST_BLOCK / cost) + 1)

    def block_gains(screen: Screen, block: slice) -> np.ndarray:
        gains = np.zeros(n_trials)
        for own, start, stop, covered in _panels(screen, block, cover):
            _try_centres(own, start, stop, own.scratch(), covered, gains)
        return gains

    def adopt(screen: Screen, trial: int, block: slice) -> None:
        for own, start, stop, covered in _panels(screen, block, cover):
            _adopt_centre(own, trial, start, stop, covered)

    chosen: list[int] = []
    while True:
        fractions = random.random_sample(n_trials if chosen else 1)
        trials = np.empty(len(fractions), np.intp)
        if not _draw(weights, cover.squared, cover.potentials, points.lanes, fractions, trials):
            break
        screen, best = points.against(as_dense(take(points.rows, trials))), 0
        if chosen:
            best = _best_trial(sum_blocks(partial(block_gains, screen), blocks, n_jobs))
        else:
            cover.squared.fill(np.inf)
        chosen.append(trials[best])
        if len(chosen) == n_clusters:
            break
        # About one point in as many as there are centres is nearest to the newest.
        adopt_cost = 10 + points.lanes / len(chosen) * (40 + row_width(points.rows) / 4)
        map_blocks(partial(adopt, screen, best), split(n_panels, adopt_cost), n_jobs)
    return chosen


def kmeans_plusplus(
    points: Points,
    weights: np.ndarray,
    n_clusters: int,
    random: np.random.RandomState,
    n_jobs: int | None,
) -> np.ndarray:
    """Return `n_clusters` rows to start from. Some repeat if too few are distinct."""
    n_trials = 2 + int(math.log(n_clusters))
    is_narrow = isinstance(points, DensePoints) and points.rows.shape[1] <= _WIDEST_DIRECT
    is_brief = is_narrow and n_clusters <= _MOST_DIRECT and not is_mapped(points.rows)
    if is_brief or isinstance(points, TurnedPoints):
        chosen = _directly(points, weights, n_clusters, n_trials, random, n_jobs)
    else:
        chosen = _by_screens(points, weights, n_clusters, n_trials, random, n_jobs)
    chosen += chosen[:1] * (n_clusters - len(chosen))
    return as_dense(take(points.rows, np.array(chosen)))


def random_rows(
    points: Points, weights: np.ndarray, n_clusters: int, random: np.random.RandomState
) -> np.ndarray:
    """Return rows drawn by weight without replacement, repeated if too few have any."""
    chances = weights / weights.sum()
    size = min(n_clusters, int(np.count_nonzero(chances)))
    picks = random.choice(len(weights), size, replace=False, p=chances)
    return as_dense(take(points.rows, np.resize(picks, n_clusters)))
