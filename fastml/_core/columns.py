"""A table or an array as separate columns, each of its own type."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .arrays import as_array
from .frames import as_frame, frame_schema, holds_only_numbers, is_frame, present_values
from .inputs import check_shape_and_type
from .schema import Schema
from .sparse import is_sparse


def as_table(X: Any) -> np.ndarray:
    """Return anything but a DataFrame as a matrix, in which numbers beside strings stay numbers."""
    if is_sparse(X):
        raise TypeError("X is sparse, but this needs dense data. Use X.toarray().")
    array = as_array(X, "X")
    if array.dtype.kind == "T" or (array.dtype.kind == "U" and not hasattr(X, "dtype")):
        array = np.array(X, object)
    check_shape_and_type(array, "X")
    return array


def split_columns(X: Any) -> tuple[list[Any], Schema]:
    """Return the columns, as vectors or narwhals Series, and their names."""
    if not is_frame(X):
        array = as_table(X)
        return list(array.T), Schema(array.shape[1])
    frame = as_frame(X, "X")
    check_shape_and_type(np.broadcast_to(0, frame.shape), "X")
    if frame.implementation.is_pandas() and holds_only_numbers(X) and len(set(X.dtypes)) == 1:
        return list(X.to_numpy().T), frame_schema(frame, "X")
    return list(frame.iter_columns()), frame_schema(frame, "X")


def value_type(column: Any) -> np.dtype:
    """Return the NumPy type that holds a column's values."""
    if isinstance(column, np.ndarray):
        return column.dtype
    if column.dtype.is_numeric() or column.dtype == nw.Boolean:
        return column.to_numpy().dtype
    if (levels := getattr(getattr(column.to_native(), "dtype", None), "categories", None)) is None:
        return np.dtype(object)
    dtype = levels.to_numpy().dtype if column.implementation.is_pandas_like() else np.dtype(object)
    if dtype.kind not in "fiub":
        return np.dtype(object)
    return np.dtype(float) if dtype.kind != "f" and column.null_count() else dtype


def plain_numbers(column: Any) -> Any:
    """Return a Series as a vector if that holds its numbers exactly, and any other as it is."""
    if isinstance(column, np.ndarray):
        return column
    is_plain = column.dtype.is_float() or (column.dtype.is_integer() and not column.null_count())
    return array if is_plain and (array := column.to_numpy()).dtype.kind in "fiu" else column


def as_times(column: Any) -> np.ndarray | None:
    """Return a column of times or durations as NumPy's, in UTC, or None for any other."""
    if isinstance(column, np.ndarray):
        return column if column.dtype.kind in "Mm" else None
    if column.dtype not in (nw.Datetime, nw.Duration):
        return None
    is_present = ~column.is_null()
    values = present_values(column.filter(is_present))
    times = np.full(len(column), "NaT", values.dtype if values.dtype.kind in "Mm" else "M8[s]")
    times[is_present.to_numpy()] = values
    return times


def column_title(schema: Schema, j: int) -> str:
    """Return how errors call a column."""
    return f"Column {schema.key(j)!r} of X"


def input_names(model: Any, given: Any) -> np.ndarray:
    """Return the names for `get_feature_names_out` to start from."""
    model._check_fitted()
    fitted, width = getattr(model, "feature_names_in_", None), model.n_features_in_
    if given is None:
        return np.array([f"x{j}" for j in range(width)], object) if fitted is None else fitted
    given = np.array(given, object)
    if fitted is not None and not np.array_equal(fitted, given):
        raise ValueError("input_features is not equal to feature_names_in_.")
    if len(given) != width:
        raise ValueError(
            f"input_features should have length equal to number of features ({width}), "
            f"got {len(given)}."
        )
    return given
