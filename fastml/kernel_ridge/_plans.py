"""How a fitted kernel ridge regression answers, as stages."""

from typing import Any

from .._core.memory import frozen
from .._core.rows import Rows, make_csr
from .._core.staging import basic
from .._core.staging.plan import Ask, Plan, UnsupportedError, only
from .._distance.kernels import named_kernel
from .._distance.stages import kernel_values
from .._linalg.stages import linear

# The kernels whose predictions are linear in what X holds.
FLAT = "linear", "precomputed"


def training_rows(model: Any) -> Rows:
    """Return the rows that a model has kept."""
    return make_csr(*model._rows) if isinstance(model._rows, tuple) else frozen(model._rows)


def _plan(model: Any, ask: Ask) -> Plan:
    only(ask, "predict")
    if model._form["name"] == "callable":
        raise UnsupportedError("its kernel is a function")
    rows = training_rows(model)
    plan = Plan(
        rows.shape[1],
        (basic.checked(rows.shape[1]),),
        ask.result_type(rows),
        model._duals.ndim == 1,
    )
    if model._form["name"] not in FLAT:
        plan = plan.then(kernel_values(named_kernel(model._form), rows), always=8)
    return plan.then(linear(model._weights))


PLANS = {"KernelRidge": _plan}
