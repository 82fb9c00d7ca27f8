"""Gradient boosting by Newton steps on histograms (Friedman, 2001; Ke et al., 2017)."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core._team import Team
from .._core.blocks import map_blocks, split
from .._core.memory import frozen
from .._trees import grove as groves
from .._trees._newton import NewtonGrower
from .._trees._nodes import sum_up, unpack
from .._trees.binning import Binning
from .._trees.limits import Limits
from . import _losses as losses

# scikit-learn's least hessian in a leaf, and what shrinks the steps of categories.
_MIN_HESSIAN, _SMOOTHING = 1e-3, 10
# Below the true nanoseconds for a row and a tree, since the pool's threads are slow to
# come while they wait for the next tree.
_ROW_COST = 0.3
_SEED_STEP = 0xD1342543DE82EF95


class Rows(NamedTuple):
    """Targets, weights and raw predictions (trees of an iteration, rows) of some rows."""

    y: np.ndarray
    weights: np.ndarray
    raw: np.ndarray


class Settings(NamedTuple):
    """What shapes each tree."""

    loss: Any
    limits: Limits
    learning_rate: float
    l2: float
    seed: int


def _keep_monotonic(packed: dict[str, Any], values: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Return leaves' values, clipped so that each constrained branch keeps its order."""
    nodes = unpack(packed["branches"], len(values))[0]
    is_leaf, counts = nodes["left"] < 0, packed["leaves"][0]
    sums, bounds = np.zeros((len(nodes), 2)), np.tile([-np.inf, np.inf], (len(nodes), 1))
    sums[is_leaf] = np.c_[values * counts, counts]
    sum_up(nodes["right"], sums)
    for node in np.flatnonzero(~is_leaf):
        sides, sign = [nodes["left"][node], nodes["right"][node]], signs[nodes["feature"][node]]
        bounds[sides] = bounds[node]
        if sign:
            middle = np.clip(np.mean(sums[sides, 0] / sums[sides, 1]), *bounds[node])
            bounds[sides, [int(sign > 0), int(sign < 0)]] = middle
    return np.clip(values, *bounds[is_leaf].T)


def hessian_unit(loss: Any, y: np.ndarray, weights: np.ndarray) -> float:
    """Return what floors on hessians shrink with: the weights, and the counts of a Poisson loss."""
    return float((weights * y if isinstance(loss, losses.Poisson) else weights).mean())


def penalties_of(settings: Settings, unit: float) -> tuple[float, float, float]:
    """Return what a `NewtonGrower` takes."""
    return settings.l2, _MIN_HESSIAN * min(unit, 1), _SMOOTHING * unit


class Derivatives:
    """The gradients and hessians of some rows, of which the first `n_training` train."""

    def __init__(self, loss: Any, rows: Rows, n_training: int, n_jobs: int) -> None:
        y, weights = frozen(rows.y), frozen(rows.weights)
        self.batch = losses.Batch(y, weights, rows.raw, *np.empty((2, *rows.raw.shape)))
        self._loss, self._n_training, self._n_jobs = loss, n_training, n_jobs

    def _sweep(self, start: int, stop: int, wants_loss: bool) -> tuple[float, Any]:
        batch = self.batch._replace(y=self.batch.y[:stop], weights=self.batch.weights[:stop])

        def work(block: slice) -> tuple[float, Any]:
            rows = slice(start + block.start, start + block.stop)
            return losses.differentiate(self._loss, batch, rows, wants_loss)

        blocks = split(stop - start, _ROW_COST * len(batch.raw), multiple=losses.LANES)
        totals, sizes = zip(*map_blocks(work, blocks or [slice(0, 0)], self._n_jobs), strict=True)
        return sum(totals), sum(sizes)

    def update(self, wants_loss: bool) -> tuple[float, np.ndarray]:
        """Differentiate the training rows. Return their loss if it is wanted, and the sizes."""
        return self._sweep(0, self._n_training, wants_loss)

    def held_out_loss(self) -> float:
        """Return the loss of the other rows."""
        return self._sweep(self._n_training, len(self.batch.y), True)[0]


class Boosting:
    """A run of iterations. The first `n_training` rows train, and the others are held out."""

    def __init__(
        self, binning: Binning, rows: Rows, n_training: int, settings: Settings, team: Team
    ) -> None:
        self.rows, self.n_training, self._settings = rows, n_training, settings
        self.trees: list[groves.Grove] = []
        self.gains = np.zeros(len(binning.columns))
        self._derivatives = Derivatives(settings.loss, rows, n_training, team.size)
        y, weights = rows.y[:n_training], rows.weights[:n_training]
        self._total_weights: Any = weights.sum(), rows.weights[n_training:].sum()
        penalties = penalties_of(settings, hessian_unit(settings.loss, y, weights))
        # With enough trees in an iteration, each thread does better to grow its own.
        self._n_jobs = team.size
        self._shares_trees = len(rows.raw) < 2 * team.size
        self._new_grower = lambda: NewtonGrower(
            binning, settings.limits, penalties, n_training, team if self._shares_trees else Team(1)
        )
        self._idle: list[NewtonGrower] = []

    @property
    def holds_out(self) -> bool:
        return bool(self._total_weights[1])

    def _differentiate(self, wants_loss: bool) -> tuple[float, np.ndarray]:
        return self._derivatives.update(wants_loss)

    def differentiate(self, wants_loss: bool) -> float:
        """Prepare the next iteration. Return the mean training loss, if that is wanted."""
        total, self._sizes = self._differentiate(wants_loss)
        if not math.isfinite(total + self._sizes.sum()):
            raise ValueError("Boosting diverged. Lower learning_rate, or raise l2_regularization.")
        return total / self._total_weights[0]

    def held_out_loss(self) -> float:
        """Return the mean loss of the rows that do not train."""
        return self._derivatives.held_out_loss() / self._total_weights[1]

    def iterate(self, number: int) -> None:
        """Add a tree for each raw prediction, once `differentiate` has been called."""
        n_trees, n_jobs = len(self.rows.raw), 1 if self._shares_trees else self._n_jobs
        for tree, gains in map_blocks(partial(self._grow, number), range(n_trees), n_jobs):
            self.trees.append(tree)
            self.gains += gains

    def _terms(self, iteration: int, k: int) -> tuple[float, float, float, int]:
        """Return a tree's sizes, rate and seed."""
        seed = (self._settings.seed + (iteration * len(self._sizes) + k) * _SEED_STEP) % 2**64
        return self._sizes[k, 0], self._sizes[k, 1], self._settings.learning_rate, seed

    def _grow(self, iteration: int, k: int) -> tuple[groves.Grove, np.ndarray]:
        try:
            grower = self._idle.pop()
        except IndexError:
            grower = self._new_grower()
        settings, batch, gains = self._settings, self._derivatives.batch, np.zeros(len(self.gains))
        packed = grower.grow(
            batch.gradients[k], batch.hessians[k], *self._terms(iteration, k), gains
        )
        if isinstance(settings.loss, losses.Pinball):
            packed["values"][:, 0] = settings.learning_rate * self._best_steps(grower, packed)
        grower.add_leaves(batch.raw[k], packed["values"][:, 0])
        self._idle.append(grower)
        return groves.one_tree(packed["branches"], packed["values"], packed["sets"]), gains

    def _best_steps(self, grower: NewtonGrower, packed: dict[str, Any]) -> np.ndarray:
        """Return each leaf's quantile of the residuals, since this loss has no curvature."""
        (y, weights, raw), counts = self.rows, packed["leaves"][0].astype(np.intp)
        leaves = np.zeros(len(y))
        grower.add_leaves(leaves, np.arange(len(counts), dtype=np.float64))
        order = np.argsort(
            leaves[: self.n_training].astype(np.min_scalar_type(len(counts))), kind="stable"
        )
        ends = np.cumsum(counts)[:-1]
        by_leaf = (np.split(array[order], ends) for array in (y - raw[0], weights))
        steps = np.concatenate(
            list(map(partial(losses.best_constant, self._settings.loss), *by_leaf))
        )
        signs = self._settings.limits.signs
        return steps if signs is None else _keep_monotonic(packed, steps, signs)
