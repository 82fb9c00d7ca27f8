"""What saved itemsets and rules must hold."""

import numpy as np

from .._core.inspection import State
from ._itemsets import Itemsets


def _check_itemsets(state: State) -> None:
    items, n_sets = state.get("_items", list), state.count("_n_sets", 0, 2**31 - 1)
    state.require(len(set(items)) == len(items), "_items", "distinct")
    state.choice("_target", ("frequent", "closed", "maximal"))
    arrays = state.within("_arrays", tuple, "3")
    members = arrays.indices(1, "_", len(items), (np.int32,))
    starts = arrays.array(0, str(n_sets + 1), types=(np.int64,))
    counts = arrays.indices(
        2, str(n_sets), state.count("_n_baskets", 0, 2**31 - 1) + 1, (np.int32,)
    )
    is_whole = (starts[0], starts[-1]) == (0, len(members)) and (starts[1:] > starts[:-1]).all()
    state.require(is_whole and counts.all(), "_arrays", "sets with members and counts")
    # The search for rules would look for ever for keys that tell two equal sets apart.
    keys = np.add.reduceat(np.random.SFC64(0).random_raw(len(items))[members], starts[:-1])
    keys.sort()
    state.require((keys[1:] != keys[:-1]).all(), "_arrays", "distinct sets")


def _check_rules(state: State) -> None:
    sets = state.get("_itemsets", Itemsets)
    state.indices("_rows", "_ 3", np.array([len(sets), len(sets), sets.n_baskets + 1]), (np.int32,))


CHECKS = {"Itemsets": _check_itemsets, "Rules": _check_rules}
