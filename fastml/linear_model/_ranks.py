"""Proportional odds: P(class <= k) is the logistic function of threshold k less the score.

With u and l the thresholds above and below a class, less the score, its probability is
s(u) s(-l) (1 - exp(l - u)). So a row is two binary losses, and the last factor is its class's.
"""

from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.jit import inline
from .._core.memory import frozen
from .._core.rows import Rows
from .._linalg.products import NoOrigin, row_dot
from .._linalg.scoring import Workspace, fill_scores

_LANES = 16
# Stands for the infinite thresholds at both ends.
FAR = 1e150


class Cumulative(NamedTuple):
    """A model for `scoring`, of each class's log-probability.

    `offsets`, `bounds` and `columns` go by rank. `bounds` has FAR at its ends.
    """

    offsets: np.ndarray
    origin: np.ndarray
    weights: np.ndarray
    bounds: np.ndarray
    columns: np.ndarray


def with_ends(thresholds: np.ndarray) -> np.ndarray:
    """Return the bounds of all classes."""
    return frozen(np.concatenate([[-FAR], thresholds, [FAR]]))


def log_widths(bounds: np.ndarray) -> np.ndarray:
    """Return the logarithm of each class's own factor."""
    return np.log(-np.expm1(-np.diff(bounds)))


def cumulative(model: Any) -> Cumulative:
    """Return a fitted model's attributes as they are now, or raise."""
    weights, bounds = np.array(model.coef_, float), with_ends(np.asarray(model.thresholds_, float))
    if weights.ndim != 1 or not np.isfinite(weights).all():
        raise ValueError("coef_ must be a vector of finite numbers.")
    if len(bounds) != len(model.classes_) + 1 or not (np.diff(bounds) > 0).all():
        raise ValueError("thresholds_ must rise, with one between each two classes.")
    if sorted(model.ranks_) != list(range(len(model.classes_))):
        raise ValueError("ranks_ must give each class a place of its own.")
    offsets, columns = frozen(log_widths(bounds)), frozen(np.argsort(model.ranks_))
    return Cumulative(offsets, frozen(np.empty(0)), frozen(weights), bounds, columns)


@inline
def logistic_terms(margins: simd.Vector) -> tuple[simd.Vector, simd.Vector]:
    """Return log(1 + exp(margin)), and its slope."""
    odds = simd.exp(0.0 - simd.minimum(simd.absolute(margins), 300.0))
    slopes = simd.where(margins > 0.0, simd.filled_like(odds, 1.0), odds) / (odds + 1.0)
    return simd.maximum(margins, 0.0) + simd.log(odds + 1.0), slopes


@fill_scores.register
def _fill_ranks(model: Cumulative, rows: Rows, start: int, count: int, space: Workspace) -> None:
    for r in range(count):
        space.totals[r] = row_dot(rows, simd.natural(start + r), NoOrigin(), model.weights)
    for r in range(0, count, _LANES):
        scores, below = simd.load(space.totals, r, _LANES), simd.broadcast(0.0, _LANES)
        for k in range(len(model.offsets)):
            margins = scores - model.bounds[k + 1]
            above = logistic_terms(margins)[0]
            simd.store(space.scores, (model.columns[k], r), model.offsets[k] - above - below)
            # The same threshold is the next class's lower one.
            below = above - margins
