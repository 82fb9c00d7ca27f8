"""Taking rows down trees of any size.

Thousands of (row, tree) pairs each take one step in turn, and drop out at a leaf. Steps do
not wait on each other and do not branch, so the processor overlaps their cache misses.
Rows that are nearly all zeros nearly always go left, which the processor predicts: they go down
one tree at a time.
"""

from typing import NamedTuple

import numpy as np

from .._core import simd
from .._core.jit import generic, inline, kernel
from .._core.rows import Csr, Rows, row_width
from .grove import BRANCH, FEATURE, LEFT, RULE, SET, VALUE, WORDS, Grove

_PAIRS = 4096
_BLOCK_BYTES = 2**19
_MOST_CELLS = 2**19
_PAIR_SHIFT = 51
# In larger trees, it pays to ask for each next branch a step ahead.
_CACHED_BRANCHES = 4096
# Features for each stored value, from which a row nearly always goes left.
_LOPSIDED = 15


class Walk(NamedTuple):
    """A grove as flat arrays, and memory for the pairs of one block of rows."""

    words: np.ndarray
    thresholds: np.ndarray
    values: np.ndarray
    sets: np.ndarray
    starts: np.ndarray
    # Pairs under way. From the top: a pair's number, its row's first cell, its branch's word.
    active: np.ndarray
    # For each pair: where its tree's sets begin, and the word of the last child taken.
    set_starts: np.ndarray
    exits: np.ndarray
    # Room to spread out a block of sparse rows.
    spread: np.ndarray
    block: int
    # Whether a row may be sent right by a set.
    has_rules: bool
    is_lopsided: bool


def begin(grove: Grove, rows: Rows, has_rules: bool) -> Walk:
    """Return a walk for one thread."""
    n_rows, width = rows.shape
    is_sparse = isinstance(rows, Csr)
    fitting = _BLOCK_BYTES * (4 if is_sparse else 1) // (width * rows.dtype.itemsize)
    block = min(max(fitting, 1 if is_sparse else 256), _PAIRS, n_rows, -(-_MOST_CELLS // width))
    if is_lopsided := is_sparse and not has_rules and width > _LOPSIDED * row_width(rows):
        block = 1
    words = grove.branches.reshape(-1)
    active, set_starts, exits = np.empty((3, min(_PAIRS, n_rows * grove.n_trees)), np.int64)
    spread = np.zeros(block * width * is_sparse, rows.dtype)
    trees = words, words.view(np.float64), grove.values, grove.sets, grove.starts
    return Walk(*trees, active, set_starts, exits, spread, block, has_rules, is_lopsided)


def row_cost(grove: Grove, rows: Rows) -> float:
    """Return about how many nanoseconds a row takes."""
    depth = 1.4 * (len(grove.branches) // grove.n_trees).bit_length()
    return grove.n_trees * (0.7 * depth + 1) + isinstance(rows, Csr) * 2 * row_width(rows)


@inline
def rank_of(value: float, highest: int) -> np.intp:
    """Return 0 for NaN, or else 1 more than `value` as a code, up to `highest`."""
    return np.intp(simd.minimum(simd.maximum(value, 0.0), highest - 1.0)) + (value == value)


@generic
def _lay_out(rows: np.ndarray, first: int, stop: int, cells: np.ndarray, is_wanted: bool) -> int:
    """Return where rows `first:stop` begin in `cells`, having put them there if need be."""
    return first * rows.shape[1]


@_lay_out.register
def _spread_out(rows: Csr, first: int, stop: int, cells: np.ndarray, is_wanted: bool) -> int:
    for i in range(first, stop):
        for at in range(rows.indptr[i], rows.indptr[i + 1]):
            place = (i - first) * rows.shape[1] + rows.indices[at]
            cells[place] = rows.data[at] if is_wanted else 0
    return 0


@inline
def _step(walk: Walk, cells: np.ndarray, n_active: int, has_rules: bool, looks_ahead: bool) -> int:
    """Move every active pair down one level, and return how many go on."""
    n_left, highest = 0, 8 * walk.sets.shape[1] - 1
    for i in range(n_active):
        entry = walk.active[simd.natural(i)]
        word, pair = simd.natural(entry & 0xFFFFFFFF), simd.natural(entry >> _PAIR_SHIFT)
        cell = (entry >> 32 & _MOST_CELLS - 1) + walk.words[simd.natural(word + FEATURE)]
        value = np.float64(cells[simd.natural(cell)])
        side = np.intp(value > walk.thresholds[word >> 1])
        if has_rules:
            rank = rank_of(value, highest)
            rule = walk.set_starts[pair] + walk.words[simd.natural(word + RULE)]
            side |= walk.sets[simd.natural(rule), simd.natural(rank >> 3)] >> (rank & 7) & 1
        way = simd.natural(word + LEFT + side)
        child = walk.words[way]
        walk.exits[pair], walk.active[simd.natural(n_left)] = way, entry + WORDS * child
        if looks_ahead:
            simd.prefetch(walk.words, word + WORDS * child)
        n_left += child > 0
    return n_left


@inline
def _slide(walk: Walk, cells: np.ndarray, word: int) -> int:
    """Take one row from a branch to a leaf. Return the word of the last child taken."""
    while True:
        value = np.float64(cells[simd.natural(walk.words[simd.natural(word + FEATURE)])])
        goes_right = value > walk.thresholds[simd.natural(word >> 1)]
        # A left branch is the next in memory, so this step waits for no load.
        if not goes_right and walk.words[simd.natural(word + LEFT)] == 1:
            word += WORDS
            continue
        way = word + LEFT + goes_right
        if walk.words[simd.natural(way)] <= 0:
            return way
        word += WORDS * walk.words[simd.natural(way)]


@inline
def add_value(out: np.ndarray, i: int, column: int, values: np.ndarray, row: int) -> None:
    """Add a row of `values` to `out[i]`, from `column` on."""
    i, row, width = simd.natural(i), simd.natural(row), values.shape[1]
    for k in range(0, width - 3, 4):
        total = simd.load(out, (i, column + k), 4) + simd.load(values, (row, k), 4)
        simd.store(out, (i, column + k), total)
    if width & 2:
        k = width & -4
        pair = simd.load(out, (i, column + k), 2) + simd.load(values, (row, k), 2)
        simd.store(out, (i, column + k), pair)
    if width & 1:
        out[i, simd.natural(column + width - 1)] += values[row, simd.natural(width - 1)]


def descend(walk: Walk, rows: Rows, out: np.ndarray, exits: np.ndarray) -> None:
    """Add the leaves' values to `out`, whose columns the trees take in turn.

    If `out` is empty, write to `exits` twice the last branch of each tree, plus the side taken.
    """
    _descend(walk, rows, walk.spread if isinstance(rows, Csr) else rows.reshape(-1), out, exits)


@kernel
def _descend(walk: Walk, rows: Rows, cells: np.ndarray, out: np.ndarray, exits: np.ndarray) -> None:
    n_trees = len(walk.starts) - 1
    for first in range(0, rows.shape[0], walk.block):
        n_rows = simd.minimum(walk.block, rows.shape[0] - first)
        block = cells[_lay_out(rows, first, first + n_rows, cells, True) :]
        abreast = len(walk.active) // n_rows
        for first_tree in range(0, n_trees, abreast):
            stop_tree, n_active = simd.minimum(first_tree + abreast, n_trees), 0
            for tree in range(first_tree, stop_tree):
                root, sets = WORDS * walk.starts[tree, BRANCH], walk.starts[tree, SET]
                if walk.is_lopsided:
                    walk.exits[tree - first_tree] = _slide(walk, block, root)
                    continue
                for i in range(n_rows):
                    pair = simd.natural(n_active + i)
                    walk.active[pair] = pair << _PAIR_SHIFT | i * rows.shape[1] << 32 | root
                    walk.set_starts[pair] = sets
                n_active += n_rows
            while n_active and walk.has_rules:
                n_active = _step(walk, block, n_active, True, False)
            while n_active and len(walk.words) > WORDS * _CACHED_BRANCHES * n_trees:
                n_active = _step(walk, block, n_active, False, True)
            while n_active:
                n_active = _step(walk, block, n_active, False, False)
            for tree in range(first_tree, stop_tree):
                _collect(walk, tree, (tree - first_tree) * n_rows, first, n_rows, out, exits)
        _lay_out(rows, first, first + n_rows, cells, False)


@inline
def _collect(
    walk: Walk, tree: int, pair: int, first: int, n_rows: int, out: np.ndarray, exits: np.ndarray
) -> None:
    if len(out):
        width, values = walk.values.shape[1], walk.starts[tree, VALUE]
        column = 0 if width == out.shape[1] else tree * width % out.shape[1]
        for i in range(n_rows):
            leaf = ~walk.words[simd.natural(walk.exits[simd.natural(pair + i)])]
            add_value(out, first + i, column, walk.values, values + leaf)
    else:
        for i in range(n_rows):
            way = walk.exits[pair + i]
            exits[first + i, tree] = 2 * (way // WORDS - walk.starts[tree, BRANCH]) + (way & 1)
