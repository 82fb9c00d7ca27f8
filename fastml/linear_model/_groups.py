"""Reading the labels that put rows into groups."""

from contextlib import suppress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._core.arrays import as_array, refuse_collection
from .._core.categories import code_column, in_order, number_values, recode


def _column(groups: Any, n_rows: int) -> Any:
    refuse_collection(groups, "groups")
    if isinstance(groups, list | tuple):
        # NumPy would take tuples for rows, and turn numbers among strings into strings.
        column: Any = np.fromiter(groups, object, len(groups))
    else:
        column = nw.from_native(groups, series_only=True, pass_through=True)
        column = column if isinstance(column, nw.Series) else as_array(groups, "groups")
    if column.shape != (n_rows,):
        raise ValueError(
            f"groups has shape {column.shape}, expected ({n_rows},): a label for each row."
        )
    return column


def read_groups(groups: Any, weights: np.ndarray, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels that have any weight, and each row's place among them, or their number."""
    values, codes = number_values(_column(groups, n_rows), "groups")
    is_used = np.zeros(len(values), bool)
    is_used[codes[weights > 0] if len(weights) else codes] = True
    labels = list(dict.fromkeys(values[k] for k in is_used.nonzero()[0].tolist()))
    if None in labels:
        raise ValueError("groups has missing values. Drop those rows, or give them a label.")
    # Labels need not have an order.
    with suppress(TypeError):
        labels = in_order(labels)
    levels = np.fromiter(labels, object, len(labels))
    return levels, _places(recode(values, np.arange(len(values)), levels), levels)[codes]


def find_groups(groups: Any, levels: np.ndarray, n_rows: int) -> np.ndarray:
    """Return each row's place among `levels`, or their number if it is unknown or missing."""
    return _places(code_column(levels, _column(groups, n_rows), "groups"), levels)


def _places(codes: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return np.fmin(codes, len(levels)).astype(np.intp)
