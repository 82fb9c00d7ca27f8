"""What a saved agent must hold."""

import numpy as np

from .._core.inspection import State


def _check(state: State) -> None:
    state.require(state.doubles("q_", "states actions").size, "q_", "not empty")
    state.indices("visits_", "states actions", 2**62, (np.int64,))
    state.numbers("discount_", "")


CHECKS = {"QLearning": _check}
