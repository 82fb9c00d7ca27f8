"""Minimising a quadratic model plus an elastic-net penalty: the core of every L1 solver.

A model is known by its `forces`, which are minus its gradient, and by its curvature: a matrix,
or columns of data and each row's bend. Gains are falls of the model, in its own units.
"""

from typing import NamedTuple

import numpy as np

from .._core import simd
from .._core.jit import inline, kernel
from .._core.memory import frozen
from .._core.rows import (
    Csr,
    Rows,
    as_dense,
    entry,
    entry_range,
    from_scipy,
    take,
    take_columns,
    to_scipy,
)
from .._core.threads import checkpoint
from .products import NoOrigin, add_row
from .spread import outsized
from .triangles import detach, scaled_cholesky, substitute

_MOST_ROUNDS = 50
_SWEEPS = 4
# Each step of a slide goes through the whole factor. They may take so many values in all.
_MOST_SLIDING = 10**8
# Moves that keep a weight's sign go beyond the best, which saves sweeps.
_OVERSHOOT = 1.3
# Columns that store a smaller share of the rows are never made dense.
_THIN = 0.05


class Penalty(NamedTuple):
    """l1 |w| + l2 w**2 / 2 for each weight, which may be held at 0 or above."""

    l1: np.ndarray
    l2: np.ndarray
    is_positive: bool

    @staticmethod
    def even(size: int, l1: float, l2: float, is_positive: bool = False) -> "Penalty":
        return Penalty(np.full(size, float(l1)), np.full(size, float(l2)), bool(is_positive))

    def of(self, picks: np.ndarray) -> "Penalty":
        return Penalty(self.l1[picks], self.l2[picks], self.is_positive)

    def value(self, weights: np.ndarray) -> float:
        return float((self.l1 * np.abs(weights) + self.l2 * weights**2 / 2).sum())

    def excess(self, weights: np.ndarray, forces: np.ndarray) -> np.ndarray:
        """Return by how much each force is more than the penalty can balance."""
        net = forces - self.l2 * weights
        at_zero = np.maximum((net if self.is_positive else np.abs(net)) - self.l1, 0)
        return np.where(weights != 0, np.abs(net - self.l1 * np.sign(weights)), at_zero)


@inline
def _best_move(penalty: Penalty, j: int, weight: float, force: float, bend: float) -> float:
    free = weight * bend + force
    free -= simd.minimum(simd.maximum(free, -penalty.l1[j]), penalty.l1[j])
    if (penalty.is_positive and free < 0) or not bend + penalty.l2[j] > 0:
        return -weight
    return free / (bend + penalty.l2[j]) - weight


@kernel
def sweep_matrix(
    matrix: np.ndarray, penalty: Penalty, n_sweeps: int, enough: float, forces: np.ndarray,
    weights: np.ndarray,
) -> float:  # fmt: skip
    """Sweep over the weights until a sweep gains at most `enough`, and return its gain."""
    gain = 0.0
    for _ in range(n_sweeps):
        gain = 0.0
        for j in range(len(weights)):
            move = _best_move(penalty, j, weights[j], forces[j], matrix[j, j])
            if move != 0:
                weights[j] += move
                gain += move * move * (matrix[j, j] + penalty.l2[j]) / 2
                add_row(matrix, j, NoOrigin(), -move, forces)
        if gain <= enough:
            break
    return gain


@kernel
def duality_gap(penalty: Penalty, weights: np.ndarray, forces: np.ndarray, squares: float) -> float:
    """Return the gap of least squares under an even penalty, given its residuals' `squares`."""
    l1, l2 = penalty.l1[0], penalty.l2[0]
    peak = size = norm = work = beyond = 0.0
    for j in range(len(weights)):
        net = forces[j] - l2 * weights[j]
        peak = simd.maximum(net if penalty.is_positive else abs(net), peak)
        beyond += (
            simd.maximum((forces[j] if penalty.is_positive else abs(forces[j])) - l1, 0.0) ** 2
        )
        size, norm, work = size + abs(weights[j]), norm + weights[j] ** 2, work + net * weights[j]
    share = l1 / peak if peak > l1 else 1.0
    gap = (1 - share) ** 2 * (squares + l2 * norm) / 2 + l1 * size - share * work
    if l2:
        gap = simd.minimum(l1 * size - l2 * norm / 2 - work + beyond / (2 * l2), gap)
    return simd.maximum(gap, 0.0)


@kernel
def _slide(
    upper: np.ndarray, net: np.ndarray, room: np.ndarray, most: int, steps: np.ndarray,
    move: np.ndarray,
) -> None:  # fmt: skip
    """Add Newton's steps to `move`. Each ends where a weight reaches 0, which it then keeps.

    `room` is the move that takes each weight to 0, or infinite if it may pass. The first of two
    `steps` keeps the whole of the first step.
    """
    for count in range(most):
        step = steps[simd.minimum(count, 1)]
        for j in range(len(net)):
            step[j] = net[j]
        substitute(upper, step)
        length, blocker = 1.0, -1
        for j in range(len(net)):
            may_block = step[j] > 0 if room[j] > 0 else step[j] < 0
            if may_block and (room[j] - move[j]) / step[j] < length:
                length, blocker = (room[j] - move[j]) / step[j], j
        for j in range(len(net)):
            move[j], net[j] = move[j] + length * step[j], net[j] * (1 - length)
        if blocker < 0:
            return
        move[blocker], net[blocker] = room[blocker], 0.0
        detach(upper, blocker)


def _jump(matrix: np.ndarray, penalty: Penalty, forces: np.ndarray, weights: np.ndarray) -> float:
    """Go towards the optimum that keeps the weights' signs, and return the gain."""
    live = np.flatnonzero((weights != 0) | ((penalty.l1 == 0) & (not penalty.is_positive)))
    own, old, lines = penalty.of(live), weights[live], matrix.take(live, axis=0)
    local = lines.take(live, axis=1)
    local.flat[:: len(live) + 1] += own.l2
    if not len(live) or (factor := scaled_cholesky(local)) is None:
        return 0.0
    (scales, upper), net = factor, forces[live] - own.l2 * old - own.l1 * np.sign(old)
    is_held, size = ((own.l1 > 0) | penalty.is_positive) & (scales > 0), len(live)
    room = np.divide(-old, scales, out=np.full(size, np.inf), where=is_held)
    steps, slid, most = np.empty((2, size)), np.zeros(size), min(size, _MOST_SLIDING // size**2) + 1
    _slide(np.ascontiguousarray(upper), scales * net, room, most, steps, slid)
    crosses = steps[0] / room > 1
    choices = [np.where(crosses, -old, scales * steps[0])]
    if crosses.any():
        choices.append(np.where(slid / room >= 1, -old, scales * slid))
    # No sign changes, so the penalty is a quadratic here too.
    gains = [move @ (net - local @ move / 2) for move in choices]
    if not max(gains) > 0:
        return 0.0
    move = choices[int(np.argmax(gains))]
    weights[live] += move
    forces -= move @ lines
    return np.inf if crosses.any() else max(gains)


def minimise_on_matrix(
    matrix: np.ndarray,
    forces: np.ndarray,
    weights: np.ndarray,
    penalty: Penalty,
    enough: float,
    is_rough: bool = False,
) -> bool:
    """Move `weights` and `forces` in place, and tell whether the last gain was under `enough`.

    Coordinate descent finds the signs, and Newton's step then ends what it would crawl over. If
    `is_rough`, a few sweeps are all.
    """
    n_sweeps = min(10 + len(weights) // 20, int(2e8 / (len(weights) ** 2 + 1)) + 1)
    for _ in range(_MOST_ROUNDS):
        checkpoint()
        gain = sweep_matrix(frozen(matrix), penalty, n_sweeps, enough, forces, weights)
        if is_rough or gain + _jump(matrix, penalty, forces, weights) <= enough:
            return True
    return False


def columns_of(rows: Rows, features: np.ndarray, picks: np.ndarray | None = None) -> Rows:
    """Return a copy of some sorted features, of all rows or some, with a row for each feature."""
    if not isinstance(rows, Csr):
        own = take_columns(rows, features) if picks is None else rows[np.ix_(picks, features)]
        return frozen(np.ascontiguousarray(own.T))
    own = to_scipy(rows) if picks is None else to_scipy(rows)[picks]
    turned = (own if len(features) == rows.shape[1] else own[:, features]).T.tocsr()
    return from_scipy(turned)


class _Model(NamedTuple):
    """`total` is the sum of the bends if there is an intercept, or else 0.

    A column's centre is its mean if it stores all `n_bent` rows that have a bend, or else 0.
    """

    bends: np.ndarray
    means: np.ndarray
    centres: np.ndarray
    squares: np.ndarray
    total: float
    n_bent: int


@kernel
def _describe_columns(columns: Rows, model: _Model) -> None:
    bends, total = model.bends, model.total
    for j in range(len(model.means)):
        (start, stop), mean, square, stored, count = entry_range(columns, j), 0.0, 0.0, 0.0, 0
        for position in range(start, stop if total else start):
            i, value = entry(columns, j, position)
            mean += value * bends[i]
        mean /= total or 1.0
        for position in range(start, stop):
            i, value = entry(columns, j, position)
            square, stored = square + (value - mean) ** 2 * bends[i], stored + bends[i]
            count += bends[i] > 0
        is_full = count == model.n_bent
        model.means[j], model.centres[j] = mean, mean * is_full
        model.squares[j] = square + (0 if is_full else simd.maximum(total - stored, 0.0)) * mean**2


@kernel
def _sweep_columns(
    columns: Rows, model: _Model, penalty: Penalty, n_sweeps: int, pulls: np.ndarray,
    weights: np.ndarray,
) -> float:  # fmt: skip
    """Sweep over all weights, and then over those in use. Return the first sweep's gain."""
    # The intercept follows each move. What that does to the pulls is put off to the end, but for
    # full columns, which are centred value by value: a large mean would cost them all their digits.
    gain = lift = 0.0
    for sweep in range(n_sweeps):
        for j in range(len(weights)):
            if sweep and weights[j] == 0:
                continue
            centre, (start, stop) = model.centres[j], entry_range(columns, j)
            force = lift * model.total * (model.means[j] - centre)
            for position in range(start, stop):
                i, value = entry(columns, j, position)
                force += (value - centre) * pulls[i]
            move = _best_move(penalty, j, weights[j], force, model.squares[j])
            if move == 0:
                continue
            gain += 0 if sweep else move * move * (model.squares[j] + penalty.l2[j]) / 2
            if (weights[j] + _OVERSHOOT * move) * weights[j] > 0:
                move *= _OVERSHOOT
            weights[j], lift = weights[j] + move, lift + move * (model.means[j] - centre)
            for position in range(start, stop):
                i, value = entry(columns, j, position)
                pulls[i] -= move * (value - centre) * model.bends[i]
    for i in range(len(pulls) if lift else 0):
        pulls[i] += lift * model.bends[i]
    return gain


def minimise_on_columns(
    columns: Rows, bends: np.ndarray, pulls: np.ndarray, weights: np.ndarray, penalty: Penalty,
    is_centred: bool, share: float,
) -> float:  # fmt: skip
    """Move `weights` in place until a sweep gains only a `share` of what the first did.

    Forces are the columns times `pulls`. If `is_centred` there is a free intercept, whose move
    is returned.
    """
    total, (means, centres, squares) = float(bends.sum()) * is_centred, np.empty((3, len(weights)))
    model = _Model(frozen(bends), means, centres, squares, total, int(np.count_nonzero(bends)))
    _describe_columns(columns, model)
    lift, before, first = pulls.sum() / total if total else 0.0, weights.copy(), 0.0
    pulls = pulls - lift * bends
    large = outsized(squares, penalty.l2.max(initial=0), bends.sum())
    if isinstance(columns, Csr):
        large = large[np.diff(columns.indptr)[large] > _THIN * len(bends)]
    if len(large):
        lines = as_dense(take(columns, large)) - means[large, None]
        matrix = (lines * bends) @ lines.T
    for _ in range(_MOST_ROUNDS):
        checkpoint()
        gain = _sweep_columns(columns, model, penalty, _SWEEPS, pulls, weights)
        if len(large):
            minimise_on_matrix(
                matrix, lines @ pulls, own := weights[large], penalty.of(large), share * gain / 10
            )
            pulls -= bends * ((own - weights[large]) @ lines)
            weights[large] = own
        first = first or gain
        if gain <= share * first:
            break
    return float(lift - (means * (weights - before)).sum())
