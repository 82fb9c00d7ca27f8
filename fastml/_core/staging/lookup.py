"""The stage that sends each value of a column to a place in the result: all coding of categories.

A nominal column of numbers holds them as they are. Any other holds each value's place in its
`levels`, something else for an unknown value, and NaN for a missing one.
"""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .. import simd
from ..jit import inline
from ..memory import frozen
from .plan import Levels, Stage

NOWHERE, REFUSED = -1, -2
# The value that stands for whatever the column holds.
SAME = np.inf
# A place in the result, and what is written there.
Outcome = tuple[int, float]


class Rule(NamedTuple):
    """The outcomes of one column's `known` values, of all others, and of NaN."""

    column: int
    known: Mapping[float, Outcome]
    other: Outcome
    missing: Outcome

    @staticmethod
    def copying(column: int, place: int) -> "Rule":
        return Rule(column, {}, (place, SAME), (place, SAME))


class Lookup(NamedTuple):
    """Rule r has `starts[r]:starts[r + 1]`: its keys in order, and then `other` and `missing`."""

    columns: np.ndarray
    starts: np.ndarray
    keys: np.ndarray
    places: np.ndarray
    values: np.ndarray


@inline
def _find(lookup: Lookup, rule: int, value: float) -> int:
    """Return where a value's outcome is, by a bisection without branches."""
    at, other = lookup.starts[rule], lookup.starts[rule + 1] - 2
    count = other - at
    while count > 1:
        half = count >> 1
        at += simd.where(lookup.keys[simd.natural(at + half)] <= value, half, 0)
        count -= half
    return simd.natural(at if lookup.keys[simd.natural(at)] == value else other + (value != value))


@inline
def _look_up(lookup: Lookup, rows: np.ndarray, space: Any, out: np.ndarray) -> int:
    for i in range(len(rows)):
        for j in range(0, out.shape[1], 16):
            simd.store_within(out, (i, j), simd.broadcast(0.0, 16))
        for rule in range(len(lookup.columns)):
            value = rows[i, simd.natural(lookup.columns[rule])]
            at = _find(lookup, rule, value)
            place, result = lookup.places[at], lookup.values[at]
            if place == REFUSED:
                return lookup.columns[rule] + 1
            if place >= 0:
                out[i, place] = value if result == SAME else result
    return 0


def looked_up(
    rules: Iterable[Rule], width: int, complaint: str = "holds an unknown category"
) -> Stage:
    """Return the stage that writes `width` zeros, and then the outcome of each rule."""
    columns, starts = [], [0]
    keys: list[float] = []
    outcomes: list[Outcome] = []
    for rule in rules:
        known = sorted(rule.known)
        keys += [*known, np.nan, np.nan]
        outcomes += [*map(rule.known.__getitem__, known), rule.other, rule.missing]
        columns.append(rule.column)
        starts.append(len(keys))
    places, values = np.array(outcomes, float).reshape(-1, 2).T
    if places.max(initial=-1) >= width:
        raise ValueError("The categories do not suit the rest of the model.")
    arrays = np.array(columns, np.intp), np.array(starts), np.array(keys), places.astype(np.intp)
    model = Lookup(*map(frozen, (*arrays, values.copy())))
    return Stage(_look_up, model, width, 4 * len(columns) + 0.1 * width, complaint=complaint)


def is_number(value: Any) -> bool:
    """Tell whether a float64 stands for this value and no other."""
    is_whole = isinstance(value, Integral | np.bool_)
    return abs(int(value)) < 2**53 if is_whole else isinstance(value, float | np.floating)


def keys_of(categories: list[Any]) -> tuple[list[float], bool]:
    """Return what a column holds for each of its categories, and whether those are codes."""
    is_coded = not (categories and all(map(is_number, categories)))
    return list(map(float, range(len(categories)) if is_coded else categories)), is_coded


def numbered(categories: Mapping[int, np.ndarray], width: int) -> tuple[list[Stage], Levels]:
    """Return any stage that does what `code_column` does, and the levels that it takes."""
    rules = [Rule.copying(j, j) for j in range(width * bool(categories))]
    levels: dict[int, list[Any]] = {}
    for j, own in categories.items():
        keys, is_coded = keys_of(own.tolist())
        known = {key: (j, code) for code, key in enumerate(keys)}
        rules[j] = Rule(j, known, (j, len(keys)), (j, np.nan))
        levels |= {j: own.tolist()} if is_coded else {}
    return [looked_up(rules, width)] if rules else [], levels
