"""Baskets as arrays, from each form that users have them in."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np

from .._core.arrays import refuse_collection
from .._core.frames import as_frame, is_frame
from .._core.memory import frozen
from .._core.sparse import is_sparse, read_sparse
from ._coder import Coder

# Values of a column that are Python objects at one time.
_CHUNK = 2**18
_MOST_ROWS = 2**31 - 1


def membership(starts: np.ndarray, members: np.ndarray, n_items: int) -> Any:
    """Return a Boolean CSR array of its own, with a row for each set."""
    from scipy.sparse import csr_array

    dtype = np.int32 if len(members) < 2**31 else np.int64
    parts = np.ones(len(members), bool), members.astype(dtype), starts.astype(dtype)
    matrix = csr_array(parts, shape=(len(starts) - 1, n_items))
    matrix.sort_indices()
    return matrix


class Baskets:
    """Baskets held as arrays, which spares `apriori` reading them again for each call.

    Parameters
    ----------
    transactions
        As for `apriori`.

    Attributes
    ----------
    items : tuple
        The item of each column of `to_sparse()`.

    Examples
    --------
    >>> from fastml.patterns import Baskets
    >>> baskets = Baskets([["tea", "milk", "tea"], ["milk"]])
    >>> list(baskets), baskets.items
    ([['tea', 'milk'], ['milk']], ('tea', 'milk'))
    >>> baskets.to_sparse().toarray().tolist()
    [[True, True], [False, True]]
    """

    __module__ = "fastml.patterns"

    def __init__(self, transactions: Any) -> None:
        self._keep(*_read(transactions))

    def _keep(self, items: Sequence[Any], *arrays: np.ndarray) -> Self:
        self._items = tuple(items)
        self._starts, self._members, self._counts = map(frozen, arrays)
        return self

    @property
    def items(self) -> tuple[Any, ...]:
        return self._items

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __iter__(self) -> Iterator[list[Any]]:
        for start, stop in pairwise(self._starts):
            yield [self._items[code] for code in self._members[start:stop].tolist()]

    def __repr__(self) -> str:
        return f"<{len(self):,} baskets of {len(self._items):,} items>"

    def to_sparse(self) -> Any:
        """Return a Boolean `csr_array`, with a row for each basket and a column for each item."""
        return membership(self._starts, self._members, len(self._items))


_Parts = tuple[Sequence[Any], np.ndarray, np.ndarray, np.ndarray]


def _is_one_hot_objects(array: np.ndarray) -> bool:
    values = array.flat if array.dtype == object else [None]
    return all(isinstance(value, int | float | np.bool_) and value in (0, 1) for value in values)


def as_python(items: Any) -> Any:
    """Return an Arrow array as a list, since its own elements equal no Python object."""
    return items.to_pylist() if hasattr(items, "to_pylist") else items


def _read(data: Any) -> _Parts:
    """Return the items, where each basket starts, their members, and each item's count."""
    refuse_collection(data, "transactions")
    if isinstance(data, Baskets):
        return data._items, data._starts, data._members, data._counts
    if is_sparse(data):
        return _from_sparse(data, range(data.shape[-1]))
    if isinstance(data, np.ndarray) and data.ndim == 2 and _is_one_hot_objects(data):
        data = data.astype(float)
    if isinstance(data, np.ndarray) and data.ndim == 2 and data.dtype.kind in "biuf":
        return _from_columns((_present(data[:, j], j) for j in range(data.shape[1])), data.shape)
    if not isinstance(data, list | tuple):
        if is_frame(data):
            return _from_frame(as_frame(data, "transactions"))
        if nw.dependencies.is_into_series(data):
            data = _values(nw.from_native(data, series_only=True))
    if isinstance(data, str | bytes | os.PathLike):
        raise TypeError("transactions must be baskets, and not a path. Use read_baskets.")
    if isinstance(data, dict) or not isinstance(data, Iterable):
        raise TypeError(f"transactions must be an iterable of baskets, not {type(data).__name__}.")
    coder = Coder()
    arrays = coder.code_baskets(as_python(data))
    return coder.items, *arrays


def _chunks(column: Any) -> Iterator[list[Any]]:
    if getattr(column.dtype, "time_unit", None) == "ns" and column.implementation.is_polars():
        # Python's times end at microseconds, and NumPy's do not.
        return iter([list(column.to_numpy())])
    return (column[start : start + _CHUNK].to_list() for start in range(0, len(column), _CHUNK))


def _values(column: Any) -> Iterator[Any]:
    return (value for chunk in _chunks(column) for value in chunk)


def _from_sparse(matrix: Any, items: Sequence[Any]) -> _Parts:
    if matrix.ndim != 2 or max(matrix.shape) > _MOST_ROWS:
        raise ValueError(f"transactions must have 2 dimensions, each at most {_MOST_ROWS:,}.")
    if not matrix.shape[0]:
        return items, np.zeros(1, np.int64), np.empty(0, np.int32), np.zeros(len(items), np.int32)
    rows = read_sparse(
        matrix, np.float64 if matrix.dtype == "f8" else np.float32, "transactions", 1
    )
    stored = slice(rows.indptr[0], rows.indptr[-1])
    if not (rows.data[stored] >= 0).all():
        raise ValueError("transactions contains NaN or a negative value.")
    is_present = rows.data[stored] > 0
    members, starts = rows.indices[stored][is_present], rows.indptr - stored.start
    starts -= np.flatnonzero(~is_present).searchsorted(starts)
    counts = np.zeros(len(items), np.int32)
    for start in range(0, len(members), step := max(_CHUNK, len(items))):
        counts += np.bincount(members[start : start + step], minlength=len(items))
    return items, starts, members, counts


class _NotOneHotError(ValueError):
    """A column holds more than 0 and 1."""


def _present(values: np.ndarray, name: Any) -> np.ndarray:
    """Return the rows in which a one-hot column is set. NaN is absence."""
    if values.dtype.kind in "biuf":
        rows = np.flatnonzero(values == 1)
        if len(rows) + np.count_nonzero(values != values) == np.count_nonzero(values):
            return rows
    raise _NotOneHotError(
        f"Column {name!r} of transactions holds values other than 0 and 1. A table must be "
        "one-hot, as `table > 0` is, or have just the two columns (basket, item). "
        "If each row lists a basket's items, pass the rows as lists."
    )


def _from_columns(
    columns: Iterable[np.ndarray], shape: tuple[int, ...], items: Sequence[Any] | None = None
) -> _Parts:
    from scipy.sparse import csc_array

    rows = [np.empty(0, np.int32), *(column.astype(np.int32) for column in columns)]
    starts = np.cumsum([len(column) for column in rows])
    matrix = csc_array((np.ones(starts[-1], bool), np.concatenate(rows), starts), shape=shape)
    return _from_sparse(matrix, range(shape[1]) if items is None else items)


def _one_hot_values(column: Any) -> np.ndarray:
    if column.null_count() == len(column):
        return np.zeros(len(column), bool)
    values = column.to_numpy()
    if values.dtype == object and column.dtype != nw.String:
        # Booleans with nulls among them.
        is_null = column.is_null().to_numpy()
        values = np.array(np.where(is_null, False, values).tolist())
    return values


def _from_frame(frame: Any) -> _Parts:
    columns = (_present(_one_hot_values(own), own.name) for own in frame.iter_columns())
    try:
        if frame.shape[1] != 2 or nw.String not in frame.schema.values():
            return _from_columns(columns, frame.shape, frame.columns)
    except _NotOneHotError:
        if frame.shape[1] != 2:
            raise
    return _from_pairs(*frame.iter_columns())


def _codes(column: Any, coder: Coder) -> np.ndarray:
    try:
        return np.concatenate([np.empty(0, np.int32), *map(coder.code_each, _chunks(column))])
    except TypeError as error:
        raise TypeError(
            f"Column {column.name!r} of transactions holds a bad value: {error}. "
            "If it holds the baskets, pass it alone."
        ) from error


def _from_pairs(baskets: Any, items: Any) -> _Parts:
    from scipy.sparse import coo_array

    basket_coder, item_coder = Coder(), Coder()
    rows, columns = _codes(baskets, basket_coder), _codes(items, item_coder)
    if (rows < 0).any():
        raise ValueError(
            f"Column {baskets.name!r} names each row's basket, but has missing values."
        )
    shape, is_item = (len(basket_coder.items), len(item_coder.items)), columns >= 0
    pairs = coo_array((is_item[is_item], (rows[is_item], columns[is_item])), shape=shape)
    return _from_sparse(pairs.tocsr(), item_coder.items)
