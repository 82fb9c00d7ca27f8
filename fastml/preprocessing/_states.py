"""What saved scalers and encoders must hold."""

import numpy as np

from .._core.inspection import State
from ._codes import count_present


def _check_standard(state: State) -> None:
    state.count("n_features_in_", 1)
    for name in ("mean_", "var_", "scale_"):
        if state.get(name) is not None:
            state.numbers(name, "d")
    state.numbers("n_samples_seen_", "", "d")
    state.has("_is_converted")


def _check_range(state: State) -> None:
    for name in ("scale_", "min_", "data_min_", "data_max_"):
        state.floats(name, "d")
    state.doubles("_fitted_line", "5 d")
    state.count("n_samples_seen_")
    state.has("_is_converted")


def _check_encoder(state: State) -> None:
    categories, rare = (state.within(name, list, "d") for name in ("categories_", "_rare"))
    for j in categories.values:
        categories.require(len(own := categories.array(j, "_")), j, "not empty")
        hash(tuple(own.tolist()))
        stop = count_present(own) if state.owner == "OrdinalEncoder" else len(own)
        rare.require((np.diff(rare.indices(j, "_", stop)) > 0).all(), j, "in order")


def _check_one_hot(state: State) -> None:
    _check_encoder(state)
    if state.get("drop_idx_") is not None:
        dropped = State("drop_idx_", dict(enumerate(state.array("drop_idx_", "d").tolist())))
        for j, own in enumerate(state.get("categories_")):
            if dropped.has(j):
                dropped.count(j, 0, len(own) - 1)


def _check_table(state: State) -> None:
    n_numbers = len(state.doubles("mean_", "numbers"))
    state.doubles("scale_", "numbers")
    state.set_size("d", width := n_numbers + len(state.get("categories_", dict)))
    frequent, rare = (state.categories(n, width) for n in ("categories_", "infrequent_categories_"))
    state.require(frequent.keys() == rare.keys(), "infrequent_categories_", "of the same columns")


CHECKS = {
    "MinMaxScaler": _check_range,
    "OneHotEncoder": _check_one_hot,
    "OrdinalEncoder": _check_encoder,
    "StandardScaler": _check_standard,
    "TableEncoder": _check_table,
}
