"""Rosenblatt's rule, for several classes on one pass over the rows.

Weights are kept as a vector times a scale, so that the L2 penalty costs one product. The L1
penalty is a debt that a weight pays before it is next used (Tsuruoka and others, 2009), so a
zero in X means the same whether or not it is stored.
"""

from typing import NamedTuple

import numpy as np

from .._core import simd
from .._core.jit import generic, inline, kernel
from .._core.rows import Csr, Rows, entry, entry_range, prefetch_row
from .._linalg.products import NoOrigin, add_row, row_dot

# The columns of the table of classes, whose rows fill a cache line each.
BIAS, SCALE, DEBT, LOSS, CODE, GAIN, COST = range(7)
_AHEAD = 8
_LANES = 8


class Rule(NamedTuple):
    """Each row multiplies the weights by `decay`, and adds `shrinkage` to their debt."""

    rate: float
    bias_rate: float
    decay: float
    shrinkage: float


class Units(NamedTuple):
    """A row for each class. `paid` is the signed sum of what each weight has paid, if any does."""

    weights: np.ndarray
    paid: np.ndarray
    table: np.ndarray


@inline
def _payment(weight: simd.Vector, paid: simd.Vector, debt: float) -> simd.Vector:
    down, up = simd.maximum(0.0 - weight, -debt - paid), simd.minimum(0.0 - weight, debt - paid)
    return simd.where(weight > 0.0, down, simd.where(weight < 0.0, up, 0.0))


@generic
def _settle(
    rows: np.ndarray, i: int, weights: np.ndarray, paid: np.ndarray, scale: float, debt: float
) -> None:
    """Have the weights of the features that row `i` has pay their debt."""
    for j in range(0, rows.shape[1], _LANES):
        own, before = simd.load_within(weights, j, _LANES), simd.load_within(paid, j, _LANES)
        change = _payment(own * scale, before, debt)
        change = simd.where(simd.load_within(rows, (i, j), _LANES) != 0.0, change, 0.0)
        simd.store_within(
            weights, j, simd.where(change != 0.0, (own * scale + change) / scale, own)
        )
        simd.store_within(paid, j, before + change)


@_settle.register
def _settle_sparse(
    rows: Csr, i: int, weights: np.ndarray, paid: np.ndarray, scale: float, debt: float
) -> None:
    start, stop = entry_range(rows, i)
    for position in range(start, stop):
        j, value = entry(rows, i, position)
        change = _payment(weights[j] * scale, paid[j], debt)
        if value != 0 and change != 0:
            weights[j], paid[j] = (weights[j] * scale + change) / scale, paid[j] + change


@kernel
def settle_all(units: Units, classes: np.ndarray) -> None:
    """Bring some classes' weights up to date, with a scale of 1."""
    for k in classes:
        weights, own = units.weights[k], units.table[k]
        for j in range(len(weights)):
            weights[j] *= own[SCALE]
        for j in range(units.paid.shape[1]):
            change = _payment(weights[j], units.paid[k, j], own[DEBT])
            weights[j], units.paid[k, j] = weights[j] + change, units.paid[k, j] + change
        own[SCALE] = 1.0


@kernel
def correct(
    rows: Rows, codes: np.ndarray, shares: np.ndarray, order: np.ndarray, rule: Rule, units: Units,
    classes: np.ndarray,
) -> None:  # fmt: skip
    """Show the rows in `order` to some classes, and correct each one's mistakes."""
    for place in range(len(order)):
        coming = simd.natural(order[simd.natural(simd.minimum(place + _AHEAD, len(order) - 1))])
        prefetch_row(rows, coming)
        simd.prefetch(codes, coming)
        i = simd.natural(order[place])
        share = shares[i] if len(shares) else 1.0
        for number in range(len(classes)):
            k = simd.natural(classes[number])
            weights, own = units.weights[k], units.table[k]
            if rule.shrinkage:
                _settle(rows, i, weights, units.paid[k], own[SCALE], own[DEBT])
            is_member = codes[i] == own[CODE]
            score = row_dot(rows, i, NoOrigin(), weights) * own[SCALE] + own[BIAS]
            margin = simd.where(is_member, score, -score)
            if rule.decay != 1 or rule.shrinkage:
                own[SCALE], own[DEBT] = own[SCALE] * rule.decay, own[DEBT] + rule.shrinkage
                if own[SCALE] < 1e-9:
                    for j in range(len(weights)):
                        weights[j] *= own[SCALE]
                    own[SCALE] = 1.0
            if margin <= 0:
                pull = share * simd.where(is_member, own[GAIN], -own[COST])
                add_row(rows, i, NoOrigin(), rule.rate * pull / own[SCALE], weights)
                own[BIAS] += rule.bias_rate * pull
                own[LOSS] -= share * margin
