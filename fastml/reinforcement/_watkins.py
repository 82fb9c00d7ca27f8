"""Watkins's update of action values, and acting nearly greedily on such values."""

from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.chance import advance, below, fraction
from .._core.jit import inline, kernel
from ._agent import choose, experience, learn

# The visits after which an automatic rate has begun to fall.
_FIRST_VISITS = 5.0


class Values(NamedTuple):
    """The learner of Q-learning."""

    q: np.ndarray
    visits: np.ndarray


@inline
def best_of(line: np.ndarray) -> float:
    """Return the greatest of a state's values."""
    best = line[0]
    for action in range(1, len(line)):
        best = simd.maximum(line[action], best)
    return best


@learn.register
def _learn_value(learner: Values, mind: Any, reward: float, after: int, has_ended: bool) -> None:
    (q, visits), place = learner, (simd.natural(mind["state"]), simd.natural(mind["action"]))
    later = mind["discount"] * best_of(q[simd.natural(after)])
    target, rate = reward + simd.where(has_ended, 0.0, later), mind["rate"]
    if not rate:
        root = np.sqrt(_FIRST_VISITS / (_FIRST_VISITS + visits[place]))
        rate = root * np.sqrt(root)
    q[place] += rate * (target - q[place])
    visits[place] += 1


@choose.register
def _choose_greedily(learner: Values, mind: Any) -> None:
    """Draw among the best actions or, to explore, among all that the state has."""
    line, first = learner.q[simd.natural(mind["state"])], advance(mind["random"])
    bar = simd.where(fraction(first) < mind["exploration"], -1e308, best_of(line))
    count, mind["random"] = 0, advance(first)
    for action in range(len(line)):
        count += line[action] >= bar
    rank, chosen = below(mind["random"], count), 0
    for action in range(len(line) - 1):
        rank -= line[action] >= bar
        chosen += rank >= 0
    mind["action"] = chosen


@kernel
def replay(
    learner: Values, minds: np.ndarray, states: np.ndarray, actions: np.ndarray,
    rewards: np.ndarray, afters: np.ndarray, ends: np.ndarray,
) -> None:  # fmt: skip
    """Learn from logged steps, in their order."""
    for k in range(len(states)):
        minds[0]["state"], minds[0]["action"] = states[k], actions[k]
        experience(learner, minds[0], rewards[k], afters[k], ends[k])
