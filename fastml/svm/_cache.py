"""The kernel cache: a `Gram` that keeps the values of recently used rows."""

from collections.abc import Callable

import numpy as np

from .._core import simd
from .._core.blocks import map_blocks, split
from .._core.jit import inline, kernel
from .._core.memory import aligned_zeros
from .._distance.kernels import lane_type
from ._gram import Computed, Urgencies

_LANES = 16
# Returns at most so many rows that a shelf lacks.
_Hopefuls = Callable[["Shelf", int], np.ndarray]


@kernel
def _scatter(values: np.ndarray, slots: np.ndarray, first: int, store: np.ndarray) -> None:
    for start in range(0, len(values), 64):
        strip = values[start : start + 64]
        for k in range(len(slots)):
            line = store[slots[k], first + start :]
            for r in range(len(strip)):
                line[r] = strip[r, k]


@inline
def _term(line: np.ndarray, r: int, factor: float) -> simd.Vector:
    return simd.convert(simd.load_within(line, r, _LANES), np.float64) * factor


@kernel
def _add_stored(
    store: np.ndarray, slots: np.ndarray, factors: np.ndarray, first: int, out: np.ndarray
) -> None:
    # Reading four lines at once hides the wait for memory.
    for k in range(0, len(slots), 4):
        a, b = store[slots[k], first:], store[slots[k + 1], first:]
        c, d = store[slots[k + 2], first:], store[slots[k + 3], first:]
        for r in range(0, len(out), _LANES):
            terms = _term(a, r, factors[k]) + _term(b, r, factors[k + 1])
            terms = terms + (_term(c, r, factors[k + 2]) + _term(d, r, factors[k + 3]))
            simd.store_within(out, r, simd.load_within(out, r, _LANES) + terms)


@kernel
def _gather(
    store: np.ndarray, slots: np.ndarray, lines: np.ndarray, places: np.ndarray,
    columns: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    for k in range(len(slots)):
        source, target = store[slots[k]], out[lines[k]]
        for r in range(len(places)):
            target[simd.natural(columns[r])] = source[simd.natural(places[r])]


class Shelf:
    """The values of recently used rows against the rows of `source`, in at most `n_bytes`."""

    def __init__(self, source: Computed, n_bytes: float) -> None:
        self.source = source
        dtype, n_rows = np.dtype(lane_type(source.rule)), source.rows.shape[0]
        self._capacity = int(min(n_bytes / (len(source.picks) * dtype.itemsize), n_rows))
        self._lanes = simd.TILE_BYTES // dtype.itemsize
        self._store = np.empty((self._capacity, len(source.picks)), dtype)
        # The last entry stands for no row.
        self.slot_of, self._place_of = np.full((2, n_rows + 1), -1)
        self._place_of[source.picks] = np.arange(len(source.picks))
        self._owners, self._last_uses = np.full(self._capacity, -1), np.arange(-self._capacity, 0)
        self._clock = self._n_computed = 0

    @property
    def is_thrashing(self) -> bool:
        return self._n_computed > 2 * self._capacity

    def _assign(self, others: np.ndarray, hopefuls: _Hopefuls) -> np.ndarray:
        """Give each row a slot, taking those longest unused. Return the rows that had none."""
        self._clock += 1
        slots = self.slot_of[others]
        self._last_uses[slots[slots >= 0]] = self._clock
        missing = others[slots < 0]
        if not len(missing):
            return missing
        # Spare lanes cost as much as full ones, so they take the rows likeliest to be next.
        n_spare, self.slot_of[missing] = (
            min(-len(missing) % self._lanes, self._capacity - len(others)),
            0,
        )
        if n_spare:
            missing = np.concatenate([missing, hopefuls(self, n_spare)])
        slots = self._last_uses.argpartition(len(missing) - 1)[: len(missing)]
        self.slot_of[self._owners[slots]] = -1
        self.slot_of[missing], self._owners[slots] = slots, missing
        self._last_uses[slots] = self._clock
        self._n_computed += len(missing)
        return missing

    def copy_into(self, block: np.ndarray, members: np.ndarray, lines: np.ndarray) -> None:
        """Write this shelf's columns of some lines, whose rows it has, of a block."""
        places = self._place_of[members]
        columns = (places >= 0).nonzero()[0]
        _gather(self._store, self.slot_of[members[lines]], lines, places[columns], columns, block)

    def add(
        self,
        others: np.ndarray,
        factors: np.ndarray,
        out: np.ndarray,
        hopefuls: _Hopefuls,
    ) -> None:
        source = self.source
        if not 0 < len(others) <= self._capacity:
            self._n_computed += len(others)
            return source.add(others, factors, out)
        missing = self._assign(others, hopefuls)
        batches = [missing[batch] for batch in source.batches(len(missing))]
        new = [(source.points(batch), self.slot_of[batch]) for batch in batches]
        used = np.concatenate(
            [self.slot_of[others], self.slot_of[others[:1]].repeat(-len(others) % 4)]
        )
        factors = np.concatenate([factors, np.zeros(len(used) - len(others))])

        def work(part: slice) -> None:
            for points, slots in new:
                values = np.empty((part.stop - part.start, points.count), self._store.dtype)
                points.fill(source.picks[part], values)
                _scatter(values, slots, part.start, self._store)
            _add_stored(self._store, used, factors, part.start, out[part])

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
        self.picks, self.cost, self.passing = source.picks, source.cost, source.over
        self._source, self._cache, self._most_rows = source, cache, most_rows
        self._groups = [source.over(group) for group in groups]

    def _shelves(self) -> list[Shelf]:
        return self._cache.shelves(self._groups, self._most_rows)

    @property
    def gains_by_shrinking(self) -> bool:
        # Shrinking empties the cache.
        return any(shelf.is_thrashing for shelf in self._shelves())

    def over(self, picks: np.ndarray) -> "Cached":
        return Cached(self._source.over(picks), [picks], self._cache, len(picks))

    def block(self, members: np.ndarray) -> np.ndarray:
        shelves = self._shelves()
        is_kept = np.logical_and.reduce([shelf.slot_of[members] >= 0 for shelf in shelves])
        kept, new = is_kept.nonzero()[0], (~is_kept).nonzero()[0]
        if not len(kept):
            return self._source.block(members)
        block = aligned_zeros((len(members),) * 2, lane_type(self._source.rule))
        for shelf in shelves:
            shelf.copy_into(block, members, kept)
        if len(new):
            block[new] = block[:, new].T
            block[np.ix_(new, new)] = self._source.block(members[new])
        return block

    def add(
        self, others: np.ndarray, factors: np.ndarray, out: np.ndarray, urgencies: Urgencies = None
    ) -> None:
        def hopefuls(shelf: Shelf, count: int) -> np.ndarray:
            absent = (shelf.slot_of[self.picks] < 0).nonzero()[0]
            if urgencies and len(absent) > count:
                absent = absent[urgencies()[absent].argpartition(-count)[-count:]]
            return self.picks[absent[:count]]

        start = 0
        for shelf in self._shelves():
            stop = start + len(shelf.source.picks)
            shelf.add(others, factors, out[start:stop], hopefuls)
            start = stop
