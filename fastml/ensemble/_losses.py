"""The losses of gradient boosting, and their derivatives by the raw prediction.

As in scikit-learn, squared error is halved, and terms without the prediction are left out.
"""

from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.jit import generic, inline, kernel
from .._core.simd import Vector

LANES = 16
_EPSILON = 10 * np.finfo(float).eps


class SquaredError(NamedTuple):
    """(y - raw)**2 / 2."""

    unused: int = 0


class Pinball(NamedTuple):
    """`above` times what y exceeds the prediction by, or `below` times what it falls short."""

    above: float
    below: float
    # The slope where y equals the prediction.
    level: float


class Poisson(NamedTuple):
    """exp(raw) - y raw."""

    unused: int = 0


class Gamma(NamedTuple):
    """raw + y exp(-raw)."""

    unused: int = 0


class Binomial(NamedTuple):
    """log(1 + exp(raw)) - y raw."""

    unused: int = 0


class Multinomial(NamedTuple):
    """log(sum(exp(raw))) - raw[y]."""

    n_classes: int


class Batch(NamedTuple):
    """Rows to differentiate. All but `y` and `weights` have a row for each tree of an iteration."""

    y: np.ndarray
    weights: np.ndarray
    raw: np.ndarray
    gradients: np.ndarray
    hessians: np.ndarray


@generic
def _terms(loss: SquaredError, y: Vector, raw: Vector, wants_loss: bool) -> Any:
    """Return the loss, its gradient and its hessian."""
    error = raw - y
    return error * error * 0.5, error, simd.broadcast(1.0, LANES)


@_terms.register
def _pinball_terms(loss: Pinball, y: Vector, raw: Vector, wants_loss: bool) -> Any:
    ones = simd.broadcast(1.0, LANES)
    slope = simd.where(y < raw, loss.below, simd.where(y > raw, -loss.above, ones * loss.level))
    return slope * (raw - y), slope, ones


@_terms.register
def _poisson_terms(loss: Poisson, y: Vector, raw: Vector, wants_loss: bool) -> Any:
    mean = simd.exp(raw)
    return mean - y * raw, mean - y, mean


@_terms.register
def _gamma_terms(loss: Gamma, y: Vector, raw: Vector, wants_loss: bool) -> Any:
    ratio = y * simd.exp(0.0 - raw)
    return raw + ratio, 1.0 - ratio, ratio


@_terms.register
def _binomial_terms(loss: Binomial, y: Vector, raw: Vector, wants_loss: bool) -> Any:
    odds = simd.exp(0.0 - simd.absolute(raw))
    likelier = 1.0 / (odds + 1.0)
    rarer, value = odds * likelier, simd.maximum(raw, 0.0) - y * raw
    if wants_loss:
        value = value + simd.log(odds + 1.0)
    return value, simd.where(raw > 0.0, (1.0 - y) - rarer, rarer - y), rarer * likelier


@inline
def _keep(
    batch: Batch, k: int, i: int, gradient: Vector, hessian: Vector, sizes: np.ndarray
) -> None:
    simd.store_within(batch.gradients, (k, i), gradient)
    simd.store_within(batch.hessians, (k, i), hessian)
    simd.store(sizes, (k, 0, 0), simd.load(sizes, (k, 0, 0), LANES) + simd.absolute(gradient))
    simd.store(sizes, (k, 1, 0), simd.load(sizes, (k, 1, 0), LANES) + hessian)


@generic
def _differentiate(
    loss: Any, batch: Batch, i: int, weights: Vector, wants_loss: bool, sizes: np.ndarray
) -> Vector:
    """Write the derivatives of the rows from `i` on, and return their losses."""
    y, raw = simd.load_within(batch.y, i, LANES), simd.load_within(batch.raw, (0, i), LANES)
    value, gradient, hessian = _terms(loss, y, raw, wants_loss)
    _keep(batch, 0, i, gradient * weights, hessian * weights, sizes)
    return value


@_differentiate.register
def _differentiate_classes(
    loss: Multinomial, batch: Batch, i: int, weights: Vector, wants_loss: bool, sizes: np.ndarray
) -> Vector:
    y, top = simd.load_within(batch.y, i, LANES), simd.broadcast(-np.inf, LANES)
    total = own = simd.broadcast(0.0, LANES)
    for k in range(loss.n_classes):
        top = simd.maximum(simd.load_within(batch.raw, (k, i), LANES), top)
    for k in range(loss.n_classes):
        raw = simd.load_within(batch.raw, (k, i), LANES) - top
        odds = simd.exp(raw)
        total, own = total + odds, simd.where(y != k, own, raw)
        simd.store_within(batch.hessians, (k, i), odds)
    scale = 1.0 / total
    for k in range(loss.n_classes):
        share = simd.load_within(batch.hessians, (k, i), LANES) * scale
        gradient = simd.where(y != k, share, share - 1.0)
        _keep(batch, k, i, gradient * weights, share * (1.0 - share) * weights, sizes)
    return simd.log(total) - own


@kernel
def _sweep(
    loss: Any, batch: Batch, start: int, stop: int, wants_loss: bool, sizes: np.ndarray
) -> float:
    total = simd.broadcast(0.0, LANES)
    for i in range(start, stop, LANES):
        weights = simd.load_within(batch.weights, i, LANES)
        total = total + weights * _differentiate(loss, batch, i, weights, wants_loss, sizes)
    return simd.lane_sum(total)


def differentiate(loss: Any, batch: Batch, rows: slice, wants_loss: bool) -> tuple[float, Any]:
    """Write the derivatives of some rows. Return their loss if wanted, and each tree's sizes.

    Sizes are the sums of the magnitudes of the gradients, and of the hessians. Unless `rows`
    reach the end, they must be whole multiples of LANES.
    """
    sizes = np.zeros((len(batch.raw), 2, LANES))
    return _sweep(loss, batch, rows.start, rows.stop, wants_loss, sizes), sizes.sum(axis=2)


def weighted_quantile(values: np.ndarray, weights: np.ndarray, quantile: float) -> float:
    """Return a quantile by averaged inverted CDF, so that a weight of k is k repeats."""
    if (weights == weights[0]).all():
        mark = quantile * len(values)
        low, high = int(np.ceil(mark * (1 - 1e-14))) - 1, int(mark * (1 + 1e-14))
        values = np.sort(values)
    else:
        order = np.argsort(values)
        values, running = values[order], np.cumsum(weights[order])
        low, high = running.searchsorted(quantile * running[-1] * np.array([1 - 1e-14, 1 + 1e-14]))
    return values[max(low, 0)] / 2 + values[min(high, len(values) - 1)] / 2


def condensed(loss: Any, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return a few targets in one line, and weights in another, with the same `best_constant`."""
    if isinstance(loss, Binomial | Multinomial):
        totals = np.bincount(y.astype(np.intp), weights)
        return np.array([np.arange(len(totals)), totals])
    return np.array([best_constant(SquaredError(), y, weights), [weights.sum()]])


def best_constant(loss: Any, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the raw prediction, for each tree of an iteration, that has the least loss."""
    if isinstance(loss, Pinball):
        return np.array([weighted_quantile(y, weights, loss.above / (loss.above + loss.below))])
    if isinstance(loss, Binomial | Multinomial):
        totals = np.bincount(y.astype(np.intp), weights, getattr(loss, "n_classes", 2))
        logs = np.log(np.maximum(totals / totals.sum(), _EPSILON))
        return logs[1:] - logs[0] if isinstance(loss, Binomial) else logs - logs.mean()
    mean = y[0] + np.average(y - y[0], weights=weights)
    if isinstance(loss, SquaredError):
        return np.array([mean])
    if not mean > 0:
        raise ValueError("loss='poisson' needs some positive y among the rows that train.")
    return np.log([mean])
