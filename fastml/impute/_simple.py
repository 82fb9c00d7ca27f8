"""The imputer that gives all the gaps of a column one value."""

import numbers
import warnings
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._columnwise import Columnwise, as_given
from .._core.categories import is_missing
from .._core.columns import as_table, input_names, split_columns, value_type
from .._core.frames import is_frame
from .._core.inputs import Matrix
from .._core.memory import frozen
from .._core.parameters import check_choice, check_flag, check_jobs, refuse
from .._core.rows import Csr, as_dense, stored_values, to_scipy
from .._core.sharding.answering import row_wise
from .._core.sparse import is_sparse
from .._core.staging.shortcuts import shortcut_transform
from .._linalg.rescaling import new_terms
from .._linalg.turned import EQUAL
from ._kept import Kept
from ._plans import kept_columns
from ._typical import by_column, median, mode, of_function

_STRATEGIES = "mean", "median", "most_frequent", "constant"


def _plain_type(column: Any) -> np.dtype:
    dtype = value_type(column)
    # Booleans with nulls come as objects.
    return np.dtype(float) if dtype.kind == "O" and column.dtype.is_boolean() else dtype


def _gaps_of(data: Matrix | Kept) -> Any:
    if not isinstance(data, Matrix):
        return data.gaps
    if not isinstance(rows := data.rows, Csr):
        return np.isnan(as_dense(rows))
    gaps = to_scipy(rows._replace(data=np.isnan(rows.data))).copy()
    gaps.eliminate_zeros()
    return gaps


@shortcut_transform
class SimpleImputer(Columnwise):
    """Fills the gaps of each column with its mean, its median, its mode or a constant.

    Parameters
    ----------
    missing_values : number, str or None, default=NaN
        What marks a gap. NaN, None and pandas' NA each stand for all three.
    strategy : {"mean", "median", "most_frequent", "constant"} or callable, default="mean"
        The last two names also take strings. A function is given a column's present values.
    fill_value : str or number, default=None
        For "constant". None is 0, or "missing_value" for strings.
    add_indicator : bool, default=False
        Whether to add a column of 0 and 1 for each feature that had gaps in `fit`.
    keep_empty_features : bool, default=False
        Whether a column with no values in `fit` is filled with 0, and not dropped.
    copy : unused
        X is never changed.
    n_jobs : int, default=None
        The number of threads. None is all cores.

    Attributes
    ----------
    statistics_ : ndarray of shape (n_features,)
        NaN for a column that is dropped.
    indicator_ : object or None
        Its `features_` are the columns that get an indicator.
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.impute import SimpleImputer
    >>> SimpleImputer().fit_transform([[1], [float("nan")], [3]]).tolist()
    [[1.0], [2.0], [3.0]]
    """

    _fitted_attribute = "statistics_"
    missing_values: Any
    strategy: Any
    fill_value: Any
    add_indicator: bool
    keep_empty_features: bool
    statistics_: np.ndarray
    _indicated: np.ndarray | None

    def __init__(
        self,
        *,
        missing_values: Any = np.nan,
        strategy: Any = "mean",
        fill_value: Any = None,
        copy: bool = True,
        add_indicator: bool = False,
        keep_empty_features: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _model_width(self) -> int:
        return len(self.statistics_)

    @property
    def indicator_(self) -> Any:
        return None if self._indicated is None else SimpleNamespace(features_=self._indicated)

    def _exact_type(self, X: Any, is_checked: bool) -> np.dtype | None:
        """Return the type of a table whose values are kept as they are, and not as floats."""
        if self.strategy not in _STRATEGIES[2:] or is_sparse(X):
            return None
        kinds = set(map(_plain_type, split_columns(X)[0])) if is_frame(X) else {as_table(X).dtype}
        dtype: Any = np.dtype(object)
        if all(own.kind in "fiub" for own in kinds) and kinds != {np.dtype(bool)}:
            dtype = np.result_type(*kinds)
        if is_checked and dtype.kind in "iu" and self.statistics_.dtype.kind == "f":
            # Whole numbers stay so only if what fills their gaps is whole too.
            filling, limits = np.nan_to_num(self.statistics_), np.iinfo(dtype)
            if not (filling.clip(limits.min, limits.max).round() == filling).all():
                dtype = np.dtype(float)
        is_fitted_to_objects = is_checked and self.statistics_.dtype == object
        return np.dtype(object) if is_fitted_to_objects else None if dtype.kind == "f" else dtype

    def _read_numbers(self, X: Any, is_checked: bool) -> Matrix:
        """Return rows with NaN for their gaps."""
        matrix, marker = self._read_columns(X, is_checked), self.missing_values
        if is_missing(marker):
            return matrix
        if not isinstance(marker, numbers.Real) or (marker == 0 and is_sparse(X)):
            raise refuse("missing_values", marker, "a number for numbers, and not 0 for sparse X")
        rows: Any = matrix.rows if is_sparse(X) else as_dense(matrix.rows)
        if np.isnan(stored_values(rows)).any():
            raise ValueError(f"X contains NaN, but missing_values is {marker}.")
        values = rows.data if is_sparse(X) else rows
        values = frozen(np.where(values == marker, np.nan, values))
        return matrix._replace(rows=rows._replace(data=values) if is_sparse(X) else values)

    def _read_kept(self, X: Any, dtype: np.dtype, is_checked: bool) -> Kept:
        check_jobs(self.n_jobs)
        if is_checked:
            self._check_columns(split_columns(X)[1])
        return Kept.of(X, dtype, self.missing_values)

    def _constant(self, dtype: np.dtype) -> Any:
        if self.fill_value is None:
            return "missing_value" if dtype.kind == "O" else 0
        if not np.can_cast(np.asarray(self.fill_value).dtype, dtype, "same_kind"):
            raise refuse("fill_value", self.fill_value, f"a value that X's type, {dtype}, can hold")
        return self.fill_value

    def _learn(self, X: Any) -> Any:
        """Fit, and return X as it was read."""
        self._check_in_memory(X)
        if not callable(self.strategy):
            check_choice("strategy", self.strategy, _STRATEGIES, " or a function")
        for name in ("copy", "add_indicator", "keep_empty_features"):
            check_flag(name, getattr(self, name))
        data: Any
        if (dtype := self._exact_type(X, False)) is not None:
            data = self._read_kept(X, dtype, False)
            schema, n_rows, n_gaps = data.schema, len(data.values), data.n_gaps()
            found = np.empty(schema.width, object if dtype.kind == "O" else float)
            if self.strategy != "constant":
                found[:] = data.commonest(self.n_jobs)
        else:
            data = self._read_numbers(X, False)
            (totals, found, _), (n_rows, _) = self._survey(data, EQUAL).spread, data.rows.shape
            schema, n_gaps, dtype = data.schema, n_rows - totals, data.rows.dtype
            if callable(self.strategy):
                found = by_column(data.rows, of_function(self.strategy), 1)
            elif statistic := {"median": median, "most_frequent": mode}.get(self.strategy):
                found = by_column(data.rows, statistic, self.n_jobs)
        if self.strategy == "constant":
            found[:] = self._constant(dtype)
        if not (self.keep_empty_features and self.strategy == "constant"):
            found[n_gaps == n_rows] = 0 if self.keep_empty_features else np.nan
        indicated = n_gaps.nonzero()[0] if self.add_indicator else None
        self._become_fitted(schema, statistics_=found, _indicated=indicated)
        return data

    def _filled(self, X: Any, data: Matrix | Kept) -> Any:
        is_kept = kept_columns(self)
        if isinstance(data, Matrix):
            out = self._mapped(data, new_terms(data.schema.width, fill=self.statistics_))
        else:
            out = data.filled(np.where(is_kept, self.statistics_, 0))
        if not is_kept.all():
            names = getattr(self, "feature_names_in_", np.arange(len(is_kept)))[~is_kept]
            warnings.warn(f"Skipping features without any observed values: {names}.", stacklevel=4)
            out = out[:, is_kept.nonzero()[0]]
        if self._indicated is not None:
            out = (sparse if is_sparse(X) else np).hstack([out, _gaps_of(data)[:, self._indicated]])
        return as_given(out, X)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the value for each column of an array, a DataFrame or a sparse matrix."""
        self._learn(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit and transform, reading X once."""
        return self._filled(X, self._learn(X))

    def transform(self, X: Any) -> Any:
        """Return X without gaps."""
        self._check_fitted()
        if (dtype := self._exact_type(X, True)) is None:
            return self._filled(X, self._read_numbers(X, True))
        return self._filled(X, self._read_kept(X, dtype, True))

    @row_wise
    def inverse_transform(self, X: Any) -> np.ndarray:
        """Return a result with its gaps again, by its indicators."""
        self._check_fitted()
        if self._indicated is None:
            raise ValueError("inverse_transform needs add_indicator=True.")
        table, kept = as_table(X), kept_columns(self).nonzero()[0]
        if table.shape[1] != (width := len(kept) + len(self._indicated)):
            raise ValueError(f"X has {table.shape[1]} columns, but results have {width}.")
        dtype = (
            float if table.dtype.kind in "iub" and is_missing(self.missing_values) else table.dtype
        )
        out = np.full((len(table), self._model_width()), self.missing_values, dtype)
        out[:, kept] = table[:, : len(kept)]
        lines, places = table[:, len(kept) :].astype(bool).nonzero()
        out[lines, self._indicated[places]] = self.missing_values
        return out

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the name of each column of the result."""
        names = input_names(self, input_features)
        indicated = [] if self._indicated is None else names[self._indicated]
        return np.array(
            [*names[kept_columns(self)], *(f"missingindicator_{own}" for own in indicated)], object
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, is_missing(self.missing_values)
        return tags
