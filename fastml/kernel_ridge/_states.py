"""What a saved kernel ridge regression must hold."""

from .._core.inspection import State
from .._distance.kernels import check_form
from ._plans import FLAT


def _check(state: State) -> None:
    name = check_form(state.within("_form"), (*FLAT, "poly", "rbf", "laplacian", "sigmoid"))
    state.rows("_rows", "n")
    duals = state.doubles("_duals", "n", "n t")
    state.set_size("t", 1 if duals.ndim == 1 else duals.shape[1])
    state.require(
        state.doubles("_weights", "t d" if name in FLAT else "t n").size, "_weights", "not empty"
    )


CHECKS = {"KernelRidge": _check}
