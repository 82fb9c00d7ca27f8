"""Turning a tree into a rule set.

Each leaf's path is a rule. It sheds conditions, one at a time, while its confidence does not
fall. Rules are then dropped and taken back in turn, for as long as that shortens the description
of the rules together with the training rows that their vote gets wrong.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._core import simd
from ..._core.blocks import in_steps, map_blocks, split
from ..._core.jit import inline, kernel
from ..._core.memory import frozen, require_memory
from ..._core.threads import checkpoint
from ..ranking import Ranking
from .model import Rules, Trees, join
from .voting import confidence

# A feature, and the bounds of its values as `Rules` has them.
Condition = tuple[int, float, float]
# The bits that a condition takes, besides those that name its feature.
_BOUND_BITS = 2
# Many rule sets say the same, so only this share of a rule's bits is charged. On five tables,
# cross-validated errors were level from 0.05 to here, and 0.4 points higher at a half.
_THEORY_SHARE = 0.125
# Multiples of this add up without rounding, so a vote can be taken back.
_VOTE_UNIT = 2.0**-30
_ROUNDING = 1e-10
_MOST_PASSES = 20


class Rule(NamedTuple):
    """A rule, and the training rows that it covers."""

    conditions: tuple[Condition, ...]
    label: int
    cover: float
    errors: float
    rows: np.ndarray


class Cases(NamedTuple):
    """The class and weight of each training row, and a bitset of those that have weight."""

    labels: np.ndarray
    weights: np.ndarray
    counted: np.ndarray


class Election(NamedTuple):
    """Rule r covers `rows[starts[r]:starts[r + 1]]`. The last three follow the rules chosen."""

    starts: np.ndarray
    rows: np.ndarray
    labels: np.ndarray
    votes: np.ndarray
    # The weight of errors that a rule must prevent.
    prices: np.ndarray
    default: int
    is_chosen: np.ndarray
    # For each row: the votes for each class, and the winner.
    tallies: np.ndarray
    winners: np.ndarray


def paths(tree: Trees) -> list[tuple[int, tuple[Condition, ...]]]:
    """Return each leaf of one tree, with the tightest of the conditions that lead to it."""
    found = []
    features, thresholds = tree.features.tolist(), tree.thresholds.tolist()
    pending: list[tuple[int, dict[tuple[int, int], Condition]]] = [(0, {})]
    while pending:
        node, above = pending.pop()
        if not (branches := tree.branches(node)):
            found.append((node, tuple(above.values())))
        feature, threshold = features[node], thresholds[node]
        for way, child in reversed(branches):
            sides = (-math.inf, threshold), (threshold, math.inf)
            low, high = (way - 1.0, float(way)) if math.isnan(threshold) else sides[way]
            pending.append((child, above | {(feature, way): (feature, low, high)}))
    return found


def _packed(is_set: np.ndarray) -> np.ndarray:
    words = np.zeros(-(-len(is_set) // 64), "<i8")
    words.view(np.uint8)[: -(-len(is_set) // 8)] = np.packbits(is_set, bitorder="little")
    return words


def _meeting(ranking: Ranking, condition: Condition) -> np.ndarray:
    """Return a bitset of the rows that meet a condition."""
    feature, low, high = condition
    column = ranking.column(feature)
    return _packed((column.ranks > column.rank_of(low)) & (column.ranks <= column.rank_of(high)))


@inline
def _add_rows(cases: Cases, word: int, bits: int, label: int, sums: np.ndarray) -> None:
    """Add to `sums` the weight of some of a word's rows, and of those in other classes."""
    while bits:
        row = simd.natural(64 * word + simd.lowest_bit(bits))
        sums[0] += cases.weights[row]
        sums[1] += cases.weights[row] * (cases.labels[row] != label)
        bits &= bits - 1


@kernel
def _weakest(
    cases: Cases, sets: np.ndarray, label: int, sums: np.ndarray, covered: np.ndarray
) -> int:
    """Return the condition that a rule does best without, or -1 if it needs them all.

    `sums` start at 0. They get the cover and errors that each condition alone keeps out, and
    last the rule's own. `covered` gets the rule's rows as a bitset.
    """
    n = len(sets)
    for word in range(sets.shape[1]):
        once, twice = 0, ~cases.counted[word]
        for k in range(n):
            twice |= once & ~sets[k, word]
            once |= ~sets[k, word]
        covered[word] = ~(once | twice)
        _add_rows(cases, word, covered[word], label, sums[n])
        for k in range(n if once & ~twice else 0):
            _add_rows(cases, word, ~(twice | sets[k, word]), label, sums[k])
    weakest, highest = -1, confidence(sums[n, 0], sums[n, 1]) - 2 * _ROUNDING
    for k in range(n if n > 1 else 0):
        without = confidence(sums[n, 0] + sums[k, 0], sums[n, 1] + sums[k, 1])
        if without > highest + _ROUNDING:
            weakest, highest = k, without
    return weakest


@kernel
def _list_rows(covered: np.ndarray, out: np.ndarray) -> int:
    count = 0
    for word in range(len(covered)):
        bits = covered[word]
        while bits:
            out[count], count = 64 * word + simd.lowest_bit(bits), count + 1
            bits &= bits - 1
    return count


def _generalised(ranking: Ranking, cases: Cases, tree: Trees, n_jobs: int | None) -> list[Rule]:
    """Return the distinct rules that the leaves' paths shrink to."""
    leaves, labels = [own for own in paths(tree) if own[1]], tree.shares.argmax(axis=1).tolist()

    def work(block: slice) -> list[Rule]:
        found, known = [], dict[Condition, np.ndarray]()
        covered, rows = np.empty_like(cases.counted), np.empty(ranking.n_rows, np.int32)
        for leaf, path in leaves[block]:
            # Neighbouring leaves share most of their paths.
            known = {c: known[c] if c in known else _meeting(ranking, c) for c in path}
            sets, kept = np.array([known[c] for c in path]), list(path)
            while True:
                checkpoint()
                sums = np.zeros((len(kept) + 1, 2))
                if (k := _weakest(cases, sets[: len(kept)], labels[leaf], sums, covered)) < 0:
                    break
                sets[k:-1] = sets[k + 1 :]
                del kept[k]
            own = rows[: _list_rows(covered, rows)].copy()
            found.append(Rule(tuple(kept), labels[leaf], sums[-1, 0], sums[-1, 1], own))
        return found

    # On few rows the work is Python's, which threads could only take turns at.
    blocks = split(len(leaves), ranking.n_rows, at_least=16)
    parts = map_blocks(work, blocks, n_jobs if ranking.n_rows > 2**16 else 1)
    distinct = {(frozenset(own.conditions), own.label): own for part in parts for own in part}
    return [rule for rule in distinct.values() if rule.errors < rule.cover]


@inline
def _winner(election: Election, row: int, label: int, change: float) -> int:
    """Return the class that a row would get if one class's votes changed."""
    winner, most = election.default, 0.0
    for k in range(election.tallies.shape[1]):
        votes = election.tallies[row, k] + change * (k == label)
        winner, most = simd.where(votes > most, k, winner), simd.maximum(votes, most)
    return winner


@kernel
def _review(election: Election, cases: Cases, first: int, stop: int, is_forced: bool) -> int:
    """Drop or take back each of some rules if that pays. Return how many were changed."""
    n_changed = 0
    for rule in range(first, stop):
        is_chosen, label = election.is_chosen[rule], election.labels[rule]
        sign = -1.0 if is_chosen else 1.0
        rows = election.rows[election.starts[rule] : election.starts[rule + 1]]
        change, loss = sign * election.votes[rule], sign * election.prices[rule]
        for row in rows[: 0 if is_forced else len(rows)]:
            # A class can only lose rows that it has, and win those that it has not.
            if (election.winners[row] == label) == is_chosen:
                truth, winner = cases.labels[row], _winner(election, row, label, change)
                loss += cases.weights[row] * ((election.winners[row] == truth) - (winner == truth))
        if is_forced or loss < 0:
            for row in rows:
                if (election.winners[row] == label) == is_chosen:
                    election.winners[row] = _winner(election, row, label, change)
                election.tallies[row, label] += change
            election.is_chosen[rule], n_changed = not is_chosen, n_changed + 1
    return n_changed


def _prices(rules: list[Rule], tree: Trees) -> np.ndarray:
    """Return the bits of each rule, over those that it takes to list one more error."""
    is_leaf, n_classes = tree.features < 0, np.count_nonzero(tree.shares[0])
    wrong = tree.totals[is_leaf] @ (1 - tree.shares[is_leaf].max(axis=1))
    error_bits = math.log2(max((n_classes - 1) * (tree.totals[0] - wrong) / (wrong + 1), 2))
    condition_bits = math.log2(len(set(tree.features[~is_leaf].tolist()))) + _BOUND_BITS
    # The order of a rule's conditions says nothing.
    sizes = [len(rule.conditions) for rule in rules]
    bits = [max(n * condition_bits - math.lgamma(n + 1) / math.log(2), 1) for n in sizes]
    return _THEORY_SHARE * np.array(bits) / error_bits


def _chosen(rules: list[Rule], cases: Cases, tree: Trees) -> list[Rule]:
    """Return the rules that pay for themselves, with the surest first."""
    shape = len(cases.labels), tree.shares.shape[1]
    require_memory(8 * shape[0] * shape[1], "The votes of the rules", "Use rules=False.")
    rules = sorted(rules, key=lambda rule: round(confidence(rule.cover, rule.errors), 10))
    votes = np.array([confidence(rule.cover, rule.errors) for rule in rules])
    default = int(tree.shares[0].argmax())
    election = Election(
        np.cumsum([0, *(len(rule.rows) for rule in rules)]),
        np.concatenate([rule.rows for rule in rules]),
        np.array([rule.label for rule in rules]),
        np.ceil(votes / _VOTE_UNIT) * _VOTE_UNIT,
        _prices(rules, tree),
        default,
        np.zeros(len(rules), bool),
        np.zeros(shape),
        np.full(shape[0], default),
    )
    cost = (4 + shape[1]) * max(len(rule.rows) for rule in rules)
    for number in range(_MOST_PASSES):
        steps = in_steps(slice(0, len(rules)), cost)
        if not sum(_review(election, cases, own.start, own.stop, number == 0) for own in steps):
            break
    return [rule for rule, is_kept in zip(rules, election.is_chosen, strict=True) if is_kept][::-1]


def rules_of(
    tree: Trees, ranking: Ranking, labels: np.ndarray, weights: np.ndarray, n_jobs: int | None
) -> Rules:
    """Return the rule set of a tree that was grown with these labels and weights."""
    cases = Cases(frozen(labels), frozen(weights), _packed(weights > 0))
    rules = _generalised(ranking, cases, tree, n_jobs)
    rules = rules and _chosen(rules, cases, tree)
    uncovered = weights.copy()
    for rule in rules:
        uncovered[rule.rows] = 0
    # One case's worth of the prior decides where every row is covered.
    default = np.bincount(labels, uncovered, tree.shares.shape[1]) + tree.shares[0]
    features, lows, highs = np.reshape([c for own in rules for c in own.conditions], (-1, 3)).T
    made = Rules(
        np.array([0, len(rules)]),
        np.cumsum([0, *(len(rule.conditions) for rule in rules)]),
        features.astype(np.int32),
        lows,
        highs,
        np.array([rule.label for rule in rules], np.int32),
        np.array([rule.cover for rule in rules], float),
        np.array([rule.errors for rule in rules], float),
        default[None] / default.sum(),
    )
    return join([made])
