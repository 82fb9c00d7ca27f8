"""The scalers."""

from typing import Any, Self

import numpy as np
from sklearn.callback import CallbackSupportMixin, with_callbacks

from .._columnwise import Columnwise, as_given
from .._core.estimator import column_attributes
from .._core.inputs import Matrix
from .._core.parameters import check_flag
from .._core.progress import Progress
from .._core.rows import Csr, are_sparse, dense_only
from .._core.sharding.answering import row_wise
from .._core.staging.shortcuts import shortcut_transform
from .._linalg.rescaling import new_terms
from .._linalg.spread import Spread
from .._linalg.survey import deviations
from ._lines import converted_steps, range_ends, range_line, standard_line


class _Scaler(Columnwise):
    _fitted_attribute = "scale_"
    _optional = (*Columnwise._optional, "_is_converted")

    def _along(self, matrix: Matrix, line: tuple[Any, ...]) -> Any:
        steps = converted_steps(self, matrix.rows.dtype)
        if steps is None or isinstance(matrix.rows, Csr):
            return self._mapped(matrix, new_terms(matrix.schema.width, *line))
        out = self._mapped(matrix, new_terms(matrix.schema.width))
        for operation, operands in steps:
            operation(out, operands, out=out)
        return out


@shortcut_transform
class StandardScaler(CallbackSupportMixin, _Scaler):
    """Gives each column a mean of 0 and a variance of 1. Missing values stay missing.

    Parameters
    ----------
    with_mean : bool, default=True
        Whether to centre. Sparse X cannot be.
    with_std : bool, default=True
        Whether to scale. A constant column is not.
    copy : unused
        X is never changed.
    n_jobs : int, default=None
        The number of threads. None is all cores.

    Attributes
    ----------
    mean_, var_, scale_, n_samples_seen_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.preprocessing import StandardScaler
    >>> StandardScaler().fit_transform([[1, 7], [3, 7]]).tolist()
    [[-1.0, 0.0], [1.0, 0.0]]
    """

    with_mean: bool
    with_std: bool
    mean_: Any
    var_: Any
    scale_: Any
    n_samples_seen_: Any

    def __init__(
        self, *, copy: bool = True, with_mean: bool = True, with_std: bool = True,
        n_jobs: int | None = None,
    ) -> None:  # fmt: skip
        self._keep(locals())

    def _model_width(self) -> int:
        return self.n_features_in_ if self.mean_ is None else len(self.mean_)

    def _refuse_centring(self, matrix: Matrix) -> Matrix:
        if self.with_mean and are_sparse(matrix.rows):
            raise ValueError("Cannot center sparse matrices: pass with_mean=False instead.")
        return matrix

    def _learn(self, X: Any, y: Any, sample_weight: Any, is_continued: bool) -> Matrix:
        for name in ("copy", "with_mean", "with_std"):
            check_flag(name, getattr(self, name))
        with Progress.of_fit(self, 0, X, y, sample_weight).running() as whole:
            matrix, (found, _, _) = self._read_surveyed(X, sample_weight, is_continued)
            self._refuse_centring(matrix)
            if is_continued:
                totals = np.full(matrix.schema.width, self.n_samples_seen_, float)
                means, variances = (
                    np.nan_to_num(0.0 if own is None else own) for own in (self.mean_, self.var_)
                )
                found = Spread(totals, means, variances * totals).merged(found)
            totals = np.where(found.totals > 0, found.totals, np.nan)
            attributes = {
                "mean_": found.means + 0 * totals if self.with_mean or self.with_std else None,
                "var_": found.squares / totals if self.with_std else None,
                "scale_": deviations(found) if self.with_std else None,
                "n_samples_seen_": found.totals if np.ptp(found.totals) else found.totals[0],
            }
            whole.snapshot = lambda: attributes | column_attributes(matrix.schema)
        self._keep_learnt(matrix, is_continued, attributes)
        return matrix

    @with_callbacks
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find each column's mean and variance.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self
        """
        self._learn(X, y, sample_weight, False)
        return self

    @with_callbacks
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add a chunk of rows. The result is that of `fit` on all chunks."""
        self._check_chunk(X)
        self._learn(X, y, sample_weight, self.__sklearn_is_fitted__())
        return self

    @with_callbacks
    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit and transform, converting X once."""
        return self._scaled(self._learn(X, y, sample_weight, False), X)

    def _scaled(self, matrix: Matrix, X: Any) -> Any:
        return as_given(self._along(matrix, standard_line(self)), X)

    def transform(self, X: Any, copy: bool | None = None) -> Any:
        """Return X less `mean_`, over `scale_`."""
        return self._scaled(self._refuse_centring(self._read_columns(X, True)), X)

    @row_wise
    def inverse_transform(self, X: Any, copy: bool | None = None) -> Any:
        """Return X times `scale_`, plus `mean_`."""
        matrix = self._refuse_centring(self._read_transformed(X))
        mean, scale = standard_line(self)
        return as_given(self._mapped(matrix, new_terms(matrix.schema.width, 0, 1 / scale, mean)), X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = not self.with_mean
        return tags


@shortcut_transform
class MinMaxScaler(_Scaler):
    """Maps each column's least and greatest value to a range. Missing values stay missing.

    Parameters
    ----------
    feature_range : (float, float), default=(0, 1)
    clip : bool, default=False
        Whether new values are held within the range.
    copy : unused
        X is never changed.
    n_jobs : int, default=None
        The number of threads. None is all cores.

    Attributes
    ----------
    data_min_, data_max_, data_range_, n_samples_seen_, n_features_in_, feature_names_in_
    scale_, min_ : ndarray of shape (n_features,)
        The result is `X * scale_ + min_`.

    Examples
    --------
    >>> from fastml.preprocessing import MinMaxScaler
    >>> MinMaxScaler().fit_transform([[1], [2], [5]]).tolist()
    [[0.0], [0.25], [1.0]]
    """

    feature_range: Any
    clip: bool
    data_min_: np.ndarray
    data_max_: np.ndarray
    scale_: np.ndarray
    min_: np.ndarray
    n_samples_seen_: int
    _fitted_line: np.ndarray

    def __init__(
        self, feature_range: Any = (0, 1), *, copy: bool = True, clip: bool = False,
        n_jobs: int | None = None,
    ) -> None:  # fmt: skip
        self._keep(locals())

    def _model_width(self) -> int:
        return len(self.scale_)

    def _learn(self, X: Any, is_continued: bool) -> Matrix:
        low, high = range_ends(self)
        for name in ("copy", "clip"):
            check_flag(name, getattr(self, name))
        matrix, (_, lows, highs) = self._read_surveyed(X, None, is_continued)
        n_rows = dense_only(matrix.rows, "MinMaxScaler").shape[0]
        if is_continued:
            lows, highs = np.fmin(lows, self.data_min_), np.fmax(highs, self.data_max_)
            n_rows += self.n_samples_seen_
        units = np.where(highs - lows <= 4e-16 * np.abs(lows), 1, highs - lows) / (high - low)
        found: dict[str, Any] = {"data_min_": lows, "data_max_": highs, "data_range_": highs - lows}
        found |= {"scale_": 1 / units, "min_": low - lows / units, "n_samples_seen_": n_rows}
        found["_fitted_line"] = np.array(
            [found["scale_"], found["min_"], lows, units, np.full(len(lows), low)]
        )
        self._keep_learnt(matrix, is_continued, found)
        return matrix

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the range of each column of a dense X."""
        self._learn(X, False)
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add a chunk of rows. The result is that of `fit` on all chunks."""
        self._check_chunk(X)
        self._learn(X, self.__sklearn_is_fitted__())
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return X within `feature_range`."""
        return self._scaled(self._read_columns(X, True))

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit and transform, converting X once."""
        return self._scaled(self._learn(X, False))

    def _scaled(self, matrix: Matrix) -> np.ndarray:
        dense_only(matrix.rows, "MinMaxScaler")
        out = self._along(matrix, range_line(self))
        return out.clip(*range_ends(self), out=out) if self.clip else out

    @row_wise
    def inverse_transform(self, X: Any) -> np.ndarray:
        """Return X in the columns' own units."""
        matrix = self._read_transformed(X)
        shift, unit, offset = range_line(self)
        dense_only(matrix.rows, "MinMaxScaler")
        return self._mapped(matrix, new_terms(matrix.schema.width, offset, 1 / unit, shift))
