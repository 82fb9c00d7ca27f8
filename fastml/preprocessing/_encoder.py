"""What the one-hot and the ordinal encoder share: finding categories, and placing values."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin

from .._core.blocks import map_blocks
from .._core.categories import is_missing
from .._core.columns import column_title, plain_numbers, split_columns
from .._core.estimator import Estimator
from .._core.parameters import check_jobs, refuse
from .._core.schema import Schema
from .._core.staging.shortcuts import shortcut_transform
from ._levels import Column, Pooling
from ._numbers import Numbers

_SHOWN = 10
_LONG_COLUMN = 50_000


def check_dtype(dtype: Any) -> np.dtype:
    """Return the type of a result, or raise."""
    try:
        return np.dtype(dtype)
    except TypeError:
        raise refuse("dtype", dtype, "a NumPy type") from None


def _unknown_error(column: Column, unknown: list[Any], stage: str) -> ValueError:
    return ValueError(
        f"Found unknown categories {unknown[:_SHOWN]} in {column.title[0].lower()}"
        f"{column.title[1:]} during {stage}. See handle_unknown."
    )


def _given_categories(given: Any, column: Column) -> np.ndarray:
    values = np.asarray(given, object)
    if values.ndim != 1 or not len(values) or len(set(values.tolist())) < len(values):
        raise refuse("categories", given, "a list of distinct values for each column")
    if any(own is not None and is_missing(own) for own in values[:-1]):
        raise refuse("categories", given, "a list in which NaN is last")
    if column.dtype.kind in "Mm":
        return np.array(given, column.dtype.kind + "8")
    if column.dtype.kind in "OUS":
        return values.copy()
    if any(isinstance(own, str | bytes) for own in values):
        raise ValueError(f"{column.title} holds numbers, but its categories are strings.")
    numeric = np.array(values.tolist())
    # The column's own type may be too narrow for categories that it lacks.
    with np.errstate(invalid="ignore"):
        narrowed = numeric.astype(column.dtype) if numeric.dtype != object else numeric
    return narrowed if column.dtype.kind == "f" or (narrowed == numeric).all() else numeric


@shortcut_transform
class Encoder(TransformerMixin, Estimator):
    """Base class. `_rare` has the places of each column's pooled categories."""

    _fitted_attribute = "categories_"
    categories: Any
    handle_unknown: str
    min_frequency: Any
    max_categories: Any
    dtype: Any
    categories_: list[np.ndarray]
    _rare: list[np.ndarray]

    def _check_parameters(self) -> None:
        raise NotImplementedError

    def _describe(self, categories: list[np.ndarray], rare: list[np.ndarray]) -> dict[str, Any]:
        """Return the fitted attributes of this kind of encoder."""
        raise NotImplementedError

    def _encode(self, columns: list[Column]) -> Any:
        raise NotImplementedError

    def _n_poolable(self, categories: np.ndarray) -> int:
        return len(categories)

    def _model_width(self) -> int:
        return len(self.categories_)

    def _read(self, X: Any, is_checked: bool) -> tuple[list[Column], Schema]:
        check_jobs(self.n_jobs)
        columns, schema = split_columns(X)
        if is_checked:
            self._check_columns(schema)
        columns = list(map(plain_numbers, columns))

        def read(j: int) -> Column:
            kind = Numbers if Numbers.suit(columns[j]) else Column
            return kind.of(columns[j], column_title(schema, j))

        return self._map_columns(read, columns, len(columns[0])), schema

    def _map_columns(
        self, work: Callable[[int], Any], columns: list[Any], n_rows: int
    ) -> list[Any]:
        # Only arrays are worked on without the GIL.
        is_shared = n_rows > _LONG_COLUMN and all(
            isinstance(own, np.ndarray) and own.dtype != object for own in columns
        )
        return map_blocks(work, range(len(columns)), self.n_jobs if is_shared else 1)

    def _learn(self, X: Any) -> list[Column]:
        self._check_in_memory(X)
        self._check_parameters()
        check_dtype(self.dtype)
        pooling = Pooling(self.min_frequency, self.max_categories).checked()
        columns, schema = self._read(X, False)
        is_auto = isinstance(self.categories, str) and self.categories == "auto"
        if not is_auto and (
            isinstance(self.categories, str | None) or len(self.categories) != len(columns)
        ):
            raise refuse(
                "categories",
                self.categories,
                f"'auto', or a list for each of {len(columns)} columns",
            )

        def learn(j: int) -> tuple[np.ndarray, np.ndarray]:
            column = columns[j]
            if is_auto:
                own = column.categories()
            else:
                own = _given_categories(self.categories[j], column)
                if self.handle_unknown == "error" and (
                    unknown := column.unknown(column.places(own))
                ):
                    raise _unknown_error(column, unknown, "fit")
            tallies = column.tally(own)[: self._n_poolable(own)] if any(pooling) else np.empty(0)
            return own, pooling.rare(tallies, len(column.codes))

        values = [column.values for column in columns]
        found = self._map_columns(learn, values, max(map(len, values)))
        categories, rare = map(list, zip(*found, strict=True))
        self._become_fitted(
            schema, categories_=categories, _rare=rare, **self._describe(categories, rare)
        )
        return columns

    def _places(self, j: int, column: Column) -> tuple[np.ndarray, list[Any]]:
        """Return the places of a column's values among its categories, and the unknown ones."""
        unknown = column.unknown(places := column.places(self.categories_[j]))
        if unknown and self.handle_unknown == "error":
            raise _unknown_error(column, unknown, "transform")
        return places, unknown

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the categories of each column of an array or a DataFrame."""
        self._learn(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit and transform, reading X once."""
        return self._encode(self._learn(X))

    def transform(self, X: Any) -> Any:
        """Return the codes of X."""
        self._check_fitted()
        return self._encode(self._read(X, True)[0])

    @property
    def infrequent_categories_(self) -> list[np.ndarray | None]:
        """The categories of each column that are pooled, or None."""
        if self.min_frequency is None and self.max_categories is None:
            raise AttributeError("infrequent_categories_ needs min_frequency or max_categories.")
        pairs = zip(self.categories_, self._rare, strict=True)
        return [own[rare] if len(rare) else None for own, rare in pairs]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.allow_nan = True
        return tags
