"""The REINFORCE estimator."""

import warnings
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning

from .._core.memory import require_memory
from .._core.parameters import check_fraction
from ._base import Agent, Schedules, schedule
from ._gradient import CRITIC, STEP, Actor


class Reinforce(Agent):
    """Learns a random policy by climbing the gradient of its return (Williams, 1992).

    Each state has a softmax over its actions' preferences, and a baseline. It learns when an
    episode ends or is cut off, and may settle on a policy that is not the best.

    Parameters
    ----------
    discount : float, default=None
        None is that of an MDP, or else 0.99.
    n_steps : int, default=1_000_000
        The steps that `fit` takes.
    learning_rate : float or (float, float), default=(0.1, 0.02)
        The step size of the preferences, for a return that is one deviation above the baseline.
        It has no unit. A pair falls evenly from the first step to the last.
    exploration : float or (float, float), default=(0.2, 0.0)
        The pull towards equal chances, in the same deviations. 0 is the plain gradient.
    baseline_rate : float, default=0.01
        The least share by which a state's baseline and deviation follow each of its returns.
    max_episode_steps : int, default=None
        Where episodes are cut off. None is the environment's limit, or else 1,000.
    n_states, n_actions : int, default=None
        A step function needs them.
    random_state : int, RandomState or None, default=None
    verbose : int, default=0
        Whether to draw a progress bar.
    n_jobs : unused
        Each step depends on the last.

    Attributes
    ----------
    preferences_, visits_ : ndarray of shape (n_states, n_actions)
    baseline_ : ndarray of shape (n_states,)
        The recent discounted return from each state.
    policy_ : ndarray of shape (n_states,)
        The likeliest action.
    discount_, episode_returns_, episode_lengths_
        As for `QLearning`.

    Examples
    --------
    >>> from fastml.reinforcement import MDP, Reinforce
    >>> P = [[[1, 0], [0.5, 0.5]], [[0, 1], [1, 0]]]
    >>> agent = Reinforce(max_episode_steps=20, random_state=0).fit(MDP(P, [[1, 0], [3, 0]], 0.9))
    >>> agent.policy_.tolist(), agent.predict_proba([0, 1]).round(1).tolist()
    ([1, 0], [[0.0, 1.0], [1.0, 0.0]])
    """

    _fitted_attribute = "preferences_"
    learning_rate: Any
    exploration: Any
    baseline_rate: float

    def __init__(
        self,
        discount: float | None = None,
        n_steps: int = 1_000_000,
        *,
        learning_rate: Any = (0.1, 0.02),
        exploration: Any = (0.2, 0.0),
        baseline_rate: float = 0.01,
        max_episode_steps: int | None = None,
        n_states: int | None = None,
        n_actions: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _schedules(self) -> Schedules:
        return {
            "rate": schedule("learning_rate", self.learning_rate, True),
            "exploration": schedule("exploration", self.exploration, False),
        }

    def _learner(self, scores: np.ndarray, visits: np.ndarray, longest_episode: int) -> Actor:
        rate = check_fraction("baseline_rate", self.baseline_rate)
        require_memory(STEP.itemsize * longest_episode, "An episode", "Lower max_episode_steps.")
        memory = np.zeros(len(scores), CRITIC), np.empty(longest_episode, STEP)
        chances = softmax(scores, axis=1)
        return Actor(scores, visits, chances, chances.max(axis=1), *memory, rate)

    def _learnt(self, learner: Actor) -> dict[str, Any]:
        if not learner.critics["n_seen"].any():
            message = "No episode was over, so nothing is learnt. Lower max_episode_steps."
            warnings.warn(message, ConvergenceWarning, stacklevel=6)
        return {"baseline_": learner.critics["baseline"].copy()}

    def predict_proba(self, states: Any) -> np.ndarray:
        """Return the chance of each action, for each of some states."""
        return softmax(self._scores(states), axis=-1)
