"""Greedy k-means++ (Arthur and Vassilvitskii, 2007).

Each round draws 2 + ln k trial points in proportion to weight times squared distance
from the centres so far, and keeps the one that lowers the sum of those most. Random
numbers are used as scikit-learn uses them, so a seed gives the same start in both,
unless its rounding (of float32 sums, or between tied trials) tips a choice.
"""

import math

import numpy as np

from .._core import simd
from .._core.jit import inline, kernel
from .._core.rows import as_dense, take
from .._core.storage import is_mapped
from .._distance.exact import distance
from .._distance.metrics import SLACK, SquaredEuclidean
from ._covers import NO_POINT, DirectCover, Potentials, ScreenedCover
from ._few import TurnedPoints
from ._screens import DensePoints, Points

# Up to so many features and centres, measuring all points takes less than screening them.
_WIDEST_DIRECT, _MOST_DIRECT = 64, 16


@inline
def _draw_point(own: Potentials, target: float) -> int:
    """Return the point at which the running total of the potential passes `target`."""
    panel, before, end = 0, 0.0, 0.0
    for k in range(len(own.sums)):
        if own.sums[k] > 0:
            panel, before, end = k, end, end + own.sums[k]
            if end > target:
                break
    point, left = panel * own.lanes, target - before
    for i in range(point, simd.minimum(point + own.lanes, len(own.weights))):
        squared = own.squared[i]
        if own.pending != NO_POINT:
            newest = distance(SquaredEuclidean(), own.rows, i, own.rows, own.pending)
            squared = simd.minimum(squared, newest)
        share = own.weights[i] * squared
        if share > 0:
            point, left = i, left - share
        if left < 0:
            break
    return point


@kernel
def _draw(potentials: Potentials, fractions: np.ndarray, out: np.ndarray) -> bool:
    """Write the points at these fractions of the total potential, unless that is 0."""
    total = 0.0
    for panel in range(len(potentials.sums)):
        total += potentials.sums[panel]
    for draw in range(len(fractions)):
        out[draw] = _draw_point(potentials, fractions[draw] * total)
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


def _cover_for(
    points: Points, weights: np.ndarray, n_clusters: int, n_trials: int, n_jobs: int | None
) -> DirectCover | ScreenedCover:
    is_narrow = isinstance(points, DensePoints) and points.rows.shape[1] <= _WIDEST_DIRECT
    is_brief = is_narrow and n_clusters <= _MOST_DIRECT and not is_mapped(points.rows)
    if is_brief or isinstance(points, TurnedPoints):
        return DirectCover(points, weights, n_trials, n_jobs)
    return ScreenedCover(points, weights, n_trials, n_jobs)


def kmeans_plusplus(
    points: Points,
    weights: np.ndarray,
    n_clusters: int,
    random: np.random.RandomState,
    n_jobs: int | None,
) -> np.ndarray:
    """Return `n_clusters` rows to start from. Some repeat if too few are distinct."""
    n_trials = 2 + int(math.log(n_clusters))
    cover, chosen = _cover_for(points, weights, n_clusters, n_trials, n_jobs), list[int]()
    while True:
        fractions = random.random_sample(n_trials if chosen else 1)
        trials = np.empty(len(fractions), np.intp)
        if not _draw(cover.potentials, fractions, trials):
            break
        chosen.append(trials[best := _best_trial(cover.gains(trials))])
        if len(chosen) == n_clusters:
            break
        cover.adopt(best)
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
