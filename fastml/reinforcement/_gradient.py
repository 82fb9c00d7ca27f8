"""REINFORCE's learner (Williams, 1992): a softmax over preferences, moved after each episode.

A step's advantage is its discounted return less its state's baseline. It is measured against the
root mean square of that state's recent advantages, so that the rewards' unit does not matter.
A logarithmic barrier keeps chances from vanishing early (Agarwal and others, 2021).
"""

from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.chance import advance, fraction
from .._core.jit import inline
from ._agent import choose, conclude, learn
from ._watkins import best_of

STEP = np.dtype([("state", np.int64), ("action", np.int64), ("reward", float)])
# `n_pending` counts a state's visits in the episode under way, after which `baseline` is `mean`.
CRITIC = np.dtype(
    [(name, float) for name in ("baseline", "mean", "square")]
    + [(name, np.int64) for name in ("n_seen", "n_pending")]
)


class Actor(NamedTuple):
    """`chances` are the softmax of `preferences`. `trail` has the episode under way."""

    preferences: np.ndarray
    visits: np.ndarray
    chances: np.ndarray
    even_chances: np.ndarray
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
    pull = mind["rate"] * mind["exploration"]
    for k in range(mind["length"] - 1, -1, -1):
        step = learner.trail[k]
        state, total = simd.natural(step["state"]), step["reward"] + mind["discount"] * total
        critic, line = learner.critics[state], learner.preferences[state]
        chances = learner.chances[state]
        advantage, critic["n_seen"] = total - critic["baseline"], critic["n_seen"] + 1
        share = simd.maximum(1 / critic["n_seen"], learner.baseline_rate)
        critic["mean"] += share * (total - critic["mean"])
        critic["square"] += share * (advantage * advantage - critic["square"])
        if critic["square"] > 0 and critic["n_seen"] > 1:
            push = mind["rate"] * advantage / np.sqrt(critic["square"])
            for action in range(len(line)):
                line[action] += push * ((action == step["action"]) - chances[action])
                line[action] += pull * (learner.even_chances[state] - chances[action])
        # The whole episode's gradient is taken at the policy and the baseline that it began with.
        critic["n_pending"] -= 1
        if not critic["n_pending"]:
            critic["baseline"] = critic["mean"]
            _softmax(line, chances)
