"""Textbook trees, in NumPy alone."""

from itertools import combinations

import numpy as np


def cost(criterion, y, w):
    """Return weight times impurity, averaged over the outputs of `y`."""
    total = 0.0
    for column in y.reshape(len(y), -1).T:
        if criterion in ("gini", "entropy"):
            shares = np.bincount(column.astype(int), w) / w.sum()
            shares = shares[shares > 0]
            each = 1 - shares if criterion == "gini" else -np.log2(shares)
            total += w.sum() * (shares @ each)
        elif criterion == "absolute_error":
            total += (np.abs(column - np.unique(column)[:, None]) @ w).min()
        elif criterion == "squared_error":
            total += w @ (column - np.average(column, weights=w)) ** 2
        elif not column.any():
            return np.inf
        else:
            ratios = np.where(column > 0, column / np.average(column, weights=w), 1)
            total += w @ (column * np.log(ratios))
    return total / y[0].size


def partitions(column, is_nominal):
    """Yield a mask for every way to split a column in two."""
    is_missing = np.isnan(column)
    if is_nominal:
        column = np.where(is_missing, -1, column)
        values = np.unique(column)
        for size in range(1, len(values)):
            for chosen in combinations(values[1:], size):
                yield np.isin(column, chosen)
        return
    for value in np.unique(column[~is_missing]):
        yield column <= value
        if is_missing.any():
            yield (column <= value) | is_missing


def least_cost(criterion, X, y, w, nominal=(), min_rows=1):
    """Return the cost that the best split leaves, or infinity if there is none."""
    costs = [
        cost(criterion, y[left], w[left]) + cost(criterion, y[~left], w[~left])
        for j, column in enumerate(X.T)
        for left in partitions(column, j in nominal)
        if min_rows <= left.sum() <= len(y) - min_rows
    ]
    return min(costs, default=np.inf)


def leaf_of(model, row):
    """Follow the public arrays of a tree."""
    tree, node = model.tree_, 0
    while tree.children_left[node] >= 0:
        value = np.float64(row[tree.feature[node]])
        if np.isnan(value):
            goes_left = tree.missing_go_to_left[node]
        elif tree.is_categorical[node]:
            levels = model.categories_[tree.feature[node]].tolist()
            place = levels.index(value) if value in levels else -1
            goes_left = tree.goes_left(node, len(levels))[place]
        else:
            goes_left = value <= tree.threshold[node]
        node = tree.children_left[node] if goes_left else tree.children_right[node]
    return node
