"""What the neighbour estimators share: the index, and queries for the k nearest."""

import warnings
from types import MappingProxyType
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import MultiOutputMixin

from .._core.arrays import is_collection, refuse_collection
from .._core.estimator import Estimator
from .._core.inputs import Matrix
from .._core.parameters import check_choice, check_integer, check_real, refuse
from .._core.rows import Csr, Rows
from .._core.sharding.answering import Question, row_wise
from .._core.sharding.reading import Sharded
from .._core.storage import Stored
from .._distance.choice import MOST_TREE_FEATURES
from .._distance.kdtree import KdTree
from .._distance.names import PRECOMPUTED, effective_metric
from .._distance.search import Neighborhoods, nearest
from ._index import index_for_later, searchable, with_index
from ._sharded import ShardedIndex

_ALGORITHMS = ("auto", "ball_tree", "kd_tree", "brute")


def wants_distances(mode: str) -> bool:
    """Tell whether a graph's `mode` asks for distances instead of ones."""
    return check_choice("mode", mode, ("connectivity", "distance")) == "distance"


def as_graph(found: Neighborhoods, n_columns: int, with_distances: bool) -> Any:
    """Return neighbours as the kind of CSR matrix that scikit-learn is set to use."""
    is_array = get_config()["sparse_interface"] == "sparray"
    values = found.distances if with_distances else np.ones(len(found.indices))
    return (sparse.csr_array if is_array else sparse.csr_matrix)(
        (values, found.indices, found.starts), shape=(len(found.starts) - 1, n_columns)
    )


class NeighborsBase(MultiOutputMixin, Estimator):
    """Holds an index over the training rows, which is rebuilt and never pickled."""

    n_neighbors: int
    algorithm: str
    leaf_size: int
    metric: str
    p: float
    metric_params: dict[str, Any] | None
    _index: Any
    _metric: tuple[str, dict[str, Any]]
    _fitted_attribute = "_index"
    _streams_maps = True

    def _model_width(self) -> int:
        return self._index.shape[1]

    @property
    def effective_metric_(self) -> str:
        """The metric in use: "euclidean" for Minkowski with p=2, and so on."""
        self._check_fitted()
        return self._metric[0]

    @property
    def effective_metric_params_(self) -> MappingProxyType[str, Any]:
        """The parameters of `effective_metric_`."""
        self._check_fitted()
        return MappingProxyType(self._metric[1])

    @property
    def n_samples_fit_(self) -> int:
        """Number of training rows."""
        self._check_fitted()
        return self._index.shape[0]

    def _read_references(self, X: Any, y: Any = None, target: str | None = None) -> Matrix:
        """Return the rows. Those of a Dask collection are `Sharded`, and have y with them."""
        if is_collection(X) and self.metric != PRECOMPUTED:
            parts = self._read_sharded(X, y, None, target=target)
            return Matrix(parts, parts.schema, False)
        # Brute force keeps the rows as they are, so their check can make its copy too.
        is_tree = self.algorithm in ("kd_tree", "ball_tree")
        return self._read_training(X, np.inf if is_tree else MOST_TREE_FEATURES)

    def _checked_metric(self) -> tuple[str, dict[str, Any]]:
        if not isinstance(self.metric_params, dict | None):
            raise refuse("metric_params", self.metric_params, "a dict or None")
        options = dict(self.metric_params or {})
        if self.p is not None:
            check_real("p", self.p, positive=True)
            if "p" in options:
                message = "metric_params holds p, so the parameter p is ignored."
                warnings.warn(message, SyntaxWarning, stacklevel=4)
        if self.metric == "minkowski":
            options.setdefault("p", self.p)
        return effective_metric(self.metric, options)

    def _fit_index(self, data: Matrix, **attributes: Any) -> Self:
        k = 1 if self.n_neighbors is None else self.n_neighbors
        check_integer("n_neighbors", k, 1)
        check_integer("leaf_size", self.leaf_size, 1)
        check_choice("algorithm", self.algorithm, _ALGORITHMS)
        metric = self._checked_metric()
        if isinstance(data.rows, Sharded):
            index: Any = ShardedIndex.of(data.rows, metric, self.algorithm, k)
        else:
            index = index_for_later(metric, data, self.algorithm, k, self.n_jobs)
        return self._become_fitted(data.schema, _index=index, _metric=metric, **attributes)

    def _queries(self, X: Any) -> Rows:
        self._check_fitted()
        return searchable(self).training_rows() if X is None else self._read_query(X)

    def _checked_k(self, n_neighbors: int | None, is_training: bool) -> int:
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        k, n_rows = check_integer("n_neighbors", k, 1), self._index.shape[0]
        if k > n_rows - is_training:
            raise ValueError(
                f"Expected n_neighbors {'<' if is_training else '<='} n_samples_fit, but "
                f"n_neighbors = {k}, n_samples_fit = {n_rows}."
            )
        return k

    def _lazily(self, question: Question, X: Any) -> Any:
        if not isinstance(self._index, ShardedIndex):
            return super()._lazily(question, X)
        asked = (*question.arguments, question.options.get("n_neighbors"))[0]
        return self._index.lazily(self, question, X, self._checked_k(asked, False))

    @row_wise
    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find the nearest training rows. Ties go to the lowest index.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), default=None
            The queries. None means the training rows, each without itself.
        n_neighbors : int, default=None
            How many to find. None means the estimator's `n_neighbors`.
        return_distance : bool, default=True
            Whether to return the distances too.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Ascending in each row. Only if `return_distance` is true.
        indices : ndarray of shape (n_queries, n_neighbors)
            Positions in the training data.

        Examples
        --------
        >>> from fastml.neighbors import NearestNeighbors
        >>> NearestNeighbors().fit([[0], [1], [5]]).kneighbors([[4]], 2)
        (array([[1., 3.]]), array([[2, 1]]))
        """
        queries = self._queries(X)
        k = self._checked_k(n_neighbors, X is None)
        if isinstance(self._index, ShardedIndex):
            distances, indices, _ = self._index.gather(queries, k)
        else:
            distances, indices = nearest(searchable(self), queries, k, X is None, self.n_jobs)
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Return what `kneighbors` finds as a sparse graph.

        Parameters
        ----------
        X, n_neighbors
            As in `kneighbors`.
        mode : {"connectivity", "distance"}, default="connectivity"
            Whether edges hold ones or distances.

        Returns
        -------
        graph : CSR matrix of shape (n_queries, n_samples_fit)

        Examples
        --------
        >>> from fastml.neighbors import NearestNeighbors
        >>> NearestNeighbors().fit([[0], [1], [5]]).kneighbors_graph([[4]], 2).toarray()
        array([[0., 1., 1.]])
        """
        with_distances = wants_distances(mode)
        refuse_collection(X, "X")
        distances, indices = self.kneighbors(X, n_neighbors)
        starts = np.arange(0, indices.size + 1, indices.shape[1])
        found = Neighborhoods(distances.ravel(), indices.ravel(), starts)
        return as_graph(found, self.n_samples_fit_, with_distances)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.metric == PRECOMPUTED
        tags.input_tags.positive_only = tags.input_tags.pairwise
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if state.pop("_index", None) is not None:
            rows = (index := searchable(self)).training_rows()
            rows = rows[:] if isinstance(rows, Stored) else rows
            state["_rows"] = tuple(rows) if isinstance(rows, Csr) else rows
            state["_algorithm"] = "kd_tree" if isinstance(index, KdTree) else "brute"
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(with_index(state))
