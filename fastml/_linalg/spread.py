"""The means and variances of columns, class by class, in one pass."""

from typing import NamedTuple

import numpy as np

from .._core import simd
from .._core.blocks import split, sum_blocks
from .._core.jit import generic, kernel
from .._core.memory import frozen
from .._core.rows import Csr, Rows, entry, entry_range, row_width, windows
from .turned import EVERY

_MOST_OUTSIZED, _DWARFING = 128, 1e4
_FEW_COLUMNS = 32


@generic
def _add_powers(
    rows: np.ndarray, i: int, weight: float, origin: np.ndarray, sums: np.ndarray,
    squares: np.ndarray,
) -> None:  # fmt: skip
    for j in range(0, rows.shape[1], 8):
        values = simd.convert(simd.load_within(rows, (i, j), 8), np.float64)
        values = values - simd.load(origin, j, 8)
        simd.store(sums, j, simd.fma(values, weight, simd.load(sums, j, 8)))
        simd.store(squares, j, simd.fma(values * weight, values, simd.load(squares, j, 8)))


@_add_powers.register
def _add_sparse_powers(
    rows: Csr, i: int, weight: float, origin: np.ndarray, sums: np.ndarray, squares: np.ndarray
) -> None:
    start, stop = entry_range(rows, i)
    for position in range(start, stop):
        column, value = entry(rows, i, position)
        sums[column] += weight * value
        squares[column] += weight * value * value


@kernel
def _add_class_powers(
    rows: Rows, codes: np.ndarray, weights: np.ndarray, origins: np.ndarray,
    out: np.ndarray, totals: np.ndarray,
) -> None:  # fmt: skip
    for i in range(rows.shape[0]):
        k, weight = simd.natural(codes[i] if len(codes) else 0), weights[i] if len(weights) else 1.0
        _add_powers(rows, i, weight, origins[k], out[0, k], out[1, k])
        totals[k] += weight


@kernel
def _find_heaviest(
    codes: np.ndarray, weights: np.ndarray, peaks: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(codes)):
        weight = weights[i] if len(weights) else 1.0
        if weight > peaks[simd.natural(codes[i])]:
            peaks[codes[i]], out[codes[i]] = weight, i


class Spread(NamedTuple):
    """For each class: its weight, its columns' means, and their sums of squared deviations."""

    totals: np.ndarray
    means: np.ndarray
    squares: np.ndarray

    def sizes(self) -> np.ndarray:
        """Return about how large the values are, which is NaN if any is not finite."""
        with np.errstate(all="ignore"):
            return np.abs(self.means) + np.sqrt(
                self.squares / np.where(self.totals, self.totals, 1)
            )

    def merged(self, other: "Spread") -> "Spread":
        """Return the spread of both sets of rows (Chan, Golub and LeVeque, 1979)."""
        totals, gaps = self.totals + other.totals, other.means - self.means
        shares = other.totals / np.where(totals, totals, 1)
        squares = self.squares + other.squares + gaps**2 * (self.totals * shares)
        return Spread(
            totals, np.where(self.totals, self.means + gaps * shares, other.means), squares
        )

    def pooled(self) -> "Spread":
        """Return the spread of all the classes together."""
        totals, best = self.totals.sum(axis=0), self.totals.argmax(axis=0)
        heaviest = self.means[best, np.arange(self.means.shape[1])]
        means = heaviest + (self.totals * (self.means - heaviest)).sum(axis=0) / np.where(
            totals, totals, 1
        )
        squares = (self.squares + self.totals * (self.means - means) ** 2).sum(axis=0)
        return Spread(totals, means, squares)


def outsized(squares: np.ndarray, ridge: float, weight: float = np.inf) -> np.ndarray:
    """Return the few columns whose squares dwarf the `ridge` and most others', if two do.

    Such columns, as of a start and an end time, can differ by a vanishing share of their size.
    Methods that take each column alone never see that difference, and stop without it.
    """
    # No direction bends less than the ridge, so smaller columns can hide little.
    least = 10 * _DWARFING * ridge
    if squares.max(initial=0) > least:
        sizes = squares[squares > 0]
        # Of few columns all may be outsized, so one of size 1 over the rows' `weight` joins them.
        usual = np.median(sizes) if len(sizes) > _FEW_COLUMNS else min(sizes.min(), weight)
        least = max(_DWARFING * usual, least)
    found = np.flatnonzero(squares > least)
    found = np.sort(found[squares[found].argsort()[-_MOST_OUTSIZED:]])
    return found if len(found) > 1 else found[:0]


def spread(
    rows: Rows,
    weights: np.ndarray,
    n_jobs: int | None,
    codes: np.ndarray = EVERY,
    n_classes: int = 1,
) -> Spread:
    """Return the `Spread` of each class, with totals as a column. Without codes there is one."""
    (n_rows, width), weights, codes = rows.shape, frozen(weights), frozen(codes)
    origins = np.zeros((n_classes, width + 7 & -8))
    if not isinstance(rows, Csr):
        firsts = np.full(n_classes, weights.argmax() if len(weights) else 0)
        _find_heaviest(codes, weights, np.zeros(n_classes), firsts)
        origins[:, :width] = rows[firsts]

    def work(part: slice) -> np.ndarray:
        out = np.zeros(2 * origins.size + n_classes)
        views = out[:-n_classes].reshape(2, *origins.shape), out[-n_classes:]
        for step, own in windows(rows, part, cost):
            _add_class_powers(own, codes[step], weights[step], origins, *views)
        return out

    cost = 3 + 0.4 * row_width(rows)
    blocks = split(n_rows, cost, at_least=int(32 * origins.size / row_width(rows)))
    total = sum_blocks(work, blocks, n_jobs)
    (sums, squares), totals = (
        total[:-n_classes].reshape(2, *origins.shape),
        total[-n_classes:, None],
    )
    with np.errstate(all="ignore"):
        shifts = sums / np.where(totals, totals, 1)
        means, squares = (origins + shifts) * (totals > 0), np.maximum(squares - sums * shifts, 0)
    return Spread(totals, means[:, :width], squares[:, :width])
