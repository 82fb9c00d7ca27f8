"""Columns of plain numbers, whose categories may be too many to look at one by one."""

from typing import Any

import numpy as np

from .._core._lexicon import number_fixed
from .._core.categories import NOT_A_NUMBER
from ._levels import UNKNOWN, Column

# If so many rows are nearly all distinct, numbering the values would cost more than it saves.
_SAMPLE, _NEARLY_ALL = 4096, 0.9
# Shorter columns would not repay the sample.
_LEAST_STRIDE = 16


def _canonical(values: np.ndarray) -> np.ndarray:
    """Return numbers that are equal, or both NaN, only if their bytes are."""
    if values.dtype.kind != "f":
        return values
    values = values + 0
    values[np.isnan(values)] = np.nan
    return values


def _is_nearly_distinct(column: np.ndarray) -> bool:
    if (stride := len(column) // _SAMPLE) < _LEAST_STRIDE:
        return False
    return len(number_fixed(column[::stride])[0]) > _NEARLY_ALL * len(column) / stride


class Numbers(Column):
    """A `Column` whose values are a vector, and all occur."""

    @staticmethod
    def suit(column: Any) -> bool:
        is_number = isinstance(column, np.ndarray) and column.dtype.kind in "fiu"
        return is_number and column.dtype.isnative and column.itemsize <= 8

    @staticmethod
    def of(column: Any, title: str) -> "Numbers":
        if _is_nearly_distinct(column):
            values, codes = column, np.arange(len(column))
        else:
            values, codes = number_fixed(column)
        if np.isinf(values := _canonical(values)).any():
            raise ValueError(f"{title} contains infinity.")
        return Numbers(values, codes, column.dtype, title)

    def categories(self) -> np.ndarray:
        ordered = np.sort(self.values)
        is_first = np.ones(len(ordered), bool)
        is_first[1:] = (ordered[1:] != ordered[:-1]) & (ordered[:-1] == ordered[:-1])
        return ordered[is_first]

    def places(self, categories: np.ndarray) -> np.ndarray:
        if categories.dtype != self.dtype:
            listed = [own if own == own else NOT_A_NUMBER for own in self.values.tolist()]
            return Column(listed, *self[1:]).places(categories)
        distinct, codes = number_fixed(np.concatenate([_canonical(categories), self.values]))
        place_of = np.full(len(distinct), UNKNOWN)
        place_of[codes[: len(categories)]] = np.arange(len(categories))
        return place_of[codes[len(categories) :]]

    def unknown(self, places: np.ndarray) -> list[Any]:
        if places.min() > UNKNOWN:
            return []
        return number_fixed(self.values[places == UNKNOWN])[0].tolist()
