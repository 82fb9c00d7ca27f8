"""The Dyna-Q estimator."""

from typing import Any

import numpy as np

from .._core.blocks import in_steps
from .._core.parameters import check_integer
from ._base import Agent, Run, Schedules, schedule
from ._planning import Planner


class DynaQ(Agent):
    """Learns a model of the environment while acting in it, and plans on that (Sutton, 1990).

    The model counts every outcome, so the environment may be random. It needs far fewer steps
    than `QLearning`, and each takes longer.

    Parameters
    ----------
    discount : float, default=None
        None is that of an MDP, or else 0.99.
    n_steps : int, default=100_000
        The steps that `fit` takes in the environment.
    n_planning_steps : int, default=10
        After each, so many actions that have been tried are drawn, and backed up on the model.
    exploration : float or (float, float), default=(0.5, 0.3)
        The chance of a random action. A pair falls evenly from the first step to the last.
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
    q_, visits_ : ndarray of shape (n_states, n_actions)
    transitions_ : sparse array of shape (n_states * n_actions, n_states)
        The model's P, as `MDP` takes it. What a row lacks of 1 is the chance of ending.
    rewards_ : ndarray of shape (n_states, n_actions)
        The model's R. An action that was never tried ends at once, with no reward.
    policy_, discount_, episode_returns_, episode_lengths_
        As for `QLearning`.

    Examples
    --------
    >>> from fastml.reinforcement import MDP, DynaQ
    >>> P = [[[1, 0], [0.5, 0.5]], [[0, 1], [1, 0]]]
    >>> agent = DynaQ(n_steps=500, random_state=0).fit(MDP(P, [[1, 0], [3, 0]], discount=0.9))
    >>> agent.policy_.tolist(), agent.rewards_.tolist()
    ([1, 0], [[1.0, 0.0], [3.0, 0.0]])
    """

    _fitted_attribute = "q_"
    n_planning_steps: int
    exploration: Any

    def __init__(
        self,
        discount: float | None = None,
        n_steps: int = 100_000,
        *,
        n_planning_steps: int = 10,
        exploration: Any = (0.5, 0.3),
        max_episode_steps: int | None = None,
        n_states: int | None = None,
        n_actions: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _schedules(self) -> Schedules:
        return {"exploration": schedule("exploration", self.exploration, False)}

    def _learner(self, scores: np.ndarray, visits: np.ndarray, longest_episode: int) -> Planner:
        n_backups = check_integer("n_planning_steps", self.n_planning_steps, 0)
        return Planner.of(scores, visits, n_backups)

    def _round_length(self, usual: int) -> int:
        # Short, since a step grows dearer as its actions turn out to have more outcomes.
        return min(usual, 2**16 // (int(self.n_planning_steps) + 8))

    def _practise(self, learner: Planner, steps: slice, run: Run) -> Planner:
        learner = learner.with_room(steps.stop - steps.start)
        for part in in_steps(steps, learner.step_cost()):
            run(part.stop - part.start, learner)
        return learner

    def _learnt(self, learner: Planner) -> dict[str, Any]:
        return dict(zip(("transitions_", "rewards_"), learner.model(), strict=True))
