"""The words for the tests and answers of fitted trees and rules."""

import colorsys
from typing import Any

import numpy as np

from .._core.parameters import check_integer, refuse
from .._trees.multiway.model import one_tree
from .._trees.multiway.rules import Condition
from .._trees.multiway.voting import decide
from .._trees.tree import checked_tree
from ._base import DecisionTree
from ._multiway import MultiwayTree


def _shown(value: Any) -> str:
    """Return a name on one line, with characters that do not print written as escapes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


def _listed(argument: str, names: Any, count: int) -> list[Any]:
    if np.shape(names) != (count,):
        raise refuse(argument, names, f"a list of {count} names")
    return list(names)


class Wording:
    """What is told of any tree. Its arrays are by node, and children come after their parents."""

    criterion: str
    # Shaped (nodes, outputs, classes).
    values: np.ndarray
    weights: np.ndarray
    counts: np.ndarray
    impurities: np.ndarray
    depths: np.ndarray

    def __init__(self, model: Any, feature_names: Any, class_names: Any, decimals: int) -> None:
        self._categories, self._decimals = model.categories_, decimals
        self.classes = getattr(model, "classes_", None)
        self._names = (
            vars(model).get("feature_names_in_") if feature_names is None else feature_names
        )
        if self._names is not None:
            self._names = _listed("feature_names", self._names, model._width)
        if self.classes is not None and not isinstance(self.classes, list):
            given = self.classes if class_names is None or class_names is True else class_names
            self.classes = [_listed("class_names", given, len(self.classes))]

    def children(self, node: int) -> list[int]:
        raise NotImplementedError

    def tests(self, node: int, unnamed: str) -> list[str]:
        """Return what holds on the way to each child."""
        raise NotImplementedError

    def drawing(self, node: int, at_most: str) -> tuple[str, list[str | None]]:
        """Return the heading of a test's box, and the label of each arrow from it."""
        raise NotImplementedError

    def name(self, feature: int, unnamed: str) -> str:
        return unnamed.format(feature) if self._names is None else _shown(self._names[feature])

    def number(self, value: float) -> str:
        """Return a number with the chosen decimals, or with more digits if it would read as 0."""
        if 0 < abs(value) < 10.0**-self._decimals or abs(value) >= 1e16:
            return f"{value:.{self._decimals}e}"
        return f"{value:.{self._decimals}f}"

    def count(self, value: float) -> str:
        """Return a number of rows, which has decimals only if it is not whole."""
        is_whole = value < 1e16 and abs(value - round(value)) <= 1e-12 * value
        return str(round(value)) if is_whole else self.number(value)

    def amounts(self, node: int, by_weight: bool) -> str:
        """Return a node's values, or the shares or weights of its classes."""
        value = self.values[node]
        if self.classes is None:
            return f"[{', '.join(map(self.number, value[:, 0]))}]"
        pairs = zip(value * (self.weights[node] if by_weight else 1), self.classes, strict=True)
        rows = [f"[{', '.join(map(self.number, row[: len(labels)]))}]" for row, labels in pairs]
        return rows[0] if len(rows) == 1 else f"[{', '.join(rows)}]"

    def choice(self, node: int) -> str:
        """Return the class that a node predicts, in each output."""
        pairs = zip(self.classes or [], self.values[node], strict=True)
        return ", ".join(_shown(labels[shares.argmax()]) for labels, shares in pairs)

    def colours(self) -> list[str]:
        """Return each node's fill: its class's hue, stronger as it is surer; or by value."""
        values, (n_nodes, n_outputs, n_classes) = self.values, self.values.shape
        if self.classes is not None and n_outputs == 1:
            shares = np.sort(np.c_[np.zeros(n_nodes), values[:, 0]], axis=1)
            hues = values[:, 0].argmax(axis=1) / n_classes
            strengths = (shares[:, -1] - shares[:, -2]) / (1 - shares[:, -2])
        else:
            amounts = values[:, 0, 0] if n_outputs == 1 else -self.impurities
            hues, strengths = 0 * amounts, (amounts - amounts.min()) / (np.ptp(amounts) or 1)
        pairs = zip(hues, strengths, strict=True)
        fills = (colorsys.hsv_to_rgb(hue + 0.07, 0.7 * own, 1 - 0.1 * own) for hue, own in pairs)
        return ["#" + bytes(round(255 * channel) for channel in fill).hex() for fill in fills]


class _Binary(Wording):
    def __init__(self, model: Any, *manner: Any) -> None:
        self._tree = tree = checked_tree(model)
        super().__init__(model, *manner)
        self.criterion, self.values, self.impurities = model.criterion, tree.value, tree.impurity
        self.weights, self.counts = tree.weighted_n_node_samples, tree.n_node_samples
        self.depths = tree.compute_node_depths() - 1

    def children(self, node: int) -> list[int]:
        right = int(self._tree.children_right[node])
        return [node + 1, right] if right >= 0 else []

    def tests(self, node: int, unnamed: str) -> list[str]:
        tree, feature = self._tree, int(self._tree.feature[node])
        name = self.name(feature, unnamed)
        if tree.threshold[node] == np.inf:
            return [f"{name} is not missing", f"{name} is missing"]
        if not tree.is_categorical[node]:
            threshold = self.number(tree.threshold[node])
            return [f"{name} <= {threshold}", f"{name} >  {threshold}"]
        levels = [*map(_shown, self._categories[feature]), "(missing)"]
        *goes_left, others_go_left = tree.goes_left(node, len(levels) - 1)
        goes_left.append(tree.missing_go_to_left[node])
        # Listing the side that unseen values do not take makes both sentences true.
        listed = (v for v, left in zip(levels, goes_left, strict=True) if left != others_go_left)
        listing = f"in {{{', '.join(listed)}}}"
        inside, outside = f"{name} {listing}", f"{name} not {listing}"
        return [outside, inside] if others_go_left else [inside, outside]

    def drawing(self, node: int, at_most: str) -> tuple[str, list[str | None]]:
        test = self.tests(node, "x[{}]")[0]
        if np.isfinite(self._tree.threshold[node]):
            test = at_most.join(test.rsplit("<=", 1))
        return test, ["True", "False"] if node == 0 else [None, None]


class Multiway(Wording):
    """The words for one trial of ID3, C4.5 or C5.0, without the weights that costs gave."""

    def __init__(self, model: Any, trial: int, *manner: Any) -> None:
        self.tree = tree = one_tree(model._all_trees(), trial)
        super().__init__(model, *manner)
        loads = tree.shares * model._scales
        shares = loads / loads.sum(axis=1, keepdims=True)
        self.criterion, self.values, self.depths = "entropy", shares[:, None], tree.depths()
        self.weights = self.counts = tree.totals * loads.sum(axis=1)
        self.impurities = tree._replace(shares=shares).entropies()
        self.choices = decide(shares, model._costs)

    def children(self, node: int) -> list[int]:
        return [child for _, child in self.tree.branches(node)]

    def _level(self, feature: int, code: float) -> str:
        levels = self._categories[feature]
        return _shown(levels[int(code)]) if 0 <= code < len(levels) else "(other)"

    def _outcomes(self, node: int, at_most: str, equals: str) -> list[str]:
        feature, threshold = int(self.tree.features[node]), self.tree.thresholds[node]
        ways = [way for way, _ in self.tree.branches(node)]
        if np.isnan(threshold):
            return [equals + self._level(feature, way) for way in ways]
        return [f"{'> ' if way else at_most} {self.number(threshold)}" for way in ways]

    def tests(self, node: int, unnamed: str) -> list[str]:
        name = self.name(self.tree.features[node], unnamed)
        return [f"{name} {outcome}" for outcome in self._outcomes(node, "<=", "= ")]

    def drawing(self, node: int, at_most: str) -> tuple[str, list[str | None]]:
        return self.name(self.tree.features[node], "x[{}]"), [*self._outcomes(node, at_most, "")]

    def condition(self, condition: Condition) -> str:
        feature, low, high = condition
        name = self.name(feature, "feature_{}")
        if feature in self._categories:
            return f"{name} = {self._level(feature, high)}"
        return (
            f"{name} > {self.number(low)}" if high == np.inf else f"{name} <= {self.number(high)}"
        )

    def label(self, code: int) -> str:
        assert self.classes is not None
        return _shown(self.classes[0][code])

    def choice(self, node: int) -> str:
        return self.label(self.choices[node])


def wording_of(model: Any, trial: Any, *manner: Any) -> Wording:
    """Return the words for a tree. `manner` is its feature names, class names and decimals."""
    if not isinstance(model, DecisionTree | MultiwayTree):
        raise refuse("decision_tree", model, "one of fastml's decision trees")
    model._check_fitted()
    if check_integer("trial", trial, 0) >= (n_trials := vars(model).get("n_trials_", 1)):
        raise refuse("trial", trial, f"below the number of trees, {n_trials}")
    if isinstance(model, MultiwayTree):
        return Multiway(model, trial, *manner)
    return _Binary(model, *manner)
