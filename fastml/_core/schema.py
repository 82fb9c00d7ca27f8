"""The columns that a model was fitted on, and DataFrames turned into arrays."""

import warnings
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

NUMBER, DATETIME, DURATION = "number", "datetime", "duration"


class Schema(NamedTuple):
    """Names, if all columns have string names, and kinds, unless all are numbers."""

    width: int
    names: tuple[str, ...] | None = None
    kinds: tuple[str, ...] | None = None


def seconds(times: np.ndarray) -> np.ndarray:
    """Return durations in seconds, and datetimes in seconds since 1970 began in UTC."""
    elapsed = times - np.datetime64(0, "s") if times.dtype.kind == "M" else times
    return elapsed / np.timedelta64(1, "s")


def is_frame(data: Any) -> bool:
    """Tell whether `data` is a pandas, Polars, Arrow or like table."""
    return nw.dependencies.is_into_dataframe(data)


def _kind(dtype: Any) -> str | None:
    if dtype.is_numeric() or dtype == nw.Boolean:
        return NUMBER
    if dtype == nw.Duration:
        return DURATION
    return DATETIME if dtype == nw.Datetime or dtype == nw.Date else None


def _column_values(column: Any, kind: str | None, argument: str) -> np.ndarray:
    if kind == NUMBER:
        return column.cast(nw.Float64).to_numpy()
    if column.null_count() == len(column):
        return np.full(len(column), np.nan)
    if kind == DURATION:
        return seconds(column.to_numpy())
    if kind == DATETIME:
        return column.dt.timestamp("us").cast(nw.Float64).to_numpy() / 1e6
    values = column.to_numpy()
    if any(isinstance(value, str | bytes) for value in values):
        raise ValueError(
            f"Column {column.name!r} of {argument} holds strings, but numbers are needed. "
            "Encode it first, for example with OneHotEncoder."
        )
    try:
        return values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Column {column.name!r} of {argument} does not hold numbers: {error}"
        ) from None


def read_frame(data: Any, argument: str) -> tuple[np.ndarray, Schema]:
    """Return a table's values as one numeric array, and its schema."""
    frame = nw.from_native(data, eager_only=True)
    dtypes = frame.schema
    kinds = [_kind(dtype) for dtype in dtypes.values()]
    is_plain = all(kind == NUMBER for kind in kinds)
    values = frame.to_numpy() if is_plain and kinds else None
    if values is None or values.dtype.kind not in "fiub":
        values = np.empty(frame.shape, order="F")
        for j, (column, kind) in enumerate(zip(frame.iter_columns(), kinds, strict=True)):
            values[:, j] = _column_values(column, kind, argument)
    names = tuple(dtypes) if all(isinstance(name, str) for name in dtypes) else None
    timed = DATETIME in kinds or DURATION in kinds
    return values, Schema(
        len(kinds), names, tuple(kind or NUMBER for kind in kinds) if timed else None
    )


def _listing(title: str, names: set[str]) -> str:
    shown = sorted(names)[:5] + ["..."] * (len(names) > 5)
    return title + "".join(f"\n- {name}" for name in shown) + "\n" if names else ""


def check_schema(seen: Schema, fitted: Schema, model: str) -> None:
    """Raise unless the columns `seen` are those that `model` was fitted on."""
    if seen.names and fitted.names and seen.names != fitted.names:
        new, old = set(seen.names), set(fitted.names)
        cause = _listing("Feature names unseen at fit time:", new - old)
        cause += _listing("Feature names seen at fit time, yet now missing:", old - new)
        raise ValueError(
            "The feature names should match those that were passed during fit.\n"
            + (cause or "Feature names must be in the same order as they were in fit.\n")
        )
    if seen.width != fitted.width:
        raise ValueError(
            f"X has {seen.width} features, but {model} is expecting {fitted.width} "
            "features as input."
        )
    if seen.kinds != fitted.kinds and (seen.names or seen.kinds):
        plain = (NUMBER,) * seen.width
        pairs = zip(seen.kinds or plain, fitted.kinds or plain, strict=True)
        j, (now, then) = next((j, p) for j, p in enumerate(pairs) if p[0] != p[1])
        name = seen.names[j] if seen.names else j
        raise ValueError(f"Column {name!r} of X holds {now}s, but held {then}s in fit.")
    if fitted.names and not seen.names:
        message = f"X does not have valid feature names, but {model} was fitted with"
        warnings.warn(f"{message} feature names", UserWarning, stacklevel=6)
    elif seen.names and not fitted.names:
        message = f"X has feature names, but {model} was fitted without feature names"
        warnings.warn(message, UserWarning, stacklevel=6)
