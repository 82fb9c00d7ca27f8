"""The parameters that bound the growth of a tree, checked against the data."""

import math
import numbers
import operator
from typing import Any, NamedTuple

import numpy as np

from .._core.parameters import check_choice, check_fraction, check_integer, check_real, refuse
from .table import Table


class Limits(NamedTuple):
    """What the growers read."""

    max_depth: int | None
    max_leaves: int | None
    min_leaf_rows: int
    max_features: int
    # 1 where predictions must rise with a feature, and -1 where they must fall.
    signs: np.ndarray | None
    min_split_rows: int = 2
    weight_fraction: float = 0.0
    min_decrease: float = 0.0
    is_random: bool = False
    # The most features on one path, or sets of which one must hold them all.
    longest_path: int | None = None
    cliques: np.ndarray | None = None


def check_limit(name: str, value: Any, at_least: int) -> int | None:
    """Return an integer or None, or raise."""
    return None if value is None else check_integer(name, value, at_least)


def _count_rows(name: str, value: Any, at_least: int, n_rows: int) -> int:
    if isinstance(value, numbers.Integral):
        return check_integer(name, value, at_least)
    return max(math.ceil(check_fraction(name, value) * n_rows), at_least)


def _count_features(value: Any, width: int) -> int:
    if value is None:
        return width
    if isinstance(value, str):
        rule = check_choice("max_features", value, ("sqrt", "log2"), ", a number or None")
        return max(int(getattr(math, rule)(width)), 1)
    if isinstance(value, numbers.Integral):
        return min(check_integer("max_features", value, 1), width)
    return max(int(check_fraction("max_features", value) * width), 1)


def check_signs(monotonic_cst: Any, table: Table) -> np.ndarray | None:
    """Return each feature's direction, or None if none has one."""
    if monotonic_cst is None:
        return None
    signs, names = monotonic_cst, table.schema.names or ()
    if isinstance(signs, dict):
        if not set(signs) <= set(names):
            raise refuse("monotonic_cst", signs, "keyed by names of columns of X")
        signs = [signs.get(name, 0) for name in names] or [0] * table.n_features
    if np.shape(signs) != (table.n_features,) or not np.isin(signs, (-1, 0, 1)).all():
        raise refuse("monotonic_cst", monotonic_cst, f"{table.n_features} of -1, 0 and 1")
    signs = np.array(signs, np.int8)
    if signs[list(table.categories)].any():
        raise ValueError("Categorical features cannot have monotonic constraints (monotonic_cst).")
    return signs if signs.any() else None


def check_interactions(interaction_cst: Any, width: int) -> tuple[int | None, np.ndarray | None]:
    """Return the `longest_path` and the `cliques` that `interaction_cst` stands for."""
    if interaction_cst is None:
        return None, None
    if isinstance(interaction_cst, str):
        choices = "no_interactions", "pairwise"
        check_choice("interaction_cst", interaction_cst, choices, ", None or sets of features")
        return choices.index(interaction_cst) + 1, None
    try:
        groups = [[operator.index(j) for j in group] for group in interaction_cst]
    except TypeError:
        groups = [[-1]]
    if not all(0 <= j < width for group in groups for j in group):
        raise refuse("interaction_cst", interaction_cst, f"sets of feature numbers below {width}")
    cliques = np.zeros((len(groups) + 1, width), np.uint8)
    for clique, group in zip(cliques, groups, strict=False):
        clique[group] = 1
    # The features that are not listed may interact with each other.
    cliques[-1] = ~cliques.any(axis=0)
    return None, cliques


def cart_limits(tree: Any, n_rows: int, width: int, signs: np.ndarray | None) -> Limits:
    """Return the limits that a decision tree's parameters stand for."""
    return Limits(
        check_limit("max_depth", tree.max_depth, 1),
        check_limit("max_leaf_nodes", tree.max_leaf_nodes, 2),
        _count_rows("min_samples_leaf", tree.min_samples_leaf, 1, n_rows),
        _count_features(tree.max_features, width),
        signs,
        _count_rows("min_samples_split", tree.min_samples_split, 2, n_rows),
        check_fraction(
            "min_weight_fraction_leaf", tree.min_weight_fraction_leaf, 0.5, positive=False
        ),
        check_real("min_impurity_decrease", tree.min_impurity_decrease),
        check_choice("splitter", tree.splitter, ("best", "random")) == "random",
    )
