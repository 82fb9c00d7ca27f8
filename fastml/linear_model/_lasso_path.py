"""The lasso's weights for falling penalties, each from the last ones.

Between the penalties at which a weight joins or leaves, the path is straight, so going on along
the last stretch is often the answer. The caller holds BLAS to one thread.
"""

from collections.abc import Iterator

import numpy as np

from .._core import simd
from .._core.jit import kernel
from .._core.memory import frozen
from .._core.solving import finish
from .._core.threads import checkpoint
from .._linalg.factor import Data, Scatter
from .._linalg.products import NoOrigin, add_row
from .._linalg.proximal import Penalty, duality_gap, sweep_matrix
from .._linalg.wide import Columns
from ._net_solvers import GAP_SHARE, OnScatter, Screened, Solution

# The gap that is allowed on a path, as a share of `tol` times the targets' squares.
_PATH_GAP_SHARE = 0.1
_SWEEPS, _MOST_TRIES = 3, 40


@kernel
def _follow(
    matrix: np.ndarray, line: np.ndarray, penalty: Penalty, strengths: np.ndarray, first: int,
    allowed: float, forces: np.ndarray, out: np.ndarray,
) -> int:  # fmt: skip
    """Fill rows of `out` from `first` on. Return where coordinate descent crawls, or the end.

    `line` is the targets' row of the scatter.
    """
    width = len(forces)
    for k in range(first, len(strengths)):
        weights, last, earlier = out[k], out[max(k - 1, 0)], out[max(k - 2, 0)]
        stretch = strengths[max(k - 2, 0)] - strengths[max(k - 1, 0)]
        reach = (strengths[k - 1] - strengths[k]) / stretch if stretch > 0 else 0.0
        for j in range(width):
            guess = last[j] + simd.minimum(reach, 2.0) * (last[j] - earlier[j])
            weights[j], penalty.l1[j], forces[j] = (
                guess * (guess * last[j] > 0),
                strengths[k],
                line[j],
            )
        for j in range(width):
            if weights[j]:
                add_row(matrix, j, NoOrigin(), -weights[j], forces)
        for tries in range(_MOST_TRIES + 1):
            if tries == _MOST_TRIES:
                return k
            sweep_matrix(matrix, penalty, _SWEEPS, 0.0, forces, weights)
            squares = line[width]
            for j in range(width):
                squares -= weights[j] * (line[j] + forces[j])
            if duality_gap(penalty, weights, forces, squares) <= allowed:
                break
    return len(strengths)


def tall_path(
    scatter: Scatter, alphas: np.ndarray, is_positive: bool, tol: float, max_iter: int
) -> tuple[np.ndarray, list[Solution]]:
    """Return a row of weights for each alpha, and the solutions that may have had trouble."""
    width, line, strengths = len(scatter.mean) - 1, scatter.matrix[-1], alphas * scatter.total
    matrix, out, hard = frozen(scatter.matrix[:-1, :-1].copy()), np.zeros((len(alphas), width)), []
    penalty, allowed, k = (
        Penalty.even(width, 0, 0, is_positive),
        _PATH_GAP_SHARE * tol * line[-1],
        0,
    )
    while k < len(alphas):
        # A few at a time on wide scatters, for the sake of Ctrl-C.
        stop = min(k + 1 + 10**7 // width**2, len(alphas))
        if (
            k := _follow(matrix, line, penalty, strengths[:stop], k, allowed, np.empty(width), out)
        ) < stop:
            hard.append(finish(OnScatter(scatter, 0, penalty, out[k], tol, max_iter)))
            out[k], k = hard[-1].weights, k + 1
        checkpoint()
    return out, hard


def wide_path(
    data: Data, columns: Columns, alphas: np.ndarray, is_positive: bool, tol: float, max_iter: int
) -> Iterator[Solution]:
    """Yield the solution for each alpha."""
    width, total = data.rows.shape[1], data.weights.sum()
    penalty = Penalty.even(width, 0, 0, is_positive)
    solver = Screened(
        data, columns, 0, penalty, np.zeros(width), tol * _PATH_GAP_SHARE / GAP_SHARE, max_iter
    )
    for alpha in alphas.tolist():
        solver.restart(penalty._replace(l1=np.full(width, alpha * total)))
        yield finish(solver)
