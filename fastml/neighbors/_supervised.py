"""What the classifier and the regressor share."""

from typing import Any

import numpy as np

from .._core.parameters import check_choice
from .._distance.collectors import Found
from ._base import NeighborsBase
from ._index import searchable
from ._predictor import Poll
from ._sharded import ShardedIndex


class SupervisedNeighbors(NeighborsBase):
    """Predicts by polling each query's neighbours."""

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: str = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def _check_weights(self) -> None:
        if self.weights is not None and not callable(self.weights):
            check_choice("weights", self.weights, ("uniform", "distance"), " or a callable")

    def _poll(self, X: Any, targets: np.ndarray) -> tuple[Poll, np.ndarray]:
        """Return a poll, and the targets that its ballots index, with a column for each output."""
        queries = self._queries(X)
        self._check_weights()
        k = self._checked_k(None, X is None)
        poll = Poll(searchable(self), queries, X is None, k, self.weights, self.n_jobs)
        if not isinstance(self._index, ShardedIndex):
            return poll, targets
        distances, _, found = self._index.gather(queries, k)
        places = np.arange(distances.size).reshape(distances.shape)
        return poll._replace(found=Found(distances, places)), found.reshape(places.size, -1).astype(
            targets.dtype
        )
