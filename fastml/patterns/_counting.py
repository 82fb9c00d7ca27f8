"""Mining a Dask bag level by level, with each partition counting the same candidates.

This is Count Distribution (Agrawal and Shafer, 1996). A level's sets are the rows of an array, in
lexicographic order.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.blocks import in_steps
from .._core.jit import kernel
from .._core.memory import frozen, require_memory
from .._core.sharding.partitions import Raw, blaming, partitions
from .._core.sharding.shards import add_pairs
from ._baskets import Baskets
from ._bitsets import WORDS

# The bits of so many baskets stay in the cache.
_STRETCH = 2**15


class Level(NamedTuple):
    """Frequent sets of one size, and the highest count of a frequent set with one more item."""

    sets: np.ndarray
    counts: np.ndarray
    highest: np.ndarray


def _baskets(raw: Raw) -> Baskets:
    with blaming(raw.number):
        return Baskets(raw.X)


def _count_items(baskets: Baskets) -> tuple[int, Counter[Any]]:
    return len(baskets), Counter(dict(zip(baskets.items, baskets._counts.tolist(), strict=True)))


def _table(baskets: Baskets, places: dict[Any, int]) -> Any:
    """Return a sparse table of the baskets, with a column for each frequent item."""
    from scipy.sparse import csr_array

    found = np.array([places.get(item, -1) for item in baskets.items], np.intp)[baskets._members]
    starts = np.append(0, (found >= 0).cumsum())[baskets._starts]
    parts = np.ones(starts[-1], np.int32), found[found >= 0], starts
    return csr_array(parts, shape=(len(baskets), len(places)))


def _count_pairs(table: Any) -> Any:
    from scipy.sparse import triu

    return triu(table.T @ table, 1, "csr")


@kernel
def _add_supports(bits: np.ndarray, sets: np.ndarray, out: np.ndarray) -> None:
    for k in range(len(sets)):
        totals = simd.broadcast(0, WORDS)
        for word in range(0, bits.shape[1], WORDS):
            shared = simd.load(bits, (sets[k, 0], word), WORDS)
            for j in range(1, sets.shape[1]):
                shared = shared & simd.load(bits, (sets[k, j], word), WORDS)
            totals = totals + simd.count_bits(shared)
        out[k] += simd.lane_sum(totals)


def count_sets(table: Any, sets: np.ndarray) -> np.ndarray:
    """Return how many rows of a table hold each set."""
    used, places = np.unique(sets, return_inverse=True)
    counts, sets = np.zeros(len(sets), np.int32), frozen(places.reshape(sets.shape))
    for start in range(0, table.shape[0], _STRETCH):
        own = table[start : start + _STRETCH][:, used].tocoo()
        bits = np.zeros((len(used), -(-own.shape[0] // (64 * WORDS)) * WORDS), np.int64)
        np.bitwise_or.at(bits, (own.col, own.row >> 6), np.int64(1) << (own.row & 63))
        for step in in_steps(slice(0, len(sets)), bits.shape[1] * sets.shape[1] / 8):
            _add_supports(frozen(bits), sets[step], counts[step])
    return counts


def _keys(sets: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(sets, ">u4").view(f"S{4 * sets.shape[1]}").ravel()


def _places_without(sets: np.ndarray, j: int, shorter: np.ndarray) -> np.ndarray:
    """Return where each set, less its item j, is among the shorter ones, or else -1."""
    wanted, keys = _keys(np.delete(sets, j, axis=1)), _keys(shorter)
    places = keys.searchsorted(wanted).clip(max=len(keys) - 1)
    return np.where(keys[places] == wanted, places, -1)


def _candidates(sets: np.ndarray) -> np.ndarray:
    """Return the sets with one more item, all of whose subsets are among these."""
    prefixes, numbers = _keys(sets[:, :-1]), np.arange(len(sets))
    n_later = prefixes.searchsorted(prefixes, "right") - numbers - 1
    require_memory(
        24.0 * n_later.sum() * (sets.shape[1] + 2), "The candidates", "Raise min_support."
    )
    firsts = numbers.repeat(n_later)
    seconds = np.arange(len(firsts)) + (numbers + 1 - n_later.cumsum() + n_later)[firsts]
    joined = np.c_[sets[firsts], sets[seconds, -1]]
    for j in range(sets.shape[1] - 1):
        joined = joined[_places_without(joined, j, sets) >= 0]
    return joined


class Census:
    """The baskets of a bag, and how many hold each item."""

    def __init__(self, bag: Any) -> None:
        if not hasattr(bag, "foldby"):
            raise TypeError("Of Dask's collections, transactions must be a bag of baskets.")
        baskets = partitions(bag).derive(_baskets)
        self._baskets = baskets.held() if baskets.resources()[1] else baskets
        self._n_baskets, self.counts = self._baskets.reduce(_count_items, add_pairs)

    def __len__(self) -> int:
        return self._n_baskets

    def levels(
        self, items: list[Any], fewest: int, longest: int, admit: Callable[[int], Any]
    ) -> list[Level]:
        """Return the frequent sets of these items. `admit` is told of each level's number."""
        tables = self._baskets.derive(_table, {item: k for k, item in enumerate(items)})
        sets, found = np.arange(len(items), dtype=np.int32)[:, None], list[Level]()
        counts = np.array([self.counts[item] for item in items], np.int32)
        while len(sets):
            admit(len(sets))
            for j in range(sets.shape[1] * bool(found)):
                np.maximum.at(found[-1].highest, _places_without(sets, j, found[-1].sets), counts)
            found.append(Level(sets, counts, np.zeros_like(counts)))
            if len(found) == longest:
                break
            if len(found) == 1:
                pairs = tables.sum(_count_pairs).sorted_indices().tocoo()
                sets, counts = np.c_[pairs.row, pairs.col].astype(np.int32), pairs.data
            else:
                sets = _candidates(sets)
                counts = tables.sum(count_sets, sets) if len(sets) else counts[:0]
            sets, counts = sets[counts >= fewest], counts[counts >= fewest]
        return found
