"""What a saved PCA or filter must hold."""

import numpy as np

from .._core.inspection import State


def _check(state: State) -> None:
    state.require(len(state.floats("components_", "k d")), "components_", "not empty")
    state.numbers("explained_variance_", "k")
    state.numbers("mean_", "d")
    state.numbers("noise_variance_", "")
    if state.get("_seen") is not None:
        seen = state.within("_seen", tuple, "4")
        seen.count(0, 1)
        arrays = seen.doubles(1, "d"), seen.doubles(2, "_ d" if seen.get(3, bool) else "d d")
        state.require(all(np.isfinite(own).all() for own in arrays), "_seen", "finite")


def _check_filter(state: State) -> None:
    state.array("support_", "d", types=(np.bool_,))


CHECKS = {"CorrelationFilter": _check_filter, "PCA": _check}
