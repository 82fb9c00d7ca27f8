"""Decision trees, and the importances that they and their ensembles give."""

import textwrap
from typing import Any

import numpy as np

from .._core.parameters import check_integer
from ..tree._wording import Wording, wording_of
from ._canvas import axes, feature_names, fitted, literal

_MOST_BOXES = 500
_LINE = 22


def importances(model: Any, n_features: int = 20, ax: Any = None) -> Any:
    """Draw a bar for each of the most important features.

    Parameters
    ----------
    model : estimator
        A fitted one with `feature_importances_`.
    n_features : int, default=20
    ax : matplotlib.axes.Axes, default=None

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from fastml import plot
    >>> from fastml.tree import DecisionTreeClassifier
    >>> model = DecisionTreeClassifier().fit([[0, 0], [0, 1]], [0, 1])
    >>> [label.get_text() for label in plot.importances(model).get_yticklabels()]
    ['x1', 'x0']
    """
    shares = fitted(model, "feature_importances_")
    best = np.argsort(-shares, kind="stable")[: check_integer("n_features", n_features, 1)]
    ax, places, names = axes(ax), np.arange(len(best)), feature_names(model)
    ax.barh(places, shares[best])
    ax.set_yticks(places, [names[j] for j in best])
    ax.set(xlabel="Importance", ylim=(len(best) - 0.5, -0.5))
    return ax


def _across(words: Wording, nodes: list[int], last: int) -> dict[int, float]:
    """Return each box's place: ends side by side, and a parent over the middle of its children."""
    places: dict[int, float] = {}
    below = {node: words.children(node) if words.depths[node] < last else [] for node in nodes}
    waiting = [0]
    while waiting:
        if children := below[node := waiting.pop()]:
            waiting += reversed(children)
        else:
            places[node] = len(places)
    for node in reversed(nodes):
        if children := below[node]:
            places[node] = (places[children[0]] + places[children[-1]]) / 2
    return places


def _caption(words: Wording, node: int, is_cut: bool) -> str:
    answer = words.amounts(node, True) if words.classes is None else words.choice(node)
    test = words.drawing(node, "<=")[0] if words.children(node) else ""
    lines = textwrap.wrap(test, _LINE, max_lines=4, placeholder=" ...")
    lines += [f"{words.count(words.counts[node])} rows", answer] + ["..."] * is_cut
    return "\n".join(map(literal, lines))


def tree(model: Any, max_depth: int = 3, trial: int = 0, ax: Any = None) -> Any:
    """Draw a decision tree, with its tests in the names of the columns and their categories.

    Parameters
    ----------
    model : estimator
        A fitted binary or multi-way tree. Of a forest, pass one of `estimators_`.
    max_depth : int, default=3
        Deeper nodes are left out. More than 500 boxes are refused.
    trial : int, default=0
        Which tree of a boosted `C50Classifier`.
    ax : matplotlib.axes.Axes, default=None
        None is a new figure, of a size that fits the tree.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from fastml import plot
    >>> from fastml.tree import DecisionTreeClassifier
    >>> model = DecisionTreeClassifier().fit([[0], [1]], ["no", "yes"])
    >>> plot.tree(model).texts[0].get_text().splitlines()
    ['x[0] <= 0.50', '2 rows', 'no']
    """
    words, last = wording_of(model, trial, None, None, 2), check_integer("max_depth", max_depth, 0)
    if len(nodes := np.flatnonzero(words.depths <= last).tolist()) > _MOST_BOXES:
        raise ValueError(f"{len(nodes)} boxes are over {_MOST_BOXES}. Lower max_depth.")
    places, colours = _across(words, nodes, last), words.colours()
    width, height = max(places.values()) + 1, int(words.depths[nodes].max()) + 1
    if ax is None:
        (ax := axes(None)).figure.set_size_inches(max(1.5 * width, 3), 1.3 * height)
    size = min(9, 7 * ax.bbox.width / ax.figure.dpi / width)
    style = {"ha": "center", "va": "center", "size": size}
    for node in nodes:
        x, depth, children = places[node], words.depths[node], words.children(node)
        box = {"boxstyle": "round", "facecolor": colours[node], "linewidth": 0.5}
        is_cut = bool(children and depth == last)
        ax.text(x, depth, _caption(words, node, is_cut), bbox=box, **style)
        if is_cut or not children:
            continue
        for child, label in zip(children, words.drawing(node, "<=")[1], strict=True):
            ax.plot([x, places[child], places[child]], depth + np.array([0, 0.45, 1]), "0.6", lw=1)
            if label is not None:
                patch = {"facecolor": "white", "edgecolor": "none", "pad": 1}
                ax.text(places[child], depth + 0.55, literal(label), bbox=patch, **style)
    ax.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.6, -0.4))
    ax.set_axis_off()
    return ax
