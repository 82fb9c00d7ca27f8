"""Decision processes in continuous time, as discrete ones on the ticks of a fast enough clock.

With ticks at rate L, which no state's rate of leaving exceeds, a tick moves by rates / L or else
stays, earns R / (L + r), and is discounted by L / (L + r), where r is the discount rate. Every
policy then has the same values in both processes (Lippman, 1975; Serfozo, 1979).
"""

from functools import partial
from typing import Any

import numpy as np

from .._core.estimator import FORMAT_VERSION, check_version
from .._core.parameters import check_jobs, check_real, refuse
from ._arguments import read_states
from ._mdp import MDP
from ._process import read_rewards
from ._results import Solution
from ._ticks import LARGEST_RATE, Jumps

# Every state keeps some chance of staying, so no chain is periodic, and rounding has room.
_SPARE = 1.02
# Below this share of the clock's rate, discounting would be lost in rounding.
_LEAST_DISCOUNTING = 1e-13


def _clock(fastest: float, discount_rate: float) -> tuple[float, float]:
    """Return the rate of the ticks, and the discount of one."""
    clock = _SPARE * fastest or discount_rate or 1.0
    if not discount_rate:
        return clock, 1.0
    if discount_rate < _LEAST_DISCOUNTING * clock:
        wanted = f"0, or at least {_LEAST_DISCOUNTING:g} of the fastest rate, {fastest:g}"
        raise refuse("discount_rate", discount_rate, wanted)
    discount = max(clock / (clock + discount_rate), 1e-100)
    # The clock follows the rounded discount, whose error 1 / (1 - discount) would magnify.
    return discount_rate * discount / (1 - discount), discount


class ContinuousTimeMDP:
    """A Markov decision process whose state jumps at any time. It is solved by uniformisation.

    Parameters
    ----------
    rates : array-like of shape (n_states, n_actions, n_states), or sparse matrix
        The jumps to each other state per unit of time. A sparse matrix has row
        `s * n_actions + a`. A state's rate to itself is ignored, so a generator will do.
    R : array-like of shape (n_states, n_actions)
        The rewards per unit of time, with -inf for an action that a state lacks. For a sum
        that is paid at a jump, add that sum times the jump's rate.
    discount_rate : float
        A reward at time t counts `exp(-discount_rate * t)` times. At 0, the total rewards
        must be finite.
    terminal, start, n_jobs
        As for `MDP`.

    Attributes
    ----------
    uniformised : MDP
        A process with a step for each tick of a clock, in which every policy has the same values.
    tick_rate : float
        The ticks of that clock per unit of time.
    n_states, n_actions, discount_rate
        None of these can be changed.

    Examples
    --------
    A machine earns 10 an hour and fails once in 10 hours. A quick repair costs more.

    >>> from fastml.reinforcement import ContinuousTimeMDP
    >>> rates = [[[0, 0.1], [0, 0.1]], [[0.2, 0], [1, 0]]]
    >>> found = ContinuousTimeMDP(rates, [[10, 10], [-1, -12]], discount_rate=0.1).solve()
    >>> int(found.policy[1]), found.values.round(2).tolist()
    (1, [81.67, 63.33])
    """

    def __init__(
        self,
        rates: Any,
        R: Any,
        discount_rate: float,
        *,
        terminal: Any = None,
        start: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        check_jobs(n_jobs)
        self._discount_rate, rewards = check_real("discount_rate", discount_rate), read_rewards(R)
        if self._discount_rate > LARGEST_RATE:
            raise refuse("discount_rate", discount_rate, f"at most {LARGEST_RATE:g}")
        is_terminal = read_states("terminal", terminal, len(rewards))
        jumps = Jumps(rates, (rewards > -np.inf) & ~is_terminal[:, None], n_jobs)
        self._leaving = jumps.leaving.reshape(rewards.shape)
        self._tick_rate, discount = _clock(float(self._leaving.max()), self._discount_rate)
        self._uniformised = MDP(
            jumps.ticks(self._tick_rate),
            rewards / (self._tick_rate + self._discount_rate),
            discount,
            terminal=is_terminal,
            start=start,
            n_jobs=n_jobs,
        )

    uniformised = property(lambda self: self._uniformised)
    tick_rate = property(lambda self: self._tick_rate)
    discount_rate = property(lambda self: self._discount_rate)
    n_states = property(lambda self: self._uniformised.n_states)
    n_actions = property(lambda self: self._uniformised.n_actions)

    def solve(
        self, method: str = "auto", tol: float = 1e-6, *, max_iter: int | None = None,
        verbose: int = 0,
    ) -> Solution:  # fmt: skip
        """Return the optimal values and policy.

        Parameters
        ----------
        method, tol, max_iter, verbose
            As for `MDP.solve`.

        Returns
        -------
        solution : Solution
            Its `q` is the value of keeping to an action until the next jump.
        """
        found = self._uniformised.solve(method, tol, max_iter=max_iter, verbose=verbose)
        find_q = partial(self._until_a_jump, found)
        return Solution(found.values.copy(), found.policy, found.error_bound, found.n_iter, find_q)

    def _until_a_jump(self, by_tick: Solution) -> np.ndarray:
        values, rates = by_tick.values[:, None], self._leaving + self._discount_rate
        with np.errstate(divide="ignore", invalid="ignore"):
            q = values + (by_tick.q - values) * (self._tick_rate + self._discount_rate) / rates
        # With neither jumps nor discounting, an action's reward goes on for ever.
        rewards = self._uniformised._process.rewards
        return np.where(rates > 0, q, np.where(rewards, np.copysign(np.inf, rewards), 0))

    def evaluate(self, policy: Any) -> np.ndarray:
        """Return the values of a policy.

        Parameters
        ----------
        policy : array-like
            Integers of shape (n_states,), or floats of shape (n_states, n_actions): the share
            of its time in a state that each action gets.

        Returns
        -------
        values : ndarray of shape (n_states,)
        """
        return self._uniformised.evaluate(policy)

    def __repr__(self) -> str:
        sizes = f"{self.n_states} states, {self.n_actions} actions"
        return f"<ContinuousTimeMDP of {sizes}, discount_rate={self.discount_rate}>"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(check_version(state))
