"""The result of mining."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from .._core.blocks import map_blocks, split
from .._core.memory import frozen, require_memory
from .._core.parameters import check_jobs, check_real
from ._baskets import membership
from ._coder import as_sets
from ._expansion import Expansion
from ._lattice import Derivation, Lattice
from ._rules import Rules
from ._tables import SHOWN, braced, highest, table
from ._thresholds import check_limit, check_share

_CHUNK = 4096
# The bytes of a frozenset of five items or more.
_SET_BYTES = 728


class Itemsets:
    """What `apriori` returns: sets of items with their counts, shortest first.

    Iterating gives each as (frozenset, count). They are held packed, and are written out as
    arrays on first use.

    Attributes
    ----------
    counts, supports : ndarray of shape (n_itemsets,)
    items : tuple
        The frequent items, which are the columns of `to_sparse()`.
    n_baskets : int

    Examples
    --------
    >>> from fastml.patterns import apriori
    >>> itemsets = apriori([[1, 2], [1, 2, 3], [2]], min_count=2, target="closed")
    >>> len(itemsets), dict(itemsets)
    (2, {frozenset({2}): 3, frozenset({1, 2}): 2})
    """

    __module__ = "fastml.patterns"

    def __init__(
        self,
        items: list[Any],
        n_baskets: int,
        target: str,
        max_len: int,
        branches: list[tuple[np.ndarray, int]],
    ) -> None:
        self._items, self._n_baskets, self._target = items, n_baskets, target
        self._packed = max_len, [nodes for nodes, _ in branches]
        self._n_sets = sum(n_sets for _, n_sets in branches)

    @staticmethod
    def _of_levels(items: list[Any], n_baskets: int, target: str, levels: list[Any]) -> "Itemsets":
        """Return the sets that are the rows of some arrays, each paired with their counts."""
        levels = [(np.empty((0, 0), np.int32), np.empty(0, np.int32)), *levels]
        sizes = np.concatenate([np.full(len(sets), sets.shape[1]) for sets, _ in levels])
        members, counts = (
            np.concatenate(own, None, dtype=np.int32) for own in zip(*levels, strict=True)
        )
        found = Itemsets(items, n_baskets, target, 0, [])
        found._n_sets, found._arrays = len(sizes), (np.append(0, sizes.cumsum()), members, counts)
        return found

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where each set starts, their members, and their counts."""
        max_len, streams = self._packed
        expansion = Expansion(len(self._items), max_len, self._target == "frequent")
        return expansion.arrays(streams)

    def __getstate__(self) -> dict[str, Any]:
        names = "_items", "_n_baskets", "_target", "_n_sets", "_arrays"
        return {name: getattr(self, name) for name in names}

    @property
    def items(self) -> tuple[Any, ...]:
        return tuple(self._items)

    @property
    def n_baskets(self) -> int:
        return self._n_baskets

    @property
    def counts(self) -> np.ndarray:
        return self._arrays[2].astype(np.int64)

    @property
    def supports(self) -> np.ndarray:
        return self._arrays[2] / self._n_baskets

    def __len__(self) -> int:
        return self._n_sets

    def _sets(self, picks: np.ndarray) -> np.ndarray:
        require_memory(len(picks) * _SET_BYTES, "The frozensets", "Use to_arrow().")
        sets = as_sets(self._items, *self._arrays[:2], picks)
        return np.fromiter(sets, object, len(sets))

    def __iter__(self) -> Iterator[tuple[frozenset[Any], int]]:
        for start in range(0, len(self), _CHUNK):
            picks = np.arange(start, min(start + _CHUNK, len(self)))
            yield from zip(self._sets(picks), self._arrays[2][picks].tolist(), strict=True)

    def _text(self, number: int) -> str:
        starts, members, _ = self._arrays
        return braced(
            [self._items[k] for k in sorted(members[starts[number] : starts[number + 1]])]
        )

    def __repr__(self) -> str:
        picks = highest(counts := self._arrays[2], SHOWN)
        title = f"{len(self):,} {self._target} itemsets in {self._n_baskets:,} baskets"
        numbers = {"count": counts[picks], "support": counts[picks] / self._n_baskets}
        return table(title, len(self), numbers, "itemset", list(map(self._text, picks)))

    def _sizes(self) -> np.ndarray:
        return np.diff(self._arrays[0])

    def _shared(self, items: Iterable[Any]) -> np.ndarray:
        """Return how many of `items` each set holds."""
        wanted, (starts, members, _) = set(items), self._arrays
        is_wanted = np.array([item in wanted for item in self._items], np.int32)
        return np.add.reduceat(is_wanted[members], starts[:-1], dtype=np.int32)

    def _lists(self, picks: Any) -> Any:
        """Return some sets as an Arrow array of lists."""
        import pyarrow as pa

        try:
            items = pa.array(self._items)
        except (pa.ArrowException, OverflowError) as error:
            raise TypeError(f"Arrow needs items that are all of one type: {error}") from error
        rows = self.to_sparse()[picks]
        return pa.LargeListArray.from_arrays(rows.indptr, items.take(rows.indices))

    def to_sparse(self) -> Any:
        """Return a Boolean `csr_array`, with a row for each set and a column for each item."""
        return membership(*self._arrays[:2], len(self._items))

    def to_frame(self) -> Any:
        """Return a pandas DataFrame with the columns `support` and `itemsets`, of frozensets."""
        import pandas as pd

        return pd.DataFrame(
            {"support": self.supports, "itemsets": self._sets(np.arange(len(self)))}
        )

    def to_arrow(self) -> Any:
        """Return an Arrow table with the columns `support`, `itemsets`, of lists, and `count`."""
        import pyarrow as pa

        lists = self._lists(slice(None))
        return pa.table({"support": self.supports, "itemsets": lists, "count": self.counts})

    def _lattice(self) -> Lattice:
        return Lattice(*self._arrays, len(self._items))

    def rules(
        self,
        min_confidence: float = 0.8,
        min_lift: float = 0.0,
        *,
        max_consequent: int | None = None,
        max_rules: int = 50_000_000,
        n_jobs: int | None = None,
    ) -> Rules:
        """Return the rules A -> B for which A and B together are one of these sets.

        Parameters
        ----------
        min_confidence : float, default=0.8
            The least count(A and B) / count(A).
        min_lift : float, default=0.0
            The least confidence / support(B).
        max_consequent : int, default=None
            The most items in B.
        max_rules : int, default=50_000_000
            If there are more, it raises.
        n_jobs : int, default=None
            The number of threads. None is all cores.

        Returns
        -------
        rules : Rules
        """
        if self._target != "frequent":
            raise ValueError("Rules need the counts of all subsets. Mine with target='frequent'.")
        terms = check_share("min_confidence", min_confidence), check_real("min_lift", min_lift)
        most, limit = (
            check_limit("max_consequent", max_consequent),
            check_limit("max_rules", max_rules),
        )
        check_jobs(n_jobs)
        refusal = ValueError(
            f"There are more than max_rules={limit:,} rules. Raise min_confidence or min_lift, "
            "set max_consequent, mine fewer itemsets, or raise max_rules."
        )
        search = Derivation(self._lattice(), self._n_baskets, *terms, most, limit, refusal)
        found = map_blocks(search.rules, split(len(self), 50) if len(self) else [], n_jobs)
        return Rules(self, frozen(np.concatenate([np.empty((0, 3), np.int32), *found])))
