"""What saved neighbour estimators must hold."""

import numpy as np

from .._core.inspection import State
from .._distance.names import effective_metric


def _check_rows(state: State) -> None:
    metric = state.within("_metric", tuple, "2")
    given = metric.get(0, str), metric.get(1, dict)
    state.require(effective_metric(*given) == given, "_metric", "a metric and its options")
    state.choice("_algorithm", ("kd_tree", "brute"))
    state.rows("_rows", "n")


def _check_classifier(state: State) -> None:
    _check_rows(state)
    counts = list(state.class_counts())
    state.require(state.get("_class_counts", list) == counts, "_class_counts", "those of classes_")
    state.indices("_codes", f"{len(counts)} n", np.array(counts)[:, None])
    is_listed = isinstance(state.get("classes_"), list)
    state.require(is_listed == (len(counts) != 1) and counts, "classes_", "one for each output")


def _check_regressor(state: State) -> None:
    _check_rows(state)
    state.require(state.floats("_values", "n", "n _").size, "_values", "not empty")


CHECKS = {
    "KNeighborsClassifier": _check_classifier,
    "KNeighborsRegressor": _check_regressor,
    "NearestNeighbors": _check_rows,
}
