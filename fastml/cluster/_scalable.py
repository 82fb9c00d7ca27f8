"""Seeding in a few passes, for points in parts: k-means|| (Bahmani and others, 2012).

Each round draws candidates in proportion to weight times squared distance from those so far.
The candidates, weighed by the points nearest to them, are then clustered in memory.
"""

from typing import Any

import numpy as np

from .._core.memory import frozen
from .._core.sharding.drawing import Draw
from .._core.sharding.shards import Whole
from ._lloyd import Lloyd
from ._predictor import label_all, squared_distances
from ._screens import prepare_for
from ._seeding import kmeans_plusplus
from ._tally import Tally

_ROUNDS, _DRAWS_PER_CLUSTER = 3, 2
# Of clustering the candidates, which costs little beside a pass.
_TRIES, _ITERATIONS = 5, 20


def _draw(tally: Tally, candidates: np.ndarray | None, count: int, seed: int) -> Draw:
    chances = tally.weights
    if candidates is not None:
        chances = chances * squared_distances(*label_all(tally.points, candidates, 1), 1)
    return Draw.of(tally.points.rows, chances, count, (seed, tally.number))


def _weigh(tally: Tally, candidates: np.ndarray) -> np.ndarray:
    return np.bincount(label_all(tally.points, candidates, 1)[1], tally.weights, len(candidates))


def drawn_rows(tallies: Any, count: int, random: Any, candidates: Any = None) -> np.ndarray:
    """Return up to `count` rows, drawn by weight, and by distance from any `candidates`."""
    return tallies.reduce(_draw, Draw.merged, candidates, count, random.randint(2**31 - 1)).rows


def scalable_seeds(tallies: Any, n_clusters: int, random: Any) -> np.ndarray:
    """Return `n_clusters` centres to start from. Some repeat if too few rows are distinct."""
    candidates = drawn_rows(tallies, 1, random)
    for _ in range(_ROUNDS):
        more = drawn_rows(tallies, _DRAWS_PER_CLUSTER * n_clusters, random, candidates)
        candidates = np.vstack([candidates, more])
    points = prepare_for(n_clusters, frozen(candidates), 1)
    weights = frozen(tallies.sum(_weigh, candidates))
    tries = []
    for _ in range(_TRIES):
        start = kmeans_plusplus(points, weights, n_clusters, random, 1)
        run = Lloyd(Whole(Tally(points, weights, 1)), start)
        while run.n_iter < _ITERATIONS and not run.iterate(0):
            pass
        tries.append((run.finish()[0], run.centres))
    return min(tries, key=lambda own: own[0])[1]
