"""A linear kernel on few features, where Newton's method on the weights stands by.

The kernel matrix has a low rank, on which pairs of variables can crawl. And on unscaled data,
the coefficients have too few digits to give the weights back.
"""

from typing import Any

import numpy as np

from .._core.blas import serial_blas
from .._core.rows import take
from .._core.solving import finish
from . import _margins
from ._gram import Computed, Gram
from ._newton import Newton
from ._smo import Settings, Smo, Solution, Terms

# How many times freer the bias is than a row, which leaves it all but unpenalised.
_FREEDOM = 1e10
_MOST_STEPS = 300
# Nanoseconds for a step of SMO.
_STEP_COST = 200


def _balanced(beta: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """Make coefficients sum to 0, at the cost of those inside their box if they have enough."""
    if excess := beta.sum():
        is_over = np.sign(beta) == np.sign(excess)
        is_free = is_over & (lows < beta) & (beta < highs)
        givers = is_free if abs(beta[is_free].sum()) > abs(excess) else is_over
        beta[givers] *= max(1 - excess / beta[givers].sum(), 0)
    return beta


def _by_newton(
    gram: Computed, goals: np.ndarray, lows: np.ndarray, highs: np.ndarray, settings: Settings
) -> Smo | Solution:
    """Return the solution if it passes SMO's test of optimality, or else SMO started from it."""
    rows, picks, prices = gram.rows, gram.picks, np.maximum(highs, -lows)
    terms = np.array([goals, np.sign(lows + highs), prices])
    # Rows without a price do not count, which spares a copy of all X.
    if 2 * len(picks) > rows.shape[0]:
        terms, own = np.zeros((3, rows.shape[0])), terms
        terms[:, picks] = own
    else:
        rows, picks = take(rows, picks), np.arange(len(picks))
    scale = float(_FREEDOM * (np.abs(goals).mean() or 1) / prices.mean()) ** 0.5
    problem = _margins.Problem(rows, terms[0], terms[1], terms[2], settings.epsilon, False, scale)
    with serial_blas():
        start = _margins.Solution.nothing(rows)
        newton = Newton(problem, start, 1e-6, _MOST_STEPS, gram.n_jobs, is_centred=True)
        weights, intercept, n_iter, trouble = finish(newton)
    beta = _balanced(newton.balanced_pulls[picks], lows, highs)
    # The same problem with the weights' scores taken off needs no kernel values.
    check = Smo(gram, newton.shortfalls[picks], lows, highs, settings)
    check.set_coefficients(beta, n_iter)
    if trouble is None and check.is_done():
        found = check.solution()
        return found._replace(intercept=found.intercept + intercept, weights=weights)
    solver = Smo(gram, goals, lows, highs, settings)
    solver.set_coefficients(beta, n_iter)
    solver.work_out_residuals()
    return solver


class Narrow:
    """One problem. SMO has about as long as Newton's method would take, which then takes over."""

    def __init__(self, plain: Computed, gram: Gram, terms: Terms, settings: Settings) -> None:
        n_rows, width = len(plain.picks), plain.rows.shape[1]
        cost = 40 * (100_000 + n_rows * width + width**3 / 60)
        self._fallback: Any = plain, *terms, settings
        self._state: Smo | Solution
        if n_rows**2 * plain.cost > 2 * cost:
            self._fall_back()
        else:
            self._state = Smo(gram, *terms, settings._replace(most_steps=int(cost / _STEP_COST)))

    def _fall_back(self) -> None:
        self._state, self._fallback = _by_newton(*self._fallback), None

    def advance(self) -> bool:
        """Do a round, and tell whether the problem is finished."""
        if isinstance(self._state, Solution):
            return True
        has_ended = self._state.advance()
        if has_ended and self._fallback and self._state.solution().trouble:
            self._fall_back()
            return False
        return has_ended

    def solution(self) -> Solution:
        """Return the coefficients as they stand."""
        return self._state if isinstance(self._state, Solution) else self._state.solution()
