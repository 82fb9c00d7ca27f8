"""A perceptron's epochs. Each class is trained against the rest until it stops gaining."""

from typing import Any, NamedTuple

import numpy as np

from .._core.blocks import in_steps, map_blocks
from .._core.chance import shuffle
from .._core.classes import Labels
from .._core.memory import aligned_zeros, frozen, require_memory
from .._core.patience import Patience
from .._core.rows import Rows, at_hand, take
from .._core.solving import cut_off
from .._core.threads import thread_count
from .._linalg.products import linear_scores, product_cost
from ._mistakes import BIAS, CODE, COST, GAIN, LOSS, SCALE, Rule, Units, correct, settle_all

# In nanoseconds, the least work that repays a thread.
_SHARE = 100_000


class Solution(NamedTuple):
    """`n_updates` counts the rows that were shown to the slowest class."""

    coef: np.ndarray
    intercept: np.ndarray
    n_iter: int
    n_updates: int
    trouble: str | None


class Rounds:
    """Trains on the rows in `order`, and tells when to stop by those `held` out, if any are."""

    def __init__(
        self, model: Any, rows: Rows, labels: Labels, order: np.ndarray, held: np.ndarray,
        start: tuple[Any, Any], n_epochs: int, seed: int,
    ) -> None:  # fmt: skip
        self._model, self._order, self._n_epochs, self._random = model, order, n_epochs, seed
        self._data = rows, frozen(labels.codes), frozen(labels.weights)
        self._total = labels.weights[order].sum() if len(labels.weights) else len(order)
        self._held = (take(rows, held), held) if len(held) else None
        ratio = {"l1": 1, "l2": 0}.get(model.penalty, model.l1_ratio)
        alpha, rate = model.alpha * (model.penalty is not None), float(model.eta0)
        self._l1, self._l2 = alpha * ratio, alpha * (1 - ratio)
        decay = max(1 - rate * self._l2, 0.0)
        self._rule = Rule(rate, rate * bool(model.fit_intercept), float(decay), rate * self._l1)
        is_pair, width = len(labels.classes) == 2, rows.shape[1]
        count = 1 if is_pair else len(labels.classes)
        require_memory(32 * count * width, "The weights", "Use fewer features.")
        # Rows of whole cache lines keep threads out of each other's way.
        weights, table = (
            aligned_zeros((count, width + 7 & -8), float),
            aligned_zeros((count, 8), float),
        )
        weights[:, :width], table[:, BIAS] = start
        table[:, SCALE], table[:, CODE] = 1, np.arange(count) + is_pair
        table[:, GAIN], table[:, COST] = (
            labels.factors[is_pair:],
            labels.factors[0] if is_pair else 1,
        )
        paid = aligned_zeros(weights.shape if self._l1 else (count, 0), float)
        self._units, self._n_iter = Units(weights, paid, table), 0
        self._live = dict.fromkeys(range(count), Patience())

    def _train(self, classes: np.ndarray) -> None:
        cost = len(classes) * product_cost(self._data[0]) * (4 if self._l1 else 1)
        for step in in_steps(
            slice(0, len(self._order)), cost, getattr(self._data[0], "piece", None)
        ):
            correct(*at_hand(*self._data, self._order[step]), self._rule, self._units, classes)
        if self._l1 or self._l2:
            settle_all(self._units, classes)

    def _losses(self, live: np.ndarray) -> np.ndarray:
        (rows, codes, shares), table = self._data, self._units.table[live]
        if self._held is None and not (self._l1 or self._l2):
            return table[:, LOSS] / self._total
        weights = self._units.weights[live, : rows.shape[1]]
        if self._held is None:
            penalties = (self._l1 * np.abs(weights) + self._l2 / 2 * weights**2).sum(axis=1)
            return table[:, LOSS] / self._total + penalties
        rows, held = self._held
        scores = linear_scores(rows, weights, table[:, BIAS], self._model.n_jobs)
        is_wrong = (scores > 0) != (codes[held, None] == table[:, CODE])
        return np.average(is_wrong, 0, shares[held] if len(shares) else None)

    def advance(self) -> bool:
        model, live = self._model, np.array(list(self._live))
        if model.shuffle:
            self._random = shuffle(self._order, self._random)
        self._units.table[:, LOSS], self._n_iter = 0, self._n_iter + 1
        worth = int(len(self._order) * len(live) * product_cost(self._data[0]) / _SHARE)
        n_groups = min(worth, len(live), thread_count(model.n_jobs)) if worth > 1 else 1
        map_blocks(self._train, [live[k::n_groups].copy() for k in range(n_groups)], model.n_jobs)
        if model.tol is not None:
            pairs = zip(self._live.items(), self._losses(live).tolist(), strict=True)
            now = {k: before.after(loss, model.tol) for (k, before), loss in pairs}
            self._live = {k: own for k, own in now.items() if own.n_idle < model.n_iter_no_change}
        return not self._live or self._n_iter == self._n_epochs

    def solution(self) -> Solution:
        rows, (weights, _, table) = self._data[0], self._units
        if not np.abs(weights).max() < min(float(np.finfo(rows.dtype).max), 1e100):
            raise ValueError("The weights overflow. Scale X, or lower eta0.")
        trouble = cut_off(not self._live or self._model.tol is None, self._n_iter, self._n_epochs)
        coef, n_updates = (
            weights[:, : rows.shape[1]].astype(rows.dtype),
            self._n_iter * rows.shape[0],
        )
        return Solution(coef, table[:, BIAS].astype(rows.dtype), self._n_iter, n_updates, trouble)
