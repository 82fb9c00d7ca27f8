"""How a fitted imputer answers, as stages. Nominal columns go through it as codes."""

from typing import Any

import numpy as np

from .._core.categories import is_missing
from .._core.staging import basic
from .._core.staging.lookup import NOWHERE, REFUSED, SAME, Outcome, Rule, is_number, looked_up
from .._core.staging.plan import Ask, Plan, UnsupportedError, only


def kept_columns(model: Any) -> np.ndarray:
    """Tell which columns the result has: those with something to fill in, or all."""
    return (model.statistics_ == model.statistics_) | model.keep_empty_features


def _plan(model: Any, ask: Ask) -> Plan:
    only(ask, "transform")
    fills, marker = model.statistics_, model.missing_values
    kept = np.flatnonzero(kept_columns(model)).tolist()
    keeps_type = model.strategy in ("most_frequent", "constant") and ask.dtype.kind != "f"
    if ask.is_live and (keeps_type or fills.dtype == object or len(kept) < len(fills)):
        raise UnsupportedError("its result has another type, or comes with a warning")
    if SAME in fills.tolist():
        raise UnsupportedError("it fills in infinity")
    if is_number(marker):
        marker = float(ask.result_type().type(marker))
    marks = [] if is_missing(marker) else [marker]
    levels = {
        j: list(dict.fromkeys([*(ask.levels[place] or ()), fills[j], *marks]))
        for place, j in enumerate(kept)
        if place in ask.levels
    }

    def held(j: int, value: Any) -> float:
        if j not in levels and not is_number(value):
            raise UnsupportedError(f"no later step takes {value!r} as a category of column {j}")
        return levels[j].index(value) if j in levels else value

    def rule(j: int, gap: Outcome, other: Outcome) -> Rule:
        missing = other if fills.dtype == object else (REFUSED, 0)
        return Rule(j, {held(j, own): gap for own in marks}, other, missing if marks else gap)

    rules = [rule(j, (place, held(j, fills[j])), (place, SAME)) for place, j in enumerate(kept)]
    for j in () if model._indicated is None else model._indicated.tolist():
        rules.append(rule(j, (len(rules), 1), (NOWHERE, 0)))
    filled = looked_up(rules, len(rules), "holds NaN, which is not missing_values")
    steps = basic.checked(len(fills), True), filled
    return Plan(len(fills), steps, ask.result_type(), levels=levels, sources=(fills,))


PLANS = {"SimpleImputer": _plan}
