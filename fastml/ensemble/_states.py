"""What saved ensembles must hold. Their members have been checked by then."""

from typing import Any

import numpy as np

from .._core.inspection import State
from .._core.staging.kinds import is_model
from .._trees.states import check_columns, check_grove, check_outputs


def _check_members(state: State) -> list[Any]:
    members = state.within("estimators_", list, "members").values.values()
    state.require(members and all(map(is_model, members)), "estimators_", "models")
    is_classifier = state.owner.endswith("Classifier")
    state.require(is_classifier == state.has("classes_"), "classes_", "that of a classifier")
    if is_classifier:
        state.class_counts()
    return list(members)


def _check_committee(state: State) -> None:
    if state.get("_width"):
        check_columns(state)
    else:
        state.categories("categories_", 0)
    first = _check_members(state)[0]
    if state.owner.startswith("RandomForest") and "tree_" in vars(first):
        check_outputs(state, first.tree_)


def _check_sampler(sampler: State) -> None:
    n_counted = n_rows = sampler.count("n_rows", 1)
    for name in ("n_draws", "n_features", "n_feature_draws"):
        sampler.count(name)
    if sampler.has("counted"):
        n_counted = len(sampler.indices("counted", "_", n_rows))
    if sampler.has("shares"):
        shares = sampler.doubles("shares", str(n_counted))
        rises = (np.diff(shares, prepend=0) >= 0).all() and shares[-1] == 1
        sampler.require(rises, "shares", "rising to 1")


def _check_forest(state: State) -> None:
    _check_committee(state)
    state.indices("_seeds", "_", 2**32, (np.int64, np.int32))
    if state.has("_sampler"):
        _check_sampler(state.within("_sampler"))
    state.require("estimator_weights_" not in state.values, "estimator_weights_", "left out")


def _check_bagging(state: State) -> None:
    _check_forest(state)
    features = state.within("estimators_features_", list, "members")
    for k in features.values:
        features.indices(k, "_", state.sizes.get("d", 0), (np.int64, np.int32))


def _check_boosted(state: State) -> None:
    _check_committee(state)
    weights = state.doubles("estimator_weights_", "_")[: state.sizes["members"]]
    is_sound = len(weights) == state.sizes["members"] and (weights >= 0).all()
    state.require(is_sound and 0 < weights.sum() < np.inf, "estimator_weights_", "positive")
    state.get("learning_rate")


def _check_hist(state: State) -> None:
    values, sizes = check_grove(state.within("_grove"), check_columns(state))
    if state.owner.endswith("Classifier"):
        n_classes = state.classes(at_least=2)
        state.set_size("k", n_classes if n_classes > 2 else 1)
    else:
        state.set_size("k", 1)
        state.get("_is_logarithmic", bool)
    is_even = values.shape[1] == 1 and len(sizes) % len(state.doubles("_baseline", "k")) == 0
    state.require(is_even, "_grove", "whole iterations of trees with one value")
    state.doubles("_gains", "d")
    state.count("_seed", 0, 2**32)


def _check_voting(state: State) -> None:
    _check_members(state)
    state.get("named_estimators_", dict)


def _check_stacking(state: State) -> None:
    _check_voting(state)
    state.require(is_model(state.get("final_estimator_")), "final_estimator_", "a model")
    methods, widths = (state.within(name, list, "members") for name in ("stack_method_", "_widths"))
    for k in methods.values:
        methods.choice(k, ("predict", "predict_proba", "decision_function"))
        widths.count(k, 1, 2**31)
    state.get("_member_classes", np.ndarray | list if state.has("classes_") else type(None))


_BY_FAMILY = {
    "AdaBoost": _check_boosted,
    "Bagging": _check_bagging,
    "HistGradientBoosting": _check_hist,
    "RandomForest": _check_forest,
    "Stacking": _check_stacking,
    "Voting": _check_voting,
}
CHECKS = {
    name + role: check for name, check in _BY_FAMILY.items() for role in ("Classifier", "Regressor")
}
