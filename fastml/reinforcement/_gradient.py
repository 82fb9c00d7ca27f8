"""REINFORCE's learner (Williams, 1992): a softmax over preferences, moved after each episode.

A step's advantage is its discounted return less its state's baseline. It is measured against the
root mean square of that state's recent advantages, so that the rewards' unit does not matter.
"""

from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.chance import advance, fraction
from .._core.jit import inline
from ._agent import choose, conclude, learn
from ._watkins import best_of

STEP = np.dtype([("state", np.int64), ("action", np.int64), ("reward", float)])
# `n_pending` counts a state's visits in the episode under way.
CRITIC = np.dtype(
    [("baseline", float), ("square", float), ("n_seen", np.int64), ("n_pending", np.int64)]
)


class Actor(NamedTuple):
    """`chances` are the softmax of `preferences`. `trail` has the episode under way."""

    preferences: np.ndarray
    visits: np.ndarray
    chances: np.ndarray
    critics: np.ndarray
    trail: np.ndarray
    baseline_rate: float


@choose.register
def _choose_by_chance(learner: Actor, mind: Any) -> None:
    line, mind["random"] = learner.chances[simd.natural(mind["state"])], advance(mind["random"])
    rest, chosen = fraction(mind["random"]), 0
    for action in range(len(line)):
        # If rounding leaves some over, it goes to the last action that has any chance.
        chosen = simd.where((rest >= 0) & (line[action] > 0), action, chosen)
        rest -= line[action]
    mind["action"] = chosen


@learn.register
def _note_step(learner: Actor, mind: Any, reward: float, after: int, has_ended: bool) -> None:
    step, state = learner.trail[simd.natural(mind["length"])], simd.natural(mind["state"])
    step["state"], step["action"], step["reward"] = state, mind["action"], reward
    learner.visits[state, mind["action"]] += 1
    learner.critics[state]["n_pending"] += 1


@inline
def _softmax(line: np.ndarray, out: np.ndarray) -> None:
    best, total = best_of(line), 0.0
    for action in range(len(line)):
        out[action] = np.exp(line[action] - best)
        total += out[action]
    for action in range(len(line)):
        out[action] /= total


@conclude.register
def _climb(learner: Actor, mind: Any, has_ended: bool) -> None:
    total = 0.0 if has_ended else learner.critics[mind["state"]]["baseline"]
    for k in range(mind["length"] - 1, -1, -1):
        step = learner.trail[k]
        state, total = simd.natural(step["state"]), step["reward"] + mind["discount"] * total
        critic, line, chances = (
            learner.critics[state],
            learner.preferences[state],
            learner.chances[state],
        )
        advantage, critic["n_seen"] = total - critic["baseline"], critic["n_seen"] + 1
        share = simd.maximum(1 / critic["n_seen"], learner.baseline_rate)
        critic["baseline"] += share * advantage
        critic["square"] += share * (advantage * advantage - critic["square"])
        if critic["square"] > 0 and critic["n_seen"] > 1:
            push = mind["rate"] * advantage / np.sqrt(critic["square"])
            for action in range(len(line)):
                line[action] += push * ((action == step["action"]) - chances[action])
        # The whole episode's gradient is taken at the policy that made it.
        critic["n_pending"] -= 1
        if not critic["n_pending"]:
            _softmax(line, chances)
