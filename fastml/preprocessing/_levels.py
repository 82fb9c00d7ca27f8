"""The categories of one column, as scikit-learn's encoders order and pool them."""

import numbers
from itertools import compress, repeat
from typing import Any, NamedTuple

import numpy as np

from .._core._lexicon import number_fixed
from .._core.categories import NOT_A_NUMBER, count_codes, distinct_values, is_missing
from .._core.columns import as_times, value_type
from .._core.parameters import check_fraction, check_integer

UNKNOWN = -1
POOL_NAME = "infrequent_sklearn"


def _key(value: Any) -> Any:
    return NOT_A_NUMBER if value is not None and is_missing(value) else value


class Column(NamedTuple):
    """A column's values, which may repeat or not occur, and each row's place among them."""

    values: Any
    codes: np.ndarray
    dtype: np.dtype
    title: str

    @staticmethod
    def of(column: Any, title: str) -> "Column":
        if (times := as_times(column)) is not None:
            # NumPy's own times are equal, and hash alike, whatever their units.
            distinct, codes = number_fixed(times)
            return Column([*map(_key, distinct), NOT_A_NUMBER], codes, times.dtype, title)
        values, codes = distinct_values(column, title)
        if not set(map(type, values[:-1])) <= {str, int}:
            values = list(map(_key, values))
            if np.inf in values or -np.inf in values:
                raise ValueError(f"{title} contains infinity.")
        return Column(values, codes, value_type(column), title)

    def counts(self) -> np.ndarray:
        """Return the number of rows with each value."""
        return count_codes(self.codes, len(self.values))

    def categories(self) -> np.ndarray:
        """Return the values that occur, sorted, and then None and NaN."""
        found = set(compress(self.values, self.counts().tolist()))
        missing = [own for own in (None, NOT_A_NUMBER) if own in found]
        try:
            ordered = sorted(found.difference(missing)) + missing
        except TypeError:
            kinds = sorted({type(value).__name__ for value in found})
            raise TypeError(
                f"{self.title} holds {kinds}, but an encoder's input argument must be "
                "uniformly strings or numbers."
            ) from None
        if self.dtype.kind in "Mm":
            return np.array(
                ordered[: len(found) - len(missing)] + ["NaT"] * len(missing), self.dtype
            )
        exact = np.fromiter(ordered, object, len(ordered))
        # Beside a null, whole numbers come as floats, which may not hold them.
        is_exact = (
            not missing
            or exact.astype(self.dtype)[: -len(missing)].tolist() == ordered[: -len(missing)]
        )
        return exact.astype(self.dtype) if is_exact else exact

    def places(self, categories: np.ndarray) -> np.ndarray:
        """Return each value's place among `categories`. None and NaN stand in for each other."""
        listed = list(categories) if categories.dtype.kind in "Mm" else categories.tolist()
        place_of = dict(zip(listed, range(len(listed)), strict=True))
        for place in range(max(len(listed) - 2, 0), len(listed)):
            if is_missing(listed[place]):
                place_of = (
                    {None: place, NOT_A_NUMBER: place} | place_of | {_key(listed[place]): place}
                )
        return np.fromiter(
            map(place_of.get, self.values, repeat(UNKNOWN)), np.intp, len(self.values)
        )

    def unknown(self, places: np.ndarray) -> list[Any]:
        """Return the values that occur but have no place."""
        if places[:-1].min(initial=0) > UNKNOWN and (places[-1] > UNKNOWN or self.codes.min() >= 0):
            return []
        return list(compress(self.values, (self.counts() > 0) & (places == UNKNOWN)))

    def tally(self, categories: np.ndarray) -> np.ndarray:
        """Return the number of rows in each category."""
        return np.bincount(self.places(categories) + 1, self.counts(), len(categories) + 1)[1:]


class Pooling(NamedTuple):
    """Which categories count as one."""

    min_frequency: Any
    max_categories: Any

    def checked(self) -> "Pooling":
        if isinstance(self.min_frequency, numbers.Integral):
            check_integer("min_frequency", self.min_frequency, 1)
        elif self.min_frequency is not None:
            check_fraction("min_frequency", self.min_frequency)
        if self.max_categories is not None:
            check_integer("max_categories", self.max_categories, 1)
        return self

    def rare(self, counts: np.ndarray, n_rows: int) -> np.ndarray:
        """Return the places of the categories that are pooled."""
        least = self.min_frequency or 0
        is_rare = counts < (least if isinstance(least, numbers.Integral) else least * n_rows)
        if self.max_categories is not None and self.max_categories <= np.count_nonzero(~is_rare):
            is_rare[counts.argsort(kind="stable")[: len(counts) - self.max_categories + 1]] = True
        return is_rare.nonzero()[0]


def groups_of(n_categories: int, rare: np.ndarray) -> np.ndarray:
    """Return each category's group: its place among the frequent ones, or after them the pool."""
    if not len(rare):
        return np.arange(n_categories)
    is_frequent = np.ones(n_categories, bool)
    is_frequent[rare] = False
    return np.where(is_frequent, is_frequent.cumsum() - 1, n_categories - len(rare))


def group_names(categories: np.ndarray, rare: np.ndarray) -> np.ndarray:
    """Return what each group is called."""
    if not len(rare):
        return categories
    return np.append(np.delete(categories, rare).astype(object), np.array([POOL_NAME], object))
