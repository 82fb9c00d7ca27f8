"""Half the Tweedie deviance, for means mu whose variance is in proportion to mu ** power.

But for a term in y alone it is G(2 - power) - y G(1 - power), where G(q) is mu ** q / q, or
log(mu) if q is 0.
"""

from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.blocks import map_rows
from .._core.jit import inline, kernel
from .._core.memory import frozen
from .._core.rows import Rows
from .._linalg.scoring import Model
from .._linalg.turned import whole_spans
from ._likelihood import Likelihood, only_scores, pull

_LANES = 16


class Tweedie(NamedTuple):
    """The score is the logarithm of the mean, or else the mean itself."""

    power: float
    is_logarithmic: bool

    def means(self, scores: Any, n_jobs: int | None = 1) -> np.ndarray:
        """Return the means of a vector of scores, which it may overwrite."""
        values = np.require(scores, None, ["C", "W"])
        if self.is_logarithmic:
            map_rows(lambda part: _exponentiate(values[part]), len(values), 2, n_jobs)
        return values

    def check(self, y: np.ndarray) -> None:
        """Raise for targets that cannot occur."""
        if self.power >= 1 and not (y.min() > 0 if self.power >= 2 else y.min() >= 0):
            wanted = "above 0" if self.power >= 2 else "at least 0"
            raise ValueError(
                f"Some value(s) of y are out of the valid range of the loss: with a variance of "
                f"power {self.power:g}, all must be {wanted}."
            )

    def _growth(self, q: float, means: Any) -> Any:
        return means**q / q if q else np.log(means)

    def least_losses(self, y: np.ndarray) -> np.ndarray:
        """Return the term in y alone: the loss of the best mean for each row."""
        if not self.power:
            return -(y**2) / 2
        is_positive, p = y > 0, self.power
        own = np.where(is_positive, y, 1)
        return is_positive * (self._growth(2 - p, own) - own * self._growth(1 - p, own))

    def deviance(
        self, y: np.ndarray, means: Any, weights: np.ndarray, n_jobs: int | None = 1
    ) -> float:
        """Return the weighted deviance, which is infinite for a mean that cannot be."""
        if not self.power:
            return float(np.einsum("i,i", weights, (y - means) ** 2))
        means = frozen(np.ascontiguousarray(means, float))
        power, y, weights = float(self.power), frozen(y), frozen(weights)

        def work(part: slice) -> float:
            return _deviance(
                power, y[part], means[part] if means.size > 1 else means, weights[part]
            )

        return sum(map_rows(work, len(y), 6, n_jobs))

    def information(self, means: np.ndarray) -> np.ndarray:
        """Return the expected curvature by the score."""
        return means ** (2 * self.is_logarithmic - self.power)


@inline
def _growth(q: float, logs: simd.Vector, powers: simd.Vector) -> simd.Vector:
    return powers * (1 / q) if q else logs


@inline
def _powers(p: float, logs: simd.Vector) -> tuple[simd.Vector, simd.Vector]:
    """Return means to the powers 1 - p and 2 - p."""
    low = simd.exp(logs * (1 - p)) if p != 1 else simd.filled_like(logs, 1.0)
    return low, simd.exp(logs * (2 - p)) if p != 2 else simd.filled_like(logs, 1.0)


@inline
def _powers_of(p: float, means: simd.Vector, logs: simd.Vector) -> tuple[simd.Vector, simd.Vector]:
    """Like `_powers`, which whole powers need not ask."""
    ones = simd.filled_like(means, 1.0)
    if p == 1:
        return ones, means
    return (ones / means, ones) if p == 2 else _powers(p, logs)


@inline
def _losses(p: float, goals: simd.Vector, logs: simd.Vector, powers: Any) -> simd.Vector:
    return _growth(2 - p, logs, powers[1]) - goals * _growth(1 - p, logs, powers[0])


@kernel
def _exponentiate(values: np.ndarray) -> None:
    """Below AVX-512, NumPy raises e one value at a time."""
    for i in range(0, len(values), _LANES):
        logs = simd.convert(simd.load_within(values, i, _LANES), np.float64)
        simd.store_within(values, i, simd.where(logs != logs, logs, simd.exp(logs)))


@kernel
def _deviance(p: float, y: np.ndarray, means: np.ndarray, weights: np.ndarray) -> float:
    """`means` has one for each row, or one for all."""
    total = logs = simd.broadcast(0.0, _LANES)
    powers, is_shared = (logs, logs), len(means) == 1
    for i in range(0, len(y), _LANES):
        own, goals = simd.load_within(weights, i, _LANES), simd.load_within(y, i, _LANES)
        if not is_shared or i == 0:
            found = simd.broadcast(means[0], _LANES)
            if not is_shared:
                found = simd.where(own > 0.0, simd.load_within(means, i, _LANES), 1.0)
            if simd.bits((found > 0.0) & (found < np.inf)) != simd.low_bits(_LANES):
                return np.inf
            logs = simd.log(found)
            powers = _powers_of(p, found, logs)
        best = simd.where(goals > 0.0, goals, 1.0)
        best_logs = simd.log(best)
        least = _losses(p, goals, best_logs, _powers_of(p, best, best_logs))
        least = simd.where(goals > 0.0, least, 0.0)
        gaps = _losses(p, goals, logs, powers) - least
        total = simd.fma(simd.where(own > 0.0, gaps, 0.0), own, total)
    return 2 * simd.lane_sum(total)


@pull.register
def _pull_means(
    rule: Tweedie, y: np.ndarray, count: int, scores: np.ndarray, totals: np.ndarray,
    lifts: np.ndarray,
) -> float:  # fmt: skip
    losses = sums = simd.broadcast(0.0, _LANES)
    p = rule.power
    for r in range(0, whole_spans(count), _LANES):
        weights = simd.load(scores, (len(scores) - 1, r), _LANES)
        # The lanes that pad the last span have no weight, and no targets of their own.
        goals = simd.load_within(y, simd.minimum(r, count - 1), _LANES)
        logs = means = simd.where(weights > 0.0, simd.load(scores, (0, r), _LANES), 1.0)
        if not rule.is_logarithmic:
            if simd.bits(means <= 0.0):
                return np.inf
            logs = simd.log(means)
        low, high = _powers(p, logs)
        losses = simd.fma(_losses(p, goals, logs, (low, high)), weights, losses)
        forces = (goals * low - high) * weights
        forces = forces if rule.is_logarithmic else forces / means
        simd.store(scores, (0, r), forces)
        sums = sums + forces
    lifts[0] += simd.lane_sum(sums)
    return simd.lane_sum(losses)


class TweedieLikelihood(Likelihood):
    """Its `codes` are the targets, which should be about 1 in size."""

    is_nearly_quadratic = True

    def __init__(
        self, rule: Tweedie, rows: Rows, y: np.ndarray, weights: np.ndarray, has_intercept: bool,
        n_jobs: int | None,
    ) -> None:  # fmt: skip
        self._tweedie = rule
        super().__init__(rows, y, weights, 2, has_intercept, n_jobs)

    def _hold(self, rows: Rows, codes: np.ndarray, weights: np.ndarray) -> None:
        super()._hold(rows, codes, weights)
        # The solver judges its progress by the share of the loss that is left.
        self._least = float(self._weighed(self._tweedie.least_losses(codes)).sum())

    def _rule(self, parameters: np.ndarray) -> Any:
        return self._tweedie

    def evaluate(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        loss, forces = super().evaluate(parameters)
        return loss - self._least if np.isfinite(loss) else np.inf, forces

    def prior(self) -> np.ndarray:
        parameters = np.zeros(self.shape)
        mean = max(np.average(self.codes, None, self.weights if len(self.weights) else None), 1e-9)
        parameters[0, -1] = self.has_intercept * (
            np.log(mean) if self._tweedie.is_logarithmic else mean
        )
        return parameters

    def _bends(self, parameters: np.ndarray, model: Model, rows: Rows, y: np.ndarray) -> np.ndarray:
        rule, scores = self._tweedie, only_scores(model, rows)
        # Rows without weight may score anything.
        means = rule.means(scores).clip(1e-60, 1e60)
        bends, p = rule.information(means), rule.power
        # Here the curvature itself is positive, and not only on average.
        return (
            bends * (2 - p + (p - 1) * y / means) if rule.is_logarithmic and 1 < p <= 2 else bends
        )
