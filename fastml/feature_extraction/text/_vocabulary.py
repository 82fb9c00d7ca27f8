"""The columns of terms: in a dict, or still in the table that counted them."""

from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from ._tokens import Words


class Packed(NamedTuple):
    """`columns` has each code's column or -1, and then -1. A search seldom needs the dict."""

    counter: Any
    columns: np.ndarray
    size: int

    @staticmethod
    def of(counter: Any, kept: np.ndarray) -> "Packed":
        columns = np.full(counter.size + 1, -1, np.int32)
        columns[kept] = np.arange(len(kept))
        return Packed(counter, columns, len(kept))

    def is_worth_keeping(self) -> bool:
        return isinstance(self.counter, Words) and 2 * self.size > self.counter.size

    def as_dict(self) -> dict[Any, int]:
        codes = (self.columns >= 0).nonzero()[0]
        return dict(zip(self.counter.terms(codes), self.columns[codes].tolist(), strict=True))


Vocabulary = Packed | dict[Any, int]


def columns_of(vocabulary: Vocabulary, counter: Any, codes: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the column, or -1, of each of a counter's `codes`, and the number of columns."""
    if isinstance(vocabulary, Packed) and vocabulary.counter is counter:
        return vocabulary.columns, vocabulary.size
    seen, columns = np.bincount(codes).nonzero()[0], np.full(counter.size, -1, np.int32)
    if isinstance(vocabulary, Packed):
        if isinstance(counter, Words):
            columns[seen] = vocabulary.columns[vocabulary.counter.codes_of(counter, seen)]
            return columns, vocabulary.size
        vocabulary = vocabulary.as_dict()
    found = np.fromiter(map(vocabulary.get, counter.terms(seen), repeat(-1)), np.int64, len(seen))
    if found.max(initial=-1) >= len(vocabulary):
        raise ValueError("vocabulary_ must number its terms from 0, with no gaps.")
    columns[seen] = found
    return columns, len(vocabulary)
