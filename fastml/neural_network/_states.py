"""What saved networks must hold."""

import numpy as np

from .._core.inspection import State
from ._network import ACTIVATIONS


def _check_optimiser(state: State) -> None:
    state.count("n_steps")
    state.numbers("slowing", "")
    state.within("patience", tuple, "2")
    if state.has("random"):
        state.generator("random")
    if state.has("order"):
        order = state.within("order", tuple, "2")
        order.require(len(order.indices(0, "_", order.count(1), (np.int64, np.int32))), 0, "rows")


def _check_layers(state: State) -> int:
    coefs, biases = (state.within(name, list, "layers") for name in ("coefs_", "intercepts_"))
    state.set_size("d", size := len(coefs.floats(0, "_ _")))
    for k in coefs.values:
        size = coefs.floats(k, f"{size} _").shape[1]
        biases.require(len(biases.floats(k, str(size))), k, "not empty")
    state.choice("activation", ACTIVATIONS)
    if state.has("_optimiser_state"):
        _check_optimiser(state.within("_optimiser_state"))
    return size


def _check_regressor(state: State) -> None:
    _check_layers(state)
    state.choice("out_activation_", ("identity", "exp"))


def _check_classifier(state: State) -> None:
    n_outputs, n_classes = _check_layers(state), state.classes()
    is_binary = state.choice("out_activation_", ("logistic", "softmax")) == "logistic"
    fits = n_classes == n_outputs or (is_binary and (n_outputs, n_classes) == (1, 2))
    state.require(fits, "classes_", "one for each output")


CHECKS = {"MLPClassifier": _check_classifier, "MLPRegressor": _check_regressor}
