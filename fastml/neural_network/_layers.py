"""Taking a strip of rows forward through the layers, and their errors back."""

import numpy as np

from .._core import simd
from .._core.jit import generic, inline
from .._core.rows import Csr, Rows, entry_range
from .._linalg.turned import picked
from ._network import IDENTITY, LANES, LOGISTIC, RELU, TANH, Network, Sheets, sheet
from ._products import multiply

_TO_HALVINGS = 1 / np.log(2)


@inline
def logistic(sums: simd.Vector) -> simd.Vector:
    """Return 1 / (1 + e ** -sums) of float64 lanes."""
    odds = simd.half_to(simd.absolute(sums) * _TO_HALVINGS)
    return simd.where(sums > 0.0, 1.0, odds) / (odds + 1.0)


@inline
def _squash(activation: int, sums: simd.Vector) -> simd.Vector:
    """Return the logistic function, or tanh(s) = 2 logistic(2 s) - 1."""
    if activation == LOGISTIC:
        # Smaller values would make subnormal products, which are slow.
        return logistic(simd.maximum(sums, -40.0))
    # Near 0 the difference would cancel, and tanh(s) is s - s**3 / 3.
    near = simd.fma(sums * sums, sums * (-1 / 3), sums)
    return simd.where(simd.absolute(sums) < 1e-3, near, logistic(sums + sums) * 2.0 - 1.0)


@inline
def _store_activated(activation: int, sums: simd.Vector, out: np.ndarray, i: int, j: int) -> None:
    if activation == RELU:
        simd.store(out, (i, j), simd.maximum(0.0, sums))
    elif activation == IDENTITY:
        simd.store(out, (i, j), sums)
    else:
        simd.store(out, (i, j), _squash(activation, simd.convert(sums, np.float64)))


@inline
def _times_slope(activation: int, errors: simd.Vector, outputs: simd.Vector) -> simd.Vector:
    """Return errors * f'(s), where the activation f is known by its outputs f(s)."""
    if activation == RELU:
        return simd.where(outputs > 0.0, errors, 0.0)
    if activation == LOGISTIC:
        return errors * outputs * (1.0 - outputs)
    return errors * (1.0 - outputs * outputs) if activation == TANH else errors


@generic
def _enter(
    rows: np.ndarray, picks: np.ndarray, start: int, count: int, network: Network, units: Sheets,
    at: int,
) -> int:  # fmt: skip
    """Write the first layer of units that rows have in a buffer, and return its number."""
    out = sheet(units, 0)
    for r in range(count):
        i, coming = picked(picks, start + r), picked(picks, start + simd.minimum(r + 3, count - 1))
        for j in range(0, rows.shape[1], LANES):
            simd.prefetch(rows, (coming, j))
            values = simd.convert(simd.load_within(rows, (i, j), LANES), np.float64)
            simd.store(out, (at + r, j), values)
    return 0


@_enter.register
def _enter_sparse(
    rows: Csr, picks: np.ndarray, start: int, count: int, network: Network, units: Sheets, at: int
) -> int:
    weights, out = sheet(network.weights, 0), sheet(units, 1)
    activation = network.activation if len(network.sizes) > 2 else IDENTITY
    for r in range(count):
        first, stop = entry_range(rows, picked(picks, start + r))
        for j in range(0, weights.shape[1], LANES):
            sums = simd.load(weights, (len(weights) - 1, j), LANES)
            for position in range(first, stop):
                line = simd.load(weights, (rows.indices[simd.natural(position)], j), LANES)
                sums = simd.fma(line, rows.data[simd.natural(position)], sums)
            _store_activated(activation, sums, out, at + r, j)
    return 1


@inline
def forward(
    network: Network, rows: Rows, picks: np.ndarray, start: int, count: int, units: Sheets,
    at: int, tile: np.ndarray,
) -> None:  # fmt: skip
    """Write the units of up to STRIP rows from row `at` on. Outputs are left without their link."""
    last = len(network.sizes) - 1
    for layer in range(_enter(rows, picks, start, count, network, units, at), last):
        inputs, out = sheet(units, layer)[at : at + count], sheet(units, layer + 1)
        weights, lane = sheet(network.weights, layer), 0
        activation = network.activation if layer + 1 < last else IDENTITY
        for r in range(count):
            inputs[r, len(weights) - 1] = 1
        while lane < network.sizes[layer + 1]:
            n_lanes = multiply(inputs, weights, len(weights), lane, tile)
            for r in range(count):
                for j in range(0, n_lanes, LANES):
                    sums = simd.load(tile, (r, j), LANES)
                    _store_activated(activation, sums, out, at + r, lane + j)
            lane += n_lanes


@inline
def backward(
    network: Network, turned: Sheets, units: Sheets, errors: Sheets, at: int, count: int,
    tile: np.ndarray,
) -> None:  # fmt: skip
    """Write the errors of the hidden units from those of the outputs, by the `turned` weights.

    errors[layer] = errors[layer + 1] @ weights[layer].T * f'(sums[layer])
    """
    for layer in range(len(network.sizes) - 2, 0, -1):
        later, weights = sheet(errors, layer + 1)[at : at + count], sheet(turned, layer)
        outputs, out, lane = sheet(units, layer), sheet(errors, layer), 0
        while lane < network.sizes[layer]:
            n_lanes = multiply(later, weights, len(weights), lane, tile)
            for r in range(count):
                for j in range(0, n_lanes, LANES):
                    own, place = simd.load(tile, (r, j), LANES), (at + r, lane + j)
                    own = _times_slope(network.activation, own, simd.load(outputs, place, LANES))
                    simd.store(out, place, own)
            lane += n_lanes
