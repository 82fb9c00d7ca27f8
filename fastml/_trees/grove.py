"""Any number of trees, packed into a few arrays.

Only branches are stored, each tree's in preorder. A child is how many branches further on
it lies, or the complement of its leaf's row of `values`. A row goes right if its value is
above the threshold, or if its rank is in the set that the branch's rule names. That rank
is 0 for a missing value, and 1 more than the code for a category.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core.memory import frozen

# The 32-bit words of a branch. The threshold takes the first two.
LEFT, RIGHT, FEATURE, RULE, WORDS = 2, 3, 4, 5, 6
# The columns of `starts`.
BRANCH, VALUE, SET = range(3)


class Grove(NamedTuple):
    """Tree t has the rows from `starts[t]` to `starts[t + 1]` of the other three arrays."""

    branches: np.ndarray
    values: np.ndarray
    sets: np.ndarray
    starts: np.ndarray

    @property
    def n_trees(self) -> int:
        return len(self.starts) - 1

    @property
    def has_sets(self) -> bool:
        """Whether any branch splits categories. Each tree's first two rules are for numbers."""
        return len(self.sets) > 2 * self.n_trees

    @property
    def thresholds(self) -> np.ndarray:
        return self.branches.view(np.float64)[:, 0]


def one_tree(branches: np.ndarray, values: np.ndarray, sets: np.ndarray) -> Grove:
    """Return the grove of a tree's packed arrays."""
    starts = np.array([(0, 0, 0), (len(branches), len(values), len(sets))], np.int64)
    return Grove(*map(frozen, (branches, values, sets, starts)))


def join(groves: Sequence[Grove]) -> Grove:
    """Return all the trees of `groves` in one."""
    branches, values, sets, starts = zip(*groves, strict=True)
    width = max(own.shape[1] for own in sets)
    padded = [
        s if s.shape[1] == width else np.pad(s, [(0, 0), (0, width - s.shape[1])]) for s in sets
    ]
    sizes = np.concatenate([np.zeros((1, 3), np.int64), *(own[1:] - own[:-1] for own in starts)])
    arrays = *map(np.concatenate, (branches, values, padded)), sizes.cumsum(axis=0)
    if len(arrays[0]) >= 2**31 // WORDS:
        raise MemoryError("The trees have over 350 million branches. Use fewer or smaller ones.")
    return Grove(*map(frozen, arrays))


def part(grove: Grove, first: int, stop: int) -> Grove:
    """Return a view of consecutive trees."""
    (b0, v0, s0), (b1, v1, s1) = grove.starts[first].tolist(), grove.starts[stop].tolist()
    starts = frozen(grove.starts[first : stop + 1] - grove.starts[first])
    return Grove(grove.branches[b0:b1], grove.values[v0:v1], grove.sets[s0:s1], starts)


def with_features(grove: Grove, features: np.ndarray) -> Grove:
    """Return trees that read column `features[j]` where these read column j."""
    branches = grove.branches.copy()
    branches[:, FEATURE] = features[branches[:, FEATURE]]
    return grove._replace(branches=frozen(branches))


def with_values(grove: Grove, values: np.ndarray) -> Grove:
    """Return the same trees with other rows of values."""
    assert len(values) == len(grove.values)
    return grove._replace(values=frozen(np.ascontiguousarray(values, np.float64)))


def to_state(grove: Grove) -> dict[str, np.ndarray]:
    """Return the arrays that are saved, which do not depend on the layout of a branch."""
    return {
        "thresholds": grove.thresholds,
        "children": grove.branches[:, LEFT : RIGHT + 1],
        "features": grove.branches[:, FEATURE],
        "rules": grove.branches[:, RULE],
        "values": grove.values,
        "sets": grove.sets,
        "starts": grove.starts,
    }


def from_state(state: dict[str, Any]) -> Grove:
    """Return the grove that `to_state` saved."""
    branches = np.empty((len(state["features"]), WORDS), np.int32)
    branches.view(np.float64)[:, 0] = state["thresholds"]
    branches[:, LEFT : RIGHT + 1] = state["children"]
    branches[:, FEATURE], branches[:, RULE] = state["features"], state["rules"]
    types = {"values": np.float64, "sets": np.uint8, "starts": np.int64}
    others = (np.array(state[name], dtype, order="C") for name, dtype in types.items())
    return Grove(frozen(branches), *map(frozen, others))
