"""The PCA estimator."""

import numbers
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._core.arrays import is_collection, narrowed
from .._core.blas import serial_blas
from .._core.estimator import Estimator, whole_seed
from .._core.inputs import read_matrix
from .._core.parameters import check_choice, check_flag, check_integer, check_real, refuse
from .._core.sharding.answering import row_wise
from .._core.sharding.scoring import mean_score
from .._core.staging.shortcuts import shortcut_transform
from .._linalg.factor import Data, already_checked
from .._linalg.scoring import SCORES, linear_model, score
from .._linalg.sharded import ShardedData
from .._linalg.turned import EQUAL
from ._axes import Axes, Seen, axes_of, principal_axes, with_chunk
from ._plane import weighted_squares
from ._plans import whitening

_SOLVERS = "auto", "full", "covariance_eigh", "arpack", "randomized"


@shortcut_transform
class PCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Principal component analysis. It is never randomised, and takes sparse X.

    Parameters
    ----------
    n_components : int or float, default=None
        A count, or a share of the variance between 0 and 1 to exceed. None is all.
    whiten : bool, default=False
        Whether outputs have a variance of 1. Those along which X does not vary are 0.
    copy, svd_solver, tol, iterated_power, n_oversamples : unused
    power_iteration_normalizer, random_state : unused
    n_jobs : int, default=None
        The number of threads. None is all cores.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The largest entry of each is positive.
    explained_variance_, explained_variance_ratio_, singular_values_ : ndarray
    mean_, noise_variance_, n_components_, n_samples_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.decomposition import PCA
    >>> model = PCA(1).fit([[0, 0], [3, 4], [6, 8]])
    >>> model.components_.round(3).tolist(), model.reconstruction_error([[-1, 7]]).round(3).tolist()
    ([[0.6, 0.8]], [25.0])
    """

    _fitted_attribute = "components_"
    _streams = True
    n_components: Any
    copy: bool
    whiten: bool
    svd_solver: str
    tol: float
    iterated_power: Any
    n_oversamples: int
    power_iteration_normalizer: str
    random_state: Any
    components_: np.ndarray
    explained_variance_: np.ndarray
    mean_: np.ndarray
    noise_variance_: float
    _seen: tuple[Any, ...] | None

    def __init__(
        self,
        n_components: Any = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: Any = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _wanted(self, n_rows: int, width: int) -> float:
        """Check the parameters, and return a count of components or a share of the variance."""
        check_flag("copy", self.copy)
        check_flag("whiten", self.whiten)
        check_choice("svd_solver", self.svd_solver, _SOLVERS)
        check_real("tol", self.tol)
        if self.iterated_power != "auto":
            check_integer("iterated_power", self.iterated_power, 0)
        check_integer("n_oversamples", self.n_oversamples, 1)
        check_choice(
            "power_iteration_normalizer",
            self.power_iteration_normalizer,
            ("auto", "QR", "LU", "none"),
        )
        whole_seed(self.random_state or 0)
        if n_rows < 2:
            raise ValueError("PCA needs at least 2 rows, but X has 1 sample.")
        wanted, most = self.n_components, min(n_rows, width)
        if wanted is None or (isinstance(wanted, numbers.Integral) and 1 <= int(wanted) <= most):
            return int(wanted or most)
        if isinstance(wanted, numbers.Real) and 0 < float(wanted) < 1:
            return float(wanted)
        sizes = f"min(n_samples={n_rows}, n_features={width})"
        raise refuse("n_components", wanted, f"None, a share below 1, or a count from 1 to {sizes}")

    def _describe(self, axes: Axes, n_rows: int, dtype: Any) -> dict[str, Any]:
        squares, vectors, count = axes.squares, axes.vectors, len(axes.squares)
        peaks = vectors[np.arange(count), np.abs(vectors).argmax(axis=1)]
        n_others = min(n_rows, len(axes.mean)) - count
        return {
            "components_": np.multiply(vectors, np.sign(peaks)[:, None], order="C").astype(
                dtype, copy=False
            ),
            "explained_variance_": narrowed(squares / (n_rows - 1), dtype),
            "explained_variance_ratio_": narrowed(
                squares / (squares.sum() + axes.rest or 1), dtype
            ),
            "singular_values_": narrowed(np.sqrt(squares), dtype),
            "mean_": axes.mean.astype(dtype),
            "noise_variance_": float(axes.rest / (n_rows - 1) / n_others) if n_others else 0.0,
            "n_components_": count,
            "n_samples_": n_rows,
            "_seen": axes.seen and tuple(axes.seen),
        }

    def _read_data(self, X: Any) -> tuple[Data, Any]:
        if is_collection(X):
            parts = self._read_sharded(X, None, None, scans=False, streams=True)
            return ShardedData.of(parts), parts.schema
        (rows, schema, _), check = self._read_unscanned(X)
        return Data(rows, EQUAL, self.n_jobs, check), schema

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        data, schema = self._read_data(X)
        with serial_blas():
            axes = principal_axes(data, self._wanted(*data.rows.shape))
        found = self._describe(axes, data.rows.shape[0], data.rows.dtype)
        return self._become_fitted(schema, **found)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add a chunk of rows. The result is that of `fit` on all chunks.

        The model keeps up to n_features**2 numbers for it.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            The first chunk needs at least 2 rows, and at least `n_components`.
        y : ignored

        Returns
        -------
        self
        """
        self._check_chunk(X)
        seen = schema = None
        if not self.__sklearn_is_fitted__():
            rows, schema, _ = self._read_training(X)
        elif self._seen is None:
            raise ValueError("fit kept too little of its wide X. Use partial_fit from the start.")
        else:
            rows, seen = self._read_query(X), Seen(*self._seen)
        wanted = self._wanted(rows.shape[0] + (seen.n_rows if seen else 0), rows.shape[1])
        with serial_blas():
            seen = with_chunk(seen, Data(rows, EQUAL, self.n_jobs, already_checked))
            attributes = self._describe(axes_of(seen, wanted, rows.dtype), seen.n_rows, rows.dtype)
        return self._become_fitted(schema, **attributes) if schema else self._update(**attributes)

    def _model_width(self) -> int:
        return np.shape(self.components_)[1]

    def _frame(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the components and the mean as they are now, as float64."""
        vectors = np.asarray(self.components_, float)
        return vectors, np.full(vectors.shape[1], self.mean_, float)

    def _deviations(self) -> np.ndarray:
        return np.sqrt(self.explained_variance_, dtype=float)[:, None]

    def transform(self, X: Any) -> Any:
        """Return the rows' coordinates along the components.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        coordinates : ndarray of shape (n_samples, n_components)
        """
        rows, check = self._read_for_products(X)
        dtype = np.promote_types(rows.dtype, self.components_.dtype)
        (vectors, mean), scales = self._frame(), whitening(self)
        weights = vectors if scales is None else vectors * scales
        model = linear_model(rows, weights, np.zeros(len(vectors)), mean)
        return score(model, rows, SCORES, self.n_jobs, dtype, check)

    @row_wise
    def inverse_transform(self, X: Any) -> np.ndarray:
        """Return the rows that have these coordinates.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)

        Returns
        -------
        rows : ndarray of shape (n_samples, n_features)
        """
        self._check_fitted()
        rows, (vectors, mean) = read_matrix(X, "X", self.n_jobs).rows, self._frame()
        if rows.shape[1] != len(vectors):
            raise ValueError(
                f"X has {rows.shape[1]} columns, but there are {len(vectors)} components."
            )
        model = linear_model(
            rows, (vectors * self._deviations() if self.whiten else vectors).T, mean
        )
        return score(
            model, rows, SCORES, self.n_jobs, np.promote_types(rows.dtype, self.components_.dtype)
        )

    def _squares(self, X: Any, weights: np.ndarray, rest_weight: float) -> np.ndarray:
        rows, (vectors, mean) = self._read_query(X), self._frame()
        return weighted_squares(rows, mean, vectors, weights, rest_weight, self.n_jobs)

    @row_wise
    def reconstruction_error(self, X: Any) -> np.ndarray:
        """Return each row's squared distance from the components' plane. Outliers have most."""
        self._check_fitted()
        return self._squares(X, np.zeros(len(self.components_)), 1)

    def _variances(self) -> tuple[np.ndarray, int]:
        """Return the variances of a model that has a density, and how many axes are noise."""
        self._check_fitted()
        variances = np.maximum(self.explained_variance_, self.noise_variance_, dtype=float)
        n_others = self._model_width() - len(variances)
        if not variances.all() or (n_others and not self.noise_variance_):
            raise ValueError("X did not vary in every direction. Use fewer components.")
        return variances, n_others

    @row_wise
    def score_samples(self, X: Any) -> np.ndarray:
        """Return each row's log-density under probabilistic PCA (Tipping and Bishop, 1999)."""
        variances, n_others = self._variances()
        noise = self.noise_variance_ if n_others else 1
        totals = self._squares(X, 1 / variances, bool(n_others) / noise)
        totals += np.log(2 * np.pi * variances).sum() + n_others * np.log(2 * np.pi * noise)
        return totals / -2

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean of `score_samples`."""
        if is_collection(X):
            return mean_score(self, X, None, None)
        return float(self.score_samples(X).mean())

    def _spectral(self, along: np.ndarray, elsewhere: float) -> np.ndarray:
        vectors = self._frame()[0]
        return (vectors.T * (along - elsewhere)) @ vectors + elsewhere * np.eye(vectors.shape[1])

    def get_covariance(self) -> np.ndarray:
        """Return the covariance of the model that `score_samples` uses."""
        self._check_fitted()
        return self._spectral(self.explained_variance_, self.noise_variance_)

    def get_precision(self) -> np.ndarray:
        """Return the inverse of `get_covariance`."""
        variances, n_others = self._variances()
        return self._spectral(1 / variances, 1 / self.noise_variance_ if n_others else 0)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
