"""The Gaussian mixture estimator."""

import warnings
from typing import Any, Self

import numpy as np
from scipy.linalg import solve_triangular
from sklearn.base import DensityMixin
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.exceptions import ConvergenceWarning

from .._core.arrays import as_numbers, is_collection, narrowed
from .._core.blas import serial_blas
from .._core.blocks import map_blocks
from .._core.estimator import Estimator, check_seed, column_attributes
from .._core.inputs import Matrix, check_values, read_with_gaps
from .._core.memory import frozen, require_memory
from .._core.parameters import (
    check_choice,
    check_flag,
    check_integer,
    check_jobs,
    check_real,
    check_verbosity,
    refuse,
)
from .._core.progress import Progress
from .._core.rows import dense_only
from .._core.sharding.answering import row_wise
from .._core.sharding.scoring import scores_of
from .._core.staging.shortcuts import shortcut
from .._core.storage import is_mapped
from .._core.targets import read_weights
from .._linalg.scoring import BEST, LOG_TOTAL, SHARES, score
from ._em import Run, climb
from ._gaps import Posterior, gappy_blocks
from ._gaussians import Gaussians
from ._parameters import KINDS, Parameters, covariance_shape, fitted_parameters, roots_of, squared

_STARTS = "kmeans", "k-means++", "random", "random_from_data"


class GaussianMixture(CallbackSupportMixin, DensityMixin, Estimator):
    """A mixture of normal distributions, fitted by EM. X may have missing values.

    Parameters
    ----------
    n_components : int, default=1
    covariance_type : {"full", "tied", "diag", "spherical"}, default="full"
    tol : float, default=1e-3
        It ends when the mean log-likelihood changes by less.
    reg_covar : float, default=None
        What is added to each variance. None is 1e-6, or that share of a column's variance if
        that is less.
    max_iter : int, default=100
    n_init : int, default=1
        The number of starts, of which the likeliest is kept.
    init_params : {"kmeans", "k-means++", "random", "random_from_data"}, default="kmeans"
        "k-means++" is the first step of k-means.
    weights_init, means_init, precisions_init : array-like, default=None
    random_state : int, RandomState or None, default=None
    warm_start : bool, default=False
        Whether to go on from the last fit.
    verbose : int, default=0
        Whether to draw a progress bar.
    verbose_interval : unused
    n_jobs : int, default=None
        The number of threads. None is all cores.

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_ : ndarray
        Rows are scored by `weights_`, `means_` and `precisions_cholesky_`.
    converged_, n_iter_, lower_bound_, lower_bounds_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.mixture import GaussianMixture
    >>> X = [[0, 0], [1, 1], [2, 0], [1, -1], [20, 9], [21, 10], [22, 9], [21, 8]]
    >>> model = GaussianMixture(2, random_state=0).fit(X)
    >>> model.impute([[21, float("nan")]]).round(3).tolist()
    [[21.0, 9.0]]
    """

    _fitted_attribute = "means_"
    n_components: int
    covariance_type: str
    tol: float
    reg_covar: float | None
    max_iter: int
    n_init: int
    init_params: str
    weights_init: Any
    means_init: Any
    precisions_init: Any
    random_state: Any
    warm_start: bool
    verbose: int
    verbose_interval: int
    weights_: np.ndarray
    means_: np.ndarray
    covariances_: np.ndarray
    precisions_cholesky_: np.ndarray
    lower_bound_: float

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float | None = None,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _check_parameters(self, n_rows: int, width: int) -> dict[str, np.ndarray]:
        """Return the fields of `Parameters` that the user gave."""
        k = check_integer("n_components", self.n_components, 1)
        kind = check_choice("covariance_type", self.covariance_type, KINDS)
        check_real("tol", self.tol)
        check_real("reg_covar", 0 if self.reg_covar is None else self.reg_covar)
        check_integer("max_iter", self.max_iter, 0)
        check_integer("n_init", self.n_init, 1)
        check_choice("init_params", self.init_params, _STARTS)
        check_flag("warm_start", self.warm_start)
        check_verbosity(self.verbose)
        check_integer("verbose_interval", self.verbose_interval, 1)
        if n_rows < max(k, 2):
            raise ValueError(
                f"X needs at least 2 rows, and n_components={k}, but has {n_rows} sample(s)."
            )
        n_bytes = 100 * k * width * (width if kind in KINDS[:2] else 1)
        require_memory(n_bytes, "The covariances", "Use covariance_type='diag'.")
        shapes, given = (
            {"weights": (k,), "means": (k, width), "precisions": covariance_shape(kind, k, width)},
            {},
        )
        for name, shape in shapes.items():
            if (value := getattr(self, f"{name}_init")) is not None:
                given[name] = np.array(as_numbers(value, f"{name}_init"), float)
                if given[name].shape != shape or not np.isfinite(given[name]).all():
                    raise refuse(f"{name}_init", value, f"finite numbers of shape {shape}")
        if "weights" in given and not (
            given["weights"].min() >= 0 and abs(given["weights"].sum() - 1) < 1e-6
        ):
            raise refuse("weights_init", self.weights_init, "shares that sum to 1")
        if "precisions" in given:
            try:
                given["covariances"] = squared(kind, roots_of(kind, given.pop("precisions")))
            except ValueError:
                raise refuse("precisions_init", self.precisions_init, "positive definite") from None
            given["roots"] = roots_of(kind, given["covariances"])
        return given

    def _start(self, data: Gaussians, given: dict[str, Any], random: Any) -> Parameters:
        if len(given) == 4:
            return Parameters(self.covariance_type, **given)
        statistics = data.first_statistics(self.init_params, self.n_components, random)
        return data.maximise(statistics)._replace(**given)

    def _read_sample(self, X: Any, sample_weight: Any) -> tuple[Any, Any, Any, bool]:
        """Return rows that may be `Sharded`, their columns and weights, and if any has gaps."""
        if is_collection(X):
            parts = self._read_sharded(X, None, sample_weight, takes_gaps=True)
            return parts, parts.schema, None, parts.has_gaps
        check_jobs(self.n_jobs)
        (rows, schema, _), has_gaps = read_with_gaps(X, "X", self.n_jobs, {}, streams=is_mapped(X))
        return rows, schema, read_weights(sample_weight, rows.shape[0]), has_gaps

    @with_callbacks
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the components.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            NaN is a value that is missing at random.
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.

        Returns
        -------
        self
        """
        rows, schema, weights, has_gaps = self._read_sample(X, sample_weight)
        random = check_seed(self.random_state)
        is_warm = self.warm_start is True and self.__sklearn_is_fitted__()

        def describe(run: Run) -> dict[str, Any]:
            kind, shares, means, covariances, roots = run.parameters
            arrays = {"weights_": shares, "means_": means, "covariances_": covariances}
            arrays |= {"precisions_": squared(kind, roots), "precisions_cholesky_": roots}
            found: dict[str, Any] = {"converged_": run.has_converged, "n_iter_": len(run.bounds)}
            found |= {"lower_bound_": run.bound, "lower_bounds_": run.bounds}
            # Shares in float32 would not sum to 1, nor covariances stay definite.
            return (
                arrays | found | column_attributes(schema) | {"means_": narrowed(means, rows.dtype)}
            )

        with serial_blas():
            given = self._check_parameters(*dense_only(rows, "GaussianMixture").shape)
            terms = self.covariance_type, self.reg_covar, self.n_jobs
            data, best, n_runs = (
                Gaussians(rows, weights, has_gaps, *terms),
                None,
                1 if is_warm else self.n_init,
            )
            if is_collection(X):
                data.filled.check(data.sizes)
            else:
                check_values(Matrix(data.filled, schema, True), data.sizes, self.n_jobs)
            if is_warm and self.means_.shape != (self.n_components, schema.width):
                raise ValueError("warm_start needs the n_components and features of the last fit.")
            whole = Progress.of_fit(self, n_runs, X, y, sample_weight)
            with whole.running(), whole.bar(n_runs * self.max_iter) as count_step:
                for _ in range(n_runs):
                    start = (
                        (fitted_parameters(self), self.lower_bound_)
                        if is_warm
                        else (self._start(data, given, random), -np.inf)
                    )
                    with whole.subtask("run", self.max_iter).running() as progress:
                        run = climb(
                            data, *start, (self.tol, self.max_iter), progress, describe, count_step
                        )
                    best = run if best is None or run.bound > best.bound else best
                assert best is not None
                whole.snapshot = (attributes := describe(best)).copy
        if self.max_iter and not (best.has_converged or best.was_stopped):
            message = (
                f"EM did not converge in max_iter={self.max_iter} iterations. Raise it or tol."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self._become_fitted(schema, **attributes)

    def _model_width(self) -> int:
        return np.shape(self.means_)[1]

    def _read_rows(self, X: Any) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return the rows, and the blocks of those with gaps."""
        self._check_fitted()
        rows, has_gaps = self._read_coded(X, {})
        rows = dense_only(rows, "GaussianMixture")
        return rows, gappy_blocks(rows, len(self.means_)) if has_gaps else []

    def _answer(self, X: Any, wanted: int) -> np.ndarray:
        (rows, blocks), model = self._read_rows(X), fitted_parameters(self).densities()
        out = score(model, frozen(np.nan_to_num(rows)) if blocks else rows, wanted, self.n_jobs)

        def work(picks: np.ndarray) -> None:
            own = Posterior(model, rows[picks])
            out[picks] = {BEST: own.logs.argmax(axis=0), SHARES: own.shares.T}.get(
                wanted, own.totals
            )

        if blocks:
            with serial_blas():
                map_blocks(work, blocks, self.n_jobs)
        return out

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit as `fit` does, and return `predict(X)`."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    @shortcut
    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest component of each row of X."""
        return self._answer(X, BEST)

    @shortcut
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the components' shares of each row of X."""
        return self._answer(X, SHARES)

    @row_wise
    def score_samples(self, X: Any) -> np.ndarray:
        """Return the log-density of each row of X, or of the values that it has."""
        return self._answer(X, LOG_TOTAL)

    def _likelihood(self, X: Any, sample_weight: Any) -> tuple[float, float]:
        if is_collection(X):
            scores, totals = scores_of(self, X, None, sample_weight)
            return float(scores @ totals), float(totals.sum())
        logs = self.score_samples(X)
        weights = read_weights(sample_weight, len(logs))
        return float((weights * logs).sum()), float(weights.sum())

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the mean of `score_samples`."""
        total, count = self._likelihood(X, sample_weight)
        return total / count

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """Return the Bayesian information criterion on X. Lower is better."""
        total, count = self._likelihood(X, sample_weight)
        return -2 * total + fitted_parameters(self).count_free() * float(np.log(count))

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Return Akaike's information criterion on X. Lower is better."""
        return -2 * self._likelihood(X, sample_weight)[0] + 2 * fitted_parameters(self).count_free()

    @row_wise
    def impute(self, X: Any) -> np.ndarray:
        """Return X as an array, with each missing value at its expectation given the others."""
        (rows, blocks), model = self._read_rows(X), fitted_parameters(self).densities()
        out = rows.copy()

        def work(picks: np.ndarray) -> None:
            own = rows[picks]
            out[picks] = np.where(np.isnan(own), Posterior(model, own).imputed(), own)

        with serial_blas():
            map_blocks(work, blocks, self.n_jobs)
        return out

    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Return rows drawn from the mixture, component by component, and their components."""
        model, random = fitted_parameters(self).densities(), check_seed(self.random_state)
        counts = random.multinomial(check_integer("n_samples", n_samples, 1), self.weights_)
        require_memory(24 * n_samples * len(model.origin), "The sample", "Draw fewer rows.")
        parts = []
        for count, mean, scales in zip(counts, model.means, model.scales, strict=True):
            noise = random.standard_normal((count, len(mean)))
            parts.append(
                mean
                + (
                    noise / scales
                    if scales.ndim == 1
                    else solve_triangular(scales, noise.T, lower=True).T
                )
            )
        return np.vstack(parts), np.arange(len(counts)).repeat(counts)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
