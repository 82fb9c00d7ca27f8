"""Watkins's update, and the three loops that feed it: compiled, from Python, and from a log."""

from typing import Any

import numpy as np

from .._core import simd
from .._core.chance import advance, below, fraction
from .._core.jit import inline, kernel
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
# The visits after which an automatic rate has begun to fall.
_FIRST_VISITS = 5.0


@inline
def _best(line: np.ndarray) -> float:
    best = line[0]
    for action in range(1, len(line)):
        best = simd.maximum(line[action], best)
    return best


@inline
def _learn(
    q: np.ndarray, visits: np.ndarray, mind: Any, reward: float, after: int, has_ended: bool
) -> None:
    """Update the value of the mind's state and action. Being cut off is no end."""
    place = simd.natural(mind["state"]), simd.natural(mind["action"])
    target = reward + simd.where(has_ended, 0.0, mind["discount"] * _best(q[simd.natural(after)]))
    rate = mind["rate"]
    if not rate:
        root = np.sqrt(_FIRST_VISITS / (_FIRST_VISITS + visits[place]))
        rate = root * np.sqrt(root)
    q[place] += rate * (target - q[place])
    visits[place] += 1
    mind["rate"] += mind["rate_slope"]
    mind["exploration"] += mind["exploration_slope"]
    mind["total"], mind["length"], mind["state"] = mind["total"] + reward, mind["length"] + 1, after


@inline
def _choose(q: np.ndarray, mind: Any) -> None:
    """Draw among the best actions or, to explore, among all that the state has."""
    line, first = q[simd.natural(mind["state"])], advance(mind["random"])
    bar = simd.where(fraction(first) < mind["exploration"], -1e308, _best(line))
    count, mind["random"] = 0, advance(first)
    for action in range(len(line)):
        count += line[action] >= bar
    rank, chosen = below(mind["random"], count), 0
    for action in range(len(line) - 1):
        rank -= line[action] >= bar
        chosen += rank >= 0
    mind["action"] = chosen


@kernel
def practise(
    world: Any, start: Odds, n_steps: int, q: np.ndarray, visits: np.ndarray, minds: np.ndarray,
    ended: np.ndarray,
) -> int:  # fmt: skip
    """Make steps, and return how many episodes have `ended`, or -1 after an impossible outcome."""
    mind, n_ended = minds[0], 0
    for _ in range(n_steps):
        if mind["length"] == 0:
            mind["random"] = advance(mind["random"])
            mind["state"], mind["total"] = draw(start, 0, fraction(mind["random"])), 0.0
        _choose(q, mind)
        mind["random"] = advance(mind["random"])
        after, reward, has_ended = outcome(
            world, mind["state"], mind["action"], fraction(mind["random"])
        )
        if not (0 <= after < len(q) and abs(reward) < 1e100):
            return -1
        _learn(q, visits, mind, reward, after, has_ended)
        if has_ended or mind["length"] == mind["max_length"]:
            ended[n_ended]["total"], ended[n_ended]["length"] = mind["total"], mind["length"]
            mind["length"], n_ended = 0, n_ended + 1
    return n_ended


@kernel
def begin(q: np.ndarray, minds: np.ndarray, state: int) -> int:
    """Start an episode, and return its first action."""
    minds[0]["state"], minds[0]["total"], minds[0]["length"] = state, 0.0, 0
    _choose(q, minds[0])
    return minds[0]["action"]


@kernel
def respond(
    q: np.ndarray, visits: np.ndarray, minds: np.ndarray, reward: float, after: int, has_ended: bool
) -> int:
    """Learn from the outcome of the last action, and return the next."""
    _learn(q, visits, minds[0], reward, after, has_ended)
    _choose(q, minds[0])
    return minds[0]["action"]


@kernel
def replay(
    q: np.ndarray, visits: np.ndarray, minds: np.ndarray, states: np.ndarray, actions: np.ndarray,
    rewards: np.ndarray, afters: np.ndarray, ends: np.ndarray,
) -> None:  # fmt: skip
    """Learn from logged steps, in their order."""
    for k in range(len(states)):
        minds[0]["state"], minds[0]["action"] = states[k], actions[k]
        _learn(q, visits, minds[0], rewards[k], afters[k], ends[k])
