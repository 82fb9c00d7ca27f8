"""What the agents share: checking their parameters, and the driver of a fit."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.callback import CallbackSupportMixin, with_callbacks

from .._core.blocks import in_steps
from .._core.estimator import Estimator, whole_seed
from .._core.memory import require_memory
from .._core.parameters import check_fraction, check_integer, check_jobs, check_verbosity, refuse
from .._core.progress import Progress
from ._agent import ENDED, MIND
from ._arguments import read_indices
from ._courses import course_of

_DISCOUNT = 0.99
NO_EPISODES = np.empty(0, ENDED)
# The first and the last value of some of a mind's fields.
Schedules = dict[str, tuple[float, float]]
Run = Callable[[int, Any], None]


def schedule(name: str, given: Any, positive: bool) -> tuple[float, float]:
    """Return the first and the last value of a parameter, or raise."""
    ends = given if isinstance(given, tuple | list) else (given, given)
    if len(ends) != 2:
        raise refuse(name, given, "a number, or a first and a last one")
    first, last = (check_fraction(name, end, positive=positive) for end in ends)
    return first, last


def new_tables(shape: tuple[int, ...], is_lacking: Any = False) -> tuple[np.ndarray, np.ndarray]:
    """Return scores, which are -inf for the actions that a state lacks, and visits."""
    advice = "Number the states and actions from 0."
    require_memory(48 * shape[0] * shape[1], "The table of states and actions", advice)
    return np.where(is_lacking, -np.inf, np.zeros(shape)), np.zeros(shape, np.int64)


class Agent(CallbackSupportMixin, Estimator):
    """Base class. `_fitted_attribute` is a table of scores, and a learner's first field."""

    discount: float | None
    n_steps: int
    max_episode_steps: int | None
    n_states: int | None
    n_actions: int | None
    random_state: Any
    verbose: int
    visits_: np.ndarray

    def _schedules(self) -> Schedules:
        """Check the parameters that change from step to step, and return them."""
        raise NotImplementedError

    def _learner(self, scores: np.ndarray, visits: np.ndarray, longest_episode: int) -> Any:
        """Check the other parameters, and return a learner that starts from these tables."""
        raise NotImplementedError

    def _round_length(self, usual: int) -> int:
        """Return the steps between reports to callbacks."""
        return usual

    def _practise(self, learner: Any, steps: slice, run: Run) -> Any:
        """Make a round's steps, and return the learner after them."""
        run(steps.stop - steps.start, learner)
        return learner

    def _learnt(self, learner: Any) -> dict[str, Any]:
        """Return the fitted attributes that only this kind of agent has."""
        return {}

    def _mind(self, usual_discount: float | None) -> np.ndarray:
        """Check the parameters, and return the agent's state before its first step."""
        check_jobs(self.n_jobs)
        check_verbosity(self.verbose)
        n_steps, minds = check_integer("n_steps", self.n_steps, 1), np.zeros(1, MIND)
        discount = next(
            own for own in (self.discount, usual_discount, _DISCOUNT) if own is not None
        )
        minds["discount"] = check_fraction("discount", discount, positive=False)
        for name, (first, last) in self._schedules().items():
            minds[name], minds[f"{name}_slope"] = first, (last - first) / n_steps
        return minds

    def _limits(self) -> list[Any]:
        given = {name: vars(self)[name] for name in ("n_states", "n_actions", "max_episode_steps")}
        return [own if own is None else check_integer(name, own, 1) for name, own in given.items()]

    @with_callbacks
    def fit(self, env: Any, y: Any = None, *, start: Any = None) -> Self:
        """Learn afresh, by acting in an environment.

        Parameters
        ----------
        env : MDP, ContinuousTimeMDP, compiled function or gymnasium.Env
            A function that Numba has compiled takes `(state, action, chance)`, where `chance`
            is a random number in [0, 1), and returns `(next_state, reward, terminated)`.
            A Gymnasium environment must have discrete spaces.
        y : ignored
        start : int or array-like of shape (n_states,), default=None
            The first state of each episode, or its odds. None is the MDP's own, or state 0.

        Returns
        -------
        self
        """
        (n_states, n_actions, limit), seed = self._limits(), whole_seed(self.random_state)
        course = course_of(env, (n_states, n_actions), start, limit, seed)
        minds, tables = self._mind(course.discount), new_tables(course.shape, course.is_lacking)
        learner = self._learner(*tables, min(course.limit, self.n_steps))
        minds["random"], minds["max_length"], ended = seed, course.limit, [NO_EPISODES]

        def run(n_steps: int, learner: Any) -> None:
            ended.append(course.run(n_steps, learner, minds))

        def describe() -> dict[str, Any]:
            return self._describe(learner, minds, np.concatenate(ended))

        size = max(self._round_length(course.steps_per_call * 16 // max(course.shape[1], 16)), 1)
        n_rounds = -(-self.n_steps // size)
        whole = Progress.of_fit(self, n_rounds, env, y, None)
        with whole.running(), whole.bar(n_rounds) as count_step:
            for part in in_steps(slice(0, self.n_steps), 1, size):
                with whole.subtask("round").running() as step:
                    learner = self._practise(learner, part, run)
                    step.snapshot = describe
                count_step()
                if step.should_stop:
                    break
            whole.snapshot = describe
        return self._become_fitted(None, **describe())

    def _describe(
        self, learner: Any, minds: np.ndarray, ended: np.ndarray | None
    ) -> dict[str, Any]:
        found = self._learnt(learner) | {
            self._fitted_attribute: learner[0].copy(),
            "visits_": learner.visits.copy(),
            "policy_": learner[0].argmax(axis=1),
            "discount_": minds["discount"].item(),
        }
        if ended is None:
            return found
        return found | {
            "episode_returns_": ended["total"].copy(),
            "episode_lengths_": ended["length"].copy(),
        }

    def _scores(self, states: Any) -> np.ndarray:
        self._check_fitted()
        scores = getattr(self, self._fitted_attribute)
        return scores[read_indices("states", states, len(scores))]

    def predict(self, states: Any) -> np.ndarray:
        """Return the best action for each of some states."""
        return self._scores(states).argmax(axis=-1)
