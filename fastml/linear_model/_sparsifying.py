"""Logistic regression with an L1 penalty: proximal Newton steps (Lee, Sun and Saunders, 2014).

With few parameters a step has the whole Hessian. With many it takes a class at a time, and only
the features that are in use or want to be.
"""

import numpy as np
from scipy.special import expit, logsumexp

from .._core.solving import cut_off
from .._core.threads import checkpoint
from .._linalg.moments import is_narrow
from .._linalg.products import combine_rows
from .._linalg.proximal import Penalty, columns_of, minimise_on_columns, minimise_on_matrix
from ._likelihood import Likelihood
from ._sharded import ShardedLikelihood
from ._smooth import MOST_IN_HESSIAN, Solution

# Rows that are badly missed have no curvature, so a weight keeps this share of the most it has had.
# Even so, a step can be far too long.
_LEAST_CURVATURE, _LENGTHS = 1e-13, 0.5 ** np.arange(80)
# The most that a first try moves a score.
_FARTHEST = 100
_CYCLES, _FIRST_SET = 10, 200


class Sparsifying:
    """Minimises the loss plus an elastic-net penalty on the weights, from `start`."""

    def __init__(
        self, likelihood: Likelihood, l1: float, l2: float, start: np.ndarray | None, tol: float,
        max_iter: int,
    ) -> None:  # fmt: skip
        self._likelihood, self._tol, self._max_iter = likelihood, max(tol, 1e-7), max_iter
        self._parameters = likelihood.prior() if start is None else start
        is_weight = np.append(np.ones(likelihood.shape[1] - 1), 0)
        self._penalty = Penalty(l1 * is_weight, l2 * is_weight, False)
        self._n_iter, self._has_converged, self._peaks = 0, False, np.zeros(1)
        self._loss, self._forces = likelihood.evaluate(self._parameters)

    def _step_together(self, enough: float) -> float:
        likelihood, old = self._likelihood, self._parameters
        penalty = self._penalty.of(np.arange(old.size) % old.shape[1])
        new, matrix = old.flatten(), likelihood.curvature(old)
        self._peaks = np.maximum(self._peaks, matrix.diagonal())
        matrix.flat[:: len(matrix) + 1] += _LEAST_CURVATURE * self._peaks
        minimise_on_matrix(matrix, self._forces.flatten(), new, penalty, 1e-2 * enough)
        step, before = new.reshape(old.shape) - old, self._loss + self._penalty.value(old)
        slope = np.vdot(step, self._forces) + self._penalty.value(old) - penalty.value(new)
        if slope <= enough:
            self._parameters = old + step
            return 0.0
        for length in _LENGTHS[_LENGTHS * slope > 1e-3 * enough]:
            loss, forces = likelihood.evaluate(trial := old + length * step)
            if loss + self._penalty.value(trial) < before - 1e-4 * length * slope:
                self._parameters, self._loss, self._forces = trial, loss, forces
                return np.inf
        return 0.0

    def _step_class(self, k: int, scores: np.ndarray) -> float:
        """Improve one class's parameters and `scores` in place, and return the gain."""
        likelihood, old, is_pair = self._likelihood, self._parameters[k], len(scores) == 1
        weights = likelihood.weights if len(likelihood.weights) else np.ones(scores.shape[1])
        signs = np.where(likelihood.codes == k + is_pair, 1.0, -1.0)
        margins = signs * (scores[k] - (0 if is_pair else logsumexp(np.delete(scores, k, 0), 0)))
        misses = expit(-margins)
        pulls, bends = weights * signs * misses, weights * np.maximum(misses * (1 - misses), 1e-10)
        forces = combine_rows(likelihood.rows, pulls, likelihood.origin, likelihood.n_jobs)
        urges = np.where(old[:-1] != 0, np.inf, np.abs(forces) - self._penalty.l1[:-1])
        size = min(np.count_nonzero(urges > 0), 2 * np.count_nonzero(old) + _FIRST_SET)
        live = np.sort(urges.argpartition(-size)[len(urges) - size :])
        columns, penalty, own = columns_of(likelihood.rows, live), self._penalty.of(live), old[live]
        lift = minimise_on_columns(
            columns, bends, pulls, own, penalty, likelihood.has_intercept, 1e-2
        )
        step = own - old[live]
        moves = lift + combine_rows(columns, step, 0 * signs, likelihood.n_jobs)
        before = weights @ np.logaddexp(0, -margins) + penalty.value(old[live])
        reach = _FARTHEST / np.abs(moves[weights > 0]).max(initial=_FARTHEST)
        for length in reach * _LENGTHS[:20]:
            after = weights @ np.logaddexp(0, -margins - length * signs * moves)
            if (gain := before - after - penalty.value(old[live] + length * step)) > 0:
                old[live] += length * step
                old[-1] += length * (lift + step @ likelihood.origin[live])
                scores[k] += length * moves
                # A step that was cut short says nothing of what is left to gain.
                return gain / length
        return 0.0

    def _cycle(self, enough: float) -> float:
        scores = self._likelihood.scores(self._parameters).T.copy()
        for _ in range(_CYCLES):
            checkpoint()
            if (gain := sum(self._step_class(k, scores) for k in range(len(scores)))) <= enough:
                break
        self._loss = self._likelihood.evaluate(self._parameters)[0]
        return gain

    def advance(self) -> bool:
        """Take a step or some cycles, and tell whether the problem is finished."""
        if self._n_iter >= self._max_iter:
            return True
        self._n_iter += 1
        enough = self._tol**2 * (self._loss + self._penalty.value(self._parameters))
        is_small = is_narrow(self._likelihood.rows) and self._parameters.size <= MOST_IN_HESSIAN
        # Cycles keep a score for each row.
        is_small |= isinstance(self._likelihood, ShardedLikelihood)
        self._has_converged = (self._step_together if is_small else self._cycle)(enough) <= enough
        return self._has_converged

    def solution(self) -> Solution:
        """Return the parameters as they stand."""
        trouble = cut_off(self._has_converged, self._n_iter, self._max_iter)
        return Solution(self._parameters.copy(), self._n_iter, trouble)
