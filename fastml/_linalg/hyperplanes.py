"""The plans and the saved state of models that are `coef_` and `intercept_`."""

from typing import Any

import numpy as np

from .._core.inspection import State
from .._core.sparse import is_sparse
from .._core.staging import basic
from .._core.staging.plan import Ask, Plan, finite, only, unless_shared
from .scoring import BEST, SCORES, SHARES
from .stages import linear

# From the log-odds of the second class to the scores of both.
AS_PAIR = [[0.0], [1.0]]


def _scores(model: Any, ask: Ask, wanted: int) -> Plan:
    coef = model.coef_
    weights = finite(np.atleast_2d(coef.toarray() if is_sparse(coef) else coef), "coef_")
    stage, width = linear(weights, model.intercept_, wanted), weights.shape[1]
    copied = (
        (coef.data, coef.indices) if is_sparse(coef) else unless_shared(coef, stage.model[0][2])
    )
    steps = basic.checked(width), stage
    return Plan(width, steps, ask.result_type(weights), sources=(*copied, model.intercept_))


def plan_regressor(model: Any, ask: Ask) -> Plan:
    """Plan a `LinearRegressor`."""
    only(ask, "predict")
    return _scores(model, ask, SCORES)._replace(is_flat=np.ndim(model.coef_) == 1)


def plan_classifier(model: Any, ask: Ask) -> Plan:
    """Plan a `LinearClassifier`."""
    only(ask, "predict", "decision_function")
    if ask.method == "decision_function":
        return _scores(model, ask, SCORES).flat_if_narrow()
    if len(model.classes_) != 2:
        return _scores(model, ask, BEST).labelled(model.classes_)
    plan = _scores(model, ask, SCORES)
    return plan.then(basic.mapped(plan.width, basic.ABOVE)).labelled(model.classes_)


def plan_logistic(model: Any, ask: Ask) -> Plan:
    """Plan a `LinearClassifier` whose scores are logarithms of odds."""
    if ask.method != "predict_proba":
        return plan_classifier(model, ask)
    if np.shape(model.coef_)[:-1] not in ((), (1,)):
        return _scores(model, ask, SHARES)
    return _scores(model, ask, SCORES).then(linear(AS_PAIR, wanted=SHARES))


def check_regressor(state: State) -> None:
    """Check a `LinearRegressor`."""
    coef = state.numbers("coef_", "d", "k d")
    state.numbers("intercept_", "", "1", "k" if coef.ndim == 2 else "1")


def check_classifier(state: State) -> None:
    """Check a `LinearClassifier`."""
    n_classes = state.classes(at_least=2)
    state.set_size("k", n_classes if n_classes > 2 else 1)
    state.numbers("coef_", "k d", may_be_sparse=True)
    state.numbers("intercept_", "", "1", "k")
