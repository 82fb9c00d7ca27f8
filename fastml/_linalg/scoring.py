"""Scoring rows against several classes or components, a turned block at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._core import simd
from .._core.blocks import map_blocks, split
from .._core.inputs import largest_magnitude
from .._core.jit import generic, inline, kernel
from .._core.memory import frozen, require_memory
from .._core.rows import Csr, Rows, entry, entry_range, row_width, windows
from .._core.simd import TOTAL_LANES
from .._core.storage import Lines, Stored, store_turned
from .products import linear_scores, row_dot
from .turned import (
    EVERY,
    TILE_LINES,
    block_length,
    capacity,
    multiply,
    new_block,
    new_tile,
    times_four,
    turn,
    whole_spans,
)

Model: TypeAlias = Any
# What to make of scores that are logarithms: themselves, their shares, the logarithms of those,
# the logarithm of their total, or the place of the highest.
SCORES, SHARES, LOG_SHARES, LOG_TOTAL, BEST = range(5)
_FEW_ROWS, _FEW_SCORES = 4, 2
_LANES, _REGISTER = 16, simd.REGISTER_BYTES // 8
_MOST_KEPT = 8
_CACHED_VALUES = 2**14
_TO_HALVINGS = -1 / np.log(2)


class Linear(NamedTuple):
    """`weights @ (row - origin) + offsets`. The default body of `fill_scores`."""

    offsets: np.ndarray
    origin: np.ndarray
    weights: np.ndarray


class RowWise(NamedTuple):
    """The same without turning, for few rows or sparse ones. Sparse rows ignore `origin`."""

    offsets: np.ndarray
    origin: np.ndarray
    weights: np.ndarray


class Abreast(NamedTuple):
    """The same for dense rows that cost more to turn than to score: four rows at a time."""

    offsets: np.ndarray
    origin: np.ndarray
    weights: np.ndarray


class Lengthwise(NamedTuple):
    """The same for few scores of rows that lie turned already."""

    offsets: np.ndarray
    origin: np.ndarray
    weights: np.ndarray


class ByColumn(NamedTuple):
    """The same for sparse rows and many scores, with a row of `weights` for each feature."""

    offsets: np.ndarray
    origin: np.ndarray
    weights: np.ndarray


class _Ready(NamedTuple):
    """For rows that are scores already. Both arrays are zeros."""

    offsets: np.ndarray
    origin: np.ndarray


class Workspace(NamedTuple):
    """A thread's blocks: of the rows, two more like it, and of the scores."""

    block: np.ndarray
    spare: np.ndarray
    other: np.ndarray
    scores: np.ndarray
    totals: np.ndarray
    tile: np.ndarray

    @staticmethod
    def of(model: Model, n_rows: int) -> "Workspace":
        is_unturned = isinstance(model, RowWise | Abreast | Lengthwise | ByColumn | _Ready)
        n_lines = 0 if is_unturned else len(model.origin)
        width = 0 if isinstance(model, ByColumn) else len(model.origin)
        length = block_length(max(width, len(model.offsets)), n_rows)
        if isinstance(model, Abreast):
            # A caller may read the rows again, while they are in the cache.
            length = min(length, whole_spans(_CACHED_VALUES // width + 1))
        block = new_block(n_lines + 1, length)
        is_linear = is_unturned or isinstance(model, Linear)
        spares = [block if is_linear else new_block(n_lines + 1, length) for _ in range(2)]
        scores = new_block(len(model.offsets), length)
        return Workspace(block, spares[0], spares[1], scores, np.zeros(length), new_tile())


class Workspaces:
    """The workspaces of passes over the same blocks. A few are kept from one pass to the next."""

    def __init__(self) -> None:
        self._kept: dict[int, Workspace] = {}

    def of(self, model: Model, part: slice, n_blocks: int) -> Workspace:
        """Return the workspace of one of so many blocks."""
        space = self._kept.get(part.start) or Workspace.of(model, part.stop - part.start)
        if n_blocks <= _MOST_KEPT:
            self._kept[part.start] = space
        return space


@inline
def repays_tiles(n_rows: int, n_scores: int) -> bool:
    """Few scores always take tiles, so that a row gets the same bits alone and in a batch."""
    return n_rows > _FEW_ROWS or n_scores <= _FEW_SCORES


def batch_kind(weights: np.ndarray) -> Any:
    """Return the quickest kind of model for dense rows that repay tiles."""
    n_scores, width = weights.shape
    return Abreast if n_scores <= _FEW_SCORES or width > max(8 * n_scores, 48) else Linear


def _is_turned(rows: Rows) -> bool:
    return isinstance(rows, Stored) and rows.is_by_columns


def linear_model(
    rows: Rows, weights: np.ndarray, offsets: np.ndarray, origin: np.ndarray | None = None
) -> Model:
    """Return the quickest model for these rows. Sparse ones lose the digits of `origin`."""
    if origin is None or isinstance(rows, Csr):
        offsets = offsets if origin is None else offsets - (weights * origin).sum(axis=1)
        origin = np.zeros(0 if isinstance(rows, Csr) else rows.shape[1])
    kind: Any = batch_kind(weights) if repays_tiles(rows.shape[0], len(weights)) else RowWise
    if _is_turned(rows):
        kind = Lengthwise if len(weights) <= 2 * _FEW_SCORES else Linear
    elif isinstance(rows, Csr):
        # Turning a weight takes as long as two products.
        n_saved = (len(weights) - 1) * rows.shape[0] * row_width(rows)
        repays_turning = n_saved > 2 * weights.size
        kind, weights = (ByColumn, weights.T) if repays_turning else (RowWise, weights)
    return kind(*(frozen(np.ascontiguousarray(a, float)) for a in (offsets, origin, weights)))


@generic
def fill_scores(model: Linear, rows: Rows, start: int, count: int, space: Workspace) -> None:
    """Write a line of `space.scores` for each offset. Lanes past `count` hold anything."""
    turn(rows, EVERY, start, count, model.origin, space.block)
    multiply(model.weights, space.block, count, False, space.tile, model.offsets, space.scores)


@fill_scores.register
def _fill_ready(model: _Ready, rows: np.ndarray, start: int, count: int, space: Workspace) -> None:
    turn(rows, EVERY, start, count, model.origin, space.scores)


@fill_scores.register
def _fill_row_wise(model: RowWise, rows: Rows, start: int, count: int, space: Workspace) -> None:
    for k in range(len(model.offsets)):
        weights, offset, line = model.weights[k], model.offsets[k], space.scores[k]
        for r in range(count):
            line[r] = row_dot(rows, simd.natural(start + r), model.origin, weights) + offset


@inline
def _widened(matrix: np.ndarray, i: int, j: int) -> simd.Vector:
    return simd.convert(simd.load_within(matrix, (i, j), _REGISTER), np.float64)


@inline
def _four_rows(matrix: np.ndarray, first: int, last: int, j: int) -> Any:
    a, b = _widened(matrix, first, j), _widened(matrix, simd.minimum(first + 1, last), j)
    c = _widened(matrix, simd.minimum(first + 2, last), j)
    return a, b, c, _widened(matrix, simd.minimum(first + 3, last), j)


@inline
def _four_less(rows: np.ndarray, first: int, last: int, j: int, origin: np.ndarray) -> Any:
    own, zero = _four_rows(rows, first, last, j), simd.load_within(origin, j, _REGISTER)
    return own[0] - zero, own[1] - zero, own[2] - zero, own[3] - zero


@inline
def _store_four(model: Abreast, k: int, r: int, totals: Any, scores: np.ndarray) -> None:
    if k < len(model.offsets):
        simd.store(scores, (k, r), simd.lane_sums(totals) + model.offsets[k])


@fill_scores.register
def _fill_abreast(
    model: Abreast, rows: np.ndarray, start: int, count: int, space: Workspace
) -> None:
    zero, last = simd.broadcast(0.0, _REGISTER), len(model.offsets) - 1
    # One or two scores that are left over do not repay a tile.
    n_tiled = (last + TILE_LINES - 2) // TILE_LINES * TILE_LINES
    for r in range(0, count, 4):
        for k in range(0, n_tiled, TILE_LINES):
            a = b = c = d = (zero, zero, zero, zero)
            for j in range(0, rows.shape[1], _REGISTER):
                weights = _four_rows(model.weights, k, last, j)
                own = _four_less(rows, start + r, start + count - 1, j, model.origin)
                a, b = times_four(own[0], weights, a), times_four(own[1], weights, b)
                c, d = times_four(own[2], weights, c), times_four(own[3], weights, d)
            _store_four(model, k, r, (a[0], b[0], c[0], d[0]), space.scores)
            _store_four(model, k + 1, r, (a[1], b[1], c[1], d[1]), space.scores)
            _store_four(model, k + 2, r, (a[2], b[2], c[2], d[2]), space.scores)
            if TILE_LINES == 4:
                _store_four(model, k + 3, r, (a[3], b[3], c[3], d[3]), space.scores)
        for k in range(n_tiled, last + 1):
            a = (zero, zero, zero, zero)
            for j in range(0, rows.shape[1], _REGISTER):
                own = _four_less(rows, start + r, start + count - 1, j, model.origin)
                a = times_four(_widened(model.weights, k, j), own, a)
            _store_four(model, k, r, a, space.scores)


@fill_scores.register
def _fill_lengthwise(
    model: Lengthwise, rows: Lines, start: int, count: int, space: Workspace
) -> None:
    for r in range(0, count, TOTAL_LANES):
        for k in range(len(model.offsets)):
            totals = simd.broadcast(0.0, TOTAL_LANES)
            for j in range(len(rows.values)):
                own = simd.load_within(rows.values, (j, rows.first + start + r), TOTAL_LANES)
                gaps = simd.convert(own, np.float64) - model.origin[j]
                totals = simd.fma(gaps, model.weights[k, j], totals)
            simd.store(space.scores, (k, r), totals + model.offsets[k])


@fill_scores.register
def _fill_by_column(model: ByColumn, rows: Csr, start: int, count: int, space: Workspace) -> None:
    for r in range(count):
        first, stop = entry_range(rows, simd.natural(start + r))
        for k in range(0, len(model.offsets), 8):
            totals = simd.load_within(model.offsets, k, 8)
            for position in range(first, stop):
                column, value = entry(rows, start + r, position)
                totals = simd.fma(simd.load_within(model.weights, (column, k), 8), value, totals)
            for lane in range(8):
                space.scores[k + lane, r] = simd.lane(totals, lane)


@inline
def normalise(
    scores: np.ndarray, n_lines: int, count: int, keeps_logs: bool, totals: np.ndarray
) -> None:
    """Turn logarithms into shares, or their logarithms, and write the logarithm of each total."""
    for r in range(0, whole_spans(count), _LANES):
        peaks, sums = simd.load(scores, (0, r), _LANES), simd.broadcast(0.0, _LANES)
        for k in range(1, n_lines):
            peaks = simd.maximum(simd.load(scores, (k, r), _LANES), peaks)
        peaks = simd.maximum(peaks, -1e308)
        for k in range(n_lines):
            gaps = simd.load(scores, (k, r), _LANES) - peaks
            # Shares end at 1e-148, so that their products are never subnormal, which is slow.
            shares = simd.where(gaps > -340.0, simd.half_to(gaps * _TO_HALVINGS), 0.0)
            simd.store(scores, (k, r), gaps if keeps_logs else shares)
            sums = sums + shares
        sums = simd.maximum(sums, 1.0)
        logs, inverses = simd.log(sums), simd.filled_like(sums, 1.0) / sums
        for k in range(n_lines):
            values = simd.load(scores, (k, r), _LANES)
            simd.store(scores, (k, r), values - logs if keeps_logs else values * inverses)
        simd.store(totals, r, peaks + logs)


@inline
def _mark_best(scores: np.ndarray, n_lines: int, count: int) -> None:
    for r in range(0, whole_spans(count), TOTAL_LANES):
        peaks, places = simd.load(scores, (0, r), TOTAL_LANES), simd.broadcast(0.0, TOTAL_LANES)
        for k in range(1, n_lines):
            values = simd.load(scores, (k, r), TOTAL_LANES)
            places, peaks = (
                simd.where(values > peaks, float(k), places),
                simd.maximum(values, peaks),
            )
        simd.store(scores, (0, r), places)


@inline
def _total_size(scores: np.ndarray, n_lines: int, count: int) -> float:
    sizes = simd.broadcast(0.0, _LANES)
    for k in range(n_lines):
        for r in range(0, count, _LANES):
            sizes = sizes + simd.absolute(simd.load_within(scores[k, :count], r, _LANES))
    return simd.lane_sum(sizes)


@kernel
def _score(model: Model, rows: Rows, wanted: int, space: Workspace, out: np.ndarray) -> float:
    """Write what is `wanted`, and return the sum of the magnitudes of the scores."""
    size = 0.0
    for start in range(0, len(out), capacity(space.scores)):
        count = simd.minimum(len(out) - start, capacity(space.scores))
        fill_scores(model, rows, start, count, space)
        size += _total_size(space.scores, len(model.offsets), count)
        if wanted == BEST:
            _mark_best(space.scores, len(model.offsets), count)
        elif wanted != SCORES:
            normalise(space.scores, len(model.offsets), count, wanted != SHARES, space.totals)
        if out.shape[1] > 1:
            store_turned(space.scores, 0, out[start : start + count])
        else:
            line = space.totals if wanted == LOG_TOTAL else space.scores[0]
            for r in range(count):
                out[simd.natural(start + r), 0] = line[r]
    return size


def scoring_cost(model: Model, rows: Rows) -> float:
    """Return rough nanoseconds for one row."""
    depth = getattr(model, "depth", 1)
    return 2 + row_width(rows) * 0.4 + len(model.offsets) * (1 + 0.03 * depth * row_width(rows))


def _one_sparse_score(model: RowWise, rows: Csr, n_jobs: Any, dtype: Any, check: Any) -> np.ndarray:
    """Do without a workspace, which would take as long to set up as 50,000 products."""
    scores = linear_scores(rows, model.weights, model.offsets, n_jobs)
    if check:
        check(largest_magnitude(frozen(scores.reshape(-1))))
    if dtype == np.float64:
        return scores
    with np.errstate(over="ignore"):
        return scores.astype(dtype)


def score(
    model: Model, rows: Rows, wanted: int, n_jobs: int | None, dtype: Any = np.float64,
    check: Callable[[float], None] | None = None,
) -> np.ndarray:  # fmt: skip
    """Return what is `wanted` for each row: a vector for LOG_TOTAL and BEST, or else a matrix.

    `check` is shown the size of the scores, which a bad value in unscanned rows would spoil.
    """
    n_rows, width = rows.shape[0], 1 if wanted >= LOG_TOTAL else len(model.offsets)
    if wanted == SCORES and width == 1 and isinstance(model, RowWise) and isinstance(rows, Csr):
        return _one_sparse_score(model, rows, n_jobs, dtype, check)
    require_memory(8 * n_rows * width, "The result", "Pass fewer rows at a time.")
    out, cost = np.empty((n_rows, width), dtype), scoring_cost(model, rows)

    def work(part: slice) -> float:
        space = Workspace.of(model, part.stop - part.start)
        steps = windows(rows, part, cost)
        if isinstance(model, Linear | Lengthwise) and _is_turned(rows):
            steps = rows.lines(part, cost)
        return sum(_score(model, own, wanted, space, out[step]) for step, own in steps)

    sizes = map_blocks(work, split(n_rows, cost), n_jobs)
    if check:
        check(sum(sizes))
    if wanted == BEST:
        return out[:, 0].astype(np.intp)
    return out[:, 0] if wanted == LOG_TOTAL else out


def softmax(scores: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Return the shares of each row of logarithms."""
    zeros, rows = frozen(np.zeros(scores.shape[1])), frozen(np.ascontiguousarray(scores, float))
    return score(_Ready(zeros, zeros), rows, SHARES, n_jobs)
