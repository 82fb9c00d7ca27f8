"""The unsupervised neighbour search."""

from itertools import pairwise
from typing import Any, Self

import numpy as np

from .._core.arrays import as_numbers
from .._core.parameters import check_real, refuse
from .._distance.search import Neighborhoods, within
from ._base import NeighborsBase, as_graph, wants_distances
from ._index import searchable
from ._sharded import ShardedIndex


def _checked_radii(radius: Any, n_queries: int) -> np.ndarray:
    radii = as_numbers(radius, "radius").astype(np.float64)
    if radii.shape not in ((), (n_queries,)) or not (radii >= 0).all():
        raise refuse("radius", radius, "a number of at least 0, or one for each query")
    return np.full(n_queries, radii)


def _ragged(values: np.ndarray, starts: list[int]) -> np.ndarray:
    parts = (values[start:stop] for start, stop in pairwise(starts))
    return np.fromiter(parts, object, len(starts) - 1)


class NearestNeighbors(NeighborsBase):
    """Exact search for the nearest rows, or for all rows within a radius.

    Parameters
    ----------
    n_neighbors : int, default=5
        How many neighbours `kneighbors` finds by default.
    radius : float, default=1.0
        How far `radius_neighbors` reaches by default.
    algorithm : {"auto", "kd_tree", "ball_tree", "brute"}, default="auto"
        A hint that changes only the speed. Both tree names mean a k-d tree, which
        serves dense data under any metric but cosine and Hamming.
    leaf_size : int, default=30
        Accepted and unused: leaves are sized to the vector registers.
    metric : str, default="minkowski"
        "minkowski", "euclidean" ("l2"), "sqeuclidean", "manhattan" ("l1",
        "cityblock"), "chebyshev" ("infinity"), "hamming", "cosine" or "precomputed".
    p : float, default=2
        The power of the Minkowski metric.
    metric_params : dict, default=None
        May hold `p`, which then overrides the parameter.
    n_jobs : int, default=None
        Number of threads. None means every core that the process may use.

    Attributes
    ----------
    effective_metric_ : str
    effective_metric_params_ : mapping
    n_samples_fit_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)

    Examples
    --------
    >>> from fastml.neighbors import NearestNeighbors
    >>> model = NearestNeighbors(n_neighbors=1).fit([[0, 0], [0, 1], [3, 5]])
    >>> model.kneighbors(return_distance=False).ravel()
    array([1, 0, 1])
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Index a copy of X.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            The rows to search, or their square distances if `metric="precomputed"`.
        y : ignored

        Returns
        -------
        self
        """
        if self.radius is not None:
            check_real("radius", self.radius)
        return self._fit_index(self._read_references(X))

    def _within(self, X: Any, radius: Any, sort_results: bool) -> Neighborhoods:
        queries = self._queries(X)
        if isinstance(self._index, ShardedIndex):
            raise TypeError("References in a Dask collection serve kneighbors, but no radius.")
        radii = _checked_radii(self.radius if radius is None else radius, queries.shape[0])
        return within(searchable(self), queries, radii, X is None, sort_results, self.n_jobs)

    def radius_neighbors(
        self,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Find the training rows within a radius, those on its boundary included.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), default=None
            The queries. None means the training rows, each without itself.
        radius : float or array-like of shape (n_queries,), default=None
            None means the estimator's `radius`.
        return_distance : bool, default=True
            Whether to return the distances too.
        sort_results : bool, default=False
            Whether to order each query's neighbours by distance instead of by index.

        Returns
        -------
        distances : object ndarray of shape (n_queries,)
            An array for each query. Only if `return_distance` is true.
        indices : object ndarray of shape (n_queries,)
            An array of positions in the training data for each query.

        Examples
        --------
        >>> from fastml.neighbors import NearestNeighbors
        >>> model = NearestNeighbors().fit([[0], [1], [5]])
        >>> model.radius_neighbors([[2]], radius=2, return_distance=False)[0]
        array([0, 1])
        """
        found = self._within(X, radius, sort_results)
        starts = found.starts.tolist()
        indices = _ragged(found.indices, starts)
        return (_ragged(found.distances, starts), indices) if return_distance else indices

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: Any = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """Return what `radius_neighbors` finds as a sparse graph.

        Parameters
        ----------
        X, radius, sort_results
            As in `radius_neighbors`.
        mode : {"connectivity", "distance"}, default="connectivity"
            Whether edges hold ones or distances.

        Returns
        -------
        graph : CSR matrix of shape (n_queries, n_samples_fit)

        Examples
        --------
        >>> from fastml.neighbors import NearestNeighbors
        >>> model = NearestNeighbors(radius=2).fit([[0], [1], [5]])
        >>> model.radius_neighbors_graph([[2]], mode="distance").toarray()
        array([[2., 1., 0.]])
        """
        with_distances = wants_distances(mode)
        found = self._within(X, radius, sort_results)
        return as_graph(found, self.n_samples_fit_, with_distances)
