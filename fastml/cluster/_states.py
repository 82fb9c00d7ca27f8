"""What saved clusterings must hold."""

from .._core.inspection import State


def _check(state: State) -> None:
    state.require(len(state.numbers("cluster_centers_", "k d")), "cluster_centers_", "not empty")


CHECKS = dict.fromkeys(["FuzzyCMeans", "KMeans", "MeanShift"], _check)
