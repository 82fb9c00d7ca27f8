"""The fuzzy c-means estimator."""

from typing import Any

import numpy as np

from .._core.arrays import is_collection
from .._core.rows import dense_only
from .._core.staging.shortcuts import shortcut
from .._core.targets import read_weights
from .._linalg.scoring import SCORES, score
from .._linalg.spread import Spread, spread
from ._kmeans import KMeans
from ._memberships import Fuzzy, fuzzy_sums
from ._predictor import label_all
from ._tally import Tally


def _sums(tally: Tally, model: Fuzzy) -> np.ndarray:
    return fuzzy_sums(model, tally.points.rows, tally.weights, tally.n_jobs)


def _spread(tally: Tally) -> Spread:
    return spread(tally.points.rows, tally.weights, tally.n_jobs)


class _Run:
    """Like `Lloyd`, with memberships in place of labels."""

    def __init__(self, tallies: Any, centres: np.ndarray, fuzziness: float) -> None:
        self.centres, self.n_iter = centres.copy(), 0
        self._tallies, self._fuzziness = tallies, fuzziness
        totals, _, squares = tallies.reduce(_spread, Spread.merged)
        self._variance = float(np.mean(squares / totals))

    def iterate(self, tol: float) -> bool:
        model, old = Fuzzy.of(self.centres, self._fuzziness), self.centres
        sums = self._tallies.sum(_sums, model)[:-1].reshape(len(old), -1)
        means = np.divide(sums[:, :-1], sums[:, -1:], model.means.copy(), where=sums[:, -1:] > 0)
        self.centres, self.n_iter = (means + model.origin).astype(old.dtype), self.n_iter + 1
        return bool(np.square(self.centres - old, dtype=float).sum() <= tol * self._variance)

    def finish(self) -> tuple[float, int]:
        objective = self._tallies.sum(_sums, Fuzzy.of(self.centres, self._fuzziness))[-1]
        return float(objective), len(np.unique(self.centres, axis=0))

    def labels(self) -> np.ndarray:
        tally = self._tallies.part
        return label_all(tally.points, self.centres, tally.n_jobs)[1]


class FuzzyCMeans(KMeans):
    """Soft k-means: each row belongs to every cluster, and more to the nearer ones.

    Parameters
    ----------
    n_clusters : int, default=8
    fuzziness : float, default=2.0
        The power m of the memberships in the objective. Near 1 it is k-means.
    init, n_init, max_iter, verbose, random_state, n_jobs
        As in `KMeans`.
    tol : float, default=1e-6
        A run ends when the squared shifts of the centres sum to at most `tol` times the mean
        variance of the features.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
        Each row's nearest centre, to which it belongs most.
    inertia_ : float
        The sum of the squared distances, each times its membership to the power m.
    n_iter_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.cluster import FuzzyCMeans
    >>> model = FuzzyCMeans(2, init=[[0], [9]]).fit([[0], [1], [10], [11]])
    >>> model.predict_proba([[3], [5.5]]).round(2).tolist()
    [[0.9, 0.1], [0.5, 0.5]]
    """

    algorithm, copy_x = "lloyd", True
    fuzziness: float

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        fuzziness: float = 2.0,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 1000,
        tol: float = 1e-6,
        verbose: int = 0,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _read_tallies(self, X: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
        Fuzzy.of(np.zeros((1, 1)), self.fuzziness)
        tallies, rows, schema = super()._read_tallies(X, sample_weight)
        return tallies, dense_only(rows, "FuzzyCMeans"), schema

    def _new_run(self, tallies: Any, centres: np.ndarray) -> Any:
        return _Run(tallies, centres, self.fuzziness)

    def _model(self) -> Fuzzy:
        return Fuzzy.of(self._predictor().centres, self.fuzziness)

    @shortcut
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return how much each row of X belongs to each cluster. A row's memberships sum to 1."""
        rows = dense_only(self._read_query(X), "FuzzyCMeans")
        return score(self._model(), rows, SCORES, self.n_jobs)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the objective on X, so that higher is better."""
        if is_collection(X):
            return super().score(X, y, sample_weight)
        rows = dense_only(self._read_query(X), "FuzzyCMeans")
        weights = read_weights(sample_weight, len(rows))
        return -float(fuzzy_sums(self._model(), rows, weights, self.n_jobs)[-1])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags
