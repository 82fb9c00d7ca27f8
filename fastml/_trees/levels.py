"""The categories of a nominal column that trees tell apart, and their codes.

A kept category's code is its place in sorted order. All others share the next code.
"""

import numbers
from functools import partial
from typing import Any

import numpy as np

from .._core.categories import number_values
from .._core.frames import Coders

# Up to this many categories are all kept.
FEW = 32
# Of more, those with fewer rows are pooled, and so are all past the most frequent.
RARE = 10
MOST = 254


def _kind(value: Any) -> str:
    if isinstance(value, str):
        return "strings"
    return "numbers" if isinstance(value, numbers.Number) else f"{type(value).__name__} objects"


def _in_order(values: list[Any]) -> list[Any]:
    return sorted(values, key=lambda value: (_kind(value), value))


def choose_levels(values: list[Any], counts: np.ndarray) -> np.ndarray:
    """Return the values to keep, given how many rows have each."""
    used = [code for code in np.flatnonzero(counts).tolist() if values[code] is not None]
    count_of = {values[code]: counts[code] for code in used}
    kept = list(count_of)
    if len(kept) > FEW:
        common = _in_order([value for value in kept if count_of[value] >= RARE])
        kept = sorted(common, key=lambda value: -count_of[value])[:MOST]
    return np.fromiter(_in_order(kept), object, len(kept))


def recode(values: list[Any], codes: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return the codes of rows by `levels`, with NaN where they are missing."""
    code_of: dict[Any, float] = {level: code for code, level in enumerate(levels.tolist())}
    code_of[None] = np.nan
    return np.array([code_of.get(value, len(levels)) for value in values], np.float64)[codes]


def _code_column(levels: np.ndarray, column: Any, name: str) -> np.ndarray:
    """Return the codes of a column that had these `levels` in fit."""
    values, codes = number_values(column, name)
    # One value of each type stands for the rest.
    now, then = (
        {_kind(value) for value in {type(v): v for v in items if v is not None}.values()}
        for items in (values, levels)
    )
    if now and then and not now & then:
        raise ValueError(f"{name} holds {min(now)}, but held {min(then)} in fit.")
    return recode(values, codes, levels)


def coders_of(categories: dict[int, np.ndarray]) -> Coders:
    """Return what codes each nominal column as it was in fit."""
    if any(len(levels) > MOST for levels in categories.values()):
        raise ValueError(f"categories_ may list at most {MOST} values of a feature.")
    return {j: partial(_code_column, levels) for j, levels in categories.items()}
