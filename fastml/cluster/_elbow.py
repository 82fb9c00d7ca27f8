"""Choosing the number of clusters from the curve of inertia against k."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .._core.inputs import read_matrix
from .._core.parameters import check_flag, check_integer, refuse
from .._core.rows import as_public
from .._core.targets import read_weights
from .._distance.metrics import Euclidean
from .._distance.silhouettes import silhouettes
from ._kmeans import KMeans

# Normal, uniform and exponential noise in 1 to 50 dimensions bends by less than this.
_CLEAR_BEND = 3.0


class _Curve(NamedTuple):
    ks: np.ndarray
    inertias: np.ndarray
    k: int | None
    bend: float


class Elbow(_Curve):
    """The result of :func:`elbow`. Printing it gives the curve and the verdict.

    Attributes
    ----------
    ks : ndarray of shape (n_ks,)
        The numbers of clusters tried, ascending.
    inertias : ndarray of shape (n_ks,)
        The inertia of each.
    k : int or None
        The suggested number of clusters, or None if there is no clear knee.
    bend : float
        How many times more steeply the curve falls into its sharpest knee than out.
    silhouettes : ndarray of shape (n_ks,) or None
        The mean silhouette of each, if it was asked for. It is NaN for one cluster.

    Examples
    --------
    >>> from fastml.cluster import elbow
    >>> print(elbow([[0], [1], [100], [101]], [1, 2, 3], random_state=0))
        k  inertia
        1  10001
        2  1
        3  0.5
    The knee is at k=2.
    """

    silhouettes: np.ndarray | None = None

    def __str__(self) -> str:
        rows = [f"{k:5}  {inertia:.6g}" for k, inertia in zip(*self[:2], strict=True)]
        verdict = f"The knee is at k={self.k}." if self.k else "There is no clear knee."
        head = "    k  inertia"
        if self.silhouettes is not None:
            head = f"{head:20}silhouette"
            rows = [f"{row:20}{own:.3f}" for row, own in zip(rows, self.silhouettes, strict=True)]
        return "\n".join([head, *rows, verdict])


def _bends(ks: np.ndarray, inertias: np.ndarray) -> np.ndarray:
    """Return, for each inner k, the log-log slope into it over the steepest one after.

    Data without clusters follows a power law, a straight line on these axes.
    """
    # An inertia of zero is a perfect fit, and one that rises is a poor local optimum.
    floor = max(inertias[0] * 1e-12, np.finfo(float).tiny)
    falling = np.minimum.accumulate(np.maximum(inertias, floor))
    slopes = -np.diff(np.log(falling)) / np.diff(np.log(ks))
    steepest_after = np.maximum.accumulate(slopes[::-1])[::-1][1:]
    return slopes[:-1] / np.maximum(steepest_after, 0.02)


def elbow(
    X: Any,
    ks: Iterable[int] = range(1, 11),
    *,
    sample_weight: Any = None,
    silhouette: bool = False,
    **parameters: Any,
) -> Elbow:
    """Fit k-means for each k, and find the knee of the inertia curve.

    Parameters
    ----------
    X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        The rows to cluster.
    ks : iterable of int, default=range(1, 11)
        At least three numbers of clusters. The knee is never the first or the last.
    sample_weight : array-like of shape (n_samples,), default=None
        How many times each row counts.
    silhouette : bool, default=False
        Whether to find the mean silhouettes too, which takes time in the square of the rows.
    **parameters
        Passed to :class:`KMeans`. `n_init` is 3 unless given, since a poor run would
        put a false bend in the curve.

    Returns
    -------
    curve : Elbow

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from fastml.cluster import elbow
    >>> X, _ = make_blobs(600, n_features=5, centers=4, random_state=0)
    >>> elbow(X, range(1, 9), random_state=0).k
    4
    """
    if not isinstance(ks, Iterable):
        raise refuse("ks", ks, "several numbers of clusters, such as range(1, 11)")
    if "n_clusters" in parameters:
        raise refuse("n_clusters", parameters["n_clusters"], "left out, since ks sets it")
    tried = sorted({check_integer("ks", k, 1) for k in ks})
    if len(tried) < 3:
        raise refuse("ks", tried, "at least three different numbers of clusters")
    rows = read_matrix(X).rows
    if tried[-1] > rows.shape[0]:
        raise refuse("ks", tried, f"at most the number of rows, {rows.shape[0]}")
    X = as_public(rows)
    inertias, widths = np.empty(len(tried)), np.full(len(tried), np.nan)
    for place, count in enumerate(tried):
        model = KMeans(count, **{"n_init": 3, **parameters}).fit(X, sample_weight=sample_weight)
        inertias[place] = model.inertia_
        if check_flag("silhouette", silhouette) and np.ptp(model.labels_):
            weights = read_weights(sample_weight, rows.shape[0])
            found = silhouettes(Euclidean(), rows, model.labels_, weights, model.n_jobs)
            widths[place] = np.average(found, weights=weights)
    bends = _bends(np.array(tried), inertias)
    k = tried[bends.argmax() + 1] if bends.max() >= _CLEAR_BEND else None
    curve = Elbow(np.array(tried), inertias, k, float(bends.max()))
    curve.silhouettes = widths if silhouette else None
    return curve
