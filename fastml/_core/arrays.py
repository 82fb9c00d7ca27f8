"""Array-likes as NumPy arrays, without letting a missing value pass for data."""

from typing import Any

import numpy as np

ENCODE_FIRST = "To encode it, use make_pipeline(fastml.preprocessing.TableEncoder(), model)."


def is_collection(data: Any) -> bool:
    """Tell whether `data` is one of Dask's, without importing it."""
    return hasattr(type(data), "__dask_graph__")


def refuse_collection(data: Any, argument: str) -> None:
    """Raise for a Dask collection, which converting would gather."""
    if is_collection(data):
        raise TypeError(
            f"{argument} is a Dask collection, but is needed in memory here. "
            f"If it fits, pass {argument}.compute()."
        )


def as_array(data: Any, argument: str) -> np.ndarray:
    """Return `np.asarray(data)`, unless that would fill in masked or null values."""
    if type(data) is np.ndarray:
        return data
    refuse_collection(data, argument)
    n_nulls = getattr(data, "null_count", None)
    if (np.ma.isMaskedArray(data) and np.ma.is_masked(data)) or (type(n_nulls) is int and n_nulls):
        raise ValueError(f"{argument} has masked or null values. Impute or drop them first.")
    try:
        return np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{argument} is not a regular array: {error}") from None


def as_numbers(data: Any, argument: str) -> np.ndarray:
    """Return array-like `data` as an array of a real or a time type."""
    array = as_array(data, argument)
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, but {argument} is complex.")
    if array.dtype.kind in "USTV":
        advice = f" {ENCODE_FIRST}" * (argument == "X" and array.dtype.kind != "V")
        raise ValueError(f"{argument} must hold only numbers, not strings or records.{advice}")
    if array.dtype != object:
        return array
    # NumPy would cast these to their raw counts, or drop their imaginary parts.
    misread = (np.datetime64, np.timedelta64, np.complexfloating)
    if any(issubclass(kind, misread) for kind in set(map(type, array.flat))):
        raise ValueError(f"{argument} holds times or complex numbers among other objects.")
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError) as error:
        advice = f". {ENCODE_FIRST}" * (argument == "X" and "string to float" in str(error))
        raise type(error)(f"{argument} must hold only numbers: {error}{advice}") from None


def time_to_seconds(times: np.ndarray) -> np.ndarray:
    """Return durations in seconds, and datetimes in seconds since 1970 began in UTC."""
    elapsed = times - np.datetime64(0, "s") if times.dtype.kind == "M" else times
    return elapsed / np.timedelta64(1, "s")


def narrowed(array: np.ndarray, dtype: Any) -> np.ndarray:
    """Return a fitted array in the type of X, unless that lacks the range for it."""
    if dtype == np.float64:
        return array
    sizes = np.abs(array[np.isfinite(array) & (array != 0)])
    return (
        array.astype(dtype)
        if not len(sizes) or 1e-37 < sizes.min() <= sizes.max() < 1e38
        else array
    )
