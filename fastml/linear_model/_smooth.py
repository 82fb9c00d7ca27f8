"""A `Likelihood` with an L2 penalty or none.

Quasi-Newton steps start from a curvature that is cheap beside the passes they save: the Hessian,
of a sample if there are many rows; for many parameters, one block for all classes; and for many
features, its diagonal for as long as that serves. It is renewed when progress slows, so with few
features this is Newton's method, to which their scales make no difference.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .._core.memory import has_room_for_square
from .._core.rows import are_sparse
from .._core.sharding.shards import add_pairs
from .._core.solving import cut_off, finish
from .._core.threads import checkpoint
from .._linalg.moments import is_narrow, is_squat
from ._history import History
from ._inverses import Inverse, careful_inverse, clear_inverse, diagonal_inverse
from ._likelihood import Likelihood
from ._sharded import ShardedLikelihood

_ALWAYS_IN_HESSIAN, MOST_IN_HESSIAN = 400, 700
# Renewals after which the whole Hessian is used, however few the rows.
_PATIENCE = 8
_ROWS_PER_PARAMETER, _FEWEST_ROWS = 40, 4000
# From this width, a curvature is worth summing in float32.
_WIDE = 100
# From this one, and with few rows for each feature, it costs about a round of steps.
_COSTLY = 300
_MOST_STEPS = 25
# Beyond narrow rows, a matrix costs about a round of steps for each so many features.
_FEATURES_A_ROUND, _WIDEST = 800, 4096
# A step is slow if it leaves this share of what there was to gain.
_SLOW = 0.02


class Solution(NamedTuple):
    """`trouble` is why it may not be optimal."""

    parameters: np.ndarray
    n_iter: int
    trouble: str | None


def _weighed_start(part: Likelihood, ridge: float) -> tuple[Any, float]:
    weight = part.class_totals().sum()
    return weight * _head_start(part, ridge) if weight else 0, weight


def _head_start(whole: Likelihood, ridge: float) -> np.ndarray:
    """Return the optimum of a sample, if it is sound and better than no weights."""
    if isinstance(whole, ShardedLikelihood):
        total, weight = whole.rows.shards.reduce(_weighed_start, add_pairs, ridge)
        return total / weight
    prior = whole.prior()
    if (stride := len(whole.codes) // max(_ROWS_PER_PARAMETER * prior.size, _FEWEST_ROWS)) < 4:
        return prior
    part, other = whole.sample(min(stride, 32) | 1), whole.sample((min(stride, 32) | 1) + 2)
    if not part.weights.any():
        return prior
    found = finish(Smooth(part, ridge, prior, 1e-2, 10)).parameters
    return found if other.evaluate(found)[0] < other.evaluate(prior)[0] else prior


class Smooth:
    """Minimises the loss plus `ridge` times half the squared weights, from `start`."""

    def __init__(
        self,
        likelihood: Likelihood,
        ridge: float,
        start: np.ndarray | None,
        tol: float,
        max_iter: int,
        n_iter: int = 0,
    ) -> None:
        self._likelihood, self._ridge, self._max_iter = likelihood, ridge, max_iter
        (k, width), self._tol = likelihood.shape, max(tol, 1e-7)
        self._ridges = np.where(np.arange(width) < len(likelihood.origin), ridge, 0.0)
        self._is_narrow = is_narrow(likelihood.rows)
        self._choose_curvature(self._is_narrow and not (start is None and self._tries_diagonal()))
        self._history, self._reach, self._was_short = History(k * width), 1.0, False
        # At the pace of the last whole round.
        self.n_rounds_left = 0.0
        self._n_iter, self._has_converged, self._is_stuck = n_iter, False, False
        self._parameters = _head_start(likelihood, ridge) if start is None else start
        self._objective, self._forces = self._measure(self._parameters)
        if start is None and isinstance(likelihood, ShardedLikelihood):
            # Parts that are unlike each other agree on nothing useful.
            totals = likelihood.class_totals()
            if not self._objective < -totals @ np.log(totals / totals.sum()):
                self._parameters = likelihood.prior()
                self._objective, self._forces = self._measure(self._parameters)

    def _tries_diagonal(self) -> bool:
        """Tell whether a matrix of narrow rows would cost as much as a round of steps without."""
        rows, (k, width) = self._likelihood.rows, self._likelihood.shape
        is_costly = width > _COSTLY and is_squat(rows) and not self._likelihood.is_nearly_quadratic
        return is_costly and k == 1 and self._ridge > 1e-10 and isinstance(rows, np.ndarray)

    def _needs_proof(self, enough: float) -> bool:
        """Tell whether a diagonal that has ended a fit of narrow rows may have missed some gain."""
        if self._is_formed or not self._is_narrow:
            return False
        # No direction bends less than the ridge.
        return np.square(self._forces[:, self._ridges > 0]).sum() > 1e4 * enough * self._ridge

    def _choose_curvature(self, is_formed: bool) -> None:
        """Settle what kind of matrix is formed, if one is, and from how many rows."""
        likelihood, self._is_formed = self._likelihood, is_formed
        (k, width), n_rows = likelihood.shape, likelihood.rows.shape[0]
        # With few rows, passes are so cheap that a large Hessian does not repay its cost.
        most = min(max(n_rows // 10, _ALWAYS_IN_HESSIAN), MOST_IN_HESSIAN)
        self._is_exact = is_formed and (k == 1 or k * width <= most)
        is_costly = width > _WIDE and (k == 1 or not self._is_exact)
        self._is_single = is_costly and not are_sparse(likelihood.rows) and self._ridge > 1e-10
        size = k * width if self._is_exact else width
        # What the curvature of all rows costs, in passes.
        self._price = 1 + size * (1 + 0.012 * size) / likelihood.cost if is_formed else 2
        fewest = max(_ROWS_PER_PARAMETER * size, _FEWEST_ROWS)
        is_sampled = is_formed and likelihood.repays_samples
        self._stride = max(min(n_rows // fewest, int(4 * self._price)), 1) if is_sampled else 1

    def _repays_matrix(self) -> bool:
        """Tell whether the steps that the diagonal still needs would cost more than a matrix."""
        n_rows, width = self._likelihood.rows.shape
        is_possible = width <= min(n_rows, _WIDEST) and not are_sparse(self._likelihood.rows)
        is_slow = self.n_rounds_left * _FEATURES_A_ROUND > width
        return is_possible and is_slow and has_room_for_square(width + 1)

    def _measure(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        loss, forces = self._likelihood.evaluate(parameters)
        if self._ridge:
            springs = self._ridges * parameters
            loss, forces = (
                loss + np.vdot(springs, parameters) / 2,
                np.subtract(forces, springs, forces),
            )
        return loss, forces

    def _complete(self, make: Any) -> Inverse:
        inverse = make(self._likelihood, self._parameters, self._ridge)
        return self._likelihood.completed(inverse, self._parameters)

    def _renew(self) -> Inverse:
        if not self._is_formed:
            return self._complete(diagonal_inverse)
        part = self._likelihood.sample(self._stride | 1)
        if self._is_single:
            matrix = part.shared_curvature(self._parameters, np.float32)
            if inverse := clear_inverse(matrix, self._ridges, 1e-2):
                return inverse
            self._is_single = False
        matrix = (part.curvature if self._is_exact else part.shared_curvature)(self._parameters)
        is_unseen = (matrix.diagonal() == 0) & self._forces.reshape(-1, len(matrix)).any(axis=0)
        if self._stride > 1 and is_unseen.any():
            self._stride //= 4
            return self._renew()
        if inverse := clear_inverse(matrix, self._ridges, 1e-5):
            return inverse
        self._is_exact &= self._parameters.size == len(self._likelihood.origin) + 1
        return self._complete(careful_inverse)

    def _direction(self, inverse: Inverse) -> np.ndarray:
        direction = self._history.direction(self._forces, inverse, not self._is_exact)
        # Adding the same to every class changes only the penalty.
        if len(direction) > 1:
            direction -= direction.mean(axis=0)
        return direction

    def _go_along(self, direction: np.ndarray, slope: float) -> bool:
        """Take the longest of ever shorter steps that gains, and tell whether any did."""
        length, self._reach = self._reach, 1.0
        for _ in range(40):
            objective, forces = self._measure(parameters := self._parameters + length * direction)
            gain = self._objective - objective
            if gain > 1e-4 * length * slope:
                # Where whole steps keep overshooting, the next starts from near this one.
                if self._was_short and not self._is_exact:
                    self._reach = min(2.5 * length, 1.0)
                self._was_short = length < 1
                self._history.add(length * direction, self._forces - forces)
                self._parameters, self._objective, self._forces = parameters, objective, forces
                return True
            best = length * slope / (2 * (length * slope - gain))
            length *= min(best, 0.5) if best > 0.1 else 0.1
        return False

    def _is_on_plateau(self, direction: np.ndarray) -> bool:
        """Tell whether the slope is slight only since no intercept has set the scores' size."""
        if self._likelihood.has_intercept:
            return False
        return not self._measure(self._parameters + direction)[0] <= 2 * self._objective + 1e-6

    def advance(self) -> bool:
        """Renew the curvature and take steps with it. Tell whether the problem is finished."""
        if self._n_iter >= self._max_iter:
            return True
        if not self._is_formed and self._repays_matrix():
            self._choose_curvature(True)
        self._n_iter += 1
        if (
            self._n_iter == _PATIENCE + 1
            and self._is_formed
            and self._forces.size <= MOST_IN_HESSIAN
        ):
            self._is_exact, self._is_single = True, False
        inverse, before, first = self._renew(), np.inf, 0.0
        if self._is_exact:
            self._history.clear()
        for n_steps in range(_MOST_STEPS):
            checkpoint()
            slope = float(np.vdot(direction := self._direction(inverse), self._forces))
            first = first or slope
            enough = self._tol**2 * max(self._objective, 1e-6) * (1 if self._is_exact else 0.1)
            if slope <= enough and self._needs_proof(enough):
                self.n_rounds_left = np.inf
                return False
            if slope <= enough and not self._is_on_plateau(direction):
                self._has_converged = True
                self._parameters = self._parameters + direction * self._is_exact
                return True
            if (
                self._is_exact
                and slope > _SLOW * before
                and n_steps >= self._price / (self._stride | 1)
            ):
                break
            if not self._go_along(direction, before := slope):
                was_rough, self._is_single = self._stride > 1 or self._is_single, False
                self._is_stuck = not (was_rough or self._history.count or n_steps)
                is_level = slope <= 1e-11 * self._objective
                self._has_converged = is_level and not self._is_on_plateau(direction)
                self._history.clear()
                self._stride = 1
                return self._is_stuck or self._has_converged
        if slope > enough:
            self.n_rounds_left = math.log(slope / enough) / math.log(max(first / slope, 1.1))
        self._stride //= 1 + (self._n_iter > 2)
        return False

    def solution(self) -> Solution:
        """Return the parameters as they stand."""
        trouble = cut_off(self._has_converged, self._n_iter, self._max_iter)
        if self._is_stuck and not self._has_converged:
            trouble = "it stopped making progress"
        return Solution(self._parameters, self._n_iter, trouble)
