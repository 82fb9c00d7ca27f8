"""What a saved mixture must hold."""

from .._core.inspection import State


def _check(state: State) -> None:
    state.require(len(state.floats("means_", "k d")), "means_", "not empty")
    state.numbers("weights_", "k")
    roots = state.numbers("precisions_cholesky_", "k d d", "d d", "k d", "k")
    state.numbers("covariances_", " ".join(map(str, roots.shape)))


CHECKS = {"GaussianMixture": _check}
