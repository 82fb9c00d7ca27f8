"""Taking rows through small trees, a byte for each row in the lanes of a vector.

Values are first replaced by their places among the thresholds, which loses nothing. Each
row starts at its tree's first leaf. Branches then come in preorder, and each moves the rows
that are at its first leaf, and go right, to the first leaf of its right side.
"""

from typing import NamedTuple

import numpy as np

from .._core import simd
from .._core.jit import inline, kernel
from .._core.memory import aligned_zeros, frozen
from ._nodes import number_leaves
from .grove import BRANCH, FEATURE, RULE, SET, Grove
from .walk import add_value, rank_of

_MOST_BRANCHES = 127
LANES = simd.TILE_BYTES
_MOST_EDGES = 254
_FAN = 16
# Vectors compare with sign, so a plane of categories leaves the top bit alone.
_PLANE_BITS = 7
# A step sends right the rows at HERE whose `(byte + SHIFT) & MASK` is above CUT.
_COLUMN, _HERE, _THERE, _SHIFT, _MASK, _CUT = range(6)


class Sieve(NamedTuple):
    """Steps, and the columns of bytes that they test: first bins, then planes of categories."""

    steps: np.ndarray
    step_starts: np.ndarray
    leaf_values: np.ndarray
    leaf_starts: np.ndarray
    features: np.ndarray
    # For bins: every sixteenth edge, and then all edges.
    edges: np.ndarray
    # For planes: the rank of the lowest bit.
    first_ranks: np.ndarray


def _number_steps(grove: Grove, picks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the steps of branches on numbers, and their columns' features and edges."""
    features, thresholds = grove.branches[picks, FEATURE], grove.thresholds[picks]
    values, value_ranks = np.unique(thresholds, return_inverse=True)
    keys, tests = np.unique(features * np.int64(len(values)) + value_ranks, return_inverse=True)
    owners = keys // len(values)
    places = (np.arange(len(keys)) - owners.searchsorted(owners)) % _MOST_EDGES
    columns = np.cumsum(places == 0) - 1
    edges = aligned_zeros((int(np.count_nonzero(places == 0)), _FAN + _FAN * _FAN), np.float64)
    edges[:] = np.inf
    edges[columns, _FAN + places] = values[keys % len(values)]
    edges[:, :_FAN] = edges[:, 2 * _FAN - 1 :: _FAN]
    steps = np.zeros((len(picks), 6), np.int64)
    # A missing value is the lowest byte, which subtracting 1 makes the highest.
    steps[:, _SHIFT] = -grove.branches[picks, RULE]
    steps[:, _COLUMN], steps[:, _MASK] = columns[tests], 255
    steps[:, _CUT] = places[tests] - 127 + steps[:, _SHIFT]
    return steps, owners[places == 0], edges


def _set_steps(
    grove: Grove, picks: np.ndarray, n_ranks: dict[int, int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the steps on sets, their branches, and their planes' features and ranks."""
    trees = grove.starts[:, BRANCH].searchsorted(picks, "right") - 1
    sets = grove.sets[grove.starts[trees, SET] + grove.branches[picks, RULE]]
    features = grove.branches[picks, FEATURE].astype(np.int64)
    n_planes = -(-8 * sets.shape[1] // _PLANE_BITS)
    bits = np.unpackbits(sets, axis=1, count=n_planes * _PLANE_BITS, bitorder="little")
    limits = np.array([n_ranks.get(feature, 256) for feature in features.tolist()])
    bits &= np.arange(bits.shape[1]) < limits[:, None]
    masks = np.packbits(bits.reshape(-1, n_planes, _PLANE_BITS), axis=2, bitorder="little")[..., 0]
    owners, planes = np.nonzero(masks)
    keys, columns = np.unique(features[owners] * n_planes + planes, return_inverse=True)
    steps = np.zeros((len(owners), 6), np.int64)
    steps[:, _COLUMN], steps[:, _MASK] = columns, masks[owners, planes]
    return steps, picks[owners], keys // n_planes, keys % n_planes * _PLANE_BITS


def suits(grove: Grove) -> bool:
    """Tell whether each tree is so small that a signed byte can number its leaves."""
    return bool(np.diff(grove.starts[:, BRANCH]).max() <= _MOST_BRANCHES)


def build(grove: Grove, n_ranks: dict[int, int]) -> Sieve:
    """Return the sieve of trees that it `suits`, given each nominal column's ranks."""
    on_sets = grove.branches[:, RULE] > 1
    picks = np.flatnonzero(~on_sets)
    steps, features, edges = _number_steps(grove, picks)
    more, owners, nominal, first_ranks = _set_steps(grove, np.flatnonzero(on_sets), n_ranks)
    more[:, _COLUMN] += len(features)
    owners = np.concatenate([picks, owners])
    order = np.argsort(owners, kind="stable")
    steps, owners = np.concatenate([steps, more])[order], owners[order]
    first_leaves, value_rows = number_leaves(grove.branches, grove.starts)
    steps[:, _HERE : _THERE + 1] = first_leaves[owners]
    # Four times over, since a word is quicker to broadcast than a byte.
    steps[:, _HERE:] = (steps[:, _HERE:] & 255) * 0x01010101
    roots = grove.starts[:, BRANCH]
    arrays: tuple[np.ndarray, ...] = (
        steps.astype(np.int32),
        owners.searchsorted(roots),
        grove.values[value_rows],
        roots + np.arange(len(roots)),
        np.concatenate([features, nominal]),
        edges,
        first_ranks,
    )
    return Sieve(*map(frozen, arrays))


def row_cost(sieve: Sieve) -> float:
    """Return about how many nanoseconds a row takes."""
    width = simd.REGISTER_BYTES
    trees = (len(sieve.step_starts) - 1) * (0.3 + 0.1 * sieve.leaf_values.shape[1])
    return (len(sieve.features) * 64 + len(sieve.steps) * 0.5) / width + trees


def scratch(sieve: Sieve) -> np.ndarray:
    """Return memory for one thread: the columns of a block, and the leaves that its rows reach."""
    return aligned_zeros((len(sieve.features) + 1, LANES), np.int8)


@inline
def _count_below(edges: np.ndarray, column: int, start: int, value: float) -> int:
    return simd.count_bits(simd.bits(simd.load(edges, (column, start), _FAN) < value))


@inline
def _encode(sieve: Sieve, rows: np.ndarray, first: int, n_rows: int, block: np.ndarray) -> None:
    for column in range(len(sieve.edges)):
        feature = simd.natural(sieve.features[column])
        for i in range(n_rows):
            value = np.float64(rows[simd.natural(first + i), feature])
            below = _FAN * _count_below(sieve.edges, column, 0, value)
            below += _count_below(sieve.edges, column, _FAN + below, value)
            block[column, i] = below + (value == value) - 128
    for plane in range(len(sieve.first_ranks)):
        column = simd.natural(len(sieve.edges) + plane)
        feature, lowest = simd.natural(sieve.features[column]), sieve.first_ranks[plane]
        for i in range(n_rows):
            bit = rank_of(np.float64(rows[simd.natural(first + i), feature]), 255) - lowest
            block[column, i] = (0 <= bit < _PLANE_BITS) << (bit & 7)


@inline
def _bytes(steps: np.ndarray, step: int, field: int) -> simd.Vector:
    return simd.reinterpret(simd.broadcast_row(steps[simd.natural(step), field]), np.int8)


@kernel
def sift(sieve: Sieve, rows: np.ndarray, block: np.ndarray, out: np.ndarray) -> None:
    """Add the leaves' values to `out`, whose columns the trees take in turn."""
    steps, values, last = sieve.steps, sieve.leaf_values, simd.natural(len(block) - 1)
    for first in range(0, len(rows), LANES):
        n_rows = simd.minimum(LANES, len(rows) - first)
        _encode(sieve, rows, first, n_rows, block)
        for tree in range(len(sieve.step_starts) - 1):
            leaves = simd.broadcast_row(np.int8(0))
            for step in range(sieve.step_starts[tree], sieve.step_starts[tree + 1]):
                tested = simd.load_row(block, (steps[simd.natural(step), _COLUMN], 0))
                tested = (tested + _bytes(steps, step, _SHIFT)) & _bytes(steps, step, _MASK)
                is_elsewhere = leaves != _bytes(steps, step, _HERE)
                stays = (tested <= _bytes(steps, step, _CUT)) | is_elsewhere
                leaves = simd.where(stays, leaves, _bytes(steps, step, _THERE))
            simd.store(block, (last, 0), leaves)
            column, start = tree * values.shape[1] % out.shape[1], sieve.leaf_starts[tree]
            for i in range(n_rows):
                add_value(out, first + i, column, values, start + block[last, i])
