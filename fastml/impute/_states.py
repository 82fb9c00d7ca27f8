"""What a saved imputer must hold."""

import numpy as np

from .._core.inspection import State


def _check(state: State) -> None:
    fills = state.array("statistics_", "d", types=(np.float64, np.float32, object))
    hash(tuple(fills.tolist()))
    if state.get("_indicated") is not None:
        state.indices("_indicated", "_", len(fills))


CHECKS = {"SimpleImputer": _check}
