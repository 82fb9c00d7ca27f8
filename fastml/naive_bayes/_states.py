"""What saved naive Bayes classifiers must hold."""

import numpy as np

from .._core.inspection import State


def _check_classes(state: State, prior: str = "class_log_prior_") -> None:
    state.classes()
    state.numbers("class_count_", "c")
    state.numbers(prior, "c")


def _check_normals(state: State, width: str) -> None:
    state.floats("theta_", f"c {width}")
    state.floats("var_", f"c {width}")
    spread = state.within("_spread", tuple, "3")
    spread.doubles(0, f"c {width}", "c 1")
    spread.doubles(1, f"c {width}")
    spread.doubles(2, f"c {width}")


def _check_gaussian(state: State) -> None:
    _check_classes(state, "class_prior_")
    _check_normals(state, "d")


def _check_counting(state: State) -> None:
    _check_classes(state)
    state.numbers("feature_count_", "c d")
    state.floats("feature_log_prob_", "c d")


def _check_nominal(state: State) -> None:
    _check_classes(state)
    logs, counts = (state.within(n, list, "d") for n in ("feature_log_prob_", "category_count_"))
    for j, size in enumerate(state.indices("n_categories_", "d", 2**31).tolist()):
        logs.floats(j, f"c {size}")
        counts.numbers(j, f"c {size}")
    state.categories("categories_", state.sizes["d"])


def _check_mixed(state: State) -> None:
    _check_nominal(state)
    is_nominal = state.array("is_categorical_", "d", types=(np.bool_,))
    _check_normals(state, str(np.count_nonzero(~is_nominal)))


CHECKS = {
    "BernoulliNB": _check_counting,
    "CategoricalNB": _check_nominal,
    "GaussianNB": _check_gaussian,
    "MixedNB": _check_mixed,
    "MultinomialNB": _check_counting,
}
