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
from .._core.blocks import map_blocks, split
from .._core.jit import inline, kernel
from .._core.memory import aligned_zeros
from .._core.rows import as_dense, row_width, take
from .._distance.metrics import SLACK
from ._screens import Points, Scratch, Screen, limit, measure, pieces, prefetch_picked, score_panel

_LONGEST_BLOCK = 20_000_000
# Panels between asking for a row and using it: survivors lie far apart in memory.
_LOOKAHEAD = 3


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


def _draw(cover: _Cover, fractions: np.ndarray) -> np.ndarray | None:
    """Return the points at these fractions of the total potential, unless that is 0."""
    ends = cover.potentials.cumsum()
    if ends[-1] == 0:
        return None
    targets = fractions * ends[-1]
    panels = np.minimum(ends.searchsorted(targets, "right"), ends.searchsorted(ends[-1]))
    targets -= np.where(panels > 0, ends[panels - 1], 0)
    picks = panels * cover.limits.shape[1]
    _find_points(cover, panels, targets, picks)
    return picks


@kernel
def _find_points(cover: _Cover, panels: np.ndarray, targets: np.ndarray, out: np.ndarray) -> None:
    lanes = cover.limits.shape[1]
    for draw in range(len(out)):
        first, left = panels[draw] * lanes, targets[draw]
        for i in range(first, simd.minimum(first + lanes, len(cover.squared))):
            share = cover.weights[i] * cover.squared[i]
            if share > 0 and left >= 0:
                out[draw] = i
            left -= share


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


def kmeans_plusplus(
    points: Points,
    weights: np.ndarray,
    n_clusters: int,
    random: np.random.RandomState,
    n_jobs: int | None,
) -> np.ndarray:
    """Return `n_clusters` rows to start from. Some repeat if too few are distinct."""
    n_points, n_trials = len(weights), 2 + int(math.log(n_clusters))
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
        trials = _draw(cover, random.random_sample(n_trials if chosen else 1))
        if trials is None:
            break
        screen, best = points.against(as_dense(take(points.rows, trials))), 0
        if chosen:
            gains = sum(map_blocks(partial(block_gains, screen), blocks, n_jobs))
            # Two points that are each other's only gain tie, but for rounding.
            best = int(np.argmax(gains >= np.max(gains) * (1 - SLACK)))
        else:
            cover.squared.fill(np.inf)
        chosen.append(trials[best])
        # About one point in as many as there are centres is nearest to the newest.
        adopt_cost = 10 + points.lanes / len(chosen) * (40 + row_width(points.rows) / 4)
        map_blocks(partial(adopt, screen, best), split(n_panels, adopt_cost), n_jobs)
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
