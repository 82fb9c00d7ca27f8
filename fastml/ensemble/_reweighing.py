"""The passes over rows that AdaBoost makes."""

from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.blocks import map_rows
from .._core.jit import inline, kernel
from .._core.memory import frozen
from .._core.staging.parking import viewed
from .._core.staging.plan import Stage

_LANES = 16


@kernel
def weighted_error(found: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    """Return the share of the weight on rows where `found` is not `y`."""
    wrong = total = simd.broadcast(0.0, _LANES)
    for i in range(0, len(y), _LANES):
        differs = simd.load_within(found, i, _LANES) != simd.load_within(y, i, _LANES)
        own = simd.load_within(weights, i, _LANES)
        wrong, total = wrong + simd.where(differs, own, 0.0), total + own
    return simd.lane_sum(wrong) / simd.lane_sum(total)


@kernel
def demote_right(found: np.ndarray, y: np.ndarray, factor: float, weights: np.ndarray) -> None:
    """Multiply by `factor` the weights of rows where `found` is `y`."""
    for i in range(len(y)):
        weights[i] *= 1.0 if found[i] != y[i] else factor


@kernel
def _pick_medians(
    found: np.ndarray, order: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    half = 0.0
    for weight in weights:
        half += weight / 2
    for i in range(len(order)):
        place, below = 0, weights[order[i, 0]]
        while below < half and place < len(weights) - 1:
            place += 1
            below += weights[order[i, place]]
        out[i] = found[i, order[i, place]]


def weighted_medians(found: np.ndarray, weights: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Return the lower weighted median of each row's first `len(weights)` values."""
    medians = np.empty(len(found))

    def work(rows: slice) -> None:
        order = np.argsort(found[rows, : len(weights)], axis=1)
        _pick_medians(found[rows], order, weights, medians[rows])

    map_rows(work, len(found), 50 + 8 * len(weights), n_jobs)
    return medians


class Medians(NamedTuple):
    """The weight of each column."""

    weights: np.ndarray


@inline
def _take_medians(model: Medians, rows: np.ndarray, space: Any, out: np.ndarray) -> int:
    order = space[0]
    for i in range(len(rows)):
        # Counting ranks has no branches to mispredict.
        for k in range(rows.shape[1]):
            rank = 0
            for at in range(0, rows.shape[1], _LANES):
                others = simd.load_within(rows, (i, at), _LANES)
                earlier = simd.low_bits(k - at + 1) >> 1 if k >= at else 0
                below = simd.bits(others < rows[i, k]) | simd.bits(others <= rows[i, k]) & earlier
                rank += simd.count_bits(below & simd.low_bits(rows.shape[1] - at))
            order[0, rank] = k
        _pick_medians(rows[i : i + 1], order, model.weights, viewed(out[i], (1,)))
    return 0


def medians(weights: np.ndarray) -> Stage:
    """Return `weighted_medians` of values that are not NaN, as a stage."""
    count, model = len(weights), Medians(frozen(weights.copy()))
    return Stage(
        _take_medians, model, 1, count * (3 + count / 16), (np.empty((1, count), np.intp),)
    )
