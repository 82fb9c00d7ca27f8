"""Backpropagation, with whole runs of batches in one compiled call.

A batch is taken in sweeps of a few hundred rows. A sweep has rounds of tasks: turn the weights;
take strips of rows forward and back; sum the gradient of sparse inputs; and, for strips of
weights, find the gradient and take the step while it is in the cache. No sum is shared between
tasks, so the bits do not depend on who does which.
"""

from typing import NamedTuple

import numpy as np

from .._core import simd
from .._core.jit import generic, inline, kernel
from .._core.relay import claim, finish_round, nth_task
from .._core.rows import Csr, Rows, entry_range
from .._core.storage import store_turned
from ._layers import backward, forward
from ._network import LANES, Network, Sheets, sheet
from ._optimisers import GATHER, Rule, descend, rate_at
from ._outputs import find_errors, read_outputs
from ._products import STRIP, multiply

SWEEP = 20 * STRIP
_TURN, _PROPAGATE, _SCATTER, _UPDATE = range(4)


class Lessons(NamedTuple):
    """The rows to learn, in `order`. `totals` are the weights of the batches.

    `order` begins at place `offset` of the `n_rows` that a pass has.
    """

    rows: Rows
    goals: np.ndarray
    weights: np.ndarray
    order: np.ndarray
    totals: np.ndarray
    batch_size: int
    offset: int
    n_rows: int


class Bench(NamedTuple):
    """What training works on. `strips` has the layer and the first row of each strip of weights.

    `losses` has a line for each task: the sums of its rows' losses, and of its squared weights.
    """

    turned: Sheets
    units: Sheets
    errors: Sheets
    gradient: np.ndarray
    means: np.ndarray
    squares: np.ndarray
    strips: np.ndarray
    losses: np.ndarray
    tiles: np.ndarray
    blocks: np.ndarray


class _Sweep(NamedTuple):
    """Some rows of `order`: maybe the whole of their batch, or its last. `total` is its weight."""

    start: int
    size: int
    is_whole: bool
    is_last: bool
    total: float
    # What a sum over its batch counts for in the epoch's loss.
    share: float
    rate: float


@inline
def _plan(lessons: Lessons, rule: Rule, number: int) -> _Sweep:
    per_batch = (lessons.batch_size + SWEEP - 1) // SWEEP
    batch = number // per_batch
    first, total = batch * lessons.batch_size, lessons.totals[batch]
    start = first + number % per_batch * SWEEP
    size = simd.minimum(lessons.n_rows - first, lessons.batch_size)
    left = first + size - start
    return _Sweep(
        start - lessons.offset, simd.minimum(left, SWEEP), size <= SWEEP, left <= SWEEP, total,
        size / total, rate_at(rule, batch),
    )  # fmt: skip


@inline
def _turn(network: Network, layer: int, turned: Sheets) -> None:
    out = sheet(turned, layer)
    store_turned(sheet(network.weights, layer), 0, out)
    for i in range(len(out)):
        for j in range(network.sizes[layer], out.shape[1]):
            out[i, j] = 0


@inline
def _propagate(
    network: Network, lessons: Lessons, bench: Bench, sweep: _Sweep, task: int, seat: int
) -> None:
    at, tile, blocks = task * STRIP, bench.tiles[seat], bench.blocks[seat]
    start, count = sweep.start + at, simd.minimum(sweep.size - at, STRIP)
    forward(network, lessons.rows, lessons.order, start, count, bench.units, at, tile)
    read_outputs(network, bench.units, at, count, blocks)
    out, picks = sheet(bench.errors, len(network.sizes) - 1)[at:], lessons.order[start:]
    loss = find_errors(network, lessons.goals, lessons.weights, picks, count, blocks, out)
    bench.losses[task, 0] += loss * sweep.share
    backward(network, bench.turned, bench.units, bench.errors, at, count, tile)


@generic
def _scatter(rows: np.ndarray, picks: np.ndarray, errors: np.ndarray, out: np.ndarray) -> None:
    """Add to the first layer's gradient, if the inputs are in no buffer."""


@_scatter.register
def _scatter_sparse(rows: Csr, picks: np.ndarray, errors: np.ndarray, out: np.ndarray) -> None:
    for r in range(len(picks)):
        first, stop = entry_range(rows, simd.natural(picks[r]))
        for j in range(0, out.shape[1], LANES):
            own, bias = simd.load(errors, (r, j), LANES), (len(out) - 1, j)
            simd.store(out, bias, simd.load(out, bias, LANES) + own)
            for position in range(first, stop):
                place = rows.indices[simd.natural(position)], j
                value = rows.data[simd.natural(position)]
                simd.store(out, place, simd.fma(own, value, simd.load(out, place, LANES)))


@inline
def _update(
    network: Network, rule: Rule, bench: Bench, sweep: _Sweep, task: int, seat: int
) -> None:
    """Find slopes = inputs.T @ errors + alpha * weights for a strip, and step if the batch ends.

    Biases have no penalty. Slopes pass through `bench.gradient` only if they are summed over
    several sweeps, come from `_scatter`, or are what the caller wants.
    """
    layer, first, tile = bench.strips[task, 0], bench.strips[task, 1], bench.tiles[seat]
    shape, weights = network.weights.shapes[layer], network.weights.values
    start, height, width = shape[0], shape[1], shape[2]
    count, lane = simd.minimum(height - first, STRIP), 0
    inputs, errors = sheet(bench.units, layer), sheet(bench.errors, layer + 1)
    depth = sweep.size if len(inputs) else 0
    is_gathered = not (sweep.is_whole and depth) or rule.method == GATHER
    is_step = sweep.is_last and rule.method != GATHER
    norm = zero = simd.filled_like(simd.load(weights, 0, LANES), 0)
    while lane < network.sizes[layer + 1]:
        n_lanes = (
            multiply(inputs.T[first : first + count], errors, depth, lane, tile) if depth else width
        )
        for r in range(count):
            alpha = rule.alpha if sweep.is_last and first + r + 1 < height else 0.0
            for j in range(0, n_lanes, LANES):
                at = start + (first + r) * width + lane + j
                own, slopes = simd.load(weights, at, LANES), zero
                if depth:
                    slopes = simd.load(tile, (r, j), LANES)
                penalties = own * alpha
                norm, slopes = simd.fma(penalties, own, norm), slopes + penalties
                if is_gathered:
                    slopes = slopes + simd.load(bench.gradient, at, LANES)
                    simd.store(bench.gradient, at, zero if is_step else slopes)
                if is_step:
                    slopes = slopes * (1 / sweep.total)
                    descend(rule, sweep.rate, slopes, at, weights, bench.means, bench.squares)
        lane += n_lanes
    bench.losses[task, 1] += simd.lane_sum(norm) * sweep.share / 2


@kernel
def run_sweeps(
    network: Network, lessons: Lessons, rule: Rule, bench: Bench, first: int, stop: int,
    relay: np.ndarray, seat: int,
) -> None:  # fmt: skip
    """Take part in some of an epoch's sweeps."""
    goal, n_seats = 0, len(bench.tiles)
    for number in range(first, stop):
        sweep = _plan(lessons, rule, number)
        n_strips, is_sparse = (sweep.size + STRIP - 1) // STRIP, bench.units.shapes[0, 1] == 0
        counts = len(network.sizes) - 2, n_strips, int(is_sparse), len(bench.strips)
        for stage in range(_UPDATE + 1 if sweep.size > 0 else 0):
            n_tasks, n_done = counts[stage], 0
            goal += n_tasks
            for step in range(n_tasks):
                task = nth_task(seat, n_seats, n_tasks, step)
                if n_seats > 1 and not claim(relay, task, goal):
                    continue
                if stage == _TURN:
                    _turn(network, task + 1, bench.turned)
                elif stage == _PROPAGATE:
                    _propagate(network, lessons, bench, sweep, task, seat)
                elif stage == _SCATTER:
                    picks = lessons.order[sweep.start : sweep.start + sweep.size]
                    out = sheet(Sheets(bench.gradient, network.weights.shapes), 0)
                    _scatter(lessons.rows, picks, sheet(bench.errors, 1), out)
                else:
                    _update(network, rule, bench, sweep, task, seat)
                n_done += 1
            if n_seats > 1:
                finish_round(relay, n_done, goal)
