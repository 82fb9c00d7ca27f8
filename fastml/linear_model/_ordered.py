"""The likelihood of proportional odds, as `_ranks.py` describes it.

Parameters are one row: the weights, the score at the origin, and the thresholds after the first,
which is 0.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from .._core import simd
from .._core.rows import Rows
from .._linalg.moments import moments
from .._linalg.scoring import Model
from .._linalg.spread import spread
from .._linalg.turned import whole_spans
from ._inverses import Inverse, inverse_of
from ._likelihood import Likelihood, logistic_bends, only_scores, pull
from ._ranks import log_widths, logistic_terms, with_ends

_LANES = 16


class Bounds(NamedTuple):
    """Class k lies between values k and k + 1."""

    values: np.ndarray


@pull.register
def _pull_ranks(
    rule: Bounds, codes: np.ndarray, count: int, scores: np.ndarray, totals: np.ndarray,
    lifts: np.ndarray,
) -> float:  # fmt: skip
    highs, lows, losses = scores[1], scores[2], simd.broadcast(0.0, _LANES)
    for r in range(count):
        k = simd.natural(codes[r])
        highs[r], lows[r] = rule.values[k + 1], rule.values[k]
    sums = losses
    for r in range(0, whole_spans(count), _LANES):
        weights, own = (
            simd.load(scores, (len(scores) - 1, r), _LANES),
            simd.load(scores, (0, r), _LANES),
        )
        above, down = logistic_terms(own - simd.load(highs, r, _LANES))
        below, up = logistic_terms(simd.load(lows, r, _LANES) - own)
        losses, forces = simd.fma(above + below, weights, losses), (up - down) * weights
        simd.store(scores, (0, r), forces)
        simd.store(highs, r, down * weights)
        simd.store(lows, r, up * weights)
        sums = sums + forces
    lifts[0] += simd.lane_sum(sums)
    # Only the thresholds after the first can move.
    last = len(lifts) - 1
    for r in range(count if last else 0):
        k = simd.natural(codes[r])
        lifts[simd.minimum(k, last)] += highs[r] * (0 < k <= last)
        lifts[simd.maximum(k, 1) - 1] -= lows[r] * (k > 1)
    return simd.lane_sum(losses)


class OrderedLikelihood(Likelihood):
    """Weighted rows and the ranks of their classes, all of which have some weight."""

    def __init__(
        self, rows: Rows, codes: np.ndarray, weights: np.ndarray, n_ranks: int, n_jobs: int | None
    ) -> None:
        super().__init__(rows, codes, weights, 2, True, n_jobs)
        self.shape = 1, rows.shape[1] + n_ranks - 1
        # A sample keeps these, so that a class which it lacks keeps its thresholds apart.
        self._totals = np.bincount(codes, weights if len(weights) else None, n_ranks)

    def _bounds(self, parameters: np.ndarray) -> np.ndarray:
        return with_ends(np.append(0, parameters[0, len(self.origin) + 1 :]))

    def _rule(self, parameters: np.ndarray) -> Any:
        return Bounds(self._bounds(parameters))

    def prior(self) -> np.ndarray:
        thresholds = logit(self._totals.cumsum()[:-1] / self._totals.sum())
        return np.r_[np.zeros(len(self.origin)), -thresholds[0], thresholds[1:] - thresholds[0]][
            None
        ]

    def evaluate(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        if not ((gaps := np.diff(bounds := self._bounds(parameters))) > 0).all():
            return np.inf, np.zeros(self.shape)
        loss, forces = super().evaluate(parameters)
        pushes = self._totals / np.expm1(np.minimum(gaps, 300))
        forces[0, len(self.origin) + 1 :] += pushes[1:-1] - pushes[2:]
        return loss - self._totals @ log_widths(bounds), forces

    def _bends(self, parameters: np.ndarray, model: Model, rows: Rows, y: np.ndarray) -> np.ndarray:
        scores, bounds = only_scores(model, rows), self._bounds(parameters)
        return logistic_bends(bounds[y + 1] - scores) + logistic_bends(bounds[y] - scores)

    def _sides(self, parameters: np.ndarray) -> list[np.ndarray]:
        """Return each row's curvature by the threshold above it, and by that below."""
        scores, bounds = self.scores(parameters)[:, 0], self._bounds(parameters)
        return [
            self._weighed(logistic_bends(bounds[self.codes + side] - scores)) for side in (1, 0)
        ]

    def _among_thresholds(self, parameters: np.ndarray, sides: list[np.ndarray]) -> np.ndarray:
        highs, lows = (np.bincount(self.codes, own, len(self._totals)) for own in sides)
        gaps = np.minimum(np.diff(self._bounds(parameters)), 300)
        springs = self._totals / (2 * np.sinh(gaps / 2)) ** 2
        matrix = np.diag(highs[1:-1] + lows[2:] + springs[1:-1] + springs[2:])
        places = np.arange(len(matrix) - 1)
        matrix[places, places + 1] = matrix[places + 1, places] = -springs[2:-1]
        return matrix

    def shared_curvature(self, parameters: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        sides, crossed = self._sides(parameters), []
        core = moments(self.rows, sides[0] + sides[1], self.origin, self.n_jobs, dtype=dtype)
        for own in sides:
            totals, means, _ = spread(self.rows, own, self.n_jobs, self.codes, len(self._totals))
            crossed.append(np.c_[means - self.origin, np.ones(len(means))] * totals)
        edge = -crossed[0][1:-1] - crossed[1][2:]
        return np.block([[core, edge.T], [edge, self._among_thresholds(parameters, sides)]])

    def completed(self, inverse: Inverse, parameters: np.ndarray) -> Inverse:
        if (width := len(self.origin) + 1) == self.shape[1]:
            return inverse
        matrix = self._among_thresholds(parameters, self._sides(parameters))
        rest = inverse_of(matrix)
        return lambda forces: np.c_[inverse(forces[:, :width].copy()), rest(forces[:, width:])]
