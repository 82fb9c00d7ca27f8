"""Columns whose values are kept as they are, and not as floats: strings and whole numbers."""

from typing import Any, NamedTuple

import numpy as np

from .._core.categories import count_codes, distinct_values, in_order, is_missing


class Coded(NamedTuple):
    """A column's `distinct_values`, each row's place among them, and which of them are gaps."""

    values: list[Any]
    codes: np.ndarray
    is_gap: np.ndarray

    @staticmethod
    def of(column: Any, title: str, marker: Any) -> "Coded":
        values, codes = distinct_values(column, title)
        marks = (
            is_missing(own) if is_missing(marker) else (own == marker) is True for own in values
        )
        return Coded(values, codes, np.fromiter(marks, bool, len(values)))

    def gaps(self) -> np.ndarray:
        """Tell which rows have a gap."""
        return self.is_gap[self.codes]

    def commonest(self) -> Any:
        """Return the least of the commonest values, or NaN if there are only gaps."""
        counts = count_codes(self.codes, len(self.values)) * ~self.is_gap
        tied = [self.values[k] for k in (counts == counts.max()).nonzero()[0].tolist()]
        return in_order(tied)[0] if counts.any() else np.nan

    def fill(self, filling: Any, out: np.ndarray) -> None:
        """Write each row's value, or `filling` for a gap."""
        table = np.fromiter(self.values, object, len(self.values))
        table[self.is_gap] = filling
        if out.dtype != object:
            # The last value is a null, which whole numbers cannot hold.
            table[-1] = 0
        table.astype(out.dtype).take(self.codes, out=out, mode="wrap")
