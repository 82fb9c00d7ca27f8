"""Episodes under a policy."""

from typing import NamedTuple

import numpy as np

from .._core.chance import advance, fraction
from .._core.jit import kernel
from .._core.memory import require_memory
from .._core.threads import checkpoint
from ._results import Episodes
from ._worlds import Odds, Table, draw, outcome

_LOG = np.dtype(
    [("states", np.int64), ("actions", np.int64), ("rewards", float), ("next_states", np.int64)]
)
_EPISODE = np.dtype([("lengths", np.int64), ("returns", float), ("terminated", bool)], align=True)
_PLACE = np.dtype(
    [(name, np.int64) for name in ("episode", "state", "random")] + [("weight", float)]
)
_LONGEST_CALL = 2**20


class Conduct(NamedTuple):
    """`actions` has a row for each step, or one for all. If it is empty, `odds` are drawn from."""

    actions: np.ndarray
    odds: Odds
    start: Odds
    max_steps: int
    discount: float


@kernel
def _play(
    world: Table, conduct: Conduct, places: np.ndarray, episodes: np.ndarray, log: np.ndarray
) -> int:
    """Go on until the episodes are over or the log is full, and return the steps made."""
    place, actions = places[0], conduct.actions
    for number in range(len(log)):
        own, step = episodes[place["episode"]], log[number]
        first = advance(place["random"])
        second = advance(first)
        place["random"] = advance(second)
        if own["lengths"] == 0:
            place["state"], place["weight"] = draw(conduct.start, 0, fraction(first)), 1.0
        state = step["states"] = place["state"]
        if len(actions):
            step["actions"] = actions[own["lengths"] if len(actions) > 1 else 0, state]
        else:
            step["actions"] = draw(conduct.odds, state, fraction(second)) - state * world.n_actions
        after, reward, has_ended = outcome(world, state, step["actions"], fraction(place["random"]))
        step["rewards"], step["next_states"], place["state"] = reward, after, after
        own["lengths"], own["terminated"] = own["lengths"] + 1, has_ended
        own["returns"] += place["weight"] * reward
        place["weight"] *= conduct.discount
        place["episode"] += has_ended or own["lengths"] == conduct.max_steps
        if place["episode"] == len(episodes):
            return number + 1
    return len(log)


def simulate(world: Table, conduct: Conduct, n_episodes: int, seed: int) -> Episodes:
    """Return so many episodes."""
    advice = "Lower n_episodes or max_steps."
    require_memory(100 * n_episodes, "The episodes", advice)
    episodes, places = np.zeros(n_episodes, _EPISODE), np.zeros(1, _PLACE)
    logs: list[np.ndarray] = []
    places["random"], size = seed, min(n_episodes * conduct.max_steps, _LONGEST_CALL)
    while places["episode"][0] < n_episodes:
        checkpoint()
        require_memory(3 * _LOG.itemsize * size * len(logs), "The steps", advice)
        log = np.empty(size, _LOG)
        logs.append(log[: _play(world, conduct, places, episodes, log)])
    steps = {name: np.concatenate([log[name] for log in logs]) for name in _LOG.names or ()}
    return Episodes(**steps, **{name: episodes[name].copy() for name in _EPISODE.names or ()})
