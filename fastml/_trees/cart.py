"""Growing CART trees: many at once, each on a thread, or one at a time on all threads."""

import math
from typing import NamedTuple

import numpy as np

from .._core._team import Team
from .._core.memory import require_memory
from ._exact import ExactGrower
from .limits import Limits
from .ranking import Ranking, rank_values
from .tree import Tree


class Targets(NamedTuple):
    """What trees learn, as (rows, outputs): class codes, or numbers times `scale`."""

    criterion: str
    values: np.ndarray
    # Of each output. A regression has 1.
    class_counts: tuple[int, ...]
    # The most classes of any output, or 0 in a regression.
    n_classes: int = 0
    scale: float = 1.0
    # The ranks of each output, for absolute error.
    ranks: np.ndarray | None = None

    @property
    def width(self) -> int:
        return len(self.class_counts) * max(self.class_counts)


def class_targets(criterion: str, classes: list[np.ndarray], codes: np.ndarray) -> Targets:
    """Return the targets of codes shaped (outputs, rows)."""
    counts = tuple(map(len, classes))
    return Targets(criterion, np.array(codes.T, np.float64, order="C"), counts, max(counts))


def value_targets(criterion: str, y: np.ndarray) -> Targets:
    """Return the targets of a regression."""
    values = np.array(y.reshape(len(y), -1), np.float64, order="C")
    if criterion == "poisson" and (values.min() < 0 or not values.any(axis=0).all()):
        raise ValueError("criterion='poisson' needs a y that is not negative, and not all zero.")
    # Squares of extreme values would leave the range of floats. A power of 2 loses nothing.
    exponent = math.frexp(np.abs(values).max())[1]
    scale = math.ldexp(1, min(-exponent, 1000)) if abs(exponent) > 100 else 1.0
    values *= scale
    ranks = None
    if criterion == "absolute_error":
        ranks = np.array([rank_values(column).ranks for column in values.T.copy()], np.int32)
    return Targets(criterion, values, (1,) * values.shape[1], 0, scale, ranks)


class Nursery:
    """Grows trees on one ranking. Given a `team` they share it, and else any thread may call."""

    def __init__(
        self, ranking: Ranking, targets: Targets, limits: Limits, alpha: float, team: Team | None
    ) -> None:
        self._ranking, self._targets, self._alpha, self._team = ranking, targets, alpha, team
        self._power = 2 if targets.criterion == "squared_error" else 1
        floor = limits.min_decrease * targets.scale * targets.scale ** (self._power - 1)
        self._limits = limits._replace(min_decrease=floor)
        self._idle: list[ExactGrower] = []
        if limits.max_depth is None and limits.max_leaves is None:
            n_bytes = 8 * targets.width * ranking.n_rows / limits.min_leaf_rows
            require_memory(n_bytes, "The values of a tree's nodes", "Set max_leaf_nodes.")

    def grow(self, weights: np.ndarray, seed: int) -> Tree:
        """Return a tree of the rows with positive weight."""
        ranking, targets = self._ranking, self._targets
        try:
            grower = self._idle.pop()
        except IndexError:
            team = self._team or Team(1)
            grower = ExactGrower(ranking, targets, self._limits, team, self._team is not None)
        assert weights.shape == (ranking.n_rows,)
        packed = grower.grow(weights, seed)
        self._idle.append(grower)
        if targets.scale != 1:
            for values in (packed["values"], packed["inner"][:, :-1]):
                values /= targets.scale
            for impurities in (packed["leaves"][2], packed["inner"][:, -1]) * self._power:
                impurities /= targets.scale
        tree = Tree(packed, targets.criterion, len(ranking.columns), targets.class_counts)
        return tree._pruned(self._alpha) if self._alpha else tree
