"""The elastic net and the lasso."""

from functools import partial
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.callback import CallbackSupportMixin, with_callbacks

from .._core.blas import serial_blas
from .._core.estimator import in_chosen_interface, whole_seed
from .._core.parameters import (
    check_choice,
    check_flag,
    check_fraction,
    check_integer,
    check_real,
    check_verbosity,
)
from .._core.progress import Progress
from .._core.solving import solve_all
from .._linalg.factor import Data, is_sound
from .._linalg.moments import suits_moments
from .._linalg.proximal import Penalty
from .._linalg.sharded import ShardedData
from .._linalg.wide import Columns
from ._base import Regression
from ._net_solvers import OnScatter, Screened, Solution


class ElasticNet(CallbackSupportMixin, Regression):
    """Least squares with L1 and L2 penalties, which sets some weights to exactly 0.

    It minimises half the mean squared error, plus `alpha` times `l1_ratio * sum(abs(w)) +
    (1 - l1_ratio) * sum(w**2) / 2`.

    Parameters
    ----------
    alpha : float, default=1.0
    l1_ratio : float, default=0.5
    fit_intercept : bool, default=True
    max_iter : int, default=1000
        The most rounds, each of many sweeps over the features.
    tol : float, default=1e-4
        The duality gap ends well below this times the variance of y.
    warm_start : bool, default=False
        Whether to start from the last fit's weights.
    positive : bool, default=False
        Whether weights are held at 0 or above.
    precompute, copy_X, random_state, selection : unused
    n_jobs : int, default=None
        The number of threads. None is all cores.
    verbose : int, default=0
        Whether to draw a progress bar.

    Attributes
    ----------
    coef_, sparse_coef_ : array of shape (n_features,) or (n_targets, n_features)
    intercept_, dual_gap_, n_iter_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.linear_model import ElasticNet
    >>> ElasticNet(alpha=0.5).fit([[-1, 1], [1, 1], [-1, 0], [1, 0]], [-2, 2, -2, 2]).coef_.tolist()
    [1.4, 0.0]
    """

    _takes_shards = True
    alpha: float
    l1_ratio: float
    precompute: Any
    max_iter: int
    tol: float
    warm_start: bool
    random_state: Any
    selection: str
    verbose: int

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def _check_parameters(self) -> tuple[float, float]:
        """Return the weights of the two penalties."""
        alpha = check_fraction("alpha", self.alpha, 1e200, positive=False)
        ratio = check_fraction("l1_ratio", self.l1_ratio, positive=False)
        if not isinstance(self.precompute, np.ndarray):
            check_flag("precompute", self.precompute)
        check_integer("max_iter", self.max_iter, 1)
        check_real("tol", self.tol)
        check_flag("warm_start", self.warm_start)
        whole_seed(self.random_state or 0)
        check_choice("selection", self.selection, ("cyclic", "random"))
        check_verbosity(self.verbose)
        return alpha * ratio, alpha * (1 - ratio)

    def _starts(self, data: Data) -> np.ndarray:
        shape = data.targets.shape[1], data.rows.shape[1]
        if not (self.warm_start and hasattr(self, "coef_")):
            return np.zeros(shape)
        if (weights := self._weights()[0]).shape != shape:
            raise ValueError(f"warm_start needs weights of shape {shape}, not {weights.shape}.")
        return np.maximum(weights, 0 if self.positive else -np.inf, dtype=np.float64)

    @with_callbacks
    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Find the weights.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), default=None
        check_input : unused

        Returns
        -------
        self
        """
        l1, l2 = self._check_parameters()
        data, schema, _ = self._read_data(X, y, sample_weight)
        starts, total = self._starts(data), data.weight()
        penalty = Penalty.even(schema.width, l1 * total, l2 * total, self.positive)

        def describe(solutions: list[Solution]) -> dict[str, Any]:
            weights, gaps, counts, _ = zip(*solutions, strict=True)
            is_matrix = len(weights) > 1
            return self._describe(data, schema, np.array(weights), mean, is_matrix) | {
                "dual_gap_": np.array(gaps) / total if is_matrix else gaps[0] / total,
                "n_iter_": list(counts) if is_matrix else counts[0],
            }

        with serial_blas():
            if isinstance(data, ShardedData) or suits_moments(data.rows):
                scatter = data.first_scatter()
                if scatter.dtype == np.float32 and not is_sound(
                    scatter, schema.width, l2 * total, 1e-5
                ):
                    scatter = data.scatter()
                solver: Any
                mean, solver = scatter.mean, partial(OnScatter, scatter)
            else:
                columns = Columns.of(data)
                mean, solver = columns.mean, partial(Screened, data, columns)
            limits = float(self.tol), int(self.max_iter)
            solvers: Any = [
                partial(solver, k, penalty, own, *limits) for k, own in enumerate(starts)
            ]
            whole = Progress.of_fit(self, None, X, y, sample_weight)
            attributes = solve_all(solvers, describe, whole, self.n_jobs, "Raise max_iter or tol.")
        return self._become_fitted(schema, **attributes)

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a sparse matrix."""
        self._check_fitted()
        return in_chosen_interface(csr_array(np.atleast_2d(self.coef_)))


class Lasso(ElasticNet):
    """`ElasticNet` with `l1_ratio=1`, and otherwise the same parameters and attributes.

    Examples
    --------
    >>> from fastml.linear_model import Lasso
    >>> Lasso(alpha=0.5).fit([[-1, 1], [1, 1], [-1, 0], [1, 0]], [-2, 2, -2, 2]).coef_.tolist()
    [1.5, 0.0]
    """

    l1_ratio = 1.0

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())
