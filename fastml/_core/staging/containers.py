"""Plans that are made of other plans: one after another, or side by side."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import basic
from .kinds import plan_of
from .lookup import SAME, Rule, looked_up
from .plan import FLOAT64, Ask, Branches, Levels, Plan, UnsupportedError, only


def chained(first: Plan, rest: Plan) -> Plan:
    """Return the plan that gives one's answer to the other."""
    if rest.read_text:
        raise UnsupportedError("only the first step of a pipeline can take texts")
    if first.width != rest.n_features:
        raise ValueError(
            f"A step gives {first.width} columns, but the next takes {rest.n_features}."
        )
    changes = {"result": rest.result, "is_flat": rest.is_flat}
    return first.then(*rest.steps, sources=first.sources + rest.sources, **changes)


def _merged_levels(width: int, parts: Sequence[tuple[list[int], Plan]]) -> Levels:
    levels: dict[int, Any] = dict.fromkeys(range(width))
    numeric = set()
    for columns, plan in parts:
        for k, j in enumerate(columns):
            if k not in plan.levels:
                numeric.add(j)
            elif (own := plan.levels[k]) is not None:
                levels[j] = list(dict.fromkeys([*(levels[j] or ()), *own]))
    if mixed := [j for j in numeric if levels[j] is not None]:
        raise UnsupportedError(f"column {mixed[0]} is read both as numbers and as categories")
    return {j: own for j, own in levels.items() if j not in numeric}


def _fed(plan: Plan, columns: list[int], width: int, levels: Levels) -> tuple[Any, ...]:
    """Return a plan's steps, for rows in which its columns have other places and codes."""
    recoded = {
        k: own for k, own in plan.levels.items() if own not in (None, levels.get(columns[k]))
    }
    if not recoded:
        is_whole = columns == list(range(width))
        return plan.steps if is_whole else (basic.picked(columns, width), *plan.steps)
    rules = [Rule.copying(j, k) for k, j in enumerate(columns)]
    for k, own in recoded.items():
        code_of = {value: code for code, value in enumerate(levels[columns[k]] or ())}
        known = {float(code_of[value]): (k, code) for code, value in enumerate(own or ())}
        rules[k] = Rule(columns[k], known, (k, len(known)), (k, SAME))
    return looked_up(rules, len(columns)), *plan.steps


def side_by_side(width: int, parts: Sequence[tuple[Any, Plan]]) -> Plan:
    """Return the plan in which each plan reads its columns of the rows, or all for None."""
    every = np.arange(width)
    parts = [((every if own is None else every[own]).tolist(), plan) for own, plan in parts]
    if not parts or any(plan.read_text for _, plan in parts):
        raise UnsupportedError("its parts must be at least one, and take no texts")
    if any(len(columns) != plan.n_features for columns, plan in parts):
        raise ValueError("A part of the model takes another number of columns than it is given.")
    levels = _merged_levels(width, parts)
    branches = Branches(tuple(_fed(plan, columns, width, levels) for columns, plan in parts))
    sources = tuple(source for _, plan in parts for source in plan.sources)
    kinds = {columns[k]: kind for columns, plan in parts for k, kind in plan.kinds.items()}
    return Plan(width, (branches,), levels=levels, kinds=kinds, sources=sources)


def unchanged(width: int, levels: Levels) -> Plan:
    """Return the plan that passes its rows on."""
    return Plan(width, (basic.checked(width, True, np.inf),), levels=levels)


def _named(name: str, model: Any, ask: Ask) -> Plan:
    try:
        return plan_of(model, ask)
    except UnsupportedError as error:
        raise UnsupportedError(f"step {name!r}, {error}") from None


def _as_passed(plan: Plan) -> Plan:
    """Return a step's plan, with only those digits that the next step is given."""
    return plan.then(*basic.rounded(plan.width, plan.result))


def plan_pipeline(model: Any, ask: Ask) -> Plan:
    """Plan from the last step back, since a step says which columns it takes as codes."""
    steps = [(name, own) for name, own in model.steps if not isinstance(own, str | None)]
    if not steps:
        raise UnsupportedError("it has no steps")
    asks, plans = [ask._replace(dtype=FLOAT64)], list[Plan]()
    for name, step in reversed(steps):
        plans.insert(0, _named(name, step, asks[0]))
        asks.insert(0, Ask("transform", levels=plans[0].levels))
    # And forwards again, wherever a step is given float32.
    for k, (name, step) in enumerate(steps):
        if (dtype := plans[k - 1].result if k else ask.dtype) == np.float32:
            plans[k] = _named(name, step, asks[k + 1]._replace(dtype=dtype))
    return functools.reduce(lambda first, rest: chained(_as_passed(first), rest), plans)


def plan_identity(model: Any, ask: Ask) -> Plan:
    """Plan what a ColumnTransformer makes of "passthrough"."""
    only(ask, "transform")
    if model.func is not None:
        raise UnsupportedError("it calls a function")
    return unchanged(model.n_features_in_, ask.levels)._replace(result=ask.result_type())


def _places(columns: Any, names: list[str], width: int) -> np.ndarray:
    """Return the numbers of the columns that a ColumnTransformer's selector stands for."""
    if isinstance(columns, slice) and str in (type(columns.start), type(columns.stop)):
        stop = None if columns.stop is None else names.index(columns.stop) + 1
        columns = slice(None if columns.start is None else names.index(columns.start), stop)
    elif not isinstance(columns, slice):
        listed = np.array(columns, object, ndmin=1).tolist()
        columns = [names.index(own) if isinstance(own, str) else own for own in listed]
    return np.arange(width)[columns]


def plan_columns(model: Any, ask: Ask) -> Plan:
    """Plan a ColumnTransformer from its public attributes."""
    only(ask, "transform")
    if "transformers_" not in vars(model):
        raise ValueError("This ColumnTransformer is not fitted yet. Call 'fit' first.")
    width, names, parts = model.n_features_in_, list(vars(model).get("feature_names_in_", ())), []
    for name, step, columns in model.transformers_:
        if (own := model.output_indices_[name]).stop > own.start:
            wanted = {j - own.start: v for j, v in ask.levels.items() if own.start <= j < own.stop}
            plan = _as_passed(_named(name, step, Ask("transform", ask.dtype, wanted)))
            if (weight := (model.transformer_weights or {}).get(name)) is not None:
                plan = plan.then(basic.pooled(plan.width, weight, 1))
            parts.append((_places(columns, names, width), plan))
    whole = side_by_side(width, parts)
    return whole._replace(result=np.result_type(np.float32, *(own.result for _, own in parts)))
