"""The Q-learning estimator."""

from typing import Any, Self

import numpy as np
from sklearn.callback import CallbackSupportMixin, with_callbacks

from .._core.blocks import in_steps
from .._core.estimator import Estimator, whole_seed
from .._core.memory import require_memory
from .._core.parameters import check_fraction, check_integer, check_jobs, check_verbosity, refuse
from .._core.progress import Progress
from ._agent import ENDED, MIND, replay
from ._arguments import read_indices, read_steps
from ._courses import course_of

_DISCOUNT = 0.99
_NO_EPISODES = np.empty(0, ENDED)


def _schedule(name: str, given: Any, positive: bool) -> tuple[float, float]:
    ends = given if isinstance(given, tuple | list) else (given, given)
    if len(ends) != 2:
        raise refuse(name, given, "a number, or a first and a last one")
    first, last = (check_fraction(name, end, positive=positive) for end in ends)
    return first, last


def _new_tables(shape: tuple[int, ...], is_lacking: Any = False) -> tuple[np.ndarray, np.ndarray]:
    require_memory(
        48 * shape[0] * shape[1], "The table q_", "Number the states and actions from 0."
    )
    return np.where(is_lacking, -np.inf, np.zeros(shape)), np.zeros(shape, np.int64)


class QLearning(CallbackSupportMixin, Estimator):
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
    discount: float | None
    n_steps: int
    exploration: Any
    learning_rate: Any
    max_episode_steps: int | None
    n_states: int | None
    n_actions: int | None
    random_state: Any
    verbose: int
    q_: np.ndarray
    visits_: np.ndarray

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

    def _mind(self, usual_discount: float | None) -> np.ndarray:
        """Check the parameters, and return the agent's state before its first step."""
        check_jobs(self.n_jobs)
        check_verbosity(self.verbose)
        n_steps, minds = check_integer("n_steps", self.n_steps, 1), np.zeros(1, MIND)
        discount = next(
            own for own in (self.discount, usual_discount, _DISCOUNT) if own is not None
        )
        minds["discount"] = check_fraction("discount", discount, positive=False)
        schedules = {"exploration": _schedule("exploration", self.exploration, False)}
        if not (isinstance(self.learning_rate, str) and self.learning_rate == "auto"):
            schedules["rate"] = _schedule("learning_rate", self.learning_rate, True)
        for name, (first, last) in schedules.items():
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
        env : MDP, compiled function or gymnasium.Env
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
        minds, (q, visits) = (
            self._mind(course.discount),
            _new_tables(course.shape, course.is_lacking),
        )
        minds["random"], minds["max_length"], ended = seed, course.limit, [_NO_EPISODES]

        def describe() -> dict[str, Any]:
            return self._describe(q.copy(), visits.copy(), minds, np.concatenate(ended))

        size = max(course.steps_per_call * 16 // max(course.shape[1], 16), 1)
        n_rounds = -(-self.n_steps // size)
        whole = Progress.of_fit(self, n_rounds, env, y, None)
        with whole.running(), whole.bar(n_rounds) as count_step:
            for part in in_steps(slice(0, self.n_steps), 1, size):
                with whole.subtask("round").running() as step:
                    ended.append(course.run(part.stop - part.start, q, visits, minds))
                    step.snapshot = describe
                count_step()
                if step.should_stop:
                    break
            whole.snapshot = describe
        return self._become_fitted(None, **describe())

    def _describe(
        self, q: np.ndarray, visits: np.ndarray, minds: np.ndarray, ended: np.ndarray | None
    ) -> dict[str, Any]:
        found = {"q_": q, "visits_": visits, "policy_": q.argmax(axis=1)}
        found["discount_"] = minds["discount"].item()
        if ended is None:
            return found
        return found | {
            "episode_returns_": ended["total"].copy(),
            "episode_lengths_": ended["length"].copy(),
        }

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
        q, visits = _new_tables((n_states, max(n_actions or 0, least[1], int(steps[1].max()) + 1)))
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
                replay(q, visits, minds, *(column[part] for column in steps))
            minds["rate_slope"] = 0
        return self._update(**self._describe(q, visits, minds, None if is_fitted else _NO_EPISODES))

    def predict(self, states: Any) -> np.ndarray:
        """Return the best action by `q_` for each of some states."""
        self._check_fitted()
        return self.q_[read_indices("states", states, len(self.q_))].argmax(axis=-1)
