"""What solving and simulating return."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np


@dataclass(eq=False)
class Solution:
    """The result of `MDP.solve`. With a horizon, each array has a first axis for the step.

    Attributes
    ----------
    values : ndarray of shape (n_states,)
        The greatest expected sums of discounted rewards.
    policy : ndarray of shape (n_states,)
        An action for each state, which loses at most twice `error_bound`.
    q : ndarray of shape (n_states, n_actions)
        The value of each action. It takes a pass over P, so it is found on first use.
    error_bound : float
        No value is further from the optimum.
    n_iter : int
        The number of backups of all actions.

    Examples
    --------
    >>> from fastml.reinforcement import MDP
    >>> MDP([[[1.0], [1.0]]], [[1, 2]], discount=0.5).solve().q.tolist()
    [[3.0, 4.0]]
    """

    __module__ = "fastml.reinforcement"
    values: np.ndarray
    policy: np.ndarray
    error_bound: float
    n_iter: int
    _find_q: Callable[[], np.ndarray] | None = field(repr=False)

    @cached_property
    def q(self) -> np.ndarray:
        assert self._find_q is not None
        return self._find_q()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "q": self.q, "_find_q": None}


@dataclass(eq=False)
class Episodes:
    """The result of `MDP.simulate`. An index gives one episode's states, actions and rewards.

    Attributes
    ----------
    states, actions, rewards, next_states : ndarray
        The steps of all episodes, end to end.
    lengths, returns, terminated : ndarray of shape (n_episodes,)
        The steps of each episode, its sum of discounted rewards, and whether it truly ended.

    Examples
    --------
    >>> from fastml.reinforcement import MDP
    >>> episodes = MDP([[[1.0]]], [[1]], discount=0.5).simulate([0], max_steps=3)
    >>> episodes.returns.tolist(), episodes[0][2].tolist()
    ([1.75], [1.0, 1.0, 1.0])
    """

    __module__ = "fastml.reinforcement"
    states: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    next_states: np.ndarray
    lengths: np.ndarray
    returns: np.ndarray
    terminated: np.ndarray

    @cached_property
    def _stops(self) -> np.ndarray:
        return self.lengths.cumsum()

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, number: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        steps = slice(self._stops[number] - self.lengths[number], self._stops[number])
        return self.states[steps], self.actions[steps], self.rewards[steps]
