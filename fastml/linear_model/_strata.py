"""All that a mixed model needs of its rows, from one pass. The caller holds BLAS to one thread.

A row is [z, x, y]: q terms whose weights differ by group, the terms that all share, and the
target. Plane rotations gather each group's z into a triangle R, with C beside it. What they leave
of [x, y] is free of the group's effects, and is pooled. No sums are subtracted, so noise far below
the differences between groups is kept, and a group may have fewer than q rows.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._core import simd
from .._core.blocks import in_steps
from .._core.jit import inline, kernel
from .._core.memory import frozen, require_memory

# A block of rows of this many values stays in the second-level cache.
_BLOCK_VALUES = 2**15
_LANES = 8


class Strata(NamedTuple):
    """`tables` has each group's [R, C], and `within` the products of the rest of [x, y]."""

    tables: np.ndarray
    within: np.ndarray


@inline
def _rotate_in(line: np.ndarray, table: np.ndarray) -> None:
    """Rotate a line with those of a table that starts with a triangle, until its own start is 0."""
    for k in range(len(table)):
        own = table[k]
        size = np.sqrt(own[k] * own[k] + line[k] * line[k])
        if size > 0:
            cosine, sine = own[k] / size, line[k] / size
            for j in range(0, len(line), _LANES):
                a, b = simd.load_within(own, j, _LANES), simd.load_within(line, j, _LANES)
                simd.store_within(own, j, simd.fma(a, cosine, b * sine))
                simd.store_within(line, j, simd.fma(b, cosine, a * -sine))
        line[k] = 0.0


@kernel
def _absorb(codes: np.ndarray, lines: np.ndarray, tables: np.ndarray) -> None:
    for i in range(len(codes)):
        if codes[i] < len(tables):
            _rotate_in(lines[i], tables[simd.natural(codes[i])])


def stratify(
    lines_of: Callable[[slice], np.ndarray], codes: np.ndarray, shape: tuple[int, int, int]
) -> Strata:
    """Return the strata, with tables of a `shape`. `lines_of` makes a new block of rows."""
    n_groups, q, width = shape
    require_memory(48 * n_groups * q * width, "The groups' statistics", "Use fewer random_slopes.")
    tables, products, codes = np.zeros(shape), np.zeros((width, width)), frozen(codes)
    for part in in_steps(slice(0, len(codes)), width**2, max(_BLOCK_VALUES // width, 256)):
        _absorb(codes[part], lines := lines_of(part), tables)
        products += lines.T @ lines
    return Strata(tables, products[q:, q:])


@kernel
def _whiten(
    tables: np.ndarray, axes: np.ndarray, sizes: np.ndarray, scratch: np.ndarray, out: np.ndarray
) -> float:
    """For each group: lay out [R @ axes, C], find the root by rotations, and substitute forward."""
    q, total = len(sizes), 0.0
    root, line = scratch[:q], scratch[q]
    for g in range(len(tables)):
        table, own = tables[g], out[g]
        for i in range(q):
            for j in range(q):
                root[i, j], own[i, j] = i == j, 0.0
                for k in range(i, q):
                    own[i, j] += table[i, k] * axes[k, j]
            for j in range(q, table.shape[1]):
                own[i, j] = table[i, j]
        # Adding up the covariance would round away its 1s beside large variances.
        for j in range(q):
            for i in range(q):
                line[i] = own[i, j] * sizes[j]
            _rotate_in(line, root)
        for i in range(q):
            for k in range(i):
                for j in range(own.shape[1]):
                    own[i, j] -= root[k, i] * own[k, j]
            scale = 1 / root[i, i]
            for j in range(own.shape[1]):
                own[i, j] *= scale
            total += np.log(root[i, i])
    return 2 * total


def whitened(tables: np.ndarray, axes: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, float]:
    """Return each [R @ axes, C] over a root of its covariance, and the sum of log determinants.

    That covariance is 1 + R D R', where D has deviations `sizes` along the columns of `axes`.
    """
    out, q, total = np.empty(tables.shape), len(sizes), 0.0
    terms = np.array(axes, order="C"), np.array(sizes), np.empty((q + 1, q))
    for part in in_steps(slice(0, len(tables)), 50 + q * q * (20 + tables.shape[2])):
        total += _whiten(tables[part], *terms, out[part])
    return out, total
