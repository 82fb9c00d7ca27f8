"""The three kinds of environment, as an agent's driver sees them."""

import inspect
from typing import Any

import numpy as np
from numba.core import types

from .._core.chance import fraction
from .._core.jit import guarded, is_compiled
from .._core.parameters import check_integer
from ._agent import ENDED, begin, practise, respond
from ._arguments import read_start
from ._continuous import ContinuousTimeMDP
from ._layouts import discrete_sizes
from ._mdp import MDP, MOST_STEPS
from ._worlds import Odds, Simulator

_STEP = types.Tuple((types.int64, types.float64, types.boolean))(
    types.int64, types.int64, types.float64
)
_FAILURE = -1, 0.0, False


def _check_outcome(after: Any, reward: Any, n_states: int) -> None:
    if not (0 <= after < n_states and abs(reward) < 1e100):
        raise ValueError(
            f"env gave state {after} and reward {reward}. States must be from 0 to {n_states - 1}, "
            "and rewards finite."
        )


class Compiled:
    """An MDP, or a compiled step function. `is_lacking` marks the actions that a state lacks."""

    steps_per_call = 2**18

    def __init__(self, env: Any, sizes: tuple[Any, Any], start: Any, limit: int | None) -> None:
        self._env, self.discount = env, getattr(env, "discount", None)
        if isinstance(env, MDP):
            if env.horizon:
                raise ValueError("An agent learns one policy for all steps, but env has a horizon.")
            self._world: Any = env._table
            self.is_lacking, chances = env._process.rewards == -np.inf, env._start_odds(start)
            self.shape, self.limit = (
                self.is_lacking.shape,
                env._step_limit("max_episode_steps", limit),
            )
        else:
            if len(inspect.signature(env).parameters) != 3:
                raise TypeError("A step function must take (state, action, chance).")
            self.shape = (
                check_integer("n_states", sizes[0], 1),
                check_integer("n_actions", sizes[1], 1),
            )
            self._world, self.is_lacking = (
                Simulator(guarded(env, _STEP, _FAILURE)),
                np.zeros((), bool),
            )
            chances = read_start(0 if start is None else start, np.zeros(self.shape[0], bool))
            self.limit = limit or MOST_STEPS
        self._start = Odds.of_rows(chances)

    def run(self, n_steps: int, learner: Any, minds: np.ndarray) -> np.ndarray:
        """Make steps, and return the episodes that end."""
        ended = np.empty(n_steps, ENDED)
        if (n_ended := practise(self._world, self._start, n_steps, learner, minds, ended)) < 0:
            # Called again from Python, the function raises its own error if it had one.
            state, action, random = minds[["state", "action", "random"]][0].tolist()
            after, reward, _ = self._env(state, action, fraction(random))
            _check_outcome(after, reward, self.shape[0])
            raise ValueError(f"env failed for state {state} and action {action}.")
        return ended[:n_ended].copy()


class Gymnasium:
    """An environment that is stepped from Python."""

    steps_per_call = 2**12
    discount, is_lacking = None, np.zeros((), bool)

    def __init__(self, env: Any, limit: int | None, seed: int) -> None:
        self._env, self.shape, self._seed = env, discrete_sizes(env), {"seed": seed}
        self.limit = (
            limit or getattr(getattr(env, "spec", None), "max_episode_steps", None) or MOST_STEPS
        )
        self._firsts = int(env.observation_space.start), int(env.action_space.start)
        self._action, self._length = 0, 0

    def run(self, n_steps: int, learner: Any, minds: np.ndarray) -> np.ndarray:
        """Make steps, and return the episodes that end."""
        env, (first_state, first_action), ended = self._env, self._firsts, []
        for _ in range(n_steps):
            if not self._length:
                state, self._seed = int(env.reset(**self._seed)[0]) - first_state, {}
                _check_outcome(state, 0, self.shape[0])
                self._action = begin(learner, minds, state)
            seen, reward, has_ended, is_cut, _ = env.step(self._action + first_action)
            _check_outcome(after := int(seen) - first_state, reward, self.shape[0])
            self._length += 1
            is_last = bool(has_ended or is_cut or self._length == self.limit)
            self._action = respond(learner, minds, float(reward), after, bool(has_ended), is_last)
            if is_last:
                ended.append((minds["total"][0], self._length))
                self._length = 0
        return np.array(ended, ENDED)


def course_of(
    env: Any, sizes: tuple[Any, Any], start: Any, limit: int | None, seed: int
) -> Compiled | Gymnasium:
    """Return the course of any kind of environment."""
    env = env.uniformised if isinstance(env, ContinuousTimeMDP) else env
    if isinstance(env, MDP) or is_compiled(env):
        course: Compiled | Gymnasium = Compiled(env, sizes, start, limit)
    elif not hasattr(env, "step"):
        raise TypeError(
            "env must be an MDP, a step function compiled by Numba, or a Gymnasium environment."
        )
    elif start is not None:
        raise ValueError("A Gymnasium environment chooses its own start.")
    else:
        course = Gymnasium(env, limit, seed)
    if any(given not in (None, size) for given, size in zip(sizes, course.shape, strict=True)):
        raise ValueError(f"n_states and n_actions are {sizes}, but env has {course.shape}.")
    return course
