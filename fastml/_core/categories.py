"""Nominal columns: telling them from others, and numbering their values."""

import datetime
import numbers
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ._lexicon import number_fixed, number_objects
from .frames import as_frame, frame_schema, holds_only_numbers, is_frame
from .jit import kernel
from .memory import frozen
from .parameters import refuse

# The one NaN that a dict can find again.
NOT_A_NUMBER = np.nan
_WHOLE = nw.Int8, nw.Int16, nw.Int32, nw.Int64, nw.UInt8, nw.UInt16, nw.UInt32, nw.UInt64
_CHOICES = "'from_dtype', None, or a list of column numbers, of names or of booleans"


def has_text(values: Any) -> bool:
    """Tell whether any of some objects is a string."""
    return any(issubclass(kind, str | bytes) for kind in set(map(type, values)))


def _holds_text(frame: Any, name: Any, dtype: Any) -> bool:
    if dtype.is_numeric() or dtype.is_temporal() or dtype == nw.Boolean:
        return False
    if dtype in (nw.String, nw.Binary):
        return True
    return has_text(frame.get_column(name).to_list())


def listed_columns(
    choice: Any, width: int, names: tuple[str, ...] | None,
    parameter: str = "categorical_features", wanted: str = _CHOICES,
) -> set[int]:  # fmt: skip
    """Return the columns that a parameter lists by number, by name or as a mask."""
    listed: list[Any] = list(choice) if np.ndim(choice) == 1 else [None]
    if listed and all(isinstance(item, bool | np.bool_) for item in listed):
        if len(listed) != width:
            raise refuse(parameter, choice, f"a mask of {width} booleans")
        return set(np.flatnonzero(listed).tolist())
    if all(isinstance(item, numbers.Integral) for item in listed):
        if not all(0 <= item < width for item in listed):
            raise refuse(parameter, choice, f"column numbers below {width}")
        return set(map(int, listed))
    if not all(isinstance(item, str) for item in listed):
        raise refuse(parameter, choice, wanted)
    if not names or not set(listed) <= set(names):
        raise refuse(parameter, choice, "names of columns of X")
    return set(map(names.index, listed))


def nominal_columns(X: Any, choice: Any) -> set[int]:
    """Return the columns that `categorical_features` stands for. Strings need not be listed."""
    if choice is None:
        return set()
    by_dtype = isinstance(choice, str) and choice == "from_dtype"
    if not is_frame(X):
        shape: tuple[int, ...] = () if by_dtype else np.shape(X)
        return listed_columns(choice, shape[1], None) if len(shape) == 2 else set()
    if by_dtype and holds_only_numbers(X):
        return set()
    frame = as_frame(X, "X")
    found = set() if by_dtype else listed_columns(choice, *frame_schema(frame, "X")[:2])
    for j, (name, dtype) in enumerate(frame.schema.items()):
        is_declared = by_dtype and dtype in (nw.Categorical, nw.Enum)
        if is_declared or _holds_text(frame, name, dtype):
            found.add(j)
    return found


def _number_array(array: np.ndarray) -> tuple[list[Any], np.ndarray]:
    if array.dtype.kind in "OT":
        return number_objects(array.astype(object, copy=False))
    values, codes = number_fixed(array)
    if array.dtype.kind == "f" and np.signbit(values[values == 0]).any():
        # The sum turns -0.0, which has other bytes, into 0.0.
        values, places = number_fixed(values + 0)
        codes = places.take(codes)
    return values.tolist(), codes


def _number(column: Any) -> tuple[list[Any], np.ndarray]:
    if isinstance(column, np.ndarray):
        return _number_array(column)
    if column.implementation.is_pandas_like():
        native = column.to_native()
        if isinstance(native.dtype, np.dtype) and native.dtype.kind not in "Mm":
            return _number_array(native.to_numpy())
        codes, values = native.array.factorize()
        return values.tolist(), codes
    if (column.dtype.is_float() or column.dtype in _WHOLE) and not column.null_count():
        return _number_array(column.to_numpy())
    is_coded = column.dtype in (nw.Categorical, nw.Enum) and column.implementation.is_pyarrow()
    if is_coded or column.dtype in (nw.Object, nw.Unknown) or column.null_count() == len(column):
        return number_objects(np.fromiter(column.to_list(), object, len(column)))
    values = column.drop_nulls().unique().to_list()
    codes = column.replace_strict(values, range(len(values)), default=-1, return_dtype=nw.Int64)
    return values, codes.fill_null(-1).to_numpy()


def is_missing(value: Any) -> bool:
    """Tell whether a value is None, NaN or the like."""
    # pandas' NA is neither equal nor unequal to itself.
    return value is None or ((is_same := value == value) is not True and is_same is not np.True_)


def distinct_values(column: Any, name: str) -> tuple[list[Any], np.ndarray]:
    """Return a column's values, nearly all distinct, and each row's place among them.

    The last value, at place -1, is the column's kind of null: None or NaN.
    """
    try:
        values, codes = _number(column)
    except TypeError as error:
        message = f"{name} holds values that cannot be categories: {error}."
        raise TypeError(f"{message} Each argument must be a string or a number.") from None
    if not set(map(type, values)) <= {str, int}:
        values = [value.item() if isinstance(value, np.generic) else value for value in values]
    has_nan = isinstance(column, np.ndarray) or column.implementation.is_pandas_like()
    return [*values, NOT_A_NUMBER if has_nan or column.dtype.is_numeric() else None], codes


def number_values(column: Any, name: str) -> tuple[list[Any], np.ndarray]:
    """Like `distinct_values`, with None for every missing value."""
    *values, _ = (found := distinct_values(column, name))[0]
    if not set(map(type, values)) <= {str, int}:
        values = [None if is_missing(value) else value for value in values]
    return [*values, None], found[1]


@kernel
def _count(codes: np.ndarray, out: np.ndarray) -> None:
    for code in codes:
        out[code] += 1


def count_codes(codes: np.ndarray, n_values: int) -> np.ndarray:
    """Return how many rows have each value, with those at place -1 last."""
    counts = np.zeros(n_values, np.intp)
    _count(frozen(np.ascontiguousarray(codes, np.intp)), counts)
    return counts


def _kind(value: Any) -> str:
    if isinstance(value, str):
        return "strings"
    # pandas' times are subclasses.
    for kind in (datetime.datetime, datetime.timedelta):
        if isinstance(value, kind):
            return f"{kind.__name__} objects"
    return "numbers" if isinstance(value, numbers.Number) else f"{type(value).__name__} objects"


def _order_key(values: list[Any]) -> Any:
    return None if len(set(map(type, values))) < 2 else lambda value: (_kind(value), value)


def in_order(values: list[Any]) -> list[Any]:
    """Return values sorted, kind by kind."""
    return sorted(values, key=_order_key(values))


def first_in_order(values: list[Any]) -> Any:
    """Return the first of what `in_order` does."""
    return min(values, key=_order_key(values))


def recode(values: list[Any], codes: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return the codes of rows by `levels`, with NaN where they are missing."""
    code_of: dict[Any, float] = {level: code for code, level in enumerate(levels.tolist())}
    code_of[None] = np.nan
    return np.array([code_of.get(value, len(levels)) for value in values], np.float64)[codes]


def check_kinds(values: Any, levels: Any, name: str) -> None:
    """Raise if a column's values are all of other kinds than its `levels` in fit."""
    # One value of each type stands for the rest.
    now, then = (
        {
            _kind(value)
            for value in {
                type(v): v for v in items if v is not None and v is not NOT_A_NUMBER
            }.values()
        }
        for items in (values, levels)
    )
    if now and then and not now & then:
        raise ValueError(f"{name} holds {min(now)}, but held {min(then)} in fit.")


def code_column(levels: np.ndarray, column: Any, name: str) -> np.ndarray:
    """Return the codes of a column that had these `levels` in fit."""
    values, codes = number_values(column, name)
    check_kinds(values, levels, name)
    return recode(values, codes, levels)
