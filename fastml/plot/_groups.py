"""Clusters, mixtures, and the choice of their number."""

from typing import Any

import numpy as np

from .._core.frames import as_frame, is_frame, read_numbers
from .._core.parameters import refuse
from .._core.sparse import is_sparse
from ._canvas import axes, feature_names, fitted, point_size, shown, whole_ticks


def elbow_curve(result: Any, ax: Any = None) -> Any:
    """Draw inertia against the number of clusters, with any knee and silhouettes.

    Parameters
    ----------
    result : Elbow
        What `fastml.cluster.elbow` returned.
    ax : matplotlib.axes.Axes, default=None

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from fastml import cluster, plot
    >>> plot.elbow_curve(cluster.elbow([[0], [1], [9], [10], [11]], range(1, 5))).get_ylabel()
    'Inertia'
    """
    inertias, ax = fitted(result, "inertias"), axes(ax)
    ax.plot(result.ks, inertias, "o-")
    ax.set(xlabel="Clusters", ylabel="Inertia", ylim=(0, None))
    whole_ticks(ax.xaxis)
    if result.k is not None:
        ax.axvline(result.k, color="gray", linestyle=":", label=f"Knee at {result.k}")
        ax.legend(loc="upper right")
    if result.silhouettes is not None:
        (other := ax.twinx()).plot(result.ks, result.silhouettes, "s--", color="C1")
        other.set_ylabel("Silhouette", color="C1")
    return ax


def _column(X: Any, j: int) -> np.ndarray:
    if is_frame(X):
        return read_numbers(as_frame(X, "X")[:, j], "X")[0]
    return X.tocsc()[:, [j]].toarray()[:, 0] if is_sparse(X) else np.asarray(X)[:, j]


def _planes(model: Any, pair: list[int]) -> np.ndarray:
    """Return each component's covariance of two features."""
    (k, d), own = model.means_.shape, np.asarray(model.covariances_)
    if model.covariance_type in ("diag", "spherical"):
        return np.broadcast_to(own.reshape(k, -1), (k, d))[:, pair, None] * np.eye(2)
    return np.broadcast_to(own, (k, d, d))[:, pair][:, :, pair]


def clusters(model: Any, X: Any, features: Any = (0, 1), ax: Any = None) -> Any:
    """Draw rows in the colours of their clusters, with the centres and a mixture's ellipses.

    Parameters
    ----------
    model : estimator
        A fitted `KMeans`, `FuzzyCMeans`, `MeanShift` or Gaussian mixture. Ellipses lie two
        standard deviations out. Components under 1% of an equal share are left out.
    X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        Up to 20,000 of its rows are drawn.
    features : pair of int or str, default=(0, 1)
    ax : matplotlib.axes.Axes, default=None

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from fastml import cluster, plot
    >>> X = [[0, 0], [1, 0], [8, 9], [9, 9]]
    >>> plot.clusters(cluster.KMeans(2).fit(X), X).get_xlabel()
    'x0'
    """
    centres = fitted(model, "cluster_centers_", "means_")
    names = list(getattr(model, "feature_names_in_", ()))
    pair = [names.index(own) if own in names else own for own in np.array(features, object).ravel()]
    if len(pair) != 2 or not all(own in range(centres.shape[1]) for own in pair):
        raise refuse("features", features, "the numbers or the names of two columns")
    labels, ax = model.predict(X), axes(ax)
    picks, colours = shown(len(labels)), np.array([f"C{k}" for k in range(len(centres))])
    ax.scatter(
        *(_column(X, j)[picks] for j in pair),
        point_size(len(picks)),
        colours[labels[picks]],
        alpha=0.6,
        linewidths=0,
    )
    is_used = getattr(model, "weights_", np.ones(len(centres))) > 0.01 / len(centres)
    if hasattr(model, "covariances_"):
        angles = np.linspace(0, 2 * np.pi, 100)
        for k in np.flatnonzero(is_used):
            variances, directions = np.linalg.eigh(_planes(model, pair)[k])
            ring = directions * 2 * np.sqrt(variances.clip(0)) @ [np.cos(angles), np.sin(angles)]
            ax.plot(*(ring + centres[k, pair, None]), color=colours[k])
    ax.scatter(
        *centres[is_used][:, pair].T, 90, colours[is_used], marker="X", edgecolors="black", zorder=3
    )
    ax.set(xlabel=feature_names(model)[pair[0]], ylabel=feature_names(model)[pair[1]])
    return ax
