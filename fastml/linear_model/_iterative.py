"""Least squares on sparse data with many features, by iteration.

Columns of unlike sizes, or far from 0, take LSQR (Paige and Saunders, 1982).
"""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, lsqr
from sklearn.exceptions import ConvergenceWarning

from .._core.rows import as_sparse, to_scipy, without_empty_columns
from .._linalg.factor import Data, already_checked, factorise
from .._linalg.moments import NO_TARGETS
from .._linalg.wide import Centred, Columns
from ._conjugate import Conjugate

Solve = Callable[[np.ndarray, float, int], tuple[np.ndarray, int]]
_MOST_FULL_COLUMNS = 64
_UNEVEN = 1e3


def _are_even(sizes: np.ndarray) -> bool:
    sizes = sizes[sizes > 0]
    if not len(sizes) or sizes.max() <= _UNEVEN * sizes.min():
        return True
    return max((median := np.median(sizes)) / sizes.min(), sizes.max() / median) <= _UNEVEN


def _change_of_units(data: Data, sizes: np.ndarray, ridge: float) -> Any:
    """Return the matrix that turns LSQR's unknowns into weights."""
    # Columns of measurements, such as a start and an end time, can be all but equal.
    rows, scales = to_scipy(data.rows), 1 / np.where(sizes > 0, sizes, 1)
    full = np.flatnonzero(np.bincount(rows.indices, minlength=len(sizes)) > rows.shape[0] / 2)
    if not len(full := full[(-sizes[full]).argsort()[:_MOST_FULL_COLUMNS]]):
        return sparse.diags_array(scales, format="csr")
    own = data._replace(
        rows=as_sparse(rows[:, full].toarray()), targets=NO_TARGETS, check=already_checked
    )
    block, scales[full] = sparse.coo_array(factorise(own, own.scatter(), ridge).inverse), 0
    whitening = sparse.csr_array(
        (block.data, (full[block.row], full[block.col])), (len(sizes),) * 2
    )
    return whitening + sparse.diags_array(scales, format="csr")


def _solve(operator: Any, goals: np.ndarray, tol: float, most: int) -> tuple[np.ndarray, int]:
    """Return the solution, and the iterations that it took."""
    found, n_iter, rest = np.zeros(operator.shape[1]), 0, goals
    while n_iter < most:
        step, _, count, *_ = lsqr(
            operator, rest, atol=tol, btol=tol, conlim=0, iter_lim=most - n_iter
        )
        found, n_iter, before = found + step, n_iter + count, rest @ rest
        rest = goals - operator @ found
        # LSQR judges by the size of its goals, so where it explained nearly all, it starts again.
        if not 1e-24 * (goals @ goals) < rest @ rest < 1e-2 * before:
            break
    return found, n_iter


def _by_lsqr(data: Data, matrix: Centred, units: Any, ridge: float) -> Solve:
    (n_rows, width), damping, turned = data.rows.shape, ridge**0.5, units.T.tocsr()

    def times(vector: np.ndarray) -> np.ndarray:
        weights = units @ vector
        return np.concatenate([matrix.times(weights), damping * weights])

    def combined(vector: np.ndarray) -> np.ndarray:
        return turned @ (matrix.combined(vector[:n_rows]) + damping * vector[n_rows:])

    operator = LinearOperator((n_rows + width, width), times, combined, dtype=np.float64)

    def solve(goals: np.ndarray, tol: float, most: int) -> tuple[np.ndarray, int]:
        found, n_iter = _solve(operator, np.append(goals, np.zeros(width)), tol, most)
        return units @ found, n_iter

    return solve


def _methods(
    data: Data, roots: np.ndarray, mean: np.ndarray, squares: np.ndarray, ridge: float
) -> Iterator[tuple[str, Solve]]:
    """Yield ways to solve. New units change which weights are shortest, so they come last."""
    matrix, sizes = Centred(data.rows, roots, mean, data.n_jobs), np.sqrt(squares + ridge)
    if _are_even(sizes):
        if matrix.cancelled() <= _UNEVEN * squares.sum():
            yield "sparse_cg", Conjugate(data.rows, roots, mean, squares, ridge, data.n_jobs).solve
        else:
            yield "lsqr", _by_lsqr(data, matrix, sparse.eye_array(len(sizes), format="csr"), ridge)
    yield "lsqr", _by_lsqr(data, matrix, _change_of_units(data, sizes, ridge), ridge)


def by_iteration(
    data: Data, columns: Columns, ridge: float, tol: float, max_iter: int | None
) -> tuple[np.ndarray, np.ndarray, str]:
    """Return weights with a column for each target, the iterations of each, and the method."""
    (rows, kept), width = without_empty_columns(columns.matrix.rows), data.rows.shape[1]
    mean, squares = columns.matrix.mean[kept], columns.squares[:width][kept]
    most = max_iter or 10 * len(mean) + 1000
    for name, solve in _methods(data._replace(rows=rows), columns.roots, mean, squares, ridge):
        found = [solve(goals, tol / 100, most) for goals in columns.goals(data).T]
        method, counts = name, np.array([n_iter for _, n_iter in found])
        if max_iter or counts.max() < most:
            break
    if counts.max() >= most:
        message = f"The solver did not converge in {most} iterations. Raise tol."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    weights = np.zeros((width, len(found)))
    weights[kept] = np.array([own for own, _ in found]).T
    return weights, counts, method
