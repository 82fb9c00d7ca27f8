"""Tables whose values are kept as they are, and not as floats: strings and whole numbers."""

from typing import Any, NamedTuple

import numpy as np

from .._core._lexicon import mark_objects
from .._core.blocks import jobs_for, map_blocks
from .._core.categories import count_codes, distinct_values, first_in_order, is_missing
from .._core.columns import as_table, column_title, plain_numbers, split_columns
from .._core.frames import is_frame
from .._core.schema import Schema


def _vector(column: Any, title: str) -> np.ndarray:
    if isinstance(column := plain_numbers(column), np.ndarray):
        return column
    if column.implementation.is_pandas() and column.to_native().dtype == object:
        return column.to_native().to_numpy()
    values, codes = distinct_values(column, title)
    return np.fromiter(values, object, len(values)).take(codes)


def _gaps(values: np.ndarray, marker: Any) -> np.ndarray:
    if values.dtype != object:
        return np.zeros(values.shape, bool) if is_missing(marker) else values == marker
    if values.flags.f_contiguous and not values.flags.c_contiguous:
        return _gaps(values.T, marker).T
    marks = mark_objects(values.reshape(-1), None if is_missing(marker) else marker, is_missing)
    return marks.reshape(values.shape)


def _commonest(values: np.ndarray, gaps: np.ndarray, title: str) -> Any:
    if gaps.all():
        return np.nan
    if values.dtype != object:
        distinct, counts = np.unique(values[~gaps], return_counts=True)
        return distinct[counts.argmax()]
    listed, codes = distinct_values(values, title)
    counts = count_codes(codes[~gaps], len(listed))
    return first_in_order([listed[k] for k in (counts == counts.max()).nonzero()[0].tolist()])


class Kept(NamedTuple):
    """A matrix of values, which may be the caller's own, and which of them are gaps."""

    values: np.ndarray
    gaps: np.ndarray
    schema: Schema

    @staticmethod
    def of(X: Any, dtype: np.dtype, marker: Any) -> "Kept":
        if not is_frame(X):
            values = as_table(X).astype(dtype, copy=False)
            return Kept(values, _gaps(values, marker), Schema(values.shape[1]))
        columns, schema = split_columns(X)
        values = np.empty((len(columns[0]), schema.width), dtype, order="F")
        for j, column in enumerate(columns):
            values[:, j] = _vector(column, column_title(schema, j))
        return Kept(values, _gaps(values, marker), schema)

    def n_gaps(self) -> np.ndarray:
        """Return how many gaps each column has."""
        return np.einsum("ij->j", self.gaps.view(np.uint8), dtype=np.intp)

    def commonest(self, n_jobs: int | None) -> list[Any]:
        """Return the least of each column's commonest values, or NaN if it has only gaps."""
        return map_blocks(
            lambda j: _commonest(self.values[:, j], self.gaps[:, j], column_title(self.schema, j)),
            range(self.schema.width),
            1 if self.values.dtype == object else jobs_for(len(self.values), n_jobs),
        )

    def filled(self, fillings: np.ndarray) -> np.ndarray:
        """Return a copy with each column's filling in its gaps."""
        return np.where(self.gaps, fillings.astype(self.values.dtype), self.values)
