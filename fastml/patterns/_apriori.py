"""Mining itemsets."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.arrays import is_collection
from .._core.blocks import merge_blocks
from .._core.parameters import (
    check_choice,
    check_integer,
    check_jobs,
    check_verbosity,
)
from .._core.progress import bar
from ._baskets import Baskets
from ._bitsets import intersect
from ._counting import Census
from ._itemsets import Itemsets
from ._search import Search
from ._thresholds import LONGEST, check_limit, check_share

_TARGETS = "frequent", "closed", "maximal"
_MOST_TASKS = 64
_TASK_OCCURRENCES = 2000


def _fewest_baskets(share: float, n_baskets: int) -> int:
    """Return the least count whose support, as it is reported, reaches `share`."""
    count = max(math.ceil(share * n_baskets) - 1, 1)
    while count / n_baskets < share:
        count += 1
    return count


def _in_order(items: Sequence[Any], codes: list[int]) -> list[int]:
    """Sort codes by their items, so that the result does not depend on the baskets' order."""
    if all(isinstance(items[code], str) for code in codes) or all(
        isinstance(items[code], int | float | np.number) for code in codes
    ):
        return sorted(codes, key=items.__getitem__)
    return sorted(codes, key=lambda code: repr(items[code]))


def _by_levels(
    census: Census,
    target: str,
    fewest: int,
    longest: int,
    bound: tuple[int, Exception],
    verbose: int,
) -> Itemsets:
    """Mine a Dask bag. `bound` is the most sets to find, and what to raise past that."""
    if len(census) > LONGEST:
        raise ValueError(f"transactions may have at most {LONGEST:,} baskets.")
    items = [item for item, count in census.counts.items() if count >= fewest]
    items, n_sets = [items[k] for k in _in_order(items, [*range(len(items))])], 0
    with bar("apriori", verbose, None) as count_step:

        def admit(count: int) -> None:
            nonlocal n_sets
            if (n_sets := n_sets + count) > bound[0]:
                raise bound[1]
            count_step()

        # Being closed or maximal shows in the next level.
        levels = census.levels(items, fewest, longest + (target != "frequent"), admit)[:longest]
    kept = []
    for sets, counts, highest in levels:
        is_kept = {"closed": highest < counts, "maximal": highest == 0}.get(target, counts > 0)
        kept.append((sets[is_kept], counts[is_kept]))
    return Itemsets._of_levels(items, len(census), target, kept)


def _depth_first(
    baskets: Baskets,
    target: str,
    fewest: int,
    longest: int,
    bound: tuple[int, Exception],
    verbose: int,
    n_jobs: int | None,
) -> Itemsets:
    """Like `_by_levels`, for baskets in memory."""
    n_baskets, is_frequent = len(baskets), baskets._counts >= np.int64(fewest)
    codes = np.array(_in_order(baskets.items, is_frequent.nonzero()[0].tolist()), np.intp)
    counts = baskets._counts[codes]
    order = counts.argsort(kind="stable").astype(np.int32)
    # Items that all baskets hold change no count, so they go in the root and are not searched.
    pivots, universal = np.split(order, [np.count_nonzero(counts < n_baskets)])
    places = np.zeros(len(baskets.items), np.int32)
    places[codes[pivots]] = np.arange(1, len(pivots) + 1)

    search = Search(intersect(), _TARGETS.index(target), fewest, longest, *bound)
    n_sets = search.plant(
        baskets._starts, baskets._members, places, pivots, counts[pivots], len(universal)
    )
    root = np.array([0, 0, n_baskets * (n_sets > 0), len(universal), *universal], np.int32)
    found = [(root, n_sets)]
    # A branch's cost cannot be foreseen, so there are many, unless the baskets are very few.
    size = len(pivots) // min(_MOST_TASKS, int(counts.sum()) // _TASK_OCCURRENCES + 1) + 1
    blocks = [slice(k, min(k + size, len(pivots))) for k in range(0, len(pivots), size)]
    with bar("apriori", verbose, len(blocks)) as count_step:

        def admit(branch: tuple[np.ndarray, int]) -> None:
            found.append(branch)
            count_step()

        merge_blocks(search.branches, blocks, admit, n_jobs)
    items = [baskets.items[code] for code in codes.tolist()]
    return Itemsets(items, n_baskets, target, longest, found)


def apriori(
    transactions: Any,
    min_support: float = 0.01,
    *,
    min_count: int | None = None,
    max_len: int | None = None,
    target: str = "frequent",
    max_itemsets: int = 20_000_000,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Itemsets:
    """Find the sets of items that many baskets hold.

    Parameters
    ----------
    transactions : iterable of baskets, Baskets, DataFrame or sparse matrix
        A basket is a collection of hashable items, in which repeats, None and NaN are ignored.
        A table is one-hot, or else has the two columns (basket, item). The items of a sparse
        matrix, or of a one-hot array, are its column numbers.
    min_support : float, default=0.01
        The least share of the baskets that must hold a set.
    min_count : int, default=None
        The least number of them. It takes the place of `min_support`.
    max_len : int, default=None
        Longer sets are left out.
    target : {"frequent", "closed", "maximal"}, default="frequent"
        A closed set has no superset with its count, and a maximal one has no frequent superset.
    max_itemsets : int, default=20_000_000
        If there are more, it raises. For "maximal", the closed sets on the way count too.
    n_jobs : int, default=None
        The number of threads. None is all cores.
    verbose : int, default=0
        Whether to draw a progress bar.

    Returns
    -------
    itemsets : Itemsets

    Examples
    --------
    >>> from fastml.patterns import apriori
    >>> baskets = [["tea", "milk"], ["tea", "milk", "jam"], ["milk"], ["bread"]]
    >>> apriori(baskets, min_support=0.5)
    3 frequent itemsets in 4 baskets
    count  support  itemset
        3     0.75  {milk}
        2      0.5  {tea}
        2      0.5  {milk, tea}
    """
    share = check_share("min_support", min_support, positive=min_count is None)
    if min_count is not None:
        min_count = min(check_integer("min_count", min_count, 1), LONGEST + 1)
    longest, limit = check_limit("max_len", max_len), check_limit("max_itemsets", max_itemsets)
    check_choice("target", target, _TARGETS)
    check_jobs(n_jobs)
    check_verbosity(verbose)
    baskets: Any = Census(transactions) if is_collection(transactions) else Baskets(transactions)
    if not (n_baskets := len(baskets)):
        raise ValueError("transactions is empty.")
    fewest = min_count or _fewest_baskets(share, n_baskets)
    advice = "use target=closed, " if target == "frequent" else ""
    refusal = ValueError(
        f"The search found more than max_itemsets={limit:,} itemsets. Raise min_support or "
        f"min_count, set max_len, {advice}or raise max_itemsets."
    )
    if isinstance(baskets, Census):
        return _by_levels(baskets, target, fewest, longest, (limit, refusal), verbose)
    return _depth_first(baskets, target, fewest, longest, (limit, refusal), verbose, n_jobs)
