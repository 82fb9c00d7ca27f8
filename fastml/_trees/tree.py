"""A fitted CART tree: stored packed, with its nodes' statistics derived from its leaves'."""

from typing import Any

import numpy as np

from .._core.memory import frozen, require_memory
from . import grove as groves
from ._nodes import pack, sum_up, unpack, weak_branches
from .predictor import Predictor, Query

_FEW_LEAVES = 64
# Counts the edits of fitted trees, so that an ensemble need not look at each of its own.
TREE_EDITS = np.zeros(1, np.int64)


def _narrowest(amounts: np.ndarray) -> np.ndarray:
    """Return non-negative `amounts` in the smallest type that loses nothing, unless few."""
    if len(amounts) > _FEW_LEAVES and (largest := amounts.max()) < 2**32:
        narrow = amounts.astype(np.min_scalar_type(int(largest)))
        if (narrow == amounts).all():
            return narrow
    return amounts.copy()


def _summed(records: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """Return each node's `amounts` with those of all nodes below it."""
    sums = np.array(amounts, np.float64, order="C")
    sum_up(records["right"], sums.reshape(len(sums), -1))
    return sums


def _node_array(name: str) -> Any:
    return property(lambda tree: tree._arrays()[name])


class Tree:
    """The nodes of a fitted decision tree, as `tree_` holds them.

    Nodes are numbered in preorder. The arrays have scikit-learn's names and meanings, are
    read-only, and take memory only once one of them is read.

    Attributes
    ----------
    node_count, n_leaves, max_depth, n_features, n_outputs, max_n_classes : int
    n_classes : ndarray of shape (n_outputs,)
    children_left, children_right : ndarray of shape (node_count,)
        -1 at a leaf.
    feature, threshold : ndarray of shape (node_count,)
        A row goes left if its value is at most the threshold. Both are -2 at a leaf. The
        threshold is NaN where `is_categorical` holds: see `goes_left`.
    missing_go_to_left, is_categorical : ndarray of shape (node_count,)
    impurity, n_node_samples, weighted_n_node_samples : ndarray of shape (node_count,)
    value : ndarray of shape (node_count, n_outputs, max_n_classes)
        The prediction, or the share of each class.

    Examples
    --------
    >>> from fastml.tree import DecisionTreeRegressor
    >>> tree = DecisionTreeRegressor().fit([[1], [2], [6]], [5, 5, 8]).tree_
    >>> tree.threshold.tolist(), tree.value.ravel().tolist()
    ([4.0, -2.0, -2.0], [6.0, 5.0, 8.0])
    """

    children_left = _node_array("children_left")
    children_right = _node_array("children_right")
    feature = _node_array("feature")
    threshold = _node_array("threshold")
    missing_go_to_left = _node_array("missing_go_to_left")
    is_categorical = _node_array("is_categorical")
    impurity = _node_array("impurity")
    n_node_samples = _node_array("n_node_samples")
    weighted_n_node_samples = _node_array("weighted_n_node_samples")
    value = _node_array("value")

    def __init__(
        self, packed: dict[str, Any], criterion: str, n_features: int, n_classes: tuple[int, ...]
    ) -> None:
        self._grove = groves.one_tree(packed["branches"], packed["values"], packed["sets"])
        self._counts, self._weights, self._impurities = map(_narrowest, packed["leaves"])
        # Each branch's value and impurity, if they do not follow from the leaves'.
        self._inner = packed["inner"] if len(packed["inner"]) else None
        self._criterion, self._n_features, self._n_classes = criterion, n_features, n_classes
        self._depth = packed["depth"]
        self._cache: dict[str, np.ndarray] | None = None

    n_leaves = property(lambda self: len(self._counts))
    node_count = capacity = property(lambda self: 2 * len(self._counts) - 1)
    max_depth = property(lambda self: self._depth)
    n_features = property(lambda self: self._n_features)
    n_outputs = property(lambda self: len(self._n_classes))
    n_classes = property(lambda self: frozen(np.array(self._n_classes, np.intp)))
    max_n_classes = property(lambda self: max(self._n_classes))

    def __getstate__(self) -> dict[str, Any]:
        state = {name.lstrip("_"): value for name, value in vars(self).items() if name != "_cache"}
        return state | {"grove": groves.to_state(self._grove)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({f"_{name}": value for name, value in state.items()})
        self._grove, self._cache = groves.from_state(state["grove"]), None

    def _unpack(self) -> tuple[np.ndarray, np.ndarray]:
        return unpack(self._grove.branches, self.n_leaves)

    def _nodes(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the record and the value of every node."""
        records = self._unpack()[0]
        is_leaf = records["left"] < 0
        for field, amounts in (("count", self._counts), ("weight", self._weights)):
            records[field], records[field][is_leaf] = 0, amounts
            records[field] = _summed(records, records[field])
        records["impurity"][is_leaf] = self._impurities
        values = self._grove.values[records["value_row"]]
        if self._inner is not None:
            values[~is_leaf], records["impurity"][~is_leaf] = (
                self._inner[:, :-1],
                self._inner[:, -1],
            )
        else:
            self._derive(records, values, np.flatnonzero(~is_leaf))
        return records, values

    def _derive(self, records: np.ndarray, values: np.ndarray, branches: np.ndarray) -> None:
        """Fill in the values and impurities of branches."""
        from scipy.special import xlogy

        weights = records["weight"][:, None]
        origin = self._grove.values[0] * (self._criterion == "squared_error")
        totals = (values - origin) * weights
        totals[branches] = 0
        means = _summed(records, totals) / weights
        values[branches] = means[branches] + origin
        # A node costs what its children do, and what their means stray from its own.
        costs = records["impurity"] * records["weight"]
        costs[branches] = 0
        for side in ("left", "right"):
            children = records[side][branches]
            own, whole = means[children], means[branches]
            if self._criterion in ("gini", "squared_error"):
                strays = (own - whole) ** 2
            else:
                strays = xlogy(own, own / np.where(whole > 0, whole, 1))
                strays /= 1 if self._criterion == "poisson" else np.log(2)
            costs[branches] += strays.sum(axis=1) * weights[children, 0] / self.n_outputs
        records["impurity"][branches] = (_summed(records, costs) / records["weight"])[branches]

    def _arrays(self) -> dict[str, np.ndarray]:
        if self._cache is None:
            records, values = self._nodes()
            on_sets, is_branch = records["rule"] > 1, records["left"] >= 0
            missing_right = self._grove.sets[records["rule"], 0] & 1
            arrays = {
                "children_left": records["left"].astype(np.intp),
                "children_right": records["right"].astype(np.intp),
                "feature": records["feature"].astype(np.intp),
                "threshold": np.where(on_sets, np.nan, records["threshold"]),
                "missing_go_to_left": (1 - missing_right) * is_branch,
                "is_categorical": on_sets,
                "impurity": records["impurity"].copy(),
                "n_node_samples": records["count"].astype(np.intp),
                "weighted_n_node_samples": records["weight"].copy(),
                "value": values.reshape(len(values), self.n_outputs, -1),
                "rule": records["rule"].copy(),
            }
            self._cache = {name: frozen(array) for name, array in arrays.items()}
        return self._cache

    def goes_left(self, node: int, n_categories: int) -> np.ndarray:
        """Tell which categories go left at a node where `is_categorical` holds.

        Parameters
        ----------
        node : int
        n_categories : int
            The length of the estimator's `categories_` for the node's feature.

        Returns
        -------
        goes_left : ndarray of shape (n_categories + 1,)
            The last is for rare and unseen values.
        """
        if not self.is_categorical[node]:
            raise ValueError(f"Node {node} does not split a categorical feature.")
        goes_right = self._grove.sets[self._arrays()["rule"][node]]
        return np.unpackbits(goes_right, count=n_categories + 2, bitorder="little")[1:] == 0

    def _gains(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the nodes' records and values, and what each lowers the tree's impurity by."""
        records, values = self._nodes()
        risks = records["impurity"] * (records["weight"] / records["weight"][0])
        gains = np.maximum(risks - risks[records["left"]] - risks[records["right"]], 0)
        return records, values, gains * (records["left"] >= 0)

    def compute_feature_importances(self, normalize: bool = True) -> np.ndarray:
        """Return how much the splits on each feature lower the impurity."""
        records, _, gains = self._gains()
        totals = np.bincount(np.maximum(records["feature"], 0), gains, self.n_features)
        return totals / totals.sum() if normalize and totals.any() else totals

    def compute_node_depths(self) -> np.ndarray:
        """Return the depth of each node, which is 1 at the root."""
        return self._depths(self._unpack()[0])

    @staticmethod
    def _depths(records: np.ndarray) -> np.ndarray:
        # A node's descendants follow it, so depth rises at each node and falls where one ends.
        ends = np.arange(len(records)) + _summed(records, np.ones(len(records))).astype(np.intp)
        return np.cumsum(1 - np.bincount(ends)[:-1])

    def _pruned(self, alpha: float) -> "Tree":
        """Return the smallest subtree of least impurity plus `alpha` for each leaf."""
        records, values, gains = self._gains()
        # An alpha from the pruning path must prune its node, however that was rounded.
        is_weak = weak_branches(records["right"], gains, alpha * (1 + 1e-9))
        changes = (records["left"] >= 0) & (is_weak | (self._inner is not None))
        records["value_row"][changes] = len(self._grove.values) + np.arange(changes.sum())
        records["left"][is_weak] = -1
        values = np.concatenate([self._grove.values, values[changes]])
        if self.max_n_classes > 1:
            rows = values[records["value_row"]]
            is_pure = (np.count_nonzero(rows, axis=1) == 1) & (rows.max(axis=1) == 1)
            records["value_row"][is_pure] = ~rows[is_pure].argmax(axis=1)
        packed = pack(records, values, self._grove.sets, self._inner is not None)
        return Tree(packed, self._criterion, self.n_features, self._n_classes)

    def _leaves(self, query: Query, n_jobs: int | None) -> np.ndarray:
        exits = Predictor(self._grove, 0, {}).exits(query, n_jobs)
        return self._nodes_behind(exits[:, 0])

    def _nodes_behind(self, exits: np.ndarray) -> np.ndarray:
        return self._unpack()[1][exits].astype(np.intp)

    def _paths(self, leaves: np.ndarray) -> Any:
        """Return which nodes lie on the way to each of `leaves`."""
        from scipy.sparse import csr_array

        records = self._unpack()[0]
        parents, branches = np.full(len(records), -1), np.flatnonzero(records["left"] >= 0)
        parents[records["left"][branches]] = parents[records["right"][branches]] = branches
        indptr = np.append(0, np.cumsum(self._depths(records)[leaves]))
        require_memory(16 * indptr[-1], "The decision paths", "Pass fewer rows at a time.")
        indices, places, nodes = np.empty(indptr[-1], np.intp), indptr[1:] - 1, leaves
        while len(nodes):
            indices[places] = nodes
            places, nodes = places[nodes > 0] - 1, parents[nodes[nodes > 0]]
        shape = len(leaves), len(records)
        return csr_array((np.ones(len(indices), np.intp), indices, indptr), shape)


def checked_tree(model: Any) -> Tree:
    """Return a model's `tree_`, which users may have replaced."""
    model._check_fitted()
    if not isinstance(model.tree_, Tree) or model.tree_.n_features != model._width:
        raise ValueError(f"tree_ must be a fastml Tree of {model._width} features.")
    return model.tree_
