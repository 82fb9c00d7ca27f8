"""The public Markov decision process."""

import warnings
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from .._core.arrays import as_array, as_numbers
from .._core.blas import serial_blas
from .._core.estimator import FORMAT_VERSION, check_version, whole_seed
from .._core.memory import frozen, require_memory
from .._core.parameters import (
    check_choice,
    check_fraction,
    check_integer,
    check_jobs,
    check_real,
    check_verbosity,
)
from .._core.progress import bar
from .._core.rows import Csr, from_scipy, make_csr, to_scipy
from .._linalg.products import linear_scores
from . import _layouts
from ._arguments import read_policy, read_start, read_states
from ._bellman import follow
from ._discounted import METHODS, solve_backwards, solve_discounted
from ._episodic import solve_episodic, total_rewards
from ._evaluation import chain_of
from ._process import Process, read_process, read_rewards
from ._results import Episodes, Solution
from ._simulation import Conduct, simulate
from ._worlds import Odds, Table

_MOST_BACKUPS = 1_000_000
MOST_STEPS = 1000


def _action_values(process: Process, values: np.ndarray) -> np.ndarray:
    rows, rewards, _, discount, n_jobs = process
    vectors = values[1:] if values.ndim == 2 else values[None]
    require_memory(24 * len(vectors) * rewards.size, "q", "Use values and policy.")
    later = linear_scores(rows, vectors, np.zeros(len(vectors)), n_jobs).T
    return rewards + discount * later.reshape(*[-1] * (values.ndim - 1), *rewards.shape)


def _mixed_chain(process: Process, chances: np.ndarray) -> Process:
    """Return the process whose only action is a draw from `chances`."""
    rows, is_taken = process.transitions, chances > 0
    states, picks = is_taken.nonzero()[0], is_taken.ravel().nonzero()[0]
    mixer = sparse.csr_array((chances[is_taken], (states, picks)), (len(chances), chances.size))
    if isinstance(rows, Csr):
        mixed = mixer @ to_scipy(rows)
        rows = from_scipy(mixed)
    else:
        rows = frozen(mixer @ rows)
    rewards, ends = mixer @ process.rewards.reshape(-1, 1), (process.ends & is_taken).any(axis=1)
    return process._replace(transitions=rows, rewards=frozen(rewards), ends=ends[:, None])


class MDP:
    """A Markov decision process with finitely many states and actions. It keeps a copy of them.

    Parameters
    ----------
    P : array-like of shape (n_states, n_actions, n_states), or sparse matrix
        The chances of each next state. A sparse matrix has row `s * n_actions + a`. A row must
        sum to 1 within 1e-5, and is then scaled to do so exactly.
    R : array-like of shape (n_states, n_actions)
        The expected rewards, with -inf for an action that a state lacks.
    discount : float
        From 0 to 1. At 1, without a horizon, the total rewards must be finite.
    terminal : array-like of states or of booleans, default=None
        The states in which an episode is over. Their value is 0, whatever their rows say.
    ending : array-like of shape (n_states, n_actions), default=None
        The chance that an action ends the episode. Its row of P sums to the rest.
    horizon : int, default=None
        The number of steps, if it is limited.
    final_rewards : array-like of shape (n_states,), default=None
        What each state is worth at the horizon.
    start : int or array-like of shape (n_states,), default=None
        The first state of an episode, or its odds. None is any that is not terminal.
    n_jobs : int, default=None
        The number of threads. None is all cores.

    Attributes
    ----------
    n_states, n_actions, discount, horizon, start
        They cannot be changed.

    Examples
    --------
    >>> from fastml.reinforcement import MDP
    >>> P = [[[1, 0], [0.5, 0.5]], [[0, 1], [1, 0]]]
    >>> found = MDP(P, [[1, 0], [3, 0]], discount=0.9).solve()
    >>> found.policy.tolist(), found.values.round(3).tolist()
    ([1, 0], [24.545, 30.0])
    """

    __module__ = "fastml.reinforcement"

    def __init__(
        self,
        P: Any,
        R: Any,
        discount: float,
        *,
        terminal: Any = None,
        ending: Any = None,
        horizon: int | None = None,
        final_rewards: Any = None,
        start: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        check_jobs(n_jobs)
        discount, rewards = check_fraction("discount", discount, positive=False), read_rewards(R)
        self._horizon = None if horizon is None else check_integer("horizon", horizon, 1)
        self._is_terminal = read_states("terminal", terminal, len(rewards))
        self._start = frozen(read_start(start, self._is_terminal))
        self._final = np.zeros(len(rewards))
        if final_rewards is not None:
            final = as_numbers(final_rewards, "final_rewards")
            if (
                horizon is None
                or final.shape != self._final.shape
                or not np.abs(final).max() < 1e100
            ):
                raise ValueError(
                    "final_rewards needs a horizon, and a finite number for each state."
                )
            self._final = np.where(self._is_terminal, 0.0, final)
        ended = self._is_terminal.nonzero()[0]
        self._process = read_process(P, rewards, ended, ending, discount, n_jobs)
        self._listing: _layouts.Listing | None = None
        self._time_limit: int | None = None

    n_states = property(lambda self: self._process.rewards.shape[0])
    n_actions = property(lambda self: self._process.rewards.shape[1])
    discount = property(lambda self: self._process.discount)
    horizon = property(lambda self: self._horizon)
    start = property(lambda self: self._start)

    @classmethod
    def from_toolbox(cls, P: Any, R: Any, discount: float, **options: Any) -> Self:
        """Return the process of arrays in MDPtoolbox's layout.

        Parameters
        ----------
        P : array-like of shape (n_actions, n_states, n_states), or list of sparse matrices
        R : array-like of shape (n_states, n_actions) or (n_states,), or like P
        discount, **options
            As for `MDP`.

        Returns
        -------
        mdp : MDP
        """
        return cls(*_layouts.from_toolbox(P, R), discount, **options)

    @classmethod
    def from_gymnasium(cls, env: Any, discount: float, **options: Any) -> Self:
        """Return the process of a toy-text environment, with its states, actions and start.

        Parameters
        ----------
        env : gymnasium.Env
            A transition that is marked as terminated ends the episode. A time limit applies
            to simulating and learning, but not to values.
        discount, **options
            As for `MDP`.

        Returns
        -------
        mdp : MDP
        """
        listing, core = _layouts.Listing.of(env), getattr(env, "unwrapped", env)
        P, R, ending = listing.arrays()
        start = getattr(core, "initial_state_distrib", None)
        given: dict[str, Any] = {"ending": ending, "start": start}
        process = cls(P, R, discount, **given | options)
        process._listing = None if {"ending", "terminal"} & options.keys() else listing
        process._time_limit = getattr(getattr(env, "spec", None), "max_episode_steps", None)
        return process

    def solve(
        self, method: str = "auto", tol: float = 1e-6, *, max_iter: int | None = None,
        verbose: int = 0,
    ) -> Solution:  # fmt: skip
        """Return the optimal values and policy.

        Parameters
        ----------
        method : {"auto", "value_iteration", "policy_iteration", "modified_policy_iteration"}
            A horizon always takes backward induction, and a discount of 1 policy iteration.
        tol : float, default=1e-6
            The `error_bound` to reach. It warns if it cannot.
        max_iter : int, default=None
            The most backups of all actions. None is a million.
        verbose : int, default=0
            Whether to draw a progress bar.

        Returns
        -------
        solution : Solution
        """
        check_choice("method", method, METHODS)
        check_verbosity(verbose)
        tol, process = check_real("tol", tol), self._process
        max_iter = _MOST_BACKUPS if max_iter is None else check_integer("max_iter", max_iter, 1)
        with serial_blas(), bar("MDP", verbose, self._horizon) as count_step:
            if self._horizon:
                found = solve_backwards(process, self._horizon, self._final, count_step)
            elif process.discount == 1:
                found = solve_episodic(process, max_iter, count_step)
            else:
                found = solve_discounted(process, method, tol, max_iter, count_step)
        if found.error_bound > tol:
            cause = (
                f"max_iter={max_iter}"
                if found.n_iter == max_iter
                else "the rounding of such values"
            )
            message = (
                f"The error bound is {found.error_bound:.3g}, above tol={tol:g}, due to {cause}."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        found.values[..., self._is_terminal] = 0
        return Solution(*found, partial(_action_values, process, found.values.copy()))

    def evaluate(self, policy: Any) -> np.ndarray:
        """Return the values of a policy, to about the rounding of float64.

        Parameters
        ----------
        policy : array-like
            Integers of shape (n_states,) or (horizon, n_states), or each action's probability
            as floats of shape (n_states, n_actions).

        Returns
        -------
        values : ndarray of shape (n_states,), or (horizon + 1, n_states)
            With a discount of 1, they are infinite where rewards may never end.
        """
        process, (actions, chances) = self._process, self._read_policy(policy)
        chain = chain_of(process, actions[-1]) if len(actions) else _mixed_chain(process, chances)
        with serial_blas():
            if len(actions) > 1:
                values = np.tile(self._final, (len(actions) + 1, 1))
                for step in reversed(range(len(actions))):
                    follow(chain_of(process, actions[step]), values[step + 1], 0.0, values[step])
            elif self._horizon:
                values = solve_backwards(chain, self._horizon, self._final, int).values
            elif process.discount == 1:
                values, _, bound, _ = total_rewards(chain)
                if bound > 1e-6 * np.abs(values[np.isfinite(values)]).max(initial=0) + 1e-250:
                    message = f"Episodes last so long that values may be off by {bound:.3g}."
                    warnings.warn(message, ConvergenceWarning, stacklevel=2)
            else:
                values = solve_discounted(chain, "policy_iteration", 0, _MOST_BACKUPS, int).values
        values[..., self._is_terminal] = 0
        return values

    def simulate(
        self, policy: Any, n_episodes: int = 1, *, start: Any = None, max_steps: int | None = None,
        random_state: Any = None,
    ) -> Episodes:  # fmt: skip
        """Return episodes under a policy.

        Parameters
        ----------
        policy : array-like
            As for `evaluate`.
        n_episodes : int, default=1
        start : int or array-like of shape (n_states,), default=None
            In place of the process's own.
        max_steps : int, default=None
            Where episodes are cut off. None is the horizon, the environment's limit, or 1,000.
        random_state : int, RandomState or None, default=None

        Returns
        -------
        episodes : Episodes
        """
        (actions, chances), limit = (
            self._read_policy(policy),
            self._step_limit("max_steps", max_steps),
        )
        odds = Odds.of_rows(chances), Odds.of_rows(self._start_odds(start))
        conduct = Conduct(actions, *odds, limit, self.discount)
        n_episodes, seed = check_integer("n_episodes", n_episodes, 1), whole_seed(random_state)
        found = simulate(self._table, conduct, n_episodes, seed)
        if limit == self._horizon:
            lasts = found.next_states[found.lengths.cumsum() - 1]
            found.returns += self.discount**limit * self._final[lasts] * ~found.terminated
        return found

    def _read_policy(self, policy: Any) -> tuple[np.ndarray, np.ndarray]:
        return read_policy(as_array(policy, "policy"), self._process.rewards, self._horizon)

    def _start_odds(self, start: Any) -> np.ndarray:
        return self._start if start is None else read_start(start, self._is_terminal)

    def _step_limit(self, name: str, given: int | None) -> int:
        if given is None:
            return self._horizon or self._time_limit or MOST_STEPS
        return min(check_integer(name, given, 1), self._horizon or 2**62)

    @cached_property
    def _table(self) -> Table:
        if (own := self._listing) is None:
            return Table.of(self._process, self._is_terminal)
        starts = own.rows.searchsorted(np.arange(self._process.rewards.size + 1))
        return Table(
            self.n_actions, Odds.of(starts, own.chances), own.successors, own.rewards, own.ends
        )

    def __repr__(self) -> str:
        sizes = f"{self.n_states} states, {self.n_actions} actions, discount={self.discount}"
        return f"<MDP of {sizes}" + f", horizon={self._horizon}" * bool(self._horizon) + ">"

    def __getstate__(self) -> dict[str, Any]:
        rows, *others = self._process
        state = {name: value for name, value in vars(self).items() if name != "_table"}
        state["_process"] = tuple(rows) if isinstance(rows, Csr) else rows, *others
        return state | {
            "_listing": self._listing and tuple(self._listing),
            "_format_version": FORMAT_VERSION,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state := check_version(state))
        rows, rewards, *others = state["_process"]
        rows = make_csr(*rows) if isinstance(rows, tuple) else frozen(rows)
        self._process, self._start = Process(rows, frozen(rewards), *others), frozen(self._start)
        self._listing = state["_listing"] and _layouts.Listing(*state["_listing"])
