"""A mixture of independent categorical columns and its data, as EM sees them."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.memory import frozen
from .._core.rows import Rows
from .._linalg.scoring import Workspace, Workspaces
from .._linalg.tables import LANES, Tables, place_of
from ._statistics import add_statistics, expect_complete, moments_shape


class Chances(NamedTuple):
    """`table` has a row for each component, with the categories of all columns end to end."""

    weights: np.ndarray
    table: np.ndarray
    starts: np.ndarray

    @staticmethod
    def of(model: Any) -> "Chances":
        """Return a fitted model's arrays as they are now, or raise."""
        weights, table = (
            np.asarray(model.weights_, float),
            np.hstack(model.probabilities_, dtype=float),
        )
        sizes = [own.shape[1] for own in model.probabilities_]
        if sizes != list(map(len, model.categories_)) or weights.shape != table.shape[:1]:
            raise ValueError("probabilities_ must suit weights_ and categories_.")
        if not all(((own >= 0) & (own < np.inf)).all() for own in (weights, table)):
            raise ValueError("weights_ and probabilities_ must be finite, and not negative.")
        return Chances(weights, table, np.cumsum([0, *sizes]))

    def by_column(self) -> list[np.ndarray]:
        return [self.table[:, start:stop].copy() for start, stop in pairwise(self.starts)]

    def tables(self) -> Tables:
        """Return the model that scores each component's weighted log-probability."""
        with np.errstate(divide="ignore"):
            return Tables.of(np.log(self.weights), [np.log(self.table)])._replace(
                starts=self.starts
            )


@add_statistics.register
def _add_counts(
    model: Tables, rows: Rows, start: int, count: int, space: Workspace, out: np.ndarray
) -> None:
    """`out` has a line for each line of the tables, and then one for the totals."""
    counts, turned = out[0], space.totals
    for k in range(0, len(model.offsets), LANES):
        totals = simd.load(counts, (len(counts) - 1, k), LANES)
        for r in range(count):
            for lane in range(LANES):
                turned[lane] = space.scores[k + lane, r]
            shares, row = simd.load(turned, 0, LANES), rows[simd.natural(start + r)]
            totals = totals + shares
            for j in range(len(row)):
                at = place_of(model.starts, j, row[j]), k
                simd.store(counts, at, simd.load(counts, at, LANES) + shares)
        simd.store(counts, (len(counts) - 1, k), totals)


class Categories:
    """Weighted rows of codes. Each category of each component has `alpha` rows more."""

    def __init__(
        self, rows: Rows, weights: np.ndarray, levels: list[np.ndarray], alpha: float, n_jobs: Any
    ) -> None:
        self._data, self.levels, self._alpha = (rows, frozen(weights), n_jobs), levels, alpha
        self._sizes = np.array(list(map(len, levels)))
        self._starts, self._spaces = np.cumsum([0, *self._sizes]), Workspaces()

    def _sums(self, chances: Chances, spaces: Workspaces) -> tuple[np.ndarray, float]:
        total = expect_complete(model := chances.tables(), *self._data, spaces)
        return total[:-1].reshape(moments_shape(model))[0, :, : len(chances.weights)].T, total[-1]

    def expect(self, chances: Chances) -> tuple[np.ndarray, float]:
        """Return each component's counts, and the mean log-likelihood with the prior's term."""
        counts, total = self._sums(chances, self._spaces)
        prior = self._alpha * np.log(np.maximum(chances.table, 1e-300)).sum()
        return counts, (total + prior) / self._data[1].sum()

    def _normalised(self, table: np.ndarray) -> np.ndarray:
        is_used, table = self._sizes > 0, np.maximum(table, 1e-300)
        totals = np.add.reduceat(table, self._starts[:-1][is_used], axis=1)
        return table / totals.repeat(self._sizes[is_used], axis=1)

    def maximise(self, counts: np.ndarray) -> Chances:
        """Return the likeliest chances for some counts."""
        weights = np.maximum(counts[:, -1] / counts[:, -1].sum(), 1e-150)
        return Chances(weights, self._normalised(counts[:, :-2] + self._alpha), self._starts)

    def start(self, count: int, random: Any) -> Chances:
        """Return components that each stray at random from the shares in all rows."""
        even = Chances(np.ones(1), np.ones((1, self._starts[-1])), self._starts)
        shares = self.maximise(self._sums(even, Workspaces())[0]).table
        table = self._normalised(shares * random.gamma(2, size=(count, shares.size)))
        return Chances(np.full(count, 1 / count), table, self._starts)
