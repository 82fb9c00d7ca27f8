"""Least squares on sparse data with many features, by LSQR (Paige and Saunders, 1982)."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, lsqr
from sklearn.exceptions import ConvergenceWarning

from .._core.rows import as_sparse, to_scipy, without_empty_columns
from .._linalg.factor import Data, already_checked, factorise
from .._linalg.moments import NO_TARGETS
from .._linalg.wide import Centred, Columns

_MOST_FULL_COLUMNS = 64
_UNEVEN = 1e3


def _change_of_units(data: Data, sizes: np.ndarray, ridge: float) -> Any:
    """Return the matrix that turns LSQR's unknowns into weights, or None if they are.

    It changes which of equally good weights are shortest, so it waits until it is needed.
    """
    ratios = sizes[sizes > 0] / np.median(sizes[sizes > 0]) if sizes.any() else np.ones(1)
    if ratios.min() >= 1 / _UNEVEN and ratios.max() <= _UNEVEN:
        return None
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


def _converted(units: Any, values: np.ndarray) -> np.ndarray:
    return values if units is None else units @ values


def _solve(operator: Any, goals: np.ndarray, tol: float, most: int) -> tuple[np.ndarray, int]:
    """Return the solution, and the iterations that it took."""
    found, n_iter, rest = np.zeros(operator.shape[1]), 0, goals
    while n_iter < most:
        step, _, count, *_ = lsqr(
            operator, rest, atol=tol / 100, btol=tol / 100, conlim=0, iter_lim=most - n_iter
        )
        found, n_iter, before = found + step, n_iter + count, rest @ rest
        rest = goals - operator @ found
        # LSQR judges by the size of its goals, so where it explained nearly all, it starts again.
        if not 1e-24 * (goals @ goals) < rest @ rest < 1e-2 * before:
            break
    return found, n_iter


def by_iteration(
    data: Data, columns: Columns, ridge: float, tol: float, max_iter: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights, with a column for each target, and the iterations that each took."""
    rows, kept = without_empty_columns(data.rows)
    (n_rows, width), damping, features = rows.shape, ridge**0.5, slice(data.rows.shape[1])
    matrix = Centred(rows, columns.roots, columns.mean[features][kept], data.n_jobs)
    sizes = np.sqrt(columns.squares[features][kept] + ridge)
    units = _change_of_units(data._replace(rows=rows), sizes, ridge)
    turned, most = None if units is None else units.T.tocsr(), max_iter or 10 * width + 1000

    def times(vector: np.ndarray) -> np.ndarray:
        weights = _converted(units, vector)
        return np.concatenate([matrix.times(weights), damping * weights])

    def combined(vector: np.ndarray) -> np.ndarray:
        return _converted(turned, matrix.combined(vector[:n_rows]) + damping * vector[n_rows:])

    operator = LinearOperator((n_rows + width, width), times, combined, dtype=np.float64)
    goals = np.hstack([columns.goals(data).T, np.zeros((data.targets.shape[1], width))])
    found, counts = map(
        np.array, zip(*(_solve(operator, own, tol, most) for own in goals), strict=True)
    )
    if counts.max() >= most:
        message = f"The solver did not converge in {most} iterations. Raise tol."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    weights = np.zeros((data.rows.shape[1], len(found)))
    weights[kept] = _converted(units, found.T)
    return weights, counts
