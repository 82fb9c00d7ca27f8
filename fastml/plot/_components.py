"""Principal components."""

from typing import Any

import numpy as np

from .._core.parameters import check_integer
from ._canvas import axes, feature_names, fitted, point_size, shown, whole_ticks


def scree(model: Any, ax: Any = None) -> Any:
    """Draw the share of the variance that each component explains, and their running sum.

    Parameters
    ----------
    model : PCA
    ax : matplotlib.axes.Axes, default=None

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from fastml import decomposition, plot
    >>> len(plot.scree(decomposition.PCA().fit([[0, 1], [2, 1], [4, 2]])).patches)
    2
    """
    shares, ax = 100 * fitted(model, "explained_variance_ratio_"), axes(ax)
    ax.bar(numbers := np.arange(1, len(shares) + 1), shares, label="Each")
    ax.plot(numbers, shares.cumsum(), ".-", color="C1", label="So far")
    ax.set(xlabel="Component", ylabel="Variance explained (%)", ylim=(0, 102))
    whole_ticks(ax.xaxis)
    ax.legend(loc="center right")
    return ax


def biplot(model: Any, X: Any, n_arrows: int = 10, ax: Any = None) -> Any:
    """Draw rows along the first two components, with an arrow for each of the main features.

    Parameters
    ----------
    model : PCA
    X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
    n_arrows : int, default=10
        Arrows point to where a feature grows. All are lengthened alike.
    ax : matplotlib.axes.Axes, default=None

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from fastml import decomposition, plot
    >>> X = [[0, 1], [2, 1], [4, 2]]
    >>> plot.biplot(decomposition.PCA().fit(X), X).get_xlabel()
    'Component 1 (98%)'
    """
    if len(vectors := fitted(model, "components_")[:2].T.copy()) and vectors.shape[1] < 2:
        raise ValueError("A biplot needs at least two components.")
    count = check_integer("n_arrows", n_arrows, 0)
    places, ax = np.asarray(model.transform(X))[:, :2], axes(ax)
    picks, names = shown(len(places)), feature_names(model)
    ax.scatter(*places[picks].T, point_size(len(picks)), alpha=0.5, linewidths=0)
    vectors *= np.sqrt(model.explained_variance_[:2]) if model.whiten else 1
    lengths = np.hypot(*vectors.T)
    vectors *= np.percentile(np.hypot(*places.T), 95) / (lengths.max() or 1)
    for j in (-lengths).argsort(kind="stable")[:count]:
        ax.annotate("", vectors[j], (0, 0), arrowprops={"arrowstyle": "->", "color": "C3"})
        side = {"ha": "left" if vectors[j, 0] > 0 else "right", "va": "center"}
        ax.text(*1.03 * vectors[j], names[j], color="C3", size="small", **side)
        ax.update_datalim([1.4 * vectors[j]])
    titles = [f"Component {k + 1} ({model.explained_variance_ratio_[k]:.0%})" for k in (0, 1)]
    ax.set(xlabel=titles[0], ylabel=titles[1])
    ax.set_aspect("equal", "datalim")
    ax.autoscale_view()
    return ax
