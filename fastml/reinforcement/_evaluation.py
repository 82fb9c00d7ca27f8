"""The values of one policy, by whichever method suits how fast its chain mixes.

Plain sweeps serve while they converge quickly. Then comes elimination if that is cheap, or else
sweeps on `Bands`, or else BiCGSTAB, and when all these drag on, elimination at any cost. The
caller holds BLAS to one thread.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import solve_banded
from scipy.sparse.linalg import LinearOperator, bicgstab, splu

from .._core.blocks import in_steps
from .._core.jit import kernel
from .._core.memory import frozen
from .._core.rows import Csr, as_dense, as_sparse, entry, entry_range, stored_values, take, to_scipy
from .._core.threads import checkpoint
from ._bands import Bands
from ._bellman import Range, follow
from ._process import Process

# Sweeps that leave more than this share of the error each are too slow.
_SLOW = 0.85
LEAST_EFFORT, MOST_EFFORT = 48, 2**14
_RUN = 128
_MOST_SWEEPS = 60_000
# Elimination may cost the products of this many sweeps, since it runs ten times as fast.
_SWEEPS_OF_ELIMINATION = 1000
_MOST_KRYLOV_STEPS, _MOST_FAILURES = 50, 2


def chain_of(process: Process, policy: np.ndarray) -> Process:
    """Return the process whose only action is the policy's."""
    picks = np.arange(0, process.rewards.size, process.rewards.shape[1]) + policy
    rewards, ends = (own.take(picks)[:, None] for own in (process.rewards, process.ends))
    return process._replace(
        transitions=take(process.transitions, picks, process.n_jobs),
        rewards=frozen(rewards),
        ends=ends,
    )


@kernel
def _reach(rows: Csr) -> tuple[int, int]:
    below = above = 0
    for s in range(rows.shape[0]):
        start, stop = entry_range(rows, s)
        for position in range(start, stop):
            column, chance = entry(rows, s, position)
            gap = (np.intp(column) - s) * (chance > 0)
            below, above = max(below, -gap), max(above, gap)
    return below, above


@kernel
def _fill_band(rows: Csr, discount: float, above: int, out: np.ndarray) -> None:
    for s in range(rows.shape[0]):
        start, stop = entry_range(rows, s)
        out[above, s] += 1
        for position in range(start, stop):
            column, chance = entry(rows, s, position)
            if chance > 0:
                out[above + s - np.intp(column), column] -= discount * chance


def _by_elimination(chain: Process) -> np.ndarray | None:
    """Return the exact values, unless that is dear."""
    rows, size, rewards = chain.transitions, len(chain.rewards), chain.rewards[:, 0]
    budget = _SWEEPS_OF_ELIMINATION * (len(stored_values(rows)) + 4 * size + 1000)
    if isinstance(rows, Csr):
        below, above = _reach(rows)
        if 3 * size * (below + 2) * (below + above + 2) < min(budget, size**3):
            band = np.zeros((below + above + 1, size))
            _fill_band(rows, chain.discount, above, band)
            return solve_banded((below, above), band, rewards, True, check_finite=False)
    if size**3 > 3 * budget:
        return None
    matrix = as_dense(rows) * -chain.discount
    matrix.flat[:: size + 1] += 1
    return np.linalg.solve(matrix, rewards)


def _by_sparse_elimination(chain: Process) -> np.ndarray:
    matrix = to_scipy(as_sparse(chain.transitions)) * -chain.discount
    return splu((matrix + sparse.eye_array(len(chain.rewards))).tocsc()).solve(
        chain.rewards[:, 0].copy()
    )


def _by_krylov(chain: Process, values: np.ndarray, goal: float, can_end: bool) -> np.ndarray | None:
    """Return values that are within `goal` or much better, unless a few steps find none."""
    idle, size = chain._replace(rewards=frozen(np.zeros(chain.rewards.shape))), len(values)

    def unexplained(vector: np.ndarray) -> np.ndarray:
        checkpoint()
        follow(idle, vector, 0.0, out := np.empty(size))
        return np.subtract(vector, out, out)

    def residuals(values: np.ndarray) -> tuple[np.ndarray, Range]:
        changes = Range.of(follow(chain, values, 0.0, out := np.empty(size)), can_end)
        return out - values, changes

    gaps, before = residuals(values)
    if before.span <= goal:
        return values
    # In units of the error, since BiCGSTAB's thresholds have none.
    gaps = (gaps - (0 if can_end else before.middle)) / before.span
    operator, share = LinearOperator((size, size), unexplained, dtype=float), goal / before.span / 4
    with np.errstate(all="ignore"):
        found = bicgstab(operator, gaps, rtol=max(share, 1e-10), maxiter=_MOST_KRYLOV_STEPS)[0]
    values = values + before.span * found
    is_sound = np.abs(values).max() < 1e200
    return values if is_sound and residuals(values)[1].span < max(goal, before.span / 10) else None


class Evaluator:
    """Remembers what has worked. Unless a process `can_end`, values are off by a constant."""

    def __init__(self, can_end: bool, only_sweeps: bool = False) -> None:
        self._can_end, self._only_sweeps, self._is_slow = can_end, only_sweeps, False
        self._bands: Bands | None = None
        self._n_sweeps, self._n_failures, self._fits_bands, self.eliminates = 0, 0, True, False

    def _sweep(self, chain: Process, values: np.ndarray, goal: float, effort: int) -> np.ndarray:
        values, out, spans, shift = values.copy(), np.empty(len(values)), [np.inf], 0.0
        while len(spans) <= effort and spans[-1] > goal:
            checkpoint()
            changes = Range.of(follow(chain, values, shift, out), self._can_end)
            values, out = out, values
            shift = 0.0 if self._can_end else changes.middle
            spans.append(changes.span)
            if not self._is_slow and len(spans) > 7 and spans[-1] > max(spans[-6] * _SLOW**5, goal):
                self._is_slow = True
                break
        self._n_sweeps += len(spans)
        return values

    def _sweep_bands(
        self, chain: Process, values: np.ndarray, goal: float, effort: int
    ) -> np.ndarray | None:
        if not (self._fits_bands and isinstance(chain.transitions, Csr)):
            return None
        self._bands = self._bands or Bands(chain)
        if not self._bands.load(chain):
            self._fits_bands = False
            return None
        for run in in_steps(slice(0, effort), 1, _RUN):
            values, changes = self._bands.sweep(values, run.stop - run.start)
            self._n_sweeps += run.stop - run.start
            if Range.of([(changes.min(), changes.max())], self._can_end).span <= goal:
                break
        return values

    def refine(
        self,
        chain: Process,
        values: np.ndarray,
        goal: float,
        effort: int = MOST_EFFORT,
        is_rising: bool = False,
    ) -> np.ndarray:
        """Return values whose backup changes by a span of `goal`, if `effort` sweeps find them.

        If `is_rising`, values that were below the policy's stay so.
        """
        if not self._is_slow:
            values = self._sweep(chain, values, goal, max(effort, _RUN))
        if not self._is_slow:
            return values
        found = None if self._only_sweeps or self._bands else _by_elimination(chain)
        if found is None and not self._only_sweeps and self._n_sweeps > _MOST_SWEEPS:
            found = _by_sparse_elimination(chain)
        self.eliminates = found is not None
        if found is None:
            found = self._sweep_bands(chain, values, goal, effort)
        if (
            found is None
            and not (self._only_sweeps or is_rising)
            and self._n_failures < _MOST_FAILURES
        ):
            found = _by_krylov(chain, values, goal, self._can_end)
            self._n_failures += found is None
        return self._sweep(chain, values, goal, effort // 2) if found is None else found


def next_effort(effort: int, n_changed: int, n_states: int) -> int:
    """Return the sweeps that a policy deserves: the more, the less it differs from the last."""
    return (
        min(2 * effort, MOST_EFFORT)
        if n_changed <= n_states / 500
        else max(effort // 2, LEAST_EFFORT)
    )
