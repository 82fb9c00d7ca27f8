"""The encoder of whole tables."""

from itertools import compress
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin

from .._core.categories import (
    NOT_A_NUMBER,
    check_kinds,
    has_text,
    in_order,
    is_missing,
    nominal_columns,
)
from .._core.columns import column_title, input_names, split_columns
from .._core.estimator import Estimator
from .._core.frames import read_numbers
from .._core.inputs import Matrix, check_peak
from .._core.parameters import check_flag, check_jobs, refuse
from .._core.schema import NUMBER, Schema, check_kind
from .._core.staging.shortcuts import shortcut_transform
from .._core.storage import Stored
from .._linalg.rescaling import new_terms, rescaled
from .._linalg.survey import deviations, survey
from .._linalg.turned import EQUAL
from ._assembly import Entries, assemble
from ._codes import table_places
from ._encoder import check_dtype
from ._levels import Column, Pooling


def _holds_text(column: Any) -> bool:
    if not isinstance(column, np.ndarray):
        return False
    return has_text(column) if column.dtype == object else column.dtype.kind in "UST"


def _without_nulls(column: Any) -> Any:
    """Return a column in which pandas' NA, which is no number, is NaN."""
    if isinstance(column, np.ndarray) and column.dtype == object:
        return np.where(np.fromiter(map(is_missing, column), bool), np.nan, column)
    return column


@shortcut_transform
class TableEncoder(TransformerMixin, Estimator):
    """Turns a table of numbers, times and categories, with gaps, into what any model takes.

    Numbers are standardised, and missing ones become their mean. Categories get a column each,
    and being missing is one. Rare categories share a column, with those that `fit` did not see.

    Parameters
    ----------
    categorical_features : "from_dtype" or list, default="from_dtype"
        The numbers, names or mask of the nominal columns. Strings need not be listed.
    min_frequency : int or float, default=5
        Categories with fewer rows, or a lower share, are rare. None pools none for that.
    max_categories : int, default=100
        The most columns for one feature. None is no limit.
    sparse_output : bool, default=False
    dtype : {np.float64, np.float32}, default=np.float64
    n_jobs : int, default=None
        The number of threads. None is all cores.

    Attributes
    ----------
    categories_, infrequent_categories_ : dict
        By column number: the categories that have a column each, and those that share one.
    mean_, scale_ : ndarray
        Of the other columns, in order.
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> import pandas as pd
    >>> from fastml.preprocessing import TableEncoder
    >>> table = pd.DataFrame({"age": [20, 40, None, 30], "job": ["cook", "cook", "poet", "spy"]})
    >>> encoder = TableEncoder(min_frequency=2).fit(table)
    >>> encoder.get_feature_names_out().tolist()
    ['age', 'job_cook', 'job_infrequent']
    >>> encoder.transform(table).round(2).tolist()
    [[-1.22, 1.0, 0.0], [1.22, 1.0, 0.0], [0.0, 0.0, 1.0], [0.0, 0.0, 1.0]]
    """

    _fitted_attribute = "categories_"
    categorical_features: Any
    min_frequency: Any
    max_categories: int | None
    sparse_output: bool
    dtype: Any
    categories_: dict[int, np.ndarray]
    infrequent_categories_: dict[int, np.ndarray]
    mean_: np.ndarray
    scale_: np.ndarray

    def __init__(
        self,
        *,
        categorical_features: Any = "from_dtype",
        min_frequency: Any = 5,
        max_categories: int | None = 100,
        sparse_output: bool = False,
        dtype: Any = np.float64,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _model_width(self) -> int:
        return len(self.categories_) + len(self.mean_)

    def _read(
        self, columns: list[Any], schema: Schema, nominal: Any, blank: Any = ()
    ) -> tuple[dict[int, Column], Matrix | None, Schema]:
        """Return the nominal columns, the others as rows, and the schema with their kinds."""
        check_jobs(self.n_jobs)
        check_flag("sparse_output", self.sparse_output)
        if check_dtype(self.dtype) not in (np.float32, np.float64):
            raise refuse("dtype", self.dtype, "float32 or float64")
        coded, numbers, kinds = {}, {}, [NUMBER] * len(columns)
        for j, column in enumerate(columns):
            if j in nominal:
                coded[j] = Column.of(column, column_title(schema, j))
            elif j in blank:
                numbers[j] = np.full(len(column), np.nan)
            else:
                column = _without_nulls(column)
                numbers[j], kinds[j] = read_numbers(column, column_title(schema, j))
        schema = schema._replace(kinds=tuple(kinds) if set(kinds) - {NUMBER} else None)
        if not numbers:
            return coded, None, schema
        names: Any = tuple(map(schema.key, numbers))
        rows = Stored([own.astype(float, copy=False) for own in numbers.values()])[:]
        return coded, Matrix(rows, Schema(len(numbers), names), False), schema

    def _learn(self, X: Any) -> tuple[dict[int, Column], Matrix | None]:
        self._check_in_memory(X)
        pooling = Pooling(self.min_frequency, self.max_categories).checked()
        columns, schema = split_columns(X)
        nominal = nominal_columns(X, self.categorical_features)
        nominal |= {j for j, column in enumerate(columns) if _holds_text(column)}
        coded, matrix, schema = self._read(columns, schema, nominal)
        means, scales, frequent, rare = np.empty(0), np.empty(0), {}, {}
        if matrix:
            check_peak(matrix, (found := survey(matrix.rows, EQUAL, self.n_jobs)).peak(), False)
            means, scales = found.spread.means, np.nan_to_num(deviations(found.spread), nan=np.inf)
        for j, column in coded.items():
            counts = column.counts()
            seen = {value for value, count in zip(column.values, counts, strict=True) if count}
            gaps = [None] * bool(seen & {None, NOT_A_NUMBER})
            levels = np.fromiter(in_order(list(seen - {None, NOT_A_NUMBER})) + gaps, object)
            pooled = pooling.rare(column.tally(levels), len(column.codes))
            frequent[j], rare[j] = np.delete(levels, pooled), levels[pooled]
        self._become_fitted(
            schema, categories_=frequent, infrequent_categories_=rare, mean_=means, scale_=scales
        )
        return coded, matrix

    def _encode(self, coded: dict[int, Column], matrix: Matrix | None) -> Any:
        n_rows = len(matrix.rows if matrix else next(iter(coded.values())).codes)
        entries, width, n_numbers = Entries.of(self._model_width(), n_rows), 0, 0
        if matrix:
            terms = new_terms(len(self.mean_), self.mean_, self.scale_, fill=0.0)
            numbers, peak = rescaled(matrix.rows, terms, self.n_jobs)
            check_peak(matrix, peak, False)
            entries = entries._replace(numbers=numbers)
        for j in range(self._model_width()):
            if j not in coded:
                entries.places[j], entries.sources[j] = width, n_numbers
                width, n_numbers = width + 1, n_numbers + 1
                continue
            outputs, width = table_places(self, j, width)
            entries.place(j, outputs[coded[j].places(self.categories_[j])], coded[j].codes)
        return assemble(entries, width, np.dtype(self.dtype), self.sparse_output, self.n_jobs)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the means, the scales and the categories of a DataFrame or an array."""
        self._learn(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit and transform, reading X once."""
        return self._encode(*self._learn(X))

    def transform(self, X: Any) -> Any:
        """Return the encoded table, with the features in their own order."""
        self._check_fitted()
        columns, schema = split_columns(X)
        numeric = [j for j in range(self._model_width()) if j not in self.categories_]
        blank = list(compress(numeric, self.scale_ == np.inf))
        self._check_columns(schema._replace(kinds=vars(self).get("_column_kinds")))
        coded, matrix, schema = self._read(columns, schema, self.categories_, blank)
        self._check_kinds(schema, numeric, matrix)
        for j, column in coded.items():
            levels = [*self.categories_[j], *self.infrequent_categories_[j][:100]]
            check_kinds(column.values, levels, column.title)
        return self._encode(coded, matrix)

    def _check_kinds(self, schema: Schema, numeric: list[int], matrix: Matrix | None) -> None:
        """Raise if a column has changed its kind, unless it has no values, now or in `fit`."""
        fitted, plain = vars(self).get("_column_kinds"), (NUMBER,) * schema.width
        if matrix is None or schema.kinds == fitted:
            return
        for j, values in zip(numeric, matrix.rows.T, strict=True):
            now, then = (schema.kinds or plain)[j], (fitted or plain)[j]
            if now != then and not np.isnan(values).all():
                check_kind(schema.key(j), now, then)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the name of each column of the result. One that is taken gets an underscore."""
        names = []
        for j, feature in enumerate(input_names(self, input_features)):
            if j not in self.categories_:
                names.append(feature)
                continue
            names += [
                f"{feature}_{'missing' if own is None else own}" for own in self.categories_[j]
            ]
            names += [f"{feature}_infrequent"] * (len(self.infrequent_categories_[j]) > 0)
        taken: dict[str, None] = {}
        for name in names:
            while name in taken:
                name += "_"
            taken[name] = None
        return np.array(list(taken), object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
