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
from .._core.memory import aligned_zeros
from .._core.rows import Rows, as_dense, row_width, take
from .._core.storage import is_mapped
from .._distance.metrics import SLACK
from .._linalg.turned import EVERY, SPAN, new_block, turn, whole_spans
from ._few import squares_from
from ._screens import Points, Scratch, Screen, limit, measure, pieces, prefetch_picked, score_panel

_LONGEST_BLOCK = 20_000_000
# Panels between asking for a row and using it: survivors lie far apart in memory.
_LOOKAHEAD = 3
# Values times centres up to which all are measured, in one call that stays in the cache.
_MOST_DIRECT = 2**23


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
    """All points as one turned block, and lines that are filled up to whole spans."""

    block: np.ndarray
    weights: np.ndarray
    squared: np.ndarray
    nearer: np.ndarray  # what `squared` would be with each trial
    potentials: np.ndarray
    centre: np.ndarray
    trials: np.ndarray
    gains: np.ndarray


@inline
def _try_directly(table: _Table, trial: int) -> None:
    gains = simd.broadcast(0.0, SPAN)
    for j in range(len(table.centre)):
        table.centre[j] = table.block[j, table.trials[trial]]
    for r in range(0, len(table.weights), SPAN):
        squares = squares_from(table.centre, table.block, r)
        simd.store(table.nearer, (trial, r), squares)
        nearer_by = simd.maximum(simd.load(table.squared, r, SPAN) - squares, 0.0)
        gains = simd.fma(nearer_by, simd.load(table.weights, r, SPAN), gains)
    table.gains[trial] = simd.lane_sum(gains)


@kernel
def _seed_directly(rows: Rows, table: _Table, fractions: np.ndarray, out: np.ndarray) -> int:
    """Write the chosen points, and return how many there are."""
    weights, squared, n_trials = table.weights, table.squared, len(table.trials)
    turn(rows, EVERY, 0, rows.shape[0], table.centre, table.block)
    for k in range(len(out)):
        for r in range(0, len(weights), SPAN):
            shares = simd.load(weights, r, SPAN) * simd.load(squared, r, SPAN)
            table.potentials[r // SPAN] = simd.lane_sum(shares)
        own = fractions[simd.maximum(1 + (k - 1) * n_trials, 0) : 1 + k * n_trials]
        if not _draw(weights, squared, table.potentials, SPAN, own, table.trials):
            return k
        for trial in range(len(own)):
            _try_directly(table, trial)
        best = _best_trial(table.gains[: len(own)])
        out[k] = table.trials[best]
        for r in range(0, len(weights), SPAN):
            squares = simd.load(table.nearer, (best, r), SPAN)
            if k:
                squares = simd.minimum(squares, simd.load(squared, r, SPAN))
            simd.store(squared, r, squares)
    return len(out)


def _directly(
    rows: Rows, weights: np.ndarray, n_clusters: int, n_trials: int, random: np.random.RandomState
) -> list[int]:
    """Measure every point against every trial: screens rule out little while centres are few."""
    length, width = whole_spans(len(weights)), rows.shape[1]
    lines = np.zeros((2 + n_trials, length))
    lines[0, : len(weights)], lines[1] = weights, 1
    small = np.empty(length // SPAN), np.zeros(width), np.empty(n_trials, np.intp)
    table = _Table(
        new_block(width, length), lines[0], lines[1], lines[2:], *small, np.empty(n_trials)
    )
    fractions = random.random_sample(1 + (n_clusters - 1) * n_trials)
    chosen = np.empty(n_clusters, np.intp)
    return chosen[: _seed_directly(rows, table, fractions, chosen)].tolist()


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
    points: Points, weights: np.ndarray, n_clusters: int, n_trials: int,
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
    while len(chosen) < n_clusters:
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
    (n_rows, width), n_trials = points.rows.shape, 2 + int(math.log(n_clusters))
    is_small = n_rows * (width + 4) * max(n_clusters, 16) <= _MOST_DIRECT
    if is_small and width <= 8 * row_width(points.rows) and not is_mapped(points.rows):
        chosen = _directly(points.rows, weights, n_clusters, n_trials, random)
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
