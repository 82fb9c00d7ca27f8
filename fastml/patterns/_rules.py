"""Association rules: their measures, and choosing among them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._core.blocks import map_rows
from .._core.parameters import check_choice, check_integer, check_real
from ._baskets import as_python
from ._fisher import p_values
from ._tables import SHOWN, highest, table
from ._thresholds import check_limit, check_share

_COLUMNS = "count", "support", "confidence", "lift", "leverage", "conviction"
_MEASURES = (*_COLUMNS, "p_value")


def _collection(name: str, items: Any) -> set[Any]:
    if isinstance(items, str | bytes) or not isinstance(items, Iterable):
        raise TypeError(f"{name} must be a collection of items, such as [{items!r}].")
    return set(as_python(items))


class Rules:
    """What `Itemsets.rules` returns. The methods that choose rules return new `Rules`.

    Examples
    --------
    >>> from fastml.patterns import apriori
    >>> baskets = [["tea", "milk"], ["tea", "milk", "jam"], ["milk"], ["bread"]]
    >>> rules = apriori(baskets, min_count=2).rules(min_confidence=0.6)
    >>> rules.top(5, by="confidence")
    2 rules
    count  support  confidence   lift  rule
        2      0.5           1  1.333  {tea} -> {milk}
        2      0.5      0.6667  1.333  {milk} -> {tea}
    >>> rules.recommend(["tea"])
    [('milk', 1.0)]
    """

    __module__ = "fastml.patterns"

    def __init__(self, itemsets: Any, rows: np.ndarray) -> None:
        # A row has the numbers of the antecedent and the consequent in `itemsets`, and the count.
        self._itemsets, self._rows = itemsets, rows

    def __len__(self) -> int:
        return len(self._rows)

    def _take(self, picks: Any) -> "Rules":
        return Rules(self._itemsets, self._rows[picks])

    def measure(self, name: str) -> np.ndarray:
        """Return a measure of each rule A -> B.

        Parameters
        ----------
        name : {"count", "support", "confidence", "lift", "leverage", "conviction", "p_value"}
            "p_value" is from Fisher's exact test that A makes B likelier, and is not corrected
            for the number of rules.

        Returns
        -------
        values : ndarray of shape (n_rules,)
        """
        check_choice("name", name, _MEASURES)
        if name == "count":
            return self._rows[:, 2].astype(np.int64)
        n, both = self._itemsets.n_baskets, self._rows[:, 2].astype(float)
        left, right = (self._itemsets._arrays[2][self._rows[:, k]].astype(float) for k in (0, 1))
        with np.errstate(divide="ignore", invalid="ignore"):
            return {
                "support": lambda: both / n,
                "confidence": lambda: both / left,
                "lift": lambda: both * n / (left * right),
                "leverage": lambda: (both * n - left * right) / n**2,
                "conviction": lambda: np.where(
                    both < left, (n - right) * left / (n * (left - both)), np.inf
                ),
                "p_value": lambda: p_values(both, left, right, n),
            }[name]()

    def _merit(self, by: str) -> np.ndarray:
        values = self.measure(check_choice("by", by, _MEASURES))
        return -values if by == "p_value" else values

    def filter(
        self,
        *,
        antecedent: Any = None,
        consequent: Any = None,
        without: Any = None,
        max_consequent: int | None = None,
        min_confidence: float | None = None,
        min_lift: float | None = None,
        max_p_value: float | None = None,
    ) -> "Rules":
        """Return the rules that meet every condition given.

        Parameters
        ----------
        antecedent, consequent : collection of items, default=None
            That side must hold all of them.
        without : collection of items, default=None
            Neither side may hold any of them.
        max_consequent : int, default=None
        min_confidence, min_lift, max_p_value : float, default=None

        Returns
        -------
        rules : Rules
        """
        sets, rules = self._itemsets, self
        for side, (name, items) in enumerate(
            [("antecedent", antecedent), ("consequent", consequent)]
        ):
            if items is not None:
                wanted = _collection(name, items)
                rules = rules._take((sets._shared(wanted) == len(wanted))[rules._rows[:, side]])
        if without is not None:
            is_clear = sets._shared(_collection("without", without)) == 0
            rules = rules._take(is_clear[rules._rows[:, 0]] & is_clear[rules._rows[:, 1]])
        if max_consequent is not None:
            is_short = sets._sizes() <= check_limit("max_consequent", max_consequent)
            rules = rules._take(is_short[rules._rows[:, 1]])
        if min_confidence is not None:
            least = check_share("min_confidence", min_confidence)
            rules = rules._take(rules.measure("confidence") >= least)
        if min_lift is not None:
            rules = rules._take(rules.measure("lift") >= check_real("min_lift", min_lift))
        if max_p_value is not None:
            rules = rules._take(rules.measure("p_value") <= check_share("max_p_value", max_p_value))
        return rules

    def top(self, k: int = 10, by: str = "lift") -> "Rules":
        """Return the best `k` rules, in order, by any `measure`. The lowest p-value is best."""
        return self._take(highest(self._merit(by), check_integer("k", k, 0)))

    def without_redundant(self) -> "Rules":
        """Drop A -> B if, in the baskets, some part of A gives B at least the same confidence."""
        lattice, is_redundant = self._itemsets._lattice(), np.zeros(len(self), np.uint8)
        if len(self):
            map_rows(
                lambda part: lattice.find_redundant(self._rows[part], is_redundant[part]),
                len(self),
                1000,
                None,
            )
        return self._take(is_redundant == 0)

    def recommend(
        self, basket: Any, k: int = 10, by: str = "confidence"
    ) -> list[tuple[Any, float]]:
        """Return items that a basket lacks, from the rules whose antecedents it holds.

        Parameters
        ----------
        basket : collection of items
        k : int, default=10
            The most items to return.
        by : str, default="confidence"
            The `measure` by which an item's best rule is chosen, and items are ranked.

        Returns
        -------
        ranked : list of (item, measure)
        """
        sets, k = self._itemsets, check_integer("k", k, 0)
        shared = sets._shared(_collection("basket", basket))
        applies = (shared == sets._sizes())[self._rows[:, 0]] & (shared == 0)[self._rows[:, 1]]
        rules = self._take(applies).top(len(self), by)
        firsts = np.sort(np.unique(rules._rows[:, 1], return_index=True)[1])
        (starts, members, _), found = sets._arrays, dict[Any, float]()
        for number, value in zip(
            rules._rows[firsts, 1], rules._take(firsts).measure(by), strict=True
        ):
            if len(found) >= k:
                break
            for code in sorted(members[starts[number] : starts[number + 1]]):
                found.setdefault(sets._items[code], float(value))
        return list(found.items())[:k]

    def __repr__(self) -> str:
        head, text = self._take(slice(SHOWN)), self._itemsets._text
        numbers = {name: head.measure(name) for name in _COLUMNS[:4]}
        texts = [f"{text(left)} -> {text(right)}" for left, right, _ in head._rows]
        return table(f"{len(self):,} rules", len(self), numbers, "rule", texts)

    def _columns(self, left: Any, right: Any) -> dict[str, Any]:
        measures = {name: self.measure(name) for name in _COLUMNS}
        return {"antecedents": left, "consequents": right, **measures}

    def to_frame(self) -> Any:
        """Return a pandas DataFrame of measures, with frozensets for each side."""
        import pandas as pd

        sets, is_used = np.empty(len(self._itemsets), object), np.zeros(len(self._itemsets), bool)
        is_used[self._rows[:, :2]] = True
        sets[is_used] = self._itemsets._sets(is_used.nonzero()[0])
        return pd.DataFrame(self._columns(*sets[self._rows.T[:2]]), copy=False)

    def to_arrow(self) -> Any:
        """Return the columns of `to_frame` as an Arrow table, with lists for sets."""
        import pyarrow as pa

        return pa.table(self._columns(*map(self._itemsets._lists, self._rows.T[:2])))
