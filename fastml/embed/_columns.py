"""Whatever a predictor is given, as rows of numbers and codes."""

import datetime
from functools import partial
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._core.arrays import as_array, as_numbers, time_to_seconds
from .._core.categories import check_kinds, code_column, is_missing
from .._core.frames import as_frame, is_frame, read_numbers
from .._core.schema import NUMBER, check_kind, time_kind
from .._core.sparse import is_sparse, read_sparse
from .._core.staging.plan import Plan
from ._records import IGNORED, NUMBERS, OTHER, Records


def _title(key: Any) -> str:
    return f"Column {key!r} of X"


def _as_time(value: Any) -> Any:
    # pandas' times have more digits than Python's.
    if isinstance(value, datetime.date | datetime.timedelta) and hasattr(value, "to_numpy"):
        return value.to_numpy()
    if isinstance(value, datetime.datetime) and value.tzinfo is not None:
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(value, datetime.date):
        return np.datetime64(value, "us")
    return np.timedelta64(value) if isinstance(value, datetime.timedelta) else value


def _convert(keys: list[Any], columns: list[Any], kinds: Any, j: int, value: Any) -> float:
    """Return the number for a value that `Records` does not know."""
    if np.ndim(value):
        raise ValueError(f"{_title(keys[j])} must have one value in each record.")
    if is_missing(value):
        return np.nan
    if isinstance(codes := columns[j], dict):
        value = value.item() if isinstance(value, np.generic) else value
        if value not in codes:
            check_kinds([value], codes, _title(keys[j]))
        return codes.get(value, len(codes))
    if isinstance(value, str | bytes):
        check_kind(keys[j], "string", kinds.get(j, NUMBER))
    number = as_numbers(_as_time(value), _title(keys[j]))
    check_kind(keys[j], (kind := time_kind(number.dtype)) or NUMBER, kinds.get(j, NUMBER))
    return float(time_to_seconds(number) if kind else number)


class Columns:
    """The columns that a plan takes. Those of a model without names are known by their numbers."""

    def __init__(self, plan: Plan) -> None:
        self.keys: list[Any] = list(plan.names or range(plan.n_features))
        self._levels, self._kinds, self.is_named = plan.levels, plan.kinds, bool(plan.names)
        self._has_codes = any(own is not None for own in plan.levels.values())
        columns: list[Any] = [OTHER if j in plan.kinds else NUMBERS for j in range(len(self.keys))]
        for j, own in plan.levels.items():
            columns[j] = IGNORED if own is None else {v: float(k) for k, v in enumerate(own)}
        self.records = Records(
            self.keys, columns, partial(_convert, self.keys, columns, plan.kinds)
        )

    def _check_width(self, shape: tuple[int, ...]) -> None:
        if len(shape) != 2 or shape[1] != len(self.keys):
            raise ValueError(f"X has shape {shape}, but rows must have {len(self.keys)} features.")

    def _of_frame(self, frame: Any) -> np.ndarray:
        if not self.is_named:
            self._check_width(frame.shape)
        names, rows = set(frame.columns), np.zeros((len(frame), len(self.keys)))
        for j, key in enumerate(self.keys):
            if (levels := self._levels.get(j, ())) is None:
                continue
            if self.is_named and key not in names:
                raise ValueError(f"X lacks the column {key!r}.")
            column = frame.get_column(key if self.is_named else frame.columns[j])
            if j in self._levels:
                rows[:, j] = code_column(np.fromiter(levels, object), column, _title(key))
            else:
                rows[:, j], kind = read_numbers(column, _title(key))
                check_kind(key, kind, self._kinds.get(j, NUMBER))
        return rows

    def _of_records(self, records: Any) -> np.ndarray:
        if self.is_named:
            return self.records.rows(tuple(records))
        if any(isinstance(own, dict) and list(own) != self.keys for own in records):
            raise ValueError(
                "The model was fitted without column names that are strings, so a record's keys "
                f"must be 0 to {len(self.keys) - 1}, in order. Pass lists or an array."
            )
        return self._of_values([own.values() if isinstance(own, dict) else own for own in records])

    def _of_values(self, rows: Any) -> np.ndarray:
        return self.records.rows(tuple(dict(zip(self.keys, row, strict=True)) for row in rows))

    def are_singles(self, X: Any) -> bool:
        """Tell whether the model itself would take X as float32."""
        if type(X) is np.ndarray or not is_frame(X):
            return getattr(X, "dtype", None) == np.float32
        types = (schema := as_frame(X, "X").schema).dtypes()
        types = [schema.get(key) for key in self.keys] if self.is_named else types
        return {own for j, own in enumerate(types) if j not in self._levels} == {nw.Float32}

    def read(self, X: Any) -> tuple[Any, bool]:
        """Return numeric rows, which may be sparse, and whether X was a single one."""
        if type(X) is not np.ndarray:
            if isinstance(X, list | tuple) and (not X or hasattr(X[0], "keys")):
                return self._of_records(X), False
            if is_frame(X):
                return self._of_frame(as_frame(X, "X")), False
            if is_sparse(X):
                self._check_width(X.shape)
                return read_sparse(X, np.float64, "X", 1), False
            if hasattr(X, "keys") and (self.is_named or isinstance(X, dict)):
                return self._of_records((X,)), True
        rows = np.array(X, object) if isinstance(X, list | tuple) else as_array(X, "X")
        is_single = rows.ndim == 1
        self._check_width((rows := rows[None] if is_single else rows).shape)
        # Only floats are taken for what `encode` gives.
        if rows.dtype.kind not in ("f" if self._has_codes else "fiub"):
            rows = self._of_values(rows)
        return rows, is_single
