"""How the fitted scalers and encoders answer, as stages."""

from typing import Any

import numpy as np

from .._core.categories import is_missing
from .._core.staging import basic
from .._core.staging.lookup import REFUSED, Outcome, Rule, keys_of, looked_up
from .._core.staging.plan import Ask, Plan, UnsupportedError, only
from .._linalg.rescaling import new_terms
from .._linalg.stages import rescaling
from ._codes import one_hot_places, ordinal_codes, table_places
from ._lines import converted_steps, range_ends, range_line, standard_line


def _scaled(model: Any, ask: Ask, width: int, line: tuple[Any, ...], *sources: Any) -> Plan:
    only(ask, "transform")
    plan = Plan(width, (basic.checked(width, True),), ask.result_type(), sources=sources)
    if (steps := converted_steps(model, plan.result)) is None:
        return plan.then(rescaling(new_terms(width, *line), width))
    for step in steps:
        plan = plan.then(basic.computed(*step), *basic.rounded(width, plan.result))
    return plan


def _plan_standard(model: Any, ask: Ask) -> Plan:
    width = model.n_features_in_ if model.mean_ is None else len(model.mean_)
    return _scaled(model, ask, width, standard_line(model), model.mean_, model.scale_)


def _plan_range(model: Any, ask: Ask) -> Plan:
    sources = model.scale_, model.min_, model.feature_range
    plan = _scaled(model, ask, len(model.scale_), range_line(model), *sources)
    return (
        plan.then(basic.mapped(plan.width, basic.CLIP, *range_ends(model))) if model.clip else plan
    )


class _Coding:
    """The rules of an encoder's columns, and the levels of those that hold codes."""

    def __init__(self, model: Any, ask: Ask) -> None:
        only(ask, "transform")
        if ask.is_live and getattr(model, "sparse_output", False):
            raise UnsupportedError("its result is sparse")
        self.rules: list[Rule] = []
        self.levels: dict[int, list[Any] | None] = {}
        self._dtype = np.dtype(model.dtype)

    def add(self, j: int, categories: np.ndarray, outcomes: list[Outcome], refuses: bool) -> None:
        listed = categories.tolist()
        gaps = [k for k in range(max(len(listed) - 2, 0), len(listed)) if is_missing(listed[k])]
        if categories.dtype.kind in "Mm" or len(gaps) > 1:
            raise UnsupportedError(f"the categories of column {j} are times, or both None and NaN")
        places = [k for k in range(len(listed)) if k not in gaps]
        keys, is_coded = keys_of(present := [listed[k] for k in places])
        other = (REFUSED, 0) if refuses else outcomes[-1]
        known = {key: outcomes[k] for key, k in zip(keys, places, strict=True)}
        self.rules.append(Rule(j, known, other, outcomes[gaps[0]] if gaps else other))
        self.levels |= {j: present} if is_coded else {}

    def plan(self, first: list[Any], width: int, *sources: Any) -> Plan:
        steps = *first, looked_up(self.rules, width)
        return Plan(len(self.rules), steps, self._dtype, levels=self.levels, sources=sources)


def _encoded(coding: _Coding, model: Any, width: int) -> Plan:
    first = basic.checked(len(model.categories_), True, basic.FINITE)
    sources = model.categories_, *model.categories_, vars(model).get("drop_idx_")
    return coding.plan([first], width, *sources)


def _ones(places: np.ndarray) -> list[Outcome]:
    return [(place, 1) for place in places.tolist()]


def _plan_one_hot(model: Any, ask: Ask) -> Plan:
    coding, width = _Coding(model, ask), 0
    warns = ask.is_live and (model.handle_unknown == "warn" or model.drop is not None)
    for j, categories in enumerate(model.categories_):
        places, width = one_hot_places(model, j, width)
        coding.add(j, categories, _ones(places), warns or model.handle_unknown == "error")
    return _encoded(coding, model, width)


def _plan_ordinal(model: Any, ask: Ask) -> Plan:
    coding = _Coding(model, ask)
    for j, categories in enumerate(model.categories_):
        outcomes = [(j, code) for code in ordinal_codes(model, j).tolist()]
        coding.add(j, categories, outcomes, model.handle_unknown == "error")
    return _encoded(coding, model, len(model.categories_))


def _plan_table(model: Any, ask: Ask) -> Plan:
    coding, categories, width = _Coding(model, ask), model.categories_, 0
    n_features = len(categories) + len(model.mean_)
    numbers = zip(model.mean_, model.scale_, strict=True)
    shifts, scales, fills = np.tile([[0.0], [1.0], [np.nan]], n_features)
    for j in range(n_features):
        if j in categories:
            places, width = table_places(model, j, width)
            coding.add(j, categories[j], _ones(places), False)
            continue
        (shifts[j], scales[j]), fills[j] = next(numbers), 0
        coding.rules.append(Rule.copying(j, width))
        coding.levels |= {j: None} if scales[j] == np.inf else {}
        width += 1
    terms = new_terms(n_features, shifts, scales, fill=fills)
    first = [basic.checked(n_features, True), rescaling(terms, n_features)]
    sources = categories, *categories.values(), model.infrequent_categories_
    return coding.plan(first, width, *sources, model.mean_, model.scale_)


PLANS = {
    "MinMaxScaler": _plan_range,
    "OneHotEncoder": _plan_one_hot,
    "OrdinalEncoder": _plan_ordinal,
    "StandardScaler": _plan_standard,
    "TableEncoder": _plan_table,
}
