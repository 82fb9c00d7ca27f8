"""Searching distances that the user computed: a query is its row of distances."""

from typing import NamedTuple

import numpy as np

from .._core import simd
from .._core.blocks import split
from .._core.jit import kernel
from .._core.rows import Rows, entry, entry_range, stored_values
from .collectors import Collector, finish, offer


def check_distances(rows: Rows) -> None:
    """Raise if any of the given distances is negative."""
    if np.min(stored_values(rows), initial=0) < 0:
        raise ValueError("Negative values in data: X must hold precomputed distances.")


@kernel
def _offer_entries(queries: Rows, found: Collector) -> None:
    for query in range(queries.shape[0]):
        start, stop = entry_range(queries, query)
        for position in range(start, stop):
            index, distance = entry(queries, query, position)
            offer(found, query, distance, simd.natural(index))
        finish(found, query)


class PrecomputedIndex(NamedTuple):
    """Square distances. In sparse ones only the stored entries are neighbours."""

    rows: Rows

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.shape

    def training_rows(self) -> Rows:
        """Return the distances among the training points."""
        return self.rows

    def blocks(self, n_queries: int, k: int) -> list[slice]:
        """Return blocks of queries, each for one call of `search`."""
        return split(n_queries, self.shape[0] + 50 * k, at_most=2**25 // self.shape[0] + 1)

    def search(self, queries: Rows, found: Collector) -> None:
        """Offer each query all its distances."""
        check_distances(queries)
        _offer_entries(queries, found)
