"""A fitted tree as indented text, or as a graph in Graphviz's DOT language."""

import colorsys
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .._core.parameters import check_choice, check_integer, refuse
from .._trees.limits import check_limit
from .._trees.tree import checked_tree
from ._base import DecisionTree


def _shown(value: Any) -> str:
    """Return a name on one line, with characters that do not print written as escapes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


class _Wording:
    """The words for a fitted tree's tests and answers."""

    def __init__(self, model: Any, feature_names: Any, class_names: Any, decimals: int) -> None:
        if not isinstance(model, DecisionTree):
            raise refuse("decision_tree", model, "one of fastml's decision trees")
        self.tree, self._categories = checked_tree(model), model.categories_
        self._decimals, self.classes = decimals, getattr(model, "classes_", None)
        self._names = (
            vars(model).get("feature_names_in_") if feature_names is None else feature_names
        )
        if self._names is not None:
            self._names = self._listed("feature_names", self._names, self.tree.n_features)
        if self.tree.n_outputs == 1 and self.classes is not None:
            given = self.classes if class_names is None or class_names is True else class_names
            self.classes = [self._listed("class_names", given, len(self.classes))]

    @staticmethod
    def _listed(argument: str, names: Any, count: int) -> list[Any]:
        if np.shape(names) != (count,):
            raise refuse(argument, names, f"a list of {count} names")
        return list(names)

    def number(self, value: float) -> str:
        """Return a number with the chosen decimals, or with more digits if it would read as 0."""
        if 0 < abs(value) < 10.0**-self._decimals or abs(value) >= 1e16:
            return f"{value:.{self._decimals}e}"
        return f"{value:.{self._decimals}f}"

    def tests(self, node: int, unnamed: str) -> tuple[str, str]:
        """Return what holds on the left of a node, and on its right."""
        tree, feature = self.tree, int(self.tree.feature[node])
        name = unnamed.format(feature) if self._names is None else _shown(self._names[feature])
        if tree.threshold[node] == np.inf:
            return f"{name} is not missing", f"{name} is missing"
        if not tree.is_categorical[node]:
            threshold = self.number(tree.threshold[node])
            return f"{name} <= {threshold}", f"{name} >  {threshold}"
        levels = [*map(_shown, self._categories[feature]), "(missing)"]
        *goes_left, others_go_left = tree.goes_left(node, len(levels) - 1)
        goes_left.append(tree.missing_go_to_left[node])
        # Listing the side that unseen values do not take makes both sentences true.
        listed = (v for v, left in zip(levels, goes_left, strict=True) if left != others_go_left)
        listing = f"in {{{', '.join(listed)}}}"
        inside, outside = f"{name} {listing}", f"{name} not {listing}"
        return (outside, inside) if others_go_left else (inside, outside)

    def amounts(self, node: int, by_weight: bool) -> str:
        """Return a node's values, or the shares or weights of its classes."""
        value = self.tree.value[node]
        if self.classes is None:
            return f"[{', '.join(map(self.number, value[:, 0]))}]"
        value = value * (self.tree.weighted_n_node_samples[node] if by_weight else 1)
        pairs = zip(value, self.classes, strict=True)
        rows = [f"[{', '.join(map(self.number, row[: len(labels)]))}]" for row, labels in pairs]
        return rows[0] if len(rows) == 1 else f"[{', '.join(rows)}]"

    def choice(self, node: int) -> str:
        """Return the class that a node predicts, in each output."""
        pairs = zip(self.classes or [], self.tree.value[node], strict=True)
        return ", ".join(_shown(labels[shares.argmax()]) for labels, shares in pairs)


def _heights(tree: Any) -> list[int]:
    """Return the number of levels in each node's subtree."""
    heights, right = [1] * tree.node_count, tree.children_right.tolist()
    for node in reversed(range(tree.node_count)):
        if right[node] >= 0:
            heights[node] += max(heights[node + 1], heights[right[node]])
    return heights


def export_text(
    decision_tree: Any,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int = 2,
    show_weights: bool = False,
) -> str:
    """Return the rules of a fitted tree as indented text.

    Parameters
    ----------
    decision_tree : DecisionTreeClassifier or DecisionTreeRegressor
    feature_names, class_names : list of str, default=None
        By default, the names of the columns and the classes seen in `fit`.
    max_depth : int or None, default=10
        Deeper branches are cut short.
    spacing : int, default=3
        The width of an indent.
    decimals : int, default=2
    show_weights : bool, default=False
        Whether a classifier's leaves show the weight of each class.

    Returns
    -------
    text : str

    Examples
    --------
    >>> import pandas as pd
    >>> from fastml.tree import DecisionTreeClassifier, export_text
    >>> X = pd.DataFrame({"sky": ["sun", "rain", "fog", "sun", "sun"]})
    >>> print(export_text(DecisionTreeClassifier().fit(X, [1, 0, 0, 1, 1])), end="")
    |--- sky in {fog, rain}
    |   |--- class: 0
    |--- sky not in {fog, rain}
    |   |--- class: 1
    """
    words = _Wording(
        decision_tree, feature_names, class_names, check_integer("decimals", decimals, 0)
    )
    deepest, spacing = check_limit("max_depth", max_depth, 0), check_integer("spacing", spacing, 1)
    tree, heights, lines = words.tree, _heights(words.tree), []
    # Each entry is a depth, and a line to write or a node to describe.
    pending: list[tuple[int, Any]] = [(0, 0)]
    while pending:
        depth, item = pending.pop()
        if isinstance(item, str):
            lines.append(f"|{' ' * spacing}" * depth + f"|{'-' * spacing} {item}\n")
        elif heights[item] == 1 and words.classes is None:
            pending.append((depth, f"value: {words.amounts(item, True)}"))
        elif heights[item] == 1:
            weights = f"weights: {words.amounts(item, True)} " if show_weights else ""
            pending.append((depth, f"{weights}class: {words.choice(item)}"))
        elif deepest is not None and depth > deepest:
            pending.append((depth, f"truncated branch of depth {heights[item]}"))
        else:
            left, right = words.tests(item, "feature_{}")
            pending += [(depth + 1, tree.children_right[item]), (depth, right)]
            pending += [(depth + 1, tree.children_left[item]), (depth, left)]
    return "".join(lines)


def _quoted(text: str) -> str:
    """Return a DOT string that shows `text` as it is."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return '"' + escaped.replace("\n", "\\n") + '"'


def _colours(words: _Wording) -> Iterator[str]:
    """Yield each node's fill: its class's hue, stronger as it is surer; or by value."""
    tree = words.tree
    if words.classes is not None and tree.n_outputs == 1:
        shares = np.sort(np.c_[np.zeros(tree.node_count), tree.value[:, 0]], axis=1)
        hues = tree.value[:, 0].argmax(axis=1) / tree.max_n_classes
        strengths = (shares[:, -1] - shares[:, -2]) / (1 - shares[:, -2])
    else:
        amounts = tree.value[:, 0, 0] if tree.n_outputs == 1 else -tree.impurity
        hues, strengths = 0 * amounts, (amounts - amounts.min()) / (np.ptp(amounts) or 1)
    for hue, strength in zip(hues, strengths, strict=True):
        channels = colorsys.hsv_to_rgb(hue + 0.07, 0.7 * strength, 1 - 0.1 * strength)
        yield "#" + bytes(round(255 * channel) for channel in channels).hex()


def export_graphviz(
    decision_tree: Any,
    out_file: Any = None,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    leaves_parallel: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = False,
    special_characters: bool = False,
    precision: int = 3,
    fontname: str = "helvetica",
) -> str | None:
    """Describe a fitted tree in the DOT language. Names are always shown as plain text.

    Parameters
    ----------
    decision_tree : DecisionTreeClassifier or DecisionTreeRegressor
    out_file : path or text file, default=None
        Where to write, in UTF-8 if it is a path. With None, the text is returned.
    max_depth : int, default=None
    feature_names, class_names : list of str, default=None
        By default, the names of the columns and the classes seen in `fit`.
    label : {"all", "root", "none"}, default="all"
        Which nodes say what their figures are.
    filled, rounded : bool, default=False
        Whether boxes are coloured by their prediction, and have round corners.
    leaves_parallel, rotate : bool, default=False
        Whether all leaves are level, and the tree runs from left to right.
    impurity, node_ids : bool, default=True and False
        Whether to show these.
    proportion : bool, default=False
        Whether rows and classes are given as shares.
    special_characters : bool, default=False
        Whether "<=" is written as one sign.
    precision : int, default=3
    fontname : str, default="helvetica"

    Returns
    -------
    dot : str, or None if it was written to `out_file`

    Examples
    --------
    >>> from fastml.tree import DecisionTreeRegressor, export_graphviz
    >>> dot = export_graphviz(DecisionTreeRegressor().fit([[0], [2]], [5, 7]), label="none")
    >>> print(dot.splitlines()[3])
    0 [label="x[0] <= 1.000\\n1.000\\n2\\n[6.000]"] ;
    """
    names = None if class_names is False else class_names
    words = _Wording(decision_tree, feature_names, names, check_integer("precision", precision, 0))
    deepest, tree = check_limit("max_depth", max_depth, 0), words.tree
    check_choice("label", label, ("all", "root", "none"))

    def text_of(node: int) -> str:
        count = tree.n_node_samples[node]
        figures = {
            decision_tree.criterion: words.number(tree.impurity[node]) if impurity else None,
            "samples": f"{count / tree.n_node_samples[0]:.1%}" if proportion else str(count),
            "value": words.amounts(node, not proportion),
            "class": None if words.classes is None or class_names is False else words.choice(node),
        }
        is_labelled = label == "all" or (label == "root" and node == 0)
        lines = [f"{'node ' * is_labelled}#{node}"] if node_ids else []
        if tree.children_left[node] >= 0:
            test = words.tests(node, "x[{}]")[0]
            is_swapped = special_characters and np.isfinite(tree.threshold[node])
            lines.append(
                "\N{LESS-THAN OR EQUAL TO}".join(test.rsplit("<=", 1)) if is_swapped else test
            )
        lines += [f"{k} = " * is_labelled + v for k, v in figures.items() if v is not None]
        return "\n".join(lines)

    style, font = ", ".join(["filled"] * filled + ["rounded"] * rounded), _quoted(fontname)
    lines = ["digraph Tree {", f'node [shape=box, style="{style}", fontname={font}] ;']
    lines += [f"edge [fontname={font}] ;"] + ["rankdir=LR ;"] * rotate
    levels: dict[int, list[int]] = defaultdict(list)
    depths, colours = tree.compute_node_depths() - 1, list(_colours(words)) if filled else None
    last = tree.max_depth if deepest is None else deepest
    for node in np.flatnonzero(depths <= last + 1).tolist():
        is_cut, is_leaf = depths[node] > last, tree.children_left[node] < 0
        fill = f', fillcolor="{"#c0c0c0" if is_cut else colours[node]}"' if colours else ""
        lines.append(f"{node} [label={_quoted('(...)' if is_cut else text_of(node))}{fill}] ;")
        levels[-1 if is_cut or is_leaf else depths[node]].append(node)
        if not (is_cut or is_leaf):
            for child, truth in ((node + 1, True), (tree.children_right[node], False)):
                lines.append(f"{node} -> {child}" + f' [label="{truth}"]' * (node == 0) + " ;")
    if leaves_parallel:
        lines += [f"{{rank=same ; {'; '.join(map(str, nodes))}}} ;" for nodes in levels.values()]
    dot = "\n".join([*lines, "}"])
    if isinstance(out_file, str | os.PathLike):
        Path(out_file).write_text(dot, encoding="utf-8")
    elif out_file is not None:
        out_file.write(dot)
    return dot if out_file is None else None
