"""The categories of a nominal column that trees tell apart, and their codes.

A kept category's code is its place in sorted order. All others share the next code.
"""

from functools import partial
from typing import Any

import numpy as np

from .._core.categories import code_column, in_order
from .._core.frames import Coders

# Up to this many categories are all kept.
FEW = 32
# Of more, those with fewer rows are pooled, and so are all past the most frequent.
RARE = 10
MOST = 254
# The most rows, and the most columns, of a table.
MOST_ROWS = 2**30


def choose_levels(values: list[Any], counts: np.ndarray) -> np.ndarray:
    """Return the values to keep, given how many rows have each."""
    used = [code for code in np.flatnonzero(counts).tolist() if values[code] is not None]
    count_of = {values[code]: counts[code] for code in used}
    kept = list(count_of)
    if len(kept) > FEW:
        common = in_order([value for value in kept if count_of[value] >= RARE])
        kept = sorted(common, key=lambda value: -count_of[value])[:MOST]
    return np.fromiter(in_order(kept), object, len(kept))


def coders_of(categories: dict[int, np.ndarray]) -> Coders:
    """Return what codes each nominal column as it was in fit."""
    if any(len(levels) > MOST for levels in categories.values()):
        raise ValueError(f"categories_ may list at most {MOST} values of a feature.")
    return {j: partial(code_column, levels) for j, levels in categories.items()}
