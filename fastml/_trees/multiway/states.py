"""Checking saved multi-way trees and rules, whose indices the kernels follow without looking."""

import numpy as np

from ..._core.inspection import State
from ..states import check_columns
from .model import LEAF


def _check_bounds(state: State, name: str, n_parts: int, end: int, least: int) -> np.ndarray:
    """Check that an array cuts `end` things into parts, and return their sizes."""
    bounds = state.indices(name, str(n_parts + 1), end + 1, (np.int64,))
    is_whole = bounds[0] == 0 and bounds[-1] == end and (np.diff(bounds) >= least).all()
    state.require(is_whole, name, "a partition")
    return np.diff(bounds)


def _check_shares(state: State, name: str, shape: str) -> None:
    shares = state.doubles(name, shape)
    are_shares = ((shares >= 0) & (shares <= 1)).all() and np.allclose(shares.sum(axis=1), 1)
    state.require(are_shares, name, "shares that add up to 1")


def _check_weights(state: State, name: str, shape: str) -> np.ndarray:
    weights = state.doubles(name, shape)
    state.require(((weights > 0) & (weights < np.inf)).all(), name, "positive and finite")
    return weights


def _check_trees(state: State, n_trials: int, n_codes: np.ndarray) -> None:
    features = state.array("features", "nodes", types=(np.int32,))
    state.require(((features >= LEAF) & (features < state.sizes["d"])).all(), "features", "of X")
    is_nominal = np.isnan(state.doubles("thresholds", "nodes"))
    steps = state.indices("steps", "_", len(features), (np.int32,))
    sizes = _check_bounds(state, "trials", n_trials, len(features), 1)
    n_ways = _check_bounds(state, "starts", len(features), len(steps), 0)
    is_leaf = features == LEAF
    state.require(not n_ways[is_leaf].any(), "starts", "such that leaves have no ways")
    is_suited = (is_nominal == (n_codes > 0)) & (n_ways == np.where(is_nominal, n_codes, 2))
    state.require(is_suited[~is_leaf].all(), "starts", "such that tests suit their features")
    parents, ends = np.arange(len(features)).repeat(n_ways)[steps > 0], sizes.cumsum()
    children = parents + steps[steps > 0]
    state.require((children < ends.repeat(sizes)[parents]).all(), "steps", "within their trees")
    arrivals = np.bincount(np.append(children, ends - sizes), minlength=len(features))
    has_child = np.bincount(parents, minlength=len(features)) > 0
    is_tree = (arrivals == 1).all() and (has_child != is_leaf).all()
    state.require(is_tree, "steps", "such that each node has one parent, and each test a child")
    _check_weights(state, "totals", "nodes")
    _check_shares(state, "shares", "nodes c")


def _check_rules(state: State, n_trials: int) -> None:
    labels = state.indices("labels", "rules", state.sizes["c"], (np.int32,))
    features = state.indices("features", "conditions", state.sizes["d"], (np.int32,))
    lows, highs = (state.doubles(name, "conditions") for name in ("lows", "highs"))
    state.require((lows < highs).all(), "lows", "below highs")
    _check_bounds(state, "trials", n_trials, len(labels), 0)
    _check_bounds(state, "starts", len(labels), len(features), 1)
    covers, errors = _check_weights(state, "covers", "rules"), state.doubles("errors", "rules")
    state.require(((errors >= 0) & (errors <= covers)).all(), "errors", "part of the covers")
    _check_shares(state, "defaults", f"{n_trials} c")


def check(state: State) -> None:
    """Check a fitted ID3, C4.5 or C5.0."""
    check_columns(state)
    state.classes()
    n_trials, trees = state.count("n_trials_", 1), state.within("_trees")
    counts = {j: len(levels) + 1 for j, levels in state.values["categories_"].items()}
    tested = trees.array("features", "nodes", types=(np.int32,)).tolist()
    _check_trees(trees, n_trials, np.array([counts.get(j, 0) for j in tested], np.intp))
    _check_weights(state, "_scales", "c")
    if state.get("_rules") is not None:
        _check_rules(state.within("_rules"), n_trials)
    if state.get("_costs") is not None:
        state.require(np.isfinite(state.doubles("_costs", "c c")).all(), "_costs", "finite")
