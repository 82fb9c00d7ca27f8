"""What saved support vector machines must hold."""

import math

import numpy as np

from .._core.inspection import State
from .._distance.kernels import check_form
from .._linalg.hyperplanes import check_classifier, check_regressor


def _check_machines(state: State, n_groups: int) -> None:
    form, shape = state.within("_form"), state.within("shape_fit_", tuple, "2")
    name = check_form(form, ("linear", "poly", "rbf", "sigmoid", "precomputed"))
    form.require(math.isfinite(form.get("tol", float)), "tol", "finite")
    state.set_size("d", width := shape.count(1, 1, 2**31 - 1))
    stop = width if name == "precomputed" else shape.count(0)
    n_vectors = len(state.indices("_support", "vectors", stop, (np.int32,)))
    counts = state.indices("_counts", str(n_groups), n_vectors + 1, (np.int32,))
    state.require(counts.sum() == n_vectors, "_counts", "those of the support vectors")
    state.doubles("_duals", f"{max(n_groups - 1, 1)} vectors")
    state.doubles("_intercepts", machines := str(max(math.comb(n_groups, 2), 1)))
    if name == "precomputed":
        state.floats("_vectors", "0 0")
    else:
        state.rows("_vectors", "vectors")
    if name == "linear":
        state.doubles("_weights", f"{machines} d")


CHECKS = {
    "LinearSVC": check_classifier,
    "LinearSVR": check_regressor,
    "SVC": lambda state: _check_machines(state, state.classes(at_least=2)),
    "SVR": lambda state: _check_machines(state, 1),
}
