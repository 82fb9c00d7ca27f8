"""From rates of jumping to the chances of one tick of a clock, in two passes over them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core import simd
from .._core.blocks import map_rows
from .._core.jit import generic, kernel
from .._core.memory import frozen, require_memory
from .._core.rows import Csr, Rows, entry, entry_range, make_csr, row_window
from .._linalg.products import product_cost
from ._process import OwnRows, given_rows

LARGEST_RATE = 1e100
_LANES = 8
_LANE_NUMBERS = np.arange(_LANES)


@generic
def _row_leaving(rows: np.ndarray, i: int, state: int) -> tuple[float, int]:
    """Return the sum of the rates to other states, or NaN if any is negative, and their number."""
    total = least = simd.broadcast(0.0, _LANES)
    for j in range(0, rows.shape[1], _LANES):
        values = simd.convert(simd.load_within(rows, (i, j), _LANES), np.float64)
        values = simd.where(simd.load(_LANE_NUMBERS, 0, _LANES) != state - j, values, 0.0)
        total, least = total + values, simd.minimum(values, least)
    return simd.lane_sum(total) if simd.lane_min(least) >= 0 else np.nan, rows.shape[1] - 1


@_row_leaving.register
def _sparse_row_leaving(rows: Csr, i: int, state: int) -> tuple[float, int]:
    total, count, (start, stop) = 0.0, 0, entry_range(rows, i)
    for position in range(start, stop):
        column, value = entry(rows, i, position)
        if np.intp(column) != state:
            total, count = total + simd.where(value >= 0, value, np.nan), count + 1
    return total, count


@kernel
def _survey(rows: Rows, states: np.ndarray, leaving: np.ndarray, sizes: np.ndarray) -> None:
    for i in range(len(states)):
        total, count = _row_leaving(rows, i, states[i]) if states[i] >= 0 else (0.0, -1)
        leaving[i], sizes[i] = total, count + 1


@generic
def _write_row(
    rows: np.ndarray, i: int, state: int, clock: float, stay: float, at: int, data: np.ndarray,
    indices: np.ndarray,
) -> None:  # fmt: skip
    scale = 1 / clock
    for j in range(rows.shape[1]):
        data[simd.natural(at + j)] = rows[i, j] * scale
    data[at + state] = stay


@_write_row.register
def _write_sparse_row(
    rows: Csr, i: int, state: int, clock: float, stay: float, at: int, data: np.ndarray,
    indices: np.ndarray,
) -> None:  # fmt: skip
    scale, (start, stop) = 1 / clock, entry_range(rows, i)
    data[at], indices[at] = stay, state
    for position in range(start, stop):
        column, value = entry(rows, i, position)
        if np.intp(column) != state:
            at += 1
            data[simd.natural(at)], indices[simd.natural(at)] = value * scale, column


@kernel
def _write(
    rows: Rows, states: np.ndarray, leaving: np.ndarray, clock: float, starts: np.ndarray,
    data: np.ndarray, indices: np.ndarray,
) -> None:  # fmt: skip
    for i in range(len(states)):
        if states[i] >= 0:
            _write_row(rows, i, states[i], clock, 1 - leaving[i] / clock, starts[i], data, indices)


class Jumps:
    """Checked rates. `leaving` has their sums, without a state's own, where a row `is_used`."""

    def __init__(self, rates: Any, is_used: np.ndarray, n_jobs: int | None) -> None:
        self._rows, self._n_jobs = given_rows(rates, is_used.shape, n_jobs, "rates"), n_jobs
        self._states = np.where(is_used, np.arange(len(is_used))[:, None], -1).ravel()
        self.leaving, self._sizes = np.empty(is_used.size), np.zeros(is_used.size + 1, np.int64)
        self._each_block(_survey, lambda part: (self._sizes[1:][part],))
        if not self.leaving.max() < LARGEST_RATE:
            state, action = divmod(np.argmin(self.leaving < LARGEST_RATE), is_used.shape[1])
            raise ValueError(
                f"rates has a negative, NaN or huge rate for state {state} and action {action}. "
                f"Those to other states must be from 0 to {LARGEST_RATE:g}."
            )

    def _each_block(self, work: Callable[..., None], others: Callable[[slice], Any]) -> None:
        def run(part: slice) -> None:
            work(
                row_window(self._rows, part), self._states[part], self.leaving[part], *others(part)
            )

        map_rows(run, len(self._states), 4 * product_cost(self._rows), self._n_jobs)

    def ticks(self, clock: float) -> OwnRows:
        """Return the chances of the next state, at a tick of a clock that no state outruns."""
        shape, is_sparse = self._rows.shape, isinstance(self._rows, Csr)
        starts = self._sizes.cumsum() if is_sparse else np.arange(shape[0] + 1) * shape[1]
        require_memory(12 * starts[-1], "A copy of rates", "Pass it as a sparse matrix.")
        data = np.zeros(starts[-1])
        indices = np.zeros(len(data), self._rows.indices.dtype) if is_sparse else np.zeros(0, int)
        self._each_block(_write, lambda part: (clock, starts[part], data, indices))
        return OwnRows(
            make_csr(data, indices, starts, shape) if is_sparse else frozen(data.reshape(shape))
        )
