"""A grove as a TreeEnsemble node."""

import numpy as np
from onnx import numpy_helper

from ..._trees.grove import BRANCH, FEATURE, LEFT, RIGHT, RULE, SET, VALUE, WORDS
from ..._trees.stages import Sums
from .graph import Graph

_AT_MOST, _MEMBER = 0, 6


def _rounded_down(thresholds: np.ndarray, dtype: np.dtype) -> np.ndarray:
    with np.errstate(over="ignore"):
        near = thresholds.astype(dtype)
    return np.where(near > thresholds, np.nextafter(near, dtype.type(-np.inf)), near)


def _members(goes_right: np.ndarray) -> np.ndarray:
    """Return the codes that each set sends left, with NaN after each. No code is -1."""
    lists = ([-1, *np.flatnonzero(bits[1:] == 0), np.nan] for bits in goes_right)
    return np.array([code for codes in lists for code in codes])


def leaf_sums(sums: Sums, graph: Graph, rows: str) -> str:
    """Return the sums. A leaf of the operator has one value, so wider ones are looked up after."""
    branches, starts, n_trees = sums.words.reshape(-1, WORDS), sums.starts, len(sums.starts) - 1
    owners = np.arange(n_trees).repeat(np.diff(starts[:, BRANCH]))
    children, on_sets = branches[:, LEFT : RIGHT + 1], branches[:, RULE] > 1
    is_leaf, rules = children < 0, sums.sets[starts[owners, SET] + branches[:, RULE]]
    places = children + np.arange(len(children))[:, None]
    places[is_leaf] = np.arange(np.count_nonzero(is_leaf))
    trees, own_rows = owners.repeat(is_leaf.sum(axis=1)), ~children[is_leaf]
    is_narrow = sums.values.shape[1] == 1
    weights = sums.values[starts[trees, VALUE] + own_rows, 0] if is_narrow else 1.0 * own_rows
    n_targets, sets = len(sums.start) if is_narrow else n_trees, {}
    if on_sets.any():
        goes_right = np.unpackbits(rules[on_sets], axis=1, bitorder="little")
        sets["membership_values"] = graph.tensor(_members(goes_right))
    found = graph(
        "TreeEnsemble",
        rows,
        domain="ai.onnx.ml",
        n_targets=n_targets,
        tree_roots=starts[:-1, BRANCH].tolist(),
        nodes_featureids=branches[:, FEATURE].tolist(),
        nodes_modes=numpy_helper.from_array(np.where(on_sets, _MEMBER, _AT_MOST).astype(np.uint8)),
        nodes_splits=graph.tensor(_rounded_down(sums.thresholds[:: WORDS // 2], graph.dtype)),
        nodes_missing_value_tracks_true=(1 - (rules[:, 0] & 1)).tolist(),
        nodes_truenodeids=places[:, 0].tolist(),
        nodes_falsenodeids=places[:, 1].tolist(),
        nodes_trueleafs=(1 * is_leaf[:, 0]).tolist(),
        nodes_falseleafs=(1 * is_leaf[:, 1]).tolist(),
        leaf_targetids=(trees % n_targets).tolist(),
        leaf_weights=graph.tensor(weights),
        **sets,
    )
    if not is_narrow:
        leaves = graph("Add", graph.cast(found, np.int64), starts[:-1, VALUE])
        found = graph.total(graph("Gather", sums.values, leaves), 1)
    return graph("Add", found, sums.start) if sums.start.any() else found
