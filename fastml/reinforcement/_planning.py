"""Dyna's learner: it counts what each action has led to, and backs values up on those counts.

A backup takes the expectation over all outcomes seen, so it needs no step size, and the values
tend to the optimum of the counted model (Sutton, 1990). Pair `s * n_actions + a` is action a in
state s.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .._core import simd
from .._core.chance import advance, below
from .._core.jit import inline
from ._agent import choose, learn
from ._watkins import Values, best_of

# The outcomes of a pair are a linked list. Place 0 is unused, and so ends every list.
_OUTCOME = np.dtype(
    [(name, np.int64) for name in ("pair", "after", "next")] + [("count", np.float64)]
)
_TALLY = np.dtype([(name, np.int64) for name in ("n_tried", "n_outcomes", "longest")])


class Planner(NamedTuple):
    """`best` has each state's greatest value. `rewards` and `firsts` are by pair."""

    q: np.ndarray
    visits: np.ndarray
    best: np.ndarray
    rewards: np.ndarray
    firsts: np.ndarray
    tried: np.ndarray
    outcomes: np.ndarray
    tallies: np.ndarray
    n_backups: int

    @staticmethod
    def of(q: np.ndarray, visits: np.ndarray, n_backups: int) -> "Planner":
        """Return a planner that has seen nothing."""
        by_pair = np.zeros(q.size), np.zeros(q.size, np.int64), np.zeros((q.size, 2), np.int64)
        lists = np.zeros(1, _OUTCOME), np.zeros(1, _TALLY)
        return Planner(q, visits, q.max(axis=1), *by_pair, *lists, n_backups)

    def with_room(self, n_steps: int) -> "Planner":
        """Return the planner with room for a new outcome at each of so many steps."""
        if (size := int(self.tallies["n_outcomes"][0]) + 1 + n_steps) <= len(self.outcomes):
            return self
        outcomes = np.zeros(2 * size, _OUTCOME)
        outcomes[: len(self.outcomes)] = self.outcomes
        return self._replace(outcomes=outcomes)

    def step_cost(self) -> float:
        """Return rough nanoseconds for a step and its backups."""
        return (self.n_backups + 1) * (10 + self.q.shape[1] + 5 * int(self.tallies["longest"][0]))

    def model(self) -> tuple[csr_array, np.ndarray]:
        """Return the shares of the next states, and the mean rewards."""
        seen = self.outcomes[1 : self.tallies["n_outcomes"][0] + 1]
        shares = seen["count"] / self.visits.ravel()[seen["pair"]]
        P = csr_array((shares, (seen["pair"], seen["after"])), (self.q.size, len(self.q)))
        means = self.rewards.reshape(self.q.shape) / np.maximum(self.visits, 1)
        return P, np.where(self.q == -np.inf, -np.inf, means)


@inline
def _count_outcome(learner: Planner, pair: int, after: int) -> None:
    outcomes, tally, place, length = learner.outcomes, learner.tallies[0], learner.firsts[pair], 1
    while place and outcomes[place]["after"] != after:
        place, length = outcomes[place]["next"], length + 1
    if not place:
        place = tally["n_outcomes"] = tally["n_outcomes"] + 1
        new, tally["longest"] = outcomes[place], simd.maximum(tally["longest"], length)
        new["pair"], new["after"], new["next"] = pair, after, learner.firsts[pair]
        learner.firsts[pair] = place
    outcomes[place]["count"] += 1


@inline
def _back_up(learner: Planner, state: int, action: int, discount: float) -> None:
    pair, line = simd.natural(state * learner.q.shape[1] + action), learner.q[state]
    later, place = 0.0, learner.firsts[pair]
    while place:
        own = learner.outcomes[simd.natural(place)]
        later, place = later + own["count"] * learner.best[simd.natural(own["after"])], own["next"]
    line[action] = (learner.rewards[pair] + discount * later) / learner.visits[state, action]
    learner.best[state] = best_of(line)


@learn.register
def _learn_and_plan(
    learner: Planner, mind: Any, reward: float, after: int, has_ended: bool
) -> None:
    state, action, tally, tried = mind["state"], mind["action"], learner.tallies[0], learner.tried
    if not learner.visits[state, action]:
        tried[tally["n_tried"], 0], tried[tally["n_tried"], 1] = state, action
        tally["n_tried"] += 1
    pair = state * learner.q.shape[1] + action
    learner.visits[state, action] += 1
    learner.rewards[pair] += reward
    if not has_ended:
        _count_outcome(learner, pair, after)
    _back_up(learner, state, action, mind["discount"])
    for _ in range(learner.n_backups):
        mind["random"] = advance(mind["random"])
        k = below(mind["random"], tally["n_tried"])
        _back_up(learner, simd.natural(tried[k, 0]), simd.natural(tried[k, 1]), mind["discount"])


@choose.register
def _choose_by_plan(learner: Planner, mind: Any) -> None:
    choose(Values(learner.q, learner.visits), mind)
