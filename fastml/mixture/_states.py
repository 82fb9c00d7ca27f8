"""What a saved mixture must hold."""

from .._core.inspection import State


def _check(state: State) -> None:
    state.require(len(state.floats("means_", "k d")), "means_", "not empty")
    state.numbers("weights_", "k")
    roots = state.numbers("precisions_cholesky_", "k d d", "d d", "k d", "k")
    state.numbers("covariances_", " ".join(map(str, roots.shape)))


def _check_bayesian(state: State) -> None:
    _check(state)
    if isinstance(state.get("weight_concentration_"), tuple):
        parts = state.within("weight_concentration_", tuple, "2")
        parts.numbers(0, "k")
        parts.numbers(1, "k")
    else:
        state.numbers("weight_concentration_", "k")
    state.numbers("mean_precision_", "k")
    state.numbers("degrees_of_freedom_", "", "k")


def _check_categorical(state: State) -> None:
    state.require(len(state.numbers("weights_", "k")), "weights_", "not empty")
    categories, chances = (
        state.within(name, list, "d") for name in ("categories_", "probabilities_")
    )
    for j in categories.values:
        chances.numbers(j, f"k {len(categories.labels(j))}")


CHECKS = {
    "BayesianGaussianMixture": _check_bayesian,
    "CategoricalMixture": _check_categorical,
    "GaussianMixture": _check,
}
