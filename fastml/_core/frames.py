"""pandas, Polars and Arrow tables as arrays."""

import datetime
from collections.abc import Callable, Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_polars_dataframe

from .arrays import ENCODE_FIRST, as_numbers, refuse_collection, time_to_seconds
from .schema import EMPTY, NUMBER, Schema, time_kind
from .storage import Stored

_LONG_COLUMN = 20_000
# By column number: what turns a nominal column, and its name for errors, into numbers.
Coders = Mapping[int, Callable[[Any, str], np.ndarray]]


def is_frame(data: Any) -> bool:
    """Tell whether `data` is a table."""
    if type(data) is np.ndarray:
        return False
    if is_pandas_dataframe(data) or is_polars_dataframe(data):
        return True
    return nw.dependencies.is_into_dataframe(data) or nw.dependencies.is_polars_lazyframe(data)


def as_frame(data: Any, argument: str) -> Any:
    """Return a table as a narwhals DataFrame."""
    refuse_collection(data, argument)
    frame = nw.from_native(data)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"{argument} is a lazy frame. Call its collect() first.")
    return frame


def _is_number(dtype: Any) -> bool:
    return dtype.is_numeric() or dtype == nw.Boolean


def present_values(column: Any) -> np.ndarray:
    """Return the values of a column without nulls, dates and times as NumPy's."""
    if column.dtype == nw.Datetime and column.dtype.time_zone:
        column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    values = column.to_numpy()
    if values.dtype == object and all(type(value) is datetime.date for value in values):
        return values.astype("M8[D]")
    return values


def read_numbers(column: Any, name: str) -> tuple[np.ndarray, str]:
    """Return a vector or a Series as numbers, with NaN for nulls, and its kind."""
    if isinstance(column, np.ndarray):
        kind = time_kind((values := as_numbers(column, name)).dtype)
        return time_to_seconds(values) if kind else values, kind or NUMBER
    if _is_number(column.dtype):
        values = column.to_numpy()
        if values.dtype.kind not in "fiub":
            values = column.cast(nw.Float64).to_numpy()
        return values, NUMBER
    numbers, is_present = np.full(len(column), np.nan), ~column.is_null()
    if not is_present.any():
        return numbers, EMPTY
    values = present_values(column.filter(is_present))
    if values.dtype.kind in "OUS" and any(isinstance(value, str | bytes) for value in values):
        raise ValueError(f"{name} holds strings. {ENCODE_FIRST}")
    values = as_numbers(values, name)
    if values.ndim != 1:
        raise ValueError(f"{name} holds arrays. Give each of their elements a column.")
    kind = time_kind(values.dtype)
    numbers[is_present.to_numpy()] = time_to_seconds(values) if kind else values
    return numbers, kind or NUMBER


def _names(columns: list[Any], argument: str) -> tuple[str, ...] | None:
    are_strings = [isinstance(name, str) for name in columns]
    if any(are_strings) and not all(are_strings):
        raise TypeError(f"The column names of {argument} must be all strings or none.")
    return tuple(columns) if all(are_strings) else None


def frame_schema(frame: Any, argument: str) -> Schema:
    """Return the width and the names of a narwhals DataFrame."""
    return Schema(frame.shape[1], _names(frame.columns, argument))


def holds_only_numbers(data: Any) -> bool:
    """Tell whether this is pandas' or Polars' table of plain numbers.

    It asks the table itself, since narwhals takes longer to describe one than a model to score it.
    """
    if is_pandas_dataframe(data):
        dtypes = set(data.dtypes.tolist())
        are_plain = all(isinstance(own, np.dtype) and own.kind in "fiub" for own in dtypes)
        return are_plain and data.columns.is_unique
    return is_polars_dataframe(data) and all(
        own.is_float() or own.is_integer() for own in set(data.dtypes)
    )


def _is_read_whole(table: Any) -> bool:
    """Tell whether the columns are too short to repay a visit each, or lie in one array."""
    if len(table) < _LONG_COLUMN:
        return True
    return is_pandas_dataframe(table) and np.may_share_memory(
        (head := table.iloc[:2]).to_numpy(), head.to_numpy()
    )


def read_columns(data: Any, argument: str, coders: Coders | None = None) -> tuple[Any, Schema]:
    """Return a table's values as an array or, to spare a large copy, as `Stored` columns."""
    if not coders and holds_only_numbers(data) and _is_read_whole(data):
        values = data.to_numpy()
        if values.size and values.dtype.kind in "fiub":
            return values, Schema(values.shape[1], _names(list(data.columns), argument))
    frame = as_frame(data, argument)
    schema, coders = frame_schema(frame, argument), coders or {}
    if not schema.width:
        return np.empty(frame.shape), schema
    if not coders and len(frame) < _LONG_COLUMN and all(map(_is_number, frame.schema.values())):
        values = frame.to_numpy()
        if values.dtype.kind in "fiub":
            return values, schema
    columns, kinds = [], []
    for j, column in enumerate(frame.iter_columns()):
        name = f"Column {column.name!r} of {argument}"
        values, kind = (
            (coders[j](column, name), NUMBER) if j in coders else read_numbers(column, name)
        )
        columns.append(values)
        kinds.append(kind)
    return Stored(columns), schema._replace(kinds=tuple(kinds)) if set(kinds) - {NUMBER} else schema
