"""Checking saved trees. The walk follows their children and features without looking."""

import numpy as np

from .._core.inspection import State
from .levels import MOST, MOST_ROWS
from .tree import Tree

_CRITERIA = "gini", "entropy", "log_loss", "squared_error", "absolute_error", "poisson"


def check_grove(state: State, n_features: int) -> tuple[np.ndarray, np.ndarray]:
    """Check what `grove.to_state` gave. Return its values, and each tree's number of branches."""
    state.doubles("thresholds", "branches")
    state.indices("features", "branches", n_features, (np.int32,))
    children = state.array("children", "branches 2", types=(np.int32,)).astype(np.int64)
    values, sets = state.doubles("values", "_ _"), state.array("sets", "_ _", types=(np.uint8,))
    state.require(values.shape[1] and 0 < sets.shape[1] <= 64, "values and sets", "not empty")
    ends = len(children), len(values), len(sets)
    starts = state.indices("starts", "_ 3", np.add(ends, 1), (np.int64,))
    sizes = np.diff(starts, axis=0)
    is_whole = len(sizes) and not starts[0].any() and tuple(starts[-1]) == ends
    state.require(is_whole and (sizes >= (1, 1, 2)).all(), "starts", "a partition into trees")
    owners = np.arange(len(sizes)).repeat(sizes[:, 0])
    state.indices("rules", "branches", sizes[owners, 2], (np.int32,))
    targets = children + np.arange(len(children))[:, None]
    is_leaf, is_branch = children < 0, children > 0
    is_inside = is_leaf & (~children < sizes[owners, 1, None])
    is_inside |= is_branch & (targets < starts[owners + 1, 0, None])
    state.require(is_inside.all(), "children", "within their trees")
    arrivals = np.bincount(np.append(targets[is_branch], starts[:-1, 0]), minlength=len(children))
    state.require((arrivals == 1).all(), "children", "such that each branch has one parent")
    return values, sizes[:, 0]


def check_tree(state: State) -> None:
    """Check a `Tree`."""
    values, sizes = check_grove(state.within("grove"), state.count("n_features", 1, MOST_ROWS))
    outputs = state.within("n_classes", tuple)
    counts = [outputs.count(k, 1) for k in outputs.values]
    state.require(values.shape[1] == len(counts) * max(counts), "values", "as wide as the classes")
    for name in ("counts", "weights", "impurities"):
        state.require(state.array(name, "leaves").dtype.kind in "uf", name, "numbers")
    n_branches = state.sizes["leaves"] - 1
    state.require(sizes.tolist() == [max(n_branches, 1)] and n_branches >= 0, "grove", "one tree")
    if state.get("inner") is not None:
        state.doubles("inner", f"{n_branches} {values.shape[1] + 1}")
    state.choice("criterion", _CRITERIA)
    state.count("depth", 0, n_branches)
    state.require(len(state.values) == 9, "the state", "only that of a tree")


def check_columns(state: State) -> int:
    """Check what every model of trees knows of X, and return its width."""
    state.set_size("d", width := state.count("_width", 1, MOST_ROWS))
    sizes = map(len, state.categories("categories_", width).values())
    state.require(max(sizes, default=0) <= MOST, "categories_", f"at most {MOST} in a column")
    return width


def check_outputs(state: State, tree: Tree) -> None:
    """Check that a model's outputs are those of a tree."""
    is_classifier = state.owner.endswith("Classifier")
    state.require(is_classifier == state.has("classes_"), "classes_", "that of a classifier")
    counts = state.class_counts() if is_classifier else (1,) * tree.n_outputs
    state.require(counts == tree._n_classes, "the outputs", "those of its trees")
