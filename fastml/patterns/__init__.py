"""Frequent itemsets and association rules."""

from typing import TYPE_CHECKING

from .._lazy import lazy_exports

if TYPE_CHECKING:
    from ._apriori import apriori
    from ._baskets import Baskets
    from ._files import read_baskets
    from ._itemsets import Itemsets
    from ._rules import Rules

__all__ = ["Baskets", "Itemsets", "Rules", "apriori", "read_baskets"]
__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "Baskets": "_baskets",
        "Itemsets": "_itemsets",
        "Rules": "_rules",
        "apriori": "_apriori",
        "read_baskets": "_files",
    },
)
