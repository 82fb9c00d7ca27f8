"""Growing one multi-way tree, winnowing features, and reweighing rows between trials."""

from typing import NamedTuple

import numpy as np

from ..._core._team import Team
from ..._core.holding_out import choose_held_out
from ..._core.memory import frozen
from ..._core.rows import Rows, take
from ..._core.threads import thread_count
from ..table import Table
from ._grower import grow
from ._pruner import prune
from ._sapling import Sapling
from ._thinning import thin
from .model import LEAF, Rules, Trees
from .rules import rules_of
from .voting import Poll, shares_of

# Boosting ends at a trial whose errors weigh less than this many cases.
_FEW_ERRORS = 0.1
# In later trials, two branches must have this share of the first tree's mean leaf.
_LEAF_SHARE = 0.1


class Manner(NamedTuple):
    """How a tree is grown. A wary tree is C4.5's, and one without a confidence is not pruned."""

    is_wary: bool
    least_weight: float
    max_depth: int | None
    confidence: float | None
    is_thinned: bool = False


class Trainer:
    """Learns from the rows of a table, with any weights."""

    def __init__(
        self, table: Table, labels: np.ndarray, n_classes: int, manner: Manner, n_jobs: int | None
    ) -> None:
        self._table, self._ranking, self._labels = table, table.ranking(n_jobs), labels
        self._n_classes, self._manner, self._n_jobs = n_classes, manner, n_jobs

    def tree(self, weights: np.ndarray, features: np.ndarray, first: Trees | None = None) -> Trees:
        """Return a tree that tests only some features, and is not much finer than a `first`."""
        manner, n_rows = self._manner, self._table.n_rows
        deepest = min(manner.max_depth or n_rows, n_rows)
        least = manner.least_weight
        if first is not None:
            least = max(least, _LEAF_SHARE * first.totals[first.features == LEAF].mean())
        features = features[self._ranking.columns["n_stored"][features] > 0].astype(np.int32)
        with Team(thread_count(self._n_jobs)) as team:
            sapling = Sapling(self._ranking, self._labels, self._n_classes, weights, team)
            grow(sapling, features, least, manner.is_wary, deepest)
        if manner.confidence is not None:
            prune(sapling, manner.confidence)
            if manner.is_thinned:
                thin(sapling)
        tested, thresholds, starts, steps, loads = sapling.harvest()
        trials, totals = np.array([0, len(loads)]), loads.sum(axis=1)
        loads /= totals[:, None]
        return Trees(*map(frozen, (trials, starts, tested, thresholds, steps, totals, loads)))

    def rules(self, tree: Trees, weights: np.ndarray) -> Rules:
        """Return the rule set of a tree that was grown with these weights."""
        return rules_of(tree, self._ranking, self._labels, weights, self._n_jobs)

    def _guesses(self, voters: Trees | Rules, rows: Rows, *hidden: int) -> np.ndarray:
        poll = Poll(voters, frozen(np.ones(self._n_classes)), *hidden)
        return shares_of(poll, rows, self._n_jobs).argmax(axis=1)

    def mistakes(self, voters: Trees | Rules) -> np.ndarray:
        """Return a mask of the training rows that a trial gets wrong."""
        return self._guesses(voters, self._table.rows) != self._labels

    def winnow(self, weights: np.ndarray, seed: int) -> np.ndarray:
        """Return the features that a tree of half the rows uses, and that help on the other half.

        All are kept if a tree without the rest would do worse there.
        """
        features, counted = np.arange(self._table.n_features), np.flatnonzero(weights)
        strata = self._labels[counted]
        if np.bincount(strata).max() < 4 or len(np.unique(strata)) > len(strata) // 4:
            return features
        held = counted[choose_held_out(strata, len(counted) // 2, seed)]
        rows, half = take(self._table.rows, held), weights.copy()
        half[held] = 0

        def errors(tree: Trees, *hidden: int) -> float:
            return weights[held][self._guesses(tree, rows, *hidden) != self._labels[held]].sum()

        tree = self.tree(half, features)
        before, used = errors(tree), np.unique(tree.features[tree.features != LEAF]).tolist()
        kept = np.array([j for j in used if errors(tree, j) >= before], np.intp)
        # Features that the tree did not use can go without growing it again.
        is_safe = len(kept) and (len(kept) == len(used) or errors(self.tree(half, kept)) <= before)
        return kept if is_safe else features


def reweighed(weights: np.ndarray, given: np.ndarray, is_wrong: np.ndarray) -> np.ndarray | None:
    """Return the weights of the next trial, or None if this one has next to no errors.

    The rows that are wrong gain half of what would bring them to half of all the weight. They gain
    it in proportion to their `given` weights and not their present ones, so noise is not chased.
    """
    wrong, right = weights[is_wrong].sum(), weights[~is_wrong].sum()
    if wrong < _FEW_ERRORS or wrong >= right:
        return None
    moved = (right - wrong) / 4
    gained = weights + given * (moved / given[is_wrong].sum())
    return np.where(is_wrong, gained, weights * (1 - moved / right))
