"""The mean-shift estimator."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.exceptions import ConvergenceWarning

from .._core.estimator import Estimator, column_attributes
from .._core.inputs import read_matrix
from .._core.memory import frozen
from .._core.parameters import (
    check_choice,
    check_flag,
    check_fraction,
    check_integer,
    check_verbosity,
)
from .._core.progress import Progress
from .._core.rows import as_dense, dense_only, typical_row
from .._core.staging.shortcuts import shortcut
from .._core.targets import read_weights
from .._distance.kernels import Bell, Flat, rate_of
from .._distance.search import nearest
from ._bandwidth import Distinct, mean_reach
from ._modes import Climb, binned_seeds, index_of
from ._predictor import NearestCentre
from ._windows import Windows

# In bandwidths. A Gaussian has fallen below 3e-18 there.
_GAUSSIAN_REACH = 9
# Up to here, trying every centre is quicker than an index.
_FEW_CENTRES = 500


class MeanShift(CallbackSupportMixin, ClusterMixin, Estimator):
    """Clustering by the peaks of the data's density, whose number need not be known.

    Parameters
    ----------
    bandwidth : float, default=None
        The radius of a flat window, or a Gaussian's standard deviation. None is
        `estimate_bandwidth(X)`, which is slow on over 100,000 distinct rows.
    seeds : array-like of shape (n_seeds, n_features), default=None
        Where to climb from. None is every row, unless `bin_seeding` is set.
    bin_seeding : bool, default=False
        Whether to climb from the cells of a grid, one bandwidth wide.
    min_bin_freq : int, default=1
        The fewest rows in such a cell.
    cluster_all : bool, default=True
        If not, rows over a bandwidth from every centre get the label -1.
    n_jobs : int, default=None
        The number of threads. None is all cores.
    max_iter : int, default=300
        The most shifts of a seed, after its first.
    kernel : {"flat", "gaussian"}, default="flat"
    verbose : int, default=0
        Whether to draw a progress bar.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The densest comes first.
    labels_ : ndarray of shape (n_samples,)
    bandwidth_ : float
    n_iter_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.cluster import MeanShift
    >>> model = MeanShift(bandwidth=3).fit([[0], [1], [2], [10], [11]])
    >>> model.cluster_centers_.ravel().tolist(), model.labels_.tolist()
    ([1.0, 10.5], [0, 0, 0, 1, 1])
    """

    _needs_all_rows = "each seed visits the rows near it at every step"
    _fitted_attribute = "cluster_centers_"
    bandwidth: float | None
    seeds: Any
    bin_seeding: bool
    min_bin_freq: int
    cluster_all: bool
    max_iter: int
    kernel: str
    verbose: int
    cluster_centers_: np.ndarray
    labels_: np.ndarray

    def __init__(
        self,
        *,
        bandwidth: float | None = None,
        seeds: Any = None,
        bin_seeding: bool = False,
        min_bin_freq: int = 1,
        cluster_all: bool = True,
        n_jobs: int | None = None,
        max_iter: int = 300,
        kernel: str = "flat",
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def _check_parameters(self, width: int) -> np.ndarray | None:
        """Return the seeds, if they are given."""
        if self.bandwidth is not None:
            check_fraction("bandwidth", self.bandwidth, 1e120)
        check_flag("bin_seeding", self.bin_seeding)
        check_flag("cluster_all", self.cluster_all)
        check_integer("min_bin_freq", self.min_bin_freq, 1)
        check_integer("max_iter", self.max_iter, 0)
        check_choice("kernel", self.kernel, ("flat", "gaussian"))
        check_verbosity(self.verbose)
        if self.seeds is None:
            return None
        seeds = as_dense(read_matrix(self.seeds, "seeds", 1).rows).astype(np.float64)
        if seeds.shape[1] != width:
            raise ValueError(f"seeds has {seeds.shape[1]} features, but X has {width}.")
        return seeds

    def _begin(self, data: Distinct, weights: np.ndarray, seeds: Any) -> tuple[Climb, float]:
        points, masses = data.counted()
        bandwidth = float(self.bandwidth or mean_reach(points, masses, 0.3, self.n_jobs))
        window: Flat | Bell = Flat(bandwidth**2)
        if self.kernel == "gaussian" and window.reach:
            window = Bell(rate_of(0.5 / window.reach), _GAUSSIAN_REACH**2 * window.reach)
        origin = typical_row(points, masses)
        windows = Windows(window, points, masses, origin, self.n_jobs)
        if seeds is None and self.bin_seeding:
            counts = np.bincount(data.numbers, weights > 0)[data.weights > 0]
            seeds = binned_seeds(
                points, counts, masses.sum(), windows, bandwidth, self.min_bin_freq
            )
        return Climb(windows, points if seeds is None else seeds, origin, bandwidth), bandwidth

    @with_callbacks
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.

        Returns
        -------
        self
        """
        rows, schema, _ = self._read_training(X)
        seeds = self._check_parameters(dense_only(rows, "mean shift").shape[1])
        weights = read_weights(sample_weight, len(rows))
        data, n_iter = Distinct.of(rows, weights), 0
        climb, bandwidth = self._begin(data, weights, seeds)

        def snapshot() -> dict[str, Any]:
            centres = climb.modes(self.n_jobs).astype(rows.dtype)
            found = {"cluster_centers_": centres, "n_iter_": n_iter, "bandwidth_": bandwidth}
            return found | column_attributes(schema)

        whole = Progress.of_fit(self, self.max_iter + 1, X, y, sample_weight)
        with whole.running(), whole.bar(self.max_iter + 1) as count_step:
            for n_iter in range(self.max_iter + 1):  # noqa: B007
                with whole.subtask("iteration").running() as step:
                    climb.step()
                    step.snapshot = snapshot
                count_step()
                if step.should_stop or not len(climb.places):
                    break
            else:
                message = f"Some seeds did not converge in max_iter={self.max_iter} iterations."
                warnings.warn(message, ConvergenceWarning, stacklevel=3)
            attributes = snapshot()
            whole.snapshot = attributes.copy
        centres = attributes["cluster_centers_"].astype(np.float64)
        labels = self._label(centres, data.points)
        if not self.cluster_all:
            # Centres are rounded to the type of X.
            reach = bandwidth + np.linalg.norm(np.spacing(attributes["cluster_centers_"]), axis=1)
            labels[np.linalg.norm(data.points - centres[labels], axis=1) > reach[labels]] = -1
        return self._become_fitted(schema, labels_=labels[data.numbers], **attributes)

    def _label(self, centres: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if min(len(centres), len(rows)) <= _FEW_CENTRES:
            return NearestCentre(frozen(centres)).predict(rows, self.n_jobs).astype(np.intp)
        return nearest(index_of(centres, self.n_jobs), rows, 1, False, self.n_jobs).indices[:, 0]

    def _model_width(self) -> int:
        return np.shape(self.cluster_centers_)[-1]

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit as `fit` does, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    @shortcut
    def predict(self, X: Any) -> np.ndarray:
        """Return each row's nearest centre.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        rows = dense_only(self._read_query(X), "mean shift")
        centres = as_dense(read_matrix(self.cluster_centers_, "cluster_centers_", 1).rows)
        return self._label(centres, rows)
