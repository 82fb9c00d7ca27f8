"""The k-means estimator."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, clone
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.exceptions import ConvergenceWarning

from .._core.arrays import is_collection
from .._core.estimator import Estimator, check_seed, column_attributes
from .._core.inputs import read_matrix
from .._core.memory import require_memory
from .._core.parameters import (
    check_choice,
    check_flag,
    check_integer,
    check_real,
    check_verbosity,
)
from .._core.progress import Progress
from .._core.rows import Csr, as_dense, as_public
from .._core.schema import Schema
from .._core.sharding.reading import Sharded
from .._core.sharding.scoring import scores_of
from .._core.sharding.shards import Whole
from .._core.sparse import is_sparse
from .._core.staging.shortcuts import shortcut, shortcut_transform
from .._core.targets import read_weights
from .._distance.metrics import SLACK, Euclidean
from .._distance.pairwise import pairwise
from ._lloyd import Lloyd
from ._predictor import NearestCentre
from ._scalable import drawn_rows, scalable_seeds
from ._screens import prepare_for
from ._seeding import kmeans_plusplus, random_rows
from ._tally import Tally

# Bytes for each value of the centres: their copies, and the tables of sums.
_CENTRE_BYTES = 80


class _Outcome(NamedTuple):
    """What one run ended with."""

    attributes: dict[str, Any]
    inertia: float
    has_ended: bool
    n_used: int


@shortcut_transform
class KMeans(
    CallbackSupportMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator
):
    """K-means clustering by Lloyd's algorithm, skipping work by exact bounds.

    Parameters
    ----------
    n_clusters : int, default=8
        Number of centres.
    init : {"k-means++", "random"}, array-like or callable, default="k-means++"
        The first centres: greedy k-means++, random rows, an array of shape
        (n_clusters, n_features), or `init(X, n_clusters, random_state)`.
    n_init : "auto" or int, default="auto"
        Number of runs, of which the one with the least inertia is kept. "auto" is 10
        for "random" or a callable, and otherwise 1.
    max_iter : int, default=300
        Most iterations in a run. Reaching it without converging warns.
    tol : float, default=1e-4
        A run ends when no label changes, or when the squared shifts of the centres sum
        to at most `tol` times the mean variance of the features.
    verbose : int, default=0
        Whether to draw a progress bar.
    random_state : int, RandomState or None, default=None
        Seeds the first centres.
    copy_x : bool, default=True
        Accepted and unused: X is never changed.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        Accepted and unused: both name the same result.
    n_jobs : int, default=None
        Number of threads. None means every core that the process may use.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
        Each row's nearest centre, the lowest of equally near ones.
    inertia_ : float
        Weighted sum of the squared distances to the nearest centres.
    n_iter_ : int
        Iterations of the run that was kept.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)

    Examples
    --------
    >>> from fastml.cluster import KMeans
    >>> model = KMeans(2, random_state=0).fit([[0], [1], [10], [11]])
    >>> model.cluster_centers_.ravel(), model.inertia_
    (array([10.5,  0.5]), 1.0)
    >>> model.predict([[3]])
    array([1], dtype=int32)
    """

    cluster_centers_: np.ndarray
    labels_: np.ndarray
    inertia_: float
    n_iter_: int
    _fitted_attribute = "cluster_centers_"
    _streams_maps = True

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.n_jobs = n_jobs

    def _check_parameters(self, n_rows: int, n_features: int) -> None:
        k = check_integer("n_clusters", self.n_clusters, 1)
        check_integer("max_iter", self.max_iter, 1)
        check_real("tol", self.tol)
        check_choice("algorithm", self.algorithm, ("lloyd", "elkan"))
        check_flag("copy_x", self.copy_x)
        check_verbosity(self.verbose)
        if self.init is None or np.isscalar(self.init):
            check_choice("init", self.init, ("k-means++", "random"), ", centres or a callable")
        if n_rows < k:
            raise ValueError(f"n_samples={n_rows} should be >= n_clusters={k}.")
        advice = "Lower n_clusters, or use fewer features."
        require_memory(_CENTRE_BYTES * k * n_features, "The centres", advice)

    def _count_runs(self) -> int:
        is_given = not (isinstance(self.init, str) or callable(self.init))
        if isinstance(self.n_init, str):
            check_choice("n_init", self.n_init, ("auto",), " or an integer")
            return 1 if is_given or self.init == "k-means++" else 10
        n_runs = check_integer("n_init", self.n_init, 1)
        if is_given and n_runs > 1:
            message = f"init gives the centres, so there is one run, not n_init={n_runs}."
            warnings.warn(message, RuntimeWarning, stacklevel=4)
        return 1 if is_given else n_runs

    def _seeds(self, tallies: Any, random: Any) -> np.ndarray:
        k, is_random = int(self.n_clusters), self.init == "random"
        if not isinstance(tallies, Whole):
            found = (
                drawn_rows(tallies, k, random) if is_random else scalable_seeds(tallies, k, random)
            )
            return np.resize(found, (k, found.shape[1]))
        points, weights = tallies.part.points, tallies.part.weights
        if is_random:
            return random_rows(points, weights, k, random)
        return kmeans_plusplus(points, weights, k, random, self.n_jobs)

    def _given_centres(self, X: Any, rows: Any, random: Any) -> np.ndarray:
        k, given = int(self.n_clusters), self.init
        if callable(given):
            X = as_public(rows) if isinstance(rows, Csr | np.ndarray) else X
            given = given(X, k, random_state=random)
        centres = as_dense(read_matrix(given, "init", 1).rows)
        if centres.shape != (k, rows.shape[1]):
            raise ValueError(
                f"init has shape {centres.shape}, but n_clusters={k} and X has "
                f"{rows.shape[1]} features."
            )
        if np.abs(centres).max() > np.finfo(rows.dtype).max:
            raise ValueError(f"init has values too large for X's type, {rows.dtype}.")
        return centres.astype(rows.dtype)

    def _new_run(self, tallies: Any, centres: np.ndarray) -> Any:
        return Lloyd(tallies, centres)

    def _converge(
        self, run: Lloyd, schema: Schema, progress: Progress, count_step: Callable[[], Any]
    ) -> _Outcome:
        def snapshot() -> dict[str, Any]:
            centres = run.centres.copy()
            return {"cluster_centers_": centres, "n_iter_": run.n_iter, **column_attributes(schema)}

        progress.snapshot, has_ended = snapshot, False
        while run.n_iter < self.max_iter and not has_ended:
            with progress.subtask("iteration").running() as iteration:
                has_converged = run.iterate(self.tol)
                iteration.snapshot = snapshot
            count_step()
            has_ended = has_converged or iteration.should_stop
        inertia, n_used = run.finish()
        return _Outcome(snapshot() | {"inertia_": inertia}, inertia, has_ended, n_used)

    def _read_tallies(self, X: Any, sample_weight: Any) -> tuple[Any, Any, Schema]:
        """Return parts that are each a `Tally`, the rows or their `Sharded`, and the columns."""
        if is_collection(X) or isinstance(X, Sharded):
            parts = self._read_sharded(X, None, sample_weight) if is_collection(X) else X
            self._check_parameters(*parts.shape)
            return parts.derive(Tally.of_part).held_if_small().shards, parts, parts.schema
        rows, schema, _ = self._read_training(X)
        self._check_parameters(*rows.shape)
        weights = read_weights(sample_weight, rows.shape[0])
        points = prepare_for(int(self.n_clusters), rows, self.n_jobs)
        return Whole(Tally(points, weights, self.n_jobs)), rows, schema

    @with_callbacks
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            The rows to cluster.
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.

        Returns
        -------
        self
        """
        tallies, rows, schema = self._read_tallies(X, sample_weight)
        n_runs, random = self._count_runs(), check_seed(self.random_state)
        whole = Progress.of_fit(self, n_runs, X, y, sample_weight)
        best: _Outcome | None = None
        with whole.running(), whole.bar(n_runs * self.max_iter) as count_step:
            for _ in range(n_runs):
                with whole.subtask("run", self.max_iter).running() as progress:
                    is_drawn = isinstance(self.init, str)
                    start = (
                        self._seeds(tallies, random)
                        if is_drawn
                        else self._given_centres(X, rows, random)
                    )
                    outcome = self._converge(
                        run := self._new_run(tallies, start), schema, progress, count_step
                    )
                if isinstance(tallies, Whole):
                    outcome.attributes["labels_"] = run.labels()
                # The same clusters in another order differ only by rounding.
                if best is None or outcome.inertia < best.inertia * (1 - SLACK):
                    best = outcome
                if progress.should_stop:
                    break
            assert best is not None
            whole.snapshot = best.attributes.copy
        self._warn_of_poor_fit(best.has_ended, best.n_used)
        if is_collection(X):
            model = clone(self)._become_fitted(schema, **best.attributes)
            best.attributes["labels_"] = model.predict(X)
        return self._become_fitted(schema, **best.attributes)

    def _warn_of_poor_fit(self, has_ended: bool, n_used: int) -> None:
        if not has_ended:
            message = (
                f"{type(self).__name__} did not converge in max_iter={self.max_iter} iterations."
            )
            warnings.warn(f"{message} Raise max_iter or tol.", ConvergenceWarning, stacklevel=4)
        if n_used < self.n_clusters:
            warnings.warn(
                f"Number of distinct clusters ({n_used}) found smaller than n_clusters "
                f"({self.n_clusters}). X may have too few distinct rows.",
                ConvergenceWarning,
                stacklevel=4,
            )

    def _predictor(self) -> NearestCentre:
        # Read anew for each call, so that edits to the centres take effect.
        return NearestCentre(
            as_dense(read_matrix(self.cluster_centers_, "cluster_centers_", 1).rows)
        )

    def _model_width(self) -> int:
        return np.shape(self.cluster_centers_)[-1]

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit as `fit` does, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit as `fit` does, and return `transform(X)`."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    @shortcut
    def predict(self, X: Any) -> np.ndarray:
        """Return each row's nearest centre.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        self._check_fitted()
        if (model := self._predictor()).takes_unchecked(is_sparse(X)):
            return model.predict_unchecked(*self._read_for_products(X), self.n_jobs)
        return model.predict(self._read_query(X), self.n_jobs)

    def transform(self, X: Any) -> Any:
        """Return each row's Euclidean distance from each centre.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        distances : ndarray of shape (n_samples, n_clusters)
        """
        rows = self._read_query(X)
        return pairwise(Euclidean(), rows, self._predictor().centres, self.n_jobs)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia of X, so that higher is better.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        score : float
        """
        if is_collection(X):
            return float(scores_of(self, X, None, sample_weight)[0].sum())
        self._check_fitted()
        model = self._predictor()
        if is_sparse(X) or not model.takes_unchecked(False):
            rows = self._read_query(X)
            return -model.inertia(rows, read_weights(sample_weight, rows.shape[0]), self.n_jobs)
        rows, check = self._read_for_products(X)
        inertia, size = model.few_inertia(rows, read_weights(sample_weight, len(rows)), self.n_jobs)
        check(size)
        return -inertia

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
