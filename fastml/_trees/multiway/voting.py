"""The shares of the classes that multi-way trees or rule sets give rows."""

from typing import Any, NamedTuple

import numpy as np

from ..._core import simd
from ..._core.blocks import map_blocks, split
from ..._core.jit import generic, inline, kernel
from ..._core.memory import frozen, require_memory
from ..._core.rows import Csr, Rows, windows
from .model import LEAF, Rules, Trees

# No node has this feature.
_NO_FEATURE = -2


class Poll(NamedTuple):
    """The trials' shares are summed, multiplied by `scales`, and made to add up to 1."""

    voters: Any
    scales: np.ndarray
    # Trees take this feature to be missing.
    hidden: int = _NO_FEATURE


class Costs(NamedTuple):
    """The cost of predicting each column's class, for each row's true one."""

    matrix: np.ndarray


@inline
def confidence(cover: float, errors: float) -> float:
    """Return Laplace's estimate of how often a rule is right."""
    return (cover - errors + 1) / (cover + 2)


@generic
def _value(rows: np.ndarray, i: int, feature: int) -> np.float64:
    return np.float64(rows[i, simd.natural(feature)])


@_value.register
def _stored_value(rows: Csr, i: int, feature: int) -> np.float64:
    at, count = rows.indptr[i], rows.indptr[i + 1] - rows.indptr[i]
    while count > 1:
        half = count >> 1
        at, count = at + half * (rows.indices[at + half] <= feature), count - half
    return np.float64(rows.data[at] if count and rows.indices[at] == feature else 0.0)


@inline
def _child(trees: Trees, node: int, value: float) -> int:
    """Return the node that a known value leads to, or this one if it has no such branch."""
    first, threshold = trees.starts[node], trees.thresholds[node]
    way = value if threshold != threshold else 1.0 * (value > threshold)
    if not 0 <= way < trees.starts[node + 1] - first:
        return node
    return simd.natural(node + trees.steps[simd.natural(first + np.intp(way))])


@generic
def _vote(trees: Trees, trial: int, hidden: int, rows: Rows, i: int, space: Any, out: Any) -> None:
    """Add one trial's shares for row `i` to `out`."""
    nodes, parts = space
    nodes[0], parts[0], n_waiting = trees.trials[trial], 1.0, 1
    while n_waiting:
        n_waiting -= 1
        node, part, is_known = simd.natural(nodes[n_waiting]), parts[n_waiting], True
        while trees.features[node] != LEAF:
            value = _value(rows, i, trees.features[node])
            is_known = value == value and trees.features[node] != hidden
            child = _child(trees, node, value)
            if child == node or not is_known:
                break
            node = child
        if is_known:
            for k in range(len(out)):
                out[k] += part * trees.shares[node, k]
            continue
        for way in range(trees.starts[node], trees.starts[node + 1]):
            if trees.steps[way]:
                nodes[n_waiting] = child = node + trees.steps[way]
                parts[n_waiting] = part * (trees.totals[child] / trees.totals[node])
                n_waiting += 1


@_vote.register
def _vote_rules(
    rules: Rules, trial: int, hidden: int, rows: Rows, i: int, space: Any, out: Any
) -> None:
    votes, total, surest = space[1], 0.0, 0.0
    for k in range(len(out)):
        votes[k] = 0.0
    for rule in range(simd.natural(rules.trials[trial]), rules.trials[trial + 1]):
        holds = True
        for at in range(simd.natural(rules.starts[rule]), rules.starts[rule + 1]):
            value = _value(rows, i, rules.features[at])
            holds &= (value > rules.lows[at]) & (value <= rules.highs[at])
        if holds:
            vote = confidence(rules.covers[rule], rules.errors[rule])
            votes[rules.labels[rule]] += vote
            total, surest = total + vote, max(surest, vote)
    # The votes share what the surest rule's confidence allows, and all classes share the rest.
    winner = 0
    for k in range(len(out)):
        if total:
            votes[k] = surest * votes[k] / total + (1 - surest) / len(out)
        else:
            votes[k] = rules.defaults[trial, k]
        winner = k if votes[k] > votes[winner] else winner
    # Boosted sets vote for their winners alone. A default is never as sure as a rule, so by
    # shares a few rules for a rare class would outvote any number of defaults.
    for k in range(len(out)):
        if k == winner or len(rules.trials) == 2:
            out[k] += votes[k]


@inline
def tally(poll: Poll, rows: Rows, space: Any, out: np.ndarray) -> int:
    """Write each row's shares to `out`."""
    for i in range(len(out)):
        for k in range(out.shape[1]):
            out[i, k] = 0.0
    for trial in range(len(poll.voters.trials) - 1):
        for i in range(len(out)):
            _vote(poll.voters, trial, poll.hidden, rows, i, space, out[i])
    for i in range(len(out)):
        total = 0.0
        for k in range(out.shape[1]):
            out[i, k] *= poll.scales[k]
            total += out[i, k]
        for k in range(out.shape[1]):
            out[i, k] /= total
    return 0


@inline
def choose_cheapest(costs: Costs, shares: np.ndarray, space: Any, out: np.ndarray) -> int:
    """Write the class of each row that is expected to cost least. Ties go to the first."""
    for i in range(len(shares)):
        best, lowest = 0, np.inf
        for guess in range(shares.shape[1]):
            cost = 0.0
            for truth in range(shares.shape[1]):
                cost += shares[i, truth] * costs.matrix[truth, guess]
            if cost < lowest:
                best, lowest = guess, cost
        out[i, 0] = best
    return 0


@kernel
def _tally(poll: Poll, rows: Rows, space: Any, out: np.ndarray) -> None:
    tally(poll, rows, space, out)


@kernel
def _choose_cheapest(costs: Costs, shares: np.ndarray, out: np.ndarray) -> None:
    choose_cheapest(costs, shares, 0, out)


def _trial_sizes(poll: Poll) -> np.ndarray:
    return np.diff(poll.voters.trials)


def scratch(poll: Poll) -> tuple[np.ndarray, np.ndarray]:
    """Return one thread's room for the parts of a row that are under way, or for votes."""
    size = max(_trial_sizes(poll).max(), len(poll.scales))
    return np.empty(size, np.intp), np.empty(size)


def row_cost(poll: Poll) -> float:
    """Return about how many nanoseconds a row takes."""
    sums = len(poll.voters.trials) * (2 + len(poll.scales))
    if isinstance(poll.voters, Rules):
        return sums + len(poll.voters.features) + 2 * len(poll.voters.labels)
    return sums + 5 * float(np.log2(_trial_sizes(poll)).sum())


def shares_of(poll: Poll, rows: Rows, n_jobs: int | None) -> np.ndarray:
    """Return the share of each class, for each row."""
    shape, cost = (rows.shape[0], len(poll.scales)), row_cost(poll)
    require_memory(8 * shape[0] * shape[1], "The predictions", "Pass fewer rows at a time.")
    out = np.empty(shape)

    def work(block: slice) -> None:
        space = scratch(poll)
        # A row of missing values visits every node.
        for step, window in windows(rows, block, max(cost, len(poll.voters.features))):
            _tally(poll, window, space, out[step])

    map_blocks(work, split(shape[0], cost), n_jobs)
    return out


def decide(shares: np.ndarray, costs: np.ndarray | None) -> np.ndarray:
    """Return the likeliest class of each row, or the cheapest if there are costs."""
    if costs is None:
        return shares.argmax(axis=1)
    out = np.empty((len(shares), 1), np.intp)
    for step, window in windows(frozen(shares), slice(0, len(shares)), costs.size):
        _choose_cheapest(Costs(frozen(np.ascontiguousarray(costs))), window, out[step])
    return out[:, 0]
