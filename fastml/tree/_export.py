"""A fitted tree as indented text, as rules, or as a graph in Graphviz's DOT language."""

import os
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from .._core.parameters import check_choice, check_integer, refuse
from .._trees.limits import check_limit
from .._trees.multiway.model import Rules, from_state
from .._trees.multiway.rules import paths
from .._trees.multiway.voting import confidence, decide
from ._multiway import MultiwayTree
from ._wording import Multiway, Wording, wording_of


def _heights(words: Wording) -> list[int]:
    """Return the number of levels in each node's subtree."""
    heights = [1] * len(words.depths)
    for node in reversed(range(len(heights))):
        heights[node] += max((heights[child] for child in words.children(node)), default=0)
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
    trial: int = 0,
) -> str:
    """Return the rules of a fitted tree as indented text.

    Parameters
    ----------
    decision_tree : a fitted estimator of fastml.tree
    feature_names, class_names : list of str, default=None
        By default, the names of the columns and the classes seen in `fit`.
    max_depth : int or None, default=10
        Deeper branches are cut short.
    spacing : int, default=3
        The width of an indent.
    decimals : int, default=2
    show_weights : bool, default=False
        Whether a classifier's leaves show the weight of each class.
    trial : int, default=0
        Which of a boosted C50Classifier's trees to show.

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
    decimals = check_integer("decimals", decimals, 0)
    words = wording_of(decision_tree, trial, feature_names, class_names, decimals)
    deepest, spacing = check_limit("max_depth", max_depth, 0), check_integer("spacing", spacing, 1)
    heights, lines = _heights(words), []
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
            branches = zip(words.children(item), words.tests(item, "feature_{}"), strict=True)
            for child, test in reversed(list(branches)):
                pending += [(depth + 1, child), (depth, test)]
    return "".join(lines)


def export_rules(
    decision_tree: Any,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    decimals: int = 2,
    trial: int = 0,
) -> str:
    """Return a rule set, one rule to a line, or the paths of a multi-way tree as rules.

    Parameters
    ----------
    decision_tree : ID3Classifier, C45Classifier or C50Classifier
    feature_names, class_names : list of str, default=None
        By default, the names of the columns and the classes seen in `fit`.
    decimals : int, default=2
    trial : int, default=0
        Which of a boosted C50Classifier's trials to show.

    Returns
    -------
    text : str
        Each rule has the weight of the training rows that it covers, and of those that it gets
        wrong. A rule set also has each rule's vote, and ends with the class where none holds.

    Examples
    --------
    >>> from fastml.tree import C45Classifier, export_rules
    >>> model = C45Classifier().fit([[1], [2], [3], [7], [8]], ["no", "no", "no", "yes", "yes"])
    >>> print(export_rules(model, feature_names=["age"]), end="")
    if age <= 5.00 then no (3 cases, 0 wrong)
    if age > 5.00 then yes (2 cases, 0 wrong)
    """
    if not isinstance(decision_tree, MultiwayTree):
        wanted = "an ID3Classifier, a C45Classifier or a C50Classifier"
        raise refuse("decision_tree", decision_tree, wanted)
    decimals = check_integer("decimals", decimals, 0)
    words = wording_of(decision_tree, trial, feature_names, class_names, decimals)
    assert isinstance(words, Multiway)

    def line(conditions: Any, label: int, cover: float, errors: float, vote: str = "") -> str:
        tests = " and ".join(map(words.condition, conditions)) or "true"
        cases, wrong = words.count(cover), words.count(errors)
        return f"if {tests} then {words.label(label)} ({cases} cases, {wrong} wrong{vote})\n"

    lines = []
    if decision_tree._rules is None:
        for leaf, path in paths(words.tree):
            label, cover = words.choices[leaf], words.weights[leaf]
            errors = cover * np.delete(words.values[leaf, 0], label).sum()
            lines.append(line(path, label, cover, errors))
        return "".join(lines)
    rules = from_state(Rules, decision_tree._rules)
    conditions = list(zip(rules.features.tolist(), rules.lows, rules.highs, strict=True))
    for rule in range(*rules.trials[trial : trial + 2]):
        own = conditions[rules.starts[rule] : rules.starts[rule + 1]]
        cover, errors = rules.covers[rule], rules.errors[rule]
        vote = f", vote {words.number(confidence(cover, errors))}"
        lines.append(line(own, rules.labels[rule], cover, errors, vote))
    default = decide(rules.defaults[[trial]] * decision_tree._scales, decision_tree._costs)[0]
    return "".join([*lines, f"otherwise {words.label(default)}\n"])


def _quoted(text: str) -> str:
    """Return a DOT string that shows `text` as it is."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return '"' + escaped.replace("\n", "\\n") + '"'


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
    trial: int = 0,
) -> str | None:
    """Describe a fitted tree in the DOT language. Names are always shown as plain text.

    Parameters
    ----------
    decision_tree : a fitted estimator of fastml.tree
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
    trial : int, default=0
        Which of a boosted C50Classifier's trees to show.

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
    precision = check_integer("precision", precision, 0)
    words = wording_of(decision_tree, trial, feature_names, names, precision)
    deepest = check_limit("max_depth", max_depth, 0)
    check_choice("label", label, ("all", "root", "none"))
    at_most = "\N{LESS-THAN OR EQUAL TO}" if special_characters else "<="

    def text_of(node: int) -> str:
        count = words.counts[node]
        figures = {
            words.criterion: words.number(words.impurities[node]) if impurity else None,
            "samples": f"{count / words.counts[0]:.1%}" if proportion else words.count(count),
            "value": words.amounts(node, not proportion),
            "class": None if words.classes is None or class_names is False else words.choice(node),
        }
        is_labelled = label == "all" or (label == "root" and node == 0)
        lines = [f"{'node ' * is_labelled}#{node}"] if node_ids else []
        if words.children(node):
            lines.append(words.drawing(node, at_most)[0])
        lines += [f"{k} = " * is_labelled + v for k, v in figures.items() if v is not None]
        return "\n".join(lines)

    style, font = ", ".join(["filled"] * filled + ["rounded"] * rounded), _quoted(fontname)
    lines = ["digraph Tree {", f'node [shape=box, style="{style}", fontname={font}] ;']
    lines += [f"edge [fontname={font}] ;"] + ["rankdir=LR ;"] * rotate
    levels: dict[int, list[int]] = defaultdict(list)
    depths, colours = words.depths, words.colours() if filled else None
    last = depths.max() if deepest is None else deepest
    for node in np.flatnonzero(depths <= last + 1).tolist():
        is_cut, is_leaf = depths[node] > last, not words.children(node)
        fill = f', fillcolor="{"#c0c0c0" if is_cut else colours[node]}"' if colours else ""
        lines.append(f"{node} [label={_quoted('(...)' if is_cut else text_of(node))}{fill}] ;")
        levels[-1 if is_cut or is_leaf else depths[node]].append(node)
        if not (is_cut or is_leaf):
            arrows = words.drawing(node, at_most)[1]
            for child, text in zip(words.children(node), arrows, strict=True):
                marking = "" if text is None else f" [label={_quoted(text)}]"
                lines.append(f"{node} -> {child}{marking} ;")
    if leaves_parallel:
        lines += [f"{{rank=same ; {'; '.join(map(str, nodes))}}} ;" for nodes in levels.values()]
    dot = "\n".join([*lines, "}"])
    if isinstance(out_file, str | os.PathLike):
        Path(out_file).write_text(dot, encoding="utf-8")
    elif out_file is not None:
        out_file.write(dot)
    return dot if out_file is None else None
