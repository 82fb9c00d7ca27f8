"""What a saved agent must hold."""

import numpy as np

from .._core.inspection import State


def _check_agent(state: State, scores: str = "q_") -> None:
    state.require(state.doubles(scores, "states actions").size, scores, "not empty")
    state.indices("visits_", "states actions", 2**62, (np.int64,))
    state.numbers("discount_", "")


def _check_planner(state: State) -> None:
    _check_agent(state)
    state.set_size("pairs", state.doubles("rewards_", "states actions").size)
    state.numbers("transitions_", "pairs states", may_be_sparse=True)


def _check_actor(state: State) -> None:
    _check_agent(state, "preferences_")
    state.doubles("baseline_", "states")


CHECKS = {"DynaQ": _check_planner, "QLearning": _check_agent, "Reinforce": _check_actor}
