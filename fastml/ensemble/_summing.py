"""Boosting on a Dask collection. The trees grow here, from histograms that the parts sum."""

from typing import Any

import numpy as np

from .._core._team import Team
from .._core.sharding.reading import Sharded
from .._trees._newton import NewtonGrower
from .._trees.binning import Binning
from .._trees.bins import edges_of_sketch
from .._trees.grove import one_tree
from ._boosting import Boosting, Settings, penalties_of
from ._following import ADD_LEAVES, DIFFERENTIATE, PLANT, SPLIT, Brief, Follower, Outline
from ._losses import best_constant

_NO_ROWS = np.zeros(1)


def _add_answers(first: Any, second: Any) -> Any:
    return None if first is None or second is None else first + second


class ShardedBoosting(Boosting):
    """Its grower has no rows, and calls `plant`, `split` and `histogram` for those of the parts."""

    def __init__(self, parts: Sharded, brief: Brief, settings: Settings, max_bins: int) -> None:
        totals, targets, sketches = parts.shards.reduce(
            Outline.of, Outline.merged, brief, parts.shape[0]
        )
        n_training, self._total_weights = int(totals[0]), totals[1:3]
        self.baseline, self._settings = best_constant(settings.loss, *targets), settings
        edges = [edges_of_sketch(own, max_bins) for own in sketches]
        terms = brief, settings, parts.categories, edges, self.baseline, n_training
        self._followers = parts.shards.derive(Follower, *terms).held()
        self.trees, self.gains = [], np.zeros(parts.shape[1])
        blank = Binning(
            [np.zeros((1, parts.shape[1]))], parts.categories, np.arange(1), edges, 0, 1
        )
        penalties = penalties_of(settings, totals[3] / n_training)
        self._grower = NewtonGrower(blank, settings.limits, penalties, 0, Team(1), n_training)
        self._journal: list[tuple[Any, ...]] = []
        self._n_sent = 0

    def _ask(self, node: int | None = None) -> np.ndarray:
        found = None
        for start in (self._n_sent, 0):
            if found is None:
                events = self._journal[start:]
                found = self._followers.reduce(Follower.answer, _add_answers, start, events, node)
        self._n_sent = len(self._journal)
        return found  # type: ignore[return-value]

    def _differentiate(self, wants_loss: bool) -> tuple[float, np.ndarray]:
        self._journal.append((DIFFERENTIATE, wants_loss))
        total, self._held_out_total, *sizes = self._ask()
        return total, np.reshape(sizes, (-1, 2))

    def held_out_loss(self) -> float:
        return self._held_out_total / self._total_weights[1]

    def iterate(self, number: int) -> None:
        for k in range(len(self.baseline)):
            self._k = k
            packed = self._grower.grow(
                _NO_ROWS, _NO_ROWS, *self._terms(number, k), self.gains, self
            )
            self._journal.append((ADD_LEAVES, packed["values"][:, 0].copy()))
            self.trees.append(one_tree(packed["branches"], packed["values"], packed["sets"]))

    def plant(self, gradient_scale: float, hessian_scale: float) -> list[int]:
        """Begin a tree. Return the sums of the rows' gradients, masses and squares."""
        self._journal.append((PLANT, self._k, gradient_scale, hessian_scale))
        return self._ask().tolist()

    def split(self, node: int, feature: int, goes_right: bytes) -> None:
        self._journal.append(
            (SPLIT, node, feature, np.packbits(np.frombuffer(goes_right, np.uint8)))
        )

    def histogram(self, node: int) -> np.ndarray:
        return self._ask(node)
