"""scikit-learn's trees and boosters in our packed form."""

from typing import Any

import numpy as np

from .._core.categories import is_missing
from .._trees import grove as groves
from .._trees._nodes import RECORD, pack
from .._trees.tree import Tree

# The first two sets send a missing value left, and right.
_PLAIN_SETS = np.array([[0], [1]], np.uint8)


def plain_columns(width: int) -> dict[str, Any]:
    """Return what a model of trees knows of columns that are all numbers."""
    return {"categories_": {}, "is_categorical_": None, "_width": int(width)}


def _single_thresholds(thresholds: np.ndarray) -> np.ndarray:
    """Return the largest float64 values whose float32 is at most each threshold."""
    with np.errstate(over="ignore"):
        below = thresholds.astype(np.float32)
        below = np.where(below > thresholds, np.nextafter(below, np.float32(-np.inf)), below)
        middle = below / np.float64(2) + np.nextafter(below, np.float32(np.inf)) / np.float64(2)
        return np.where(middle.astype(np.float32) > below, np.nextafter(middle, -np.inf), middle)


def _records(**fields: np.ndarray) -> np.ndarray:
    records = np.zeros(len(fields["left"]), RECORD)
    for name, values in {"value_row": np.arange(len(records)), **fields}.items():
        records[name] = values
    return records


def _packed(tree: Any, scale: float = 1) -> dict[str, Any]:
    records = _records(
        left=tree.children_left,
        right=tree.children_right,
        feature=tree.feature,
        threshold=_single_thresholds(tree.threshold),
        rule=tree.missing_go_to_left == 0,
        count=tree.n_node_samples,
        weight=tree.weighted_n_node_samples,
        impurity=tree.impurity,
    )
    return pack(records, scale * tree.value.reshape(len(records), -1), _PLAIN_SETS, True)


def _grove(packed: dict[str, Any]) -> groves.Grove:
    return groves.one_tree(packed["branches"], packed["values"], packed["sets"])


def tree_state(model: Any) -> dict[str, Any]:
    """Return what a decision tree needs besides its public attributes."""
    theirs, criterion = model.tree_, model.criterion.replace("friedman_mse", "squared_error")
    tree = Tree(_packed(theirs), criterion, theirs.n_features, tuple(theirs.n_classes.tolist()))
    return plain_columns(theirs.n_features) | {"tree_": tree, "criterion": criterion}


def _booster(model: Any, trees: list[groves.Grove], baseline: Any, gains: Any) -> dict[str, Any]:
    state = {"_grove": groves.to_state(groves.join(trees)), "_gains": gains, "_seed": 0}
    state |= {"_baseline": np.array(baseline, float).ravel()}
    state |= {"n_trees_per_iteration_": model.n_trees_per_iteration_}
    if not hasattr(model, "classes_"):
        state["_is_logarithmic"] = model.loss in ("poisson", "gamma")
    return plain_columns(model.n_features_in_) | state


def gradient_boosting_state(model: Any) -> dict[str, Any]:
    """Return the state of a GradientBoosting model, as that of a histogram booster."""
    if model.init not in (None, "zero") or model.loss == "exponential":
        raise TypeError("its init is an estimator, or its loss is 'exponential'")
    trees = [_grove(_packed(own.tree_, model.learning_rate)) for own in model.estimators_.ravel()]
    baseline = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))
    # It gives a tie to the second class.
    baseline = np.where(
        (baseline == 0) & (len(getattr(model, "classes_", ())) == 2), 1e-300, baseline
    )
    state = {"learning_rate": model.learning_rate, "max_iter": len(model.estimators_)}
    state |= {"train_score_": np.empty(0), "validation_score_": np.empty(0)}
    return _booster(model, trees, baseline, model.feature_importances_.astype(float)) | state


def _hist_tree(tree: Any, columns: np.ndarray, categories: dict[int, np.ndarray]) -> groves.Grove:
    nodes, width = tree.nodes, (max(map(len, categories.values()), default=0) + 9) // 8
    is_leaf, rules = nodes["is_leaf"] > 0, (nodes["missing_go_to_left"] == 0).astype(np.int32)
    on_sets = np.flatnonzero(nodes["is_categorical"] & ~is_leaf)
    features = columns[nodes["feature_idx"]]
    # What is missing goes one way, and with it all that is unknown.
    goes_right = np.append([0, 0], rules[on_sets])[:, None].repeat(8 * width, 1).astype(np.uint8)
    goes_right[1, 0] = 1
    for bits, node in zip(goes_right[2:], on_sets, strict=True):
        left = tree.raw_left_cat_bitsets[nodes["bitset_idx"][node]].astype("<u4").view(np.uint8)
        count = len(categories[features[node]])
        bits[1 : count + 1] = 1 - np.unpackbits(left, count=count, bitorder="little")
    rules[on_sets] = 2 + np.arange(len(on_sets))
    records = _records(
        left=np.where(is_leaf, -1, nodes["left"].astype(np.int32)),
        right=nodes["right"],
        feature=features,
        threshold=np.where(rules > 1, np.inf, nodes["num_threshold"]),
        rule=rules,
    )
    sets = np.packbits(goes_right, axis=1, bitorder="little")
    return _grove(pack(records, nodes["value"][:, None].copy(), sets, False))


def hist_state(model: Any) -> dict[str, Any]:
    """Return what a histogram booster needs besides its public attributes."""
    if not isinstance(model.loss, str):
        raise TypeError("its loss is an object")
    columns, categories = np.arange(model.n_features_in_), {}
    if (is_nominal := model.is_categorical_) is not None:
        # Its trees see the nominal columns first.
        columns = np.append(columns[is_nominal], columns[~is_nominal])
        encoder = model._preprocessor.named_transformers_["encoder"]
        for j, own in zip(columns.tolist(), encoder.categories_, strict=False):
            categories[j] = np.fromiter((v for v in own.tolist() if not is_missing(v)), object)
    theirs = [tree for iteration in model._predictors for tree in iteration]
    nodes = np.concatenate([tree.nodes[tree.nodes["is_leaf"] == 0] for tree in theirs])
    gains = np.bincount(columns[nodes["feature_idx"]], nodes["gain"], len(columns)).astype(float)
    trees = [_hist_tree(tree, columns, categories) for tree in theirs]
    state = _booster(model, trees, model._baseline_prediction, gains)
    return state | {"categories_": categories, "is_categorical_": is_nominal}
