"""A checked decision process: its own copy of the transitions, with rows that sum to 1 or less.

Row `s * n_actions + a` is for action a in state s. What a row lacks of 1 is the chance of ending.
"""

from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.arrays import as_numbers
from .._core.blocks import map_rows
from .._core.jit import generic, kernel
from .._core.memory import frozen, require_memory
from .._core.rows import (
    Csr,
    Rows,
    as_sparse,
    entry,
    entry_range,
    row_width,
    row_window,
    stored_values,
)
from .._core.sparse import is_sparse, read_sparse
from .._core.storage import Stored, is_ready
from .._linalg.products import product_cost

# How far a row's sum may be from 1: float32 passes, and 0.333 three times does not.
_TOLERANCE = 1e-5
_LARGEST_REWARD = 1e100
# Dense transitions with a lower share of entries are stored as sparse ones.
_DENSITY = 0.15
_LANES = 16


class Process(NamedTuple):
    """Terminal states have empty rows and no rewards. `ends` marks the rows that can end."""

    transitions: Rows
    rewards: np.ndarray
    ends: np.ndarray
    discount: float
    n_jobs: int | None

    @property
    def can_end(self) -> bool:
        return bool(self.ends.any())


class OwnRows(NamedTuple):
    """As P, rows that are already those of a `Process`, and need no copy or check."""

    rows: Rows


@generic
def _row_total(rows: np.ndarray, i: int) -> float:
    """Return a row's sum, or NaN if it has a negative entry."""
    total = least = simd.broadcast(0.0, _LANES)
    for j in range(0, rows.shape[1], _LANES):
        values = simd.convert(simd.load_within(rows, (i, j), _LANES), np.float64)
        total, least = total + values, simd.minimum(values, least)
    return simd.lane_sum(total) if simd.lane_min(least) >= 0 else np.nan


@_row_total.register
def _sparse_row_total(rows: Csr, i: int) -> float:
    total, (start, stop) = 0.0, entry_range(rows, i)
    for position in range(start, stop):
        value = entry(rows, i, position)[1]
        total += simd.where(value >= 0, value, np.nan)
    return total


@kernel
def _normalise(rows: Rows, first: int, masses: np.ndarray, out: np.ndarray) -> int:
    """Write the values of rows scaled to `masses`. Return the first row that is far off, or -1.

    A mass of -1 is a row that is not used. Dense rows are written from value `first` on.
    """
    for i in range(len(masses)):
        (start, stop), total = entry_range(rows, i), _row_total(rows, i)
        if masses[i] >= 0 and not abs(total - masses[i]) <= _TOLERANCE:
            return i
        is_kept = masses[i] > 0 and total > 0
        scale, offset = masses[i] / total, 0 if first < 0 else first + i * rows.shape[1]
        for position in range(start, stop):
            value = entry(rows, i, position)[1] * scale
            out[simd.natural(offset + position)] = value if is_kept else 0.0
    return -1


def _row_error(row: Rows, mass: float, state: int, action: int) -> ValueError:
    values, where = stored_values(row), f"P for state {state} and action {action}"
    if not (np.isfinite(values) & (values >= 0)).all():
        return ValueError(f"{where} has a negative, NaN or infinite probability.")
    return ValueError(f"{where} sums to {values.sum(dtype=float):.8g}, not to {mass:.8g}.")


def given_rows(P: Any, shape: tuple[int, ...], n_jobs: int | None, name: str = "P") -> Rows:
    """Return a row for each state and action, with its values unchecked."""
    n_states, n_actions = shape
    P = P if is_sparse(P) else as_numbers(P, name)
    dense, flat = (n_states, n_actions, n_states), (n_states * n_actions, n_states)
    if P.shape not in (dense, flat) or P.dtype.kind not in "fiub":
        advice = " For (actions, states, states), use MDP.from_toolbox." * (name == "P")
        raise ValueError(
            f"For R of shape {shape}, {name} must be real numbers of shape {dense}, or sparse of "
            f"shape {flat}. Got {P.shape}.{advice}"
        )
    if is_sparse(P):
        return read_sparse(P.reshape(flat), np.float64, name, n_jobs, tidies=False)
    rows = P.reshape(flat)
    return frozen(rows) if is_ready(rows) else Stored(rows)


def _normalised(rows: Rows, masses: np.ndarray, n_actions: int, n_jobs: int | None) -> Rows:
    is_dense, width = not isinstance(rows, Csr), rows.shape[1]
    size = rows.size if is_dense else len(rows.data)
    require_memory(12 * size, "A copy of P", "Pass it as a sparse matrix.")
    values = np.empty(size)

    def work(part: slice) -> int:
        first = part.start * width if is_dense else -1
        found = _normalise(row_window(rows, part), first, masses[part], values)
        return len(masses) if found < 0 else part.start + found

    if (bad := min(map_rows(work, len(masses), 4 * product_cost(rows), n_jobs))) < len(masses):
        raise _row_error(
            row_window(rows, slice(bad, bad + 1)), masses[bad], *divmod(bad, n_actions)
        )
    if not is_dense:
        return Csr(
            frozen(values), frozen(rows.indices.copy()), frozen(rows.indptr.copy()), rows.shape
        )
    return frozen(values.reshape(rows.shape))


def _compact(own: Rows) -> Rows:
    if isinstance(own, Csr):
        return own
    sample = own[:: len(own) // 61 + 1]
    return as_sparse(own) if np.count_nonzero(sample) < _DENSITY * sample.size else own


def read_rewards(R: Any) -> np.ndarray:
    """Return a checked copy of the rewards."""
    rewards = np.array(as_numbers(R.toarray() if is_sparse(R) else R, "R"), float, order="C")
    if rewards.ndim != 2 or not rewards.size:
        raise ValueError(f"R must have the shape (states, actions), not {rewards.shape}.")
    if not -_LARGEST_REWARD <= rewards.min() <= rewards.max() <= _LARGEST_REWARD:
        is_bad = ~(np.abs(rewards) <= _LARGEST_REWARD) & (rewards != -np.inf)
        for state, action in np.argwhere(is_bad)[:1]:
            raise ValueError(
                f"R is {rewards[state, action]} for state {state} and action {action}. It must "
                f"be below {_LARGEST_REWARD:g} in size, or -inf for an action that a state lacks."
            )
    return rewards


def read_process(
    P: Any, rewards: np.ndarray, terminal: np.ndarray, ending: Any, discount: float,
    n_jobs: int | None,
) -> Process:  # fmt: skip
    """Return the process, or raise. `rewards` become its own."""
    masses = np.ones(rewards.shape)
    if ending is not None:
        chances = as_numbers(ending, "ending")
        if chances.shape != rewards.shape or not 0 <= chances.min() <= chances.max() <= 1 + 1e-12:
            raise ValueError(f"ending must be probabilities of shape {rewards.shape}.")
        masses = np.maximum(masses - chances, 0)
    ends, is_lacking = masses < 1, rewards == -np.inf
    if is_lacking.any():
        for state in np.setdiff1d(is_lacking.all(axis=1).nonzero()[0], terminal)[:1]:
            raise ValueError(f"State {state} has no action: all its rewards are -inf.")
        masses[is_lacking], ends[is_lacking] = -1, False
    masses[terminal], rewards[terminal], ends[terminal] = -1, 0, True
    if isinstance(P, OwnRows):
        rows = P.rows
    else:
        given = given_rows(P, rewards.shape, n_jobs)
        rows = _normalised(given, masses.ravel(), rewards.shape[1], n_jobs)
    return Process(_compact(rows), frozen(rewards), ends, discount, n_jobs)


def rounding_share(rows: Rows) -> float:
    """Return a bound on the rounding of one backup, as a share of its largest term."""
    if not isinstance(rows, Csr):
        return 2.3e-16 * (row_width(rows) / _LANES + 8)
    return 2.3e-16 * (int((rows.indptr[1:] - rows.indptr[:-1]).max()) + 3)
