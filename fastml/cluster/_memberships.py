"""Fuzzy c-means (Bezdek, 1981): min sum_ik w_i u_ik**m |x_i - c_k|**2, where a row's u sum to 1.

The best u_ik is in proportion to |x_i - c_k| ** (-2 / (m - 1)), and the best centres are means.
"""

from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.blocks import split, sum_blocks
from .._core.jit import inline, kernel
from .._core.memory import frozen
from .._core.parameters import check_fraction, refuse
from .._core.rows import Rows, windows
from .._linalg.scoring import Workspace, fill_scores, scoring_cost
from .._linalg.turned import EVERY, SPAN, add_products, capacity, fill_weights, turn, whole_spans
from ._few import squares_from


class Fuzzy(NamedTuple):
    """A model for `scoring`, of memberships. `means` are the centres less `origin`."""

    offsets: np.ndarray
    origin: np.ndarray
    means: np.ndarray
    fuzziness: float

    @staticmethod
    def of(centres: np.ndarray, fuzziness: Any) -> "Fuzzy":
        if not check_fraction("fuzziness", fuzziness, 100) > 1:
            raise refuse("fuzziness", fuzziness, "above 1")
        origin = np.sort(centres, axis=0)[len(centres) // 2].astype(float)
        arrays = np.zeros(len(centres)), origin, np.ascontiguousarray(centres - origin)
        return Fuzzy._make((*map(frozen, arrays), float(fuzziness)))


@inline
def _raised(values: simd.Vector, exponent: float) -> simd.Vector:
    if exponent == 1:
        return values
    return values * values if exponent == 2 else simd.power(values, exponent)


@fill_scores.register
def _fill_memberships(model: Fuzzy, rows: Rows, start: int, count: int, space: Workspace) -> None:
    """`space.totals` gets each row's term of the objective."""
    turn(rows, EVERY, start, count, model.origin, space.block)
    for r in range(0, whole_spans(count), SPAN):
        least, sums = simd.broadcast(np.inf, SPAN), simd.broadcast(0.0, SPAN)
        for k in range(len(model.means)):
            squares = squares_from(model.means[k], space.block, r)
            simd.store(space.scores, (k, r), squares)
            least = simd.minimum(squares, least)
        for k in range(len(model.means)):
            squares = simd.load(space.scores, (k, r), SPAN)
            ratios = simd.where(squares > 0.0, least / squares, 1.0)
            shares = _raised(ratios, 1 / (model.fuzziness - 1))
            # Products of smaller shares would be subnormal, which is slow.
            simd.store(space.scores, (k, r), simd.where(shares > 1e-100, shares, 0.0))
            sums = sums + shares
        inverses = simd.filled_like(sums, 1.0) / sums
        for k in range(len(model.means)):
            simd.store(space.scores, (k, r), simd.load(space.scores, (k, r), SPAN) * inverses)
        simd.store(space.totals, r, least * _raised(inverses, model.fuzziness - 1))


@kernel
def _add_sums(
    model: Fuzzy, rows: Rows, weights: np.ndarray, space: Workspace, out: np.ndarray
) -> float:
    own, terms = space.scores[len(out)], simd.broadcast(0.0, SPAN)
    for start in range(0, len(weights), capacity(space.scores)):
        count = simd.minimum(len(weights) - start, capacity(space.scores))
        fill_scores(model, rows, start, count, space)
        fill_weights(weights, EVERY, start, count, own)
        for r in range(0, whole_spans(count), SPAN):
            factors = simd.load(own, r, SPAN)
            terms = simd.fma(simd.load(space.totals, r, SPAN), factors, terms)
            simd.store(space.block, (len(model.origin), r), simd.broadcast(1.0, SPAN))
            for k in range(len(out)):
                pulls = _raised(simd.load(space.scores, (k, r), SPAN), model.fuzziness)
                simd.store(space.scores, (k, r), pulls * factors)
        add_products(space.scores, space.block, count, False, out)
    return simd.lane_sum(terms)


def fuzzy_sums(model: Fuzzy, rows: Rows, weights: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Return each cluster's weighted sums of (row - origin, 1), flat, and last the objective."""
    shape, cost = (len(model.means), rows.shape[1] + 1), 3 * scoring_cost(model, rows)

    def work(part: slice) -> np.ndarray:
        out, space = np.zeros(shape[0] * shape[1] + 1), Workspace.of(model, part.stop - part.start)
        for step, own in windows(rows, part, cost):
            out[-1] += _add_sums(model, own, weights[step], space, out[:-1].reshape(shape))
        return out

    return sum_blocks(
        work, split(len(weights), cost / 2, at_least=4 * shape[0], multiple=SPAN), n_jobs
    )
