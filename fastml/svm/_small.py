"""Whole Newton steps in one kernel, for rows so few that Python would be most of a step."""

from typing import NamedTuple

import numpy as np

from .._core.jit import inline, kernel
from .._core.memory import aligned_zeros
from .._core.rows import Rows, as_dense
from .._linalg.cholesky import fill_whiteners
from .._linalg.products import add_head, head_dot
from .._linalg.turned import add_products, scale_line, whole_spans
from ._curvature import fill_curvature
from ._strides import Place, aim, arrive, pose

# Beyond so many products, the curvature is quicker updated than summed anew.
_MOST_PRODUCTS = 5e5


def is_small(rows: Rows) -> bool:
    """Tell whether `take_steps` is the quickest way."""
    n_rows, width = rows.shape
    return (n_rows + width) * (width + 1) ** 2 < _MOST_PRODUCTS


class Table(NamedTuple):
    """`lines` has each column less the origin, and then ones. The rest is scratch space."""

    lines: np.ndarray
    scaled: np.ndarray
    moments: np.ndarray
    matrices: np.ndarray
    vectors: np.ndarray
    moves: np.ndarray

    @staticmethod
    def of(rows: Rows, origin: np.ndarray) -> "Table":
        n_rows, width = rows.shape
        # Products are taken four lines at a time.
        lines, scaled = aligned_zeros((2, width + 5, whole_spans(n_rows)), float)
        lines[:width, :n_rows], lines[width, :n_rows] = (as_dense(rows) - origin).T, 1
        shapes = (width + 1, width + 1), (2, width, width), (6, width), n_rows
        return Table(lines, scaled, *map(np.zeros, shapes))


@inline
def _clear(matrix: np.ndarray) -> None:
    for i in range(len(matrix)):
        for j in range(matrix.shape[1]):
            matrix[i, j] = 0.0


@inline
def _weigh(table: Table, bends: np.ndarray, offset: np.ndarray, peaks: np.ndarray) -> None:
    width, moments = len(offset), table.moments
    for r in range(len(bends)):
        table.scaled[width, r] = bends[r]
    for j in range(width):
        scale_line(table.lines[j], 0.0, table.scaled[width], len(bends), table.scaled[j])
    _clear(moments)
    add_products(table.scaled, table.lines, len(bends), True, moments)
    for j in range(width):
        offset[j], peaks[j] = moments[width, j] / (moments[width, width] or 1.0), moments[j, j]


@inline
def _solve(whitener: np.ndarray, sides: np.ndarray, out: np.ndarray) -> None:
    _clear(out)
    for k in range(len(sides)):
        for i in range(len(whitener)):
            add_head(whitener[i], head_dot(whitener[i], i + 1, sides[k]), i + 1, out[k])


@kernel
def take_steps(at: Place, table: Table, last_iter: int) -> bool:
    """Step until the end or `last_iter`. Fail if the curvature is not positive definite."""
    state, n_rows, width, moves = at.states[0], len(at.pulls), len(at.weights), table.moves
    offset, peaks = table.vectors[0], table.vectors[1]
    sides, solved = table.vectors[2:4], table.vectors[4:]
    while state["n_iter"] < last_iter and not state["has_converged"]:
        _weigh(table, at.bends, offset, peaks)
        fill_curvature(table.moments, offset, peaks, table.matrices[0])
        _clear(table.matrices[1])
        if not fill_whiteners(table.matrices[:1], table.matrices[1:]):
            return False
        for j in range(width):
            sides[0, j] = head_dot(at.pulls, n_rows, table.lines[j])
        pose(at, offset, sides)
        _solve(table.matrices[1], sides, solved)
        at_origin = aim(at, offset, sides[1], solved)
        for r in range(n_rows):
            moves[r] = at_origin
        for j in range(width):
            add_head(table.lines[j], solved[0, j], n_rows, moves)
        arrive(at, solved[0], moves, True)
        if not np.isfinite(state["descent"]):
            break
    return True
