"""How the fitted ensembles answer, as stages."""

from typing import Any

import numpy as np

from .._core.parameters import check_choice
from .._core.staging import basic
from .._core.staging.containers import chained, side_by_side, unchanged
from .._core.staging.kinds import plan_of
from .._core.staging.lookup import NOWHERE, Rule, looked_up
from .._core.staging.plan import NO_LEVELS, Ask, Plan, UnsupportedError, only
from .._linalg.hyperplanes import AS_PAIR
from .._linalg.scoring import SHARES
from .._linalg.stages import linear
from .._trees import grove as groves
from .._trees.stages import plan_answer, plan_sums
from .._trees.tree import TREE_EDITS
from . import _members as members
from ._reweighing import medians


def _member(member: Any, ask: Ask, method: str) -> Plan:
    plan = plan_of(member, ask._replace(method=method, levels=NO_LEVELS))
    return plan._replace(sources=(member, *plan.sources))


def _places(choice: Plan, classes: Any) -> list[int]:
    """Return where each class that a member has seen is among `classes`."""
    if not isinstance(classes, np.ndarray) or not isinstance(choice.result, np.ndarray):
        raise UnsupportedError("it has several outputs of classes")
    return np.searchsorted(classes, choice.result).tolist()


def _outcomes(choice: Plan, outcomes: list[tuple[int, float]], width: int) -> Plan:
    rule = Rule(0, dict(enumerate(outcomes)), (NOWHERE, 0), (NOWHERE, 0))  # type: ignore[arg-type]
    return choice.then(looked_up([rule], width))


def _vote(member: Any, ask: Ask, classes: Any, weight: float = 1) -> Plan:
    choice = _member(member, ask, "predict")
    return _outcomes(choice, [(place, weight) for place in _places(choice, classes)], len(classes))


def _value(member: Any, ask: Ask) -> Plan:
    """Plan a member's `predict`, as numbers even if they are labels."""
    plan = _member(member, ask, "predict")
    if not isinstance(plan.result, np.ndarray):
        return plan
    return _outcomes(plan, [(0, float(label)) for label in plan.result], 1)


def _shares(member: Any, ask: Ask, classes: Any) -> Plan:
    plan = _member(member, ask, "predict_proba")
    places = _places(_member(member, ask, "predict"), classes)
    if len(places) == len(classes):
        return plan
    return plan.then(looked_up(map(Rule.copying, range(plan.width), places), len(classes)))


def _decisions(member: Any, ask: Ask, classes: Any) -> Plan:
    if len(_places(_member(member, ask, "predict"), classes)) < len(classes):
        raise UnsupportedError("a member that gives decision values has not seen every class")
    return _member(member, ask, "decision_function")


def _together(model: Any, plans: list[Plan], features: Any = None) -> Plan:
    parts = list(zip(features or [None] * len(plans), plans, strict=True))
    plan = side_by_side(vars(model).get("n_features_in_", plans[0].n_features), parts)
    return plan._replace(sources=(model.estimators_, *plan.sources))


def _answer(model: Any, member: Any, ask: Ask, weight: float) -> Plan:
    if (classes := members.member_classes(model)) is None:
        return _value(member, ask)
    if ask.method == "decision_function" and not members.takes_votes(model):
        return _decisions(member, ask, classes)
    try:
        if not members.takes_votes(model):
            return _shares(member, ask, classes)
    except UnsupportedError:
        if hasattr(member, "predict_proba"):
            raise
    return _vote(member, ask, classes, weight)


def _answers(model: Any, ask: Ask, divisor: float = 1) -> Plan:
    """Plan what `Committee._answers` gives, over `divisor`."""
    trees, count = members.joined(model), len(model.estimators_)
    if trees is None:
        pairs = zip(model.estimators_, members.member_weights(model), strict=True)
        each = [_answer(model, member, ask, weight) for member, weight in pairs]
        plan = _together(model, each, members.member_features(model))
    else:
        plan, count = plan_sums(model, trees.grove, np.zeros(trees.n_columns)), 1
    if not members.keeps_apart(model) and (count, divisor) != (1, 1):
        plan = plan.then(basic.pooled(plan.width, np.ones(count), divisor))
    features, weights = map(vars(model).get, ("estimators_features_", "estimator_weights_"))
    sources = TREE_EDITS, model.estimators_, weights, features, *(features or ())
    return plan._replace(sources=plan.sources + sources)


def _plan_average(model: Any, ask: Ask) -> Plan:
    means = _answers(model, ask, len(model.estimators_))
    if (
        ask.method == "decision_function"
        and "classes_" in vars(model)
        and not members.joined(model)
    ):
        return means.flat_if_narrow()
    return plan_answer(model, ask, means)


def _plan_boosted_votes(model: Any, ask: Ask) -> Plan:
    only(ask, "predict", "predict_proba", "decision_function")
    votes = _answers(model, ask)
    k, total = votes.width, members.member_weights(model).sum()
    if ask.method == "predict":
        return votes.then(basic.chosen(k)).labelled(model.classes_)
    others = max(k - 1, 1)
    scores = linear(np.eye(k) * k / total / others, -1 / others)
    plan = votes.then(linear([[-2 / total, 2 / total]]) if k == 2 else scores, is_flat=k == 2)
    if ask.method == "decision_function":
        return plan
    odds = [[-0.5], [0.5]] if k == 2 else np.eye(k) / others
    return plan.then(linear(odds, wanted=SHARES), is_flat=False)


def _plan_boosted_median(model: Any, ask: Ask) -> Plan:
    only(ask, "predict")
    found, weights = _answers(model, ask), members.member_weights(model)
    if found.width != len(weights):
        raise UnsupportedError("its members have several outputs")
    return found.then(basic.checked(found.width, False, np.inf), medians(weights), is_flat=True)


def _raw(model: Any) -> Plan:
    if isinstance(model._grove, dict):
        model._grove = groves.from_state(model._grove)
    return plan_sums(model, model._grove, model._baseline)


def _plan_hist_regressor(model: Any, ask: Ask) -> Plan:
    only(ask, "predict")
    raw = _raw(model).flat_if_narrow()
    return raw.then(basic.mapped(raw.width, basic.EXP)) if model._is_logarithmic else raw


def _plan_hist_classifier(model: Any, ask: Ask) -> Plan:
    only(ask, "predict", "predict_proba", "decision_function")
    raw = _raw(model)
    if ask.method == "predict":
        choice = basic.mapped(1, basic.ABOVE) if raw.width == 1 else basic.chosen(raw.width)
        return raw.then(choice).labelled(model.classes_)
    if ask.method == "decision_function":
        return raw.flat_if_narrow()
    return raw.then(linear(AS_PAIR if raw.width == 1 else np.eye(raw.width), wanted=SHARES))


def _weighed(model: Any, plans: list[Plan], is_mean: bool) -> Plan:
    plan, weights = _together(model, plans), members.named_weights(model.estimators, model.weights)
    if len(weights) != len(plans):
        raise ValueError("estimators has changed since fit. Fit again.")
    pool = basic.pooled(plan.width, weights, weights.sum() if is_mean else 1)
    return plan.then(pool, sources=(*plan.sources, model.weights, model.estimators))


def _plan_voting_regressor(model: Any, ask: Ask) -> Plan:
    only(ask, "predict", "transform")
    values = [_value(member, ask) for member in model.estimators_]
    if ask.method == "transform":
        return _transformed(model, values)
    return _weighed(model, values, True).flat_if_narrow()


def _transformed(model: Any, plans: list[Plan]) -> Plan:
    return _together(model, plans)._replace(result=np.result_type(*(p.result for p in plans)))


def _plan_voting_classifier(model: Any, ask: Ask) -> Plan:
    is_soft = check_choice("voting", model.voting, ("hard", "soft")) == "soft"
    only(
        ask,
        "predict",
        *["predict_proba"] * is_soft,
        *["transform"] * (not is_soft or model.flatten_transform),
    )
    codes = np.arange(len(model.classes_))
    if ask.method == "transform" and not is_soft:
        return _transformed(model, [_value(member, ask) for member in model.estimators_])
    each = [(_shares if is_soft else _vote)(member, ask, codes) for member in model.estimators_]
    if ask.method == "transform":
        return _transformed(model, each)
    return plan_answer(model, ask, _weighed(model, each, is_soft))


def _stacked_part(member: Any, ask: Ask, method: str, classes: Any) -> Plan:
    if method == "predict":
        return _value(member, ask)
    if method == "decision_function":
        return _decisions(member, ask, classes)
    shares = _shares(member, ask, classes)
    return shares.then(basic.picked([1], 2)) if shares.width == 2 else shares


def _plan_stacking(model: Any, ask: Ask) -> Plan:
    pairs = zip(model.estimators_, model.stack_method_, strict=True)
    parts = [_stacked_part(member, ask, how, model._member_classes) for member, how in pairs]
    final = None
    if ask.method != "transform":
        final = _member(model.final_estimator_, Ask("", is_live=ask.is_live), ask.method)
    if model.passthrough:
        first, wanted = sum(part.width for part in parts), final.levels if final else ask.levels
        passed = unchanged(parts[0].n_features, {j - first: own for j, own in wanted.items()})
        parts.append(passed._replace(result=ask.dtype))
    stacked = _transformed(model, parts)
    stacked = stacked._replace(sources=(*stacked.sources, model.stack_method_))
    if final is None:
        return stacked
    plan = chained(stacked, final)
    if ask.method != "predict" or "classes_" not in vars(model):
        return plan
    if not isinstance(model.classes_, np.ndarray):
        raise UnsupportedError("it has several outputs of classes")
    plan = plan._replace(sources=(*plan.sources, model.classes_, final.result))
    return plan.labelled(model.classes_[final.result.astype(np.intp)])


PLANS = {
    "AdaBoostClassifier": _plan_boosted_votes,
    "AdaBoostRegressor": _plan_boosted_median,
    "BaggingClassifier": _plan_average,
    "BaggingRegressor": _plan_average,
    "HistGradientBoostingClassifier": _plan_hist_classifier,
    "HistGradientBoostingRegressor": _plan_hist_regressor,
    "RandomForestClassifier": _plan_average,
    "RandomForestRegressor": _plan_average,
    "StackingClassifier": _plan_stacking,
    "StackingRegressor": _plan_stacking,
    "VotingClassifier": _plan_voting_classifier,
    "VotingRegressor": _plan_voting_regressor,
}
