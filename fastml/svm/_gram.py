"""The kernel matrix as SMO sees it: computed, cached or given.

Each kind has some training rows as its `picks`. `block` gives the values among any rows, and
`add` adds to each of its own rows the values against others, times their factors.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._core import simd
from .._core.blocks import map_blocks, map_rows, split
from .._core.jit import kernel
from .._core.memory import aligned_zeros
from .._core.rows import Rows, take
from .._distance.kernel_sums import Points, value_cost
from .._distance.kernels import Kernel, lane_type

Gram: TypeAlias = Any
# Points whose panels stay in the second-level cache hold about this many values.
_PANEL_VALUES = 2**17


class Computed(NamedTuple):
    """Values that are worked out each time."""

    rule: Kernel
    rows: Rows
    picks: np.ndarray
    n_jobs: int | None

    @property
    def cost(self) -> float:
        return value_cost(self.rule, self.rows)

    @property
    def gains_by_shrinking(self) -> bool:
        return True

    def over(self, picks: np.ndarray) -> "Computed":
        return self._replace(picks=picks)

    passing = over

    def points(self, others: np.ndarray) -> Points:
        return Points(self.rule, take(self.rows, others), self.rows)

    def batches(self, count: int) -> list[slice]:
        """Return how many other rows to lay out at a time."""
        size = min(max(int(_PANEL_VALUES / 50 / self.cost) // 64, 2), 32) * 64
        return [slice(start, start + size) for start in range(0, count, size)]

    def block(self, members: np.ndarray) -> np.ndarray:
        points, n = self.points(members), len(members)
        out = aligned_zeros((n, n), lane_type(self.rule))
        map_rows(
            lambda part: points.fill(members[part], out[part]), n, points.row_cost, self.n_jobs
        )
        return out

    def add(self, others: np.ndarray, factors: np.ndarray, out: np.ndarray) -> None:
        for batch in self.batches(len(others)):
            self._add_batch(self.points(others[batch]), factors[batch], out)

    def _add_batch(self, points: Points, factors: np.ndarray, out: np.ndarray) -> None:
        map_blocks(
            lambda part: points.add_over_points(factors, self.picks[part], out[part]),
            split(len(self.picks), points.row_cost),
            self.n_jobs,
        )


@kernel
def _add_picked(
    matrix: np.ndarray, others: np.ndarray, factors: np.ndarray, picks: np.ndarray, out: np.ndarray
) -> None:
    for k in range(len(others)):
        row, factor = matrix[others[k]], factors[k]
        for r in range(len(picks)):
            out[r] += factor * row[simd.natural(picks[r])]


class Given(NamedTuple):
    """Values that the user worked out."""

    matrix: np.ndarray
    picks: np.ndarray
    n_jobs: int | None
    cost: float = 1.0
    gains_by_shrinking: bool = True

    def over(self, picks: np.ndarray) -> "Given":
        return self._replace(picks=picks)

    passing = over

    def block(self, members: np.ndarray) -> np.ndarray:
        return self.matrix[np.ix_(members, members)]

    def add(self, others: np.ndarray, factors: np.ndarray, out: np.ndarray) -> None:
        map_rows(
            lambda part: _add_picked(self.matrix, others, factors, self.picks[part], out[part]),
            len(self.picks),
            self.cost * len(others),
            self.n_jobs,
        )


@kernel
def _scatter(values: np.ndarray, slots: np.ndarray, first: int, store: np.ndarray) -> None:
    for k in range(len(slots)):
        line = store[slots[k], first:]
        for r in range(len(values)):
            line[r] = values[r, k]


@kernel
def _add_stored(
    store: np.ndarray, slots: np.ndarray, factors: np.ndarray, first: int, out: np.ndarray
) -> None:
    for k in range(len(slots)):
        line, factor = store[slots[k], first:], factors[k]
        for r in range(len(out)):
            out[r] += factor * line[r]


class Shelf:
    """The values of recently used rows against the rows of `source`, in at most `n_bytes`."""

    def __init__(self, source: Computed, n_bytes: float) -> None:
        self.source, self.has_overflowed = source, False
        dtype, n_rows = np.dtype(lane_type(source.rule)), source.rows.shape[0]
        self.capacity = int(min(n_bytes / (len(source.picks) * dtype.itemsize), n_rows))
        self._store = np.empty((self.capacity, len(source.picks)), dtype)
        # The last entry stands for no row.
        self._slot_of = np.full(n_rows + 1, -1)
        self._owners, self._last_uses = np.full(self.capacity, -1), np.zeros(self.capacity)
        self._clock = 0

    def _assign(self, others: np.ndarray) -> np.ndarray:
        """Give each row a slot, taking those longest unused. Return the rows that had none."""
        self._clock += 1
        slots = self._slot_of[others]
        self._last_uses[slots[slots >= 0]] = self._clock
        missing = others[slots < 0]
        slots = self._last_uses.argsort(kind="stable")[: len(missing)]
        self.has_overflowed |= bool(self._last_uses[slots].any())
        self._slot_of[self._owners[slots]] = -1
        self._slot_of[missing], self._owners[slots] = slots, missing
        self._last_uses[slots] = self._clock
        return missing

    def add(self, others: np.ndarray, factors: np.ndarray, out: np.ndarray) -> None:
        source = self.source
        if len(others) > self.capacity:
            self.has_overflowed = True
            return source.add(others, factors, out)
        missing = self._assign(others)
        batches = [missing[batch] for batch in source.batches(len(missing))]
        new = [(source.points(batch), self._slot_of[batch]) for batch in batches]

        def work(part: slice) -> None:
            for points, slots in new:
                values = np.empty((part.stop - part.start, points.count), self._store.dtype)
                points.fill(source.picks[part], values)
                _scatter(values, slots, part.start, self._store)
            _add_stored(self._store, self._slot_of[others], factors, part.start, out[part])

        cost = 0.2 * len(others) + sum(points.row_cost for points, _ in new)
        map_blocks(work, split(len(source.picks), cost), source.n_jobs)


class Cache:
    """The shelves of one fit, within `n_bytes`. One-vs-one pairs share their classes' shelves."""

    def __init__(self, n_bytes: float) -> None:
        self._n_bytes = n_bytes
        self._shelves: dict[bytes, Shelf] = {}

    def shelves(self, sources: list[Computed], n_rows: int) -> list[Shelf]:
        """Return a shelf for each source, sized as a part of `n_rows`, and drop all others."""
        keys = [source.picks.tobytes() for source in sources]
        self._shelves = {key: self._shelves[key] for key in keys if key in self._shelves}
        for key, source in zip(keys, sources, strict=True):
            if key not in self._shelves:
                self._shelves[key] = Shelf(source, self._n_bytes * len(source.picks) / n_rows)
        return [self._shelves[key] for key in keys]


class Cached:
    """Values that are costly enough to keep. `groups` of rows each have a shelf of `cache`."""

    def __init__(
        self, source: Computed, groups: list[np.ndarray], cache: Cache, most_rows: int
    ) -> None:
        self.picks, self.cost = source.picks, source.cost
        self.block, self.passing = source.block, source.over
        self._source, self._cache, self._most_rows = source, cache, most_rows
        self._groups = [source.over(group) for group in groups]
        self.gains_by_shrinking = False

    def over(self, picks: np.ndarray) -> "Cached":
        return Cached(self._source.over(picks), [picks], self._cache, len(picks))

    def add(self, others: np.ndarray, factors: np.ndarray, out: np.ndarray) -> None:
        start = 0
        for shelf in self._cache.shelves(self._groups, self._most_rows):
            stop = start + len(shelf.source.picks)
            shelf.add(others, factors, out[start:stop])
            # Shrinking empties the cache, so it waits until that is full.
            start, self.gains_by_shrinking = stop, shelf.has_overflowed
