"""The Q-learning estimator."""

from typing import Any, Self

import numpy as np

from .._core.blocks import in_steps
from ._arguments import read_steps
from ._base import NO_EPISODES, Agent, Schedules, new_tables, schedule
from ._watkins import Values, replay


class QLearning(Agent):
    """Learns the value of each action in each state by trying them (Watkins, 1989).

    Parameters
    ----------
    discount : float, default=None
        None is that of an MDP, or else 0.99.
    n_steps : int, default=1_000_000
        The steps that `fit` takes.
    exploration : float or (float, float), default=(0.5, 0.3)
        The chance of a random action. A pair falls evenly from the first step to the last.
    learning_rate : "auto", float or (float, float), default="auto"
        The step size. "auto" is (1 + visits / 5) ** -0.75, for each state and action.
    max_episode_steps : int, default=None
        Where episodes are cut off. None is the environment's limit, or else 1,000.
    n_states, n_actions : int, default=None
        A step function needs them. `partial_fit` otherwise grows the table as needed.
    random_state : int, RandomState or None, default=None
    verbose : int, default=0
        Whether to draw a progress bar.
    n_jobs : unused
        Each step depends on the last.

    Attributes
    ----------
    q_, visits_ : ndarray of shape (n_states, n_actions)
    policy_ : ndarray of shape (n_states,)
        The best action by `q_`.
    discount_ : float
    episode_returns_, episode_lengths_ : ndarray
        The undiscounted reward and the steps of each episode of `fit`, exploration included.

    Examples
    --------
    >>> from fastml.reinforcement import MDP, QLearning
    >>> P = [[[1, 0], [0.5, 0.5]], [[0, 1], [1, 0]]]
    >>> mdp = MDP(P, [[1, 0], [3, 0]], discount=0.9)
    >>> QLearning(n_steps=10_000, random_state=0).fit(mdp).policy_.tolist()
    [1, 0]
    """

    _fitted_attribute = "q_"
    exploration: Any
    learning_rate: Any
    q_: np.ndarray

    def __init__(
        self,
        discount: float | None = None,
        n_steps: int = 1_000_000,
        *,
        exploration: Any = (0.5, 0.3),
        learning_rate: Any = "auto",
        max_episode_steps: int | None = None,
        n_states: int | None = None,
        n_actions: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _schedules(self) -> Schedules:
        schedules = {"exploration": schedule("exploration", self.exploration, False)}
        if not (isinstance(self.learning_rate, str) and self.learning_rate == "auto"):
            schedules["rate"] = schedule("learning_rate", self.learning_rate, True)
        return schedules

    def _learner(self, scores: np.ndarray, visits: np.ndarray, longest_episode: int) -> Values:
        return Values(scores, visits)

    def partial_fit(self, transitions: Any, y: Any = None) -> Self:
        """Learn from logged steps, in their order.

        Parameters
        ----------
        transitions : array-like or DataFrame of shape (n_steps, 5) or (n_steps, 6)
            Rows of state, action, reward, next state, terminated and perhaps truncated.
            Only termination cuts off the next state's value.
        y : ignored

        Returns
        -------
        self
        """
        minds, (n_states, n_actions, _) = self._mind(vars(self).get("discount_")), self._limits()
        steps, is_fitted = (
            read_steps(transitions, (n_states, n_actions)),
            self.__sklearn_is_fitted__(),
        )
        least = self.q_.shape if is_fitted else (0, 0)
        n_states = max(n_states or 0, least[0], int(steps[0].max()) + 1, int(steps[3].max()) + 1)
        q, visits = new_tables((n_states, max(n_actions or 0, least[1], int(steps[1].max()) + 1)))
        if is_fitted:
            q[: least[0], : least[1]], visits[: least[0], : least[1]] = self.q_, self.visits_
        if (q[steps[0], steps[1]] == -np.inf).any():
            raise ValueError("transitions has an action that its state lacks.")
        # A schedule runs over the first `n_steps` that are learnt, and then stays at its end.
        n_before = min(int(visits.sum()), self.n_steps)
        minds["rate"] += n_before * minds["rate_slope"]
        cut = min(self.n_steps - n_before, len(steps[0]))
        for stage in (slice(0, cut), slice(cut, len(steps[0]))):
            for part in in_steps(stage, 10 + q.shape[1]):
                replay(Values(q, visits), minds, *(column[part] for column in steps))
            minds["rate_slope"] = 0
        ended = None if is_fitted else NO_EPISODES
        return self._update(**self._describe(Values(q, visits), minds, ended))
