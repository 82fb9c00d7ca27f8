"""The loops that let any learner act: one that is compiled, and the halves of one in Python.

A learner is a NamedTuple of tables, which registers its own `choose`, `learn` and `conclude`.
"""

from typing import Any

import numpy as np

from .._core.chance import advance, fraction
from .._core.jit import generic, inline, kernel
from ._worlds import Odds, draw, outcome

# Schedules move by their slope with each step. A rate of 0 follows the visits.
MIND = np.dtype(
    [
        (name, float)
        for name in ("discount", "exploration", "exploration_slope", "rate", "rate_slope", "total")
    ]
    + [(name, np.int64) for name in ("random", "state", "action", "length", "max_length")]
)
ENDED = np.dtype([("total", float), ("length", np.int64)])


@generic
def choose(learner: Any, mind: Any) -> None:
    """Set the mind's action, for its state."""
    raise NotImplementedError


@generic
def learn(learner: Any, mind: Any, reward: float, after: int, has_ended: bool) -> None:
    """Take in the outcome of the mind's state and action. Being cut off is no end."""
    raise NotImplementedError


@generic
def conclude(learner: Any, mind: Any, has_ended: bool) -> None:
    """Take in an episode that has ended or been cut off, in the mind's state."""


@inline
def experience(learner: Any, mind: Any, reward: float, after: int, has_ended: bool) -> None:
    """Learn from a step, and move on."""
    learn(learner, mind, reward, after, has_ended)
    mind["rate"] += mind["rate_slope"]
    mind["exploration"] += mind["exploration_slope"]
    mind["total"], mind["length"], mind["state"] = mind["total"] + reward, mind["length"] + 1, after


@kernel
def practise(
    world: Any, start: Odds, n_steps: int, learner: Any, minds: np.ndarray, ended: np.ndarray
) -> int:
    """Make steps, and return how many episodes have `ended`, or -1 after an impossible outcome."""
    mind, n_ended, n_states = minds[0], 0, len(start.totals)
    for _ in range(n_steps):
        if mind["length"] == 0:
            mind["random"] = advance(mind["random"])
            mind["state"], mind["total"] = draw(start, 0, fraction(mind["random"])), 0.0
        choose(learner, mind)
        mind["random"] = advance(mind["random"])
        after, reward, has_ended = outcome(
            world, mind["state"], mind["action"], fraction(mind["random"])
        )
        if not (0 <= after < n_states and abs(reward) < 1e100):
            return -1
        experience(learner, mind, reward, after, has_ended)
        if has_ended or mind["length"] == mind["max_length"]:
            conclude(learner, mind, has_ended)
            ended[n_ended]["total"], ended[n_ended]["length"] = mind["total"], mind["length"]
            mind["length"], n_ended = 0, n_ended + 1
    return n_ended


@kernel
def begin(learner: Any, minds: np.ndarray, state: int) -> int:
    """Start an episode, and return its first action."""
    minds[0]["state"], minds[0]["total"], minds[0]["length"] = state, 0.0, 0
    choose(learner, minds[0])
    return minds[0]["action"]


@kernel
def respond(
    learner: Any, minds: np.ndarray, reward: float, after: int, has_ended: bool, is_last: bool
) -> int:
    """Learn from the outcome of the last action, and return the next."""
    experience(learner, minds[0], reward, after, has_ended)
    if is_last:
        conclude(learner, minds[0], has_ended)
    choose(learner, minds[0])
    return minds[0]["action"]
