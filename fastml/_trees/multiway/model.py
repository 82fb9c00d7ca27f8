"""The fitted form of multi-way trees and of rule sets: a few arrays for all the trials."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..._core.memory import frozen

LEAF = -1


class Trees(NamedTuple):
    """Trial t has nodes `trials[t]:trials[t + 1]`, level by level from its root.

    Node i has the ways `starts[i]:starts[i + 1]`: one for each code of a nominal feature, whose
    threshold is NaN, or else one up to the threshold and one above. A way's step is how many
    nodes further on its child lies, or 0 if no case took it.
    """

    trials: np.ndarray
    starts: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    steps: np.ndarray
    # The weight of each node's cases, and each class's share of it.
    totals: np.ndarray
    shares: np.ndarray

    def branches(self, node: int) -> list[tuple[int, int]]:
        """Return the ways that lead on from a node, each with its child."""
        steps = self.steps[self.starts[node] : self.starts[node + 1]].tolist()
        return [(way, node + step) for way, step in enumerate(steps) if step]

    def parents(self) -> np.ndarray:
        """Return each node's parent. A root is its own."""
        parents = np.arange(len(self.features))
        owners = parents.repeat(np.diff(self.starts))[self.steps > 0]
        parents[owners + self.steps[self.steps > 0]] = owners
        return parents

    def depths(self) -> np.ndarray:
        """Return the number of tests above each node."""
        above = self.parents()
        depths = 1 * (above != np.arange(len(above)))
        while depths[above].any():
            depths, above = depths + depths[above], above[above]
        return depths

    def entropies(self) -> np.ndarray:
        """Return the entropy of each node's classes, in bits."""
        return np.abs((self.shares * np.log2(np.where(self.shares > 0, self.shares, 1))).sum(1))


class Rules(NamedTuple):
    """Trial t has rules `trials[t]:trials[t + 1]`, and rule r conditions `starts[r]:starts[r + 1]`.

    A condition holds if its feature's value, or code, is above `low` and at most `high`.
    """

    trials: np.ndarray
    starts: np.ndarray
    features: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    labels: np.ndarray
    # The weight of the training rows that each rule covers, and of those that it gets wrong.
    covers: np.ndarray
    errors: np.ndarray
    # For each trial, the shares of the classes where no rule holds.
    defaults: np.ndarray


Voters = TypeVar("Voters", Trees, Rules)


def _end_to_end(bounds: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([[0], *map(np.diff, bounds)]).cumsum()


def join(parts: Sequence[Voters]) -> Voters:
    """Return the trials of all the parts in one."""
    trials, starts, *others = zip(*parts, strict=True)
    arrays = _end_to_end(trials), _end_to_end(starts), *map(np.concatenate, others)
    return type(parts[0])(*map(frozen, arrays))


def from_state(kind: type[Voters], state: dict[str, Any]) -> Voters:
    """Return what `_asdict` saved."""
    return kind(*(frozen(np.require(state[name], None, ["C", "A"])) for name in kind._fields))


def one_tree(trees: Trees, trial: int) -> Trees:
    """Return the tree of one trial."""
    first, stop = trees.trials[trial : trial + 2]
    nodes, starts = slice(first, stop), trees.starts[first : stop + 1]
    return Trees(
        frozen(np.array([0, stop - first])),
        frozen(starts - starts[0]),
        trees.features[nodes],
        trees.thresholds[nodes],
        trees.steps[starts[0] : starts[-1]],
        trees.totals[nodes],
        trees.shares[nodes],
    )
