"""Least squares with a ridge, by the method that suits the data's shape.

Weights have a column for each target. The caller holds BLAS to one thread.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, cho_solve, lapack, qr, solve_triangular
from scipy.optimize import nnls

from .._core.blocks import split, sum_blocks
from .._core.memory import has_room_for_square
from .._core.rows import Csr, as_dense, row_width, row_window
from .._core.solving import finish, warn_of_trouble
from .._linalg.factor import Data, Factor, factorise
from .._linalg.graded import graded_values
from .._linalg.moments import is_narrow, suits_moments
from .._linalg.products import combine_rows, linear_scores
from .._linalg.proximal import Penalty
from .._linalg.sharded import ShardedData
from .._linalg.strips import StripFactor
from .._linalg.triangles import factorise_upper
from .._linalg.wide import Columns
from ._iterative import by_iteration
from ._net_solvers import Screened

# The error that weights may have, by the type of X.
_GOALS = {4: 1e-6, 8: 1e-12}
_MOST_REFINEMENTS = 4
# The share of the targets that a rough factor may leave unmet, and of the last miss in each step.
_SETTLED, _STALLED = 1e-10, 0.3
# From here on, residuals need more digits than float64 has.
_GRAVE = 1e-10
# Products for each stored value that a factor may cost: about 300 iterations.
_MOST_FACTORISING = 150_000
# More sparse rows are left to iteration, which needs no n x n memory.
_MOST_SPARSE_ROWS = 4000


class Fit(NamedTuple):
    """`find_singular` gives the singular values of the centred X, where they can be known."""

    weights: np.ndarray
    mean: np.ndarray
    rank: int | None = None
    find_singular: Callable[[], np.ndarray] | None = None
    n_iter: np.ndarray | int = 1
    method: str = "cholesky"


def _forces(data: Data, mean: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the centred features times the weighted residuals."""
    rows, origin = data.rows, mean[: len(weights)]
    pulls = data.targets - mean[len(weights) :]
    pulls -= linear_scores(rows, weights.T.copy(), np.zeros(weights.shape[1]), data.n_jobs, origin)
    if len(data.weights):
        pulls *= data.weights[:, None]
    return np.array([combine_rows(rows, own, origin, data.n_jobs) for own in pulls.T.copy()]).T


def _exact_forces(data: Data, mean: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Like `_forces`, in the widest floats there are."""
    width, centre = len(weights), mean.astype(np.longdouble)

    def work(part: slice) -> np.ndarray:
        block = as_dense(row_window(data.rows, part)) - centre[:width]
        pulls = data.targets[part] - centre[width:] - block @ weights
        return block.T @ (pulls * data.weights[part, None] if len(data.weights) else pulls)

    blocks = split(len(data.targets), 10 * weights.size, at_most=2**16 // width + 1)
    return sum_blocks(work, blocks, data.n_jobs)


def _refined(data: Data, factor: Factor, ridge: float) -> np.ndarray:
    weights, error = factor.inverse @ factor.reduced, factor.error
    is_grave = error > _GRAVE and factor.scatter.dtype == np.float64
    for _ in range(_MOST_REFINEMENTS):
        if error <= _GOALS[data.rows.dtype.itemsize]:
            break
        find = _exact_forces if is_grave else _forces
        forces = data.total(find, factor.scatter.mean, weights).astype(float)
        weights = weights + factor.inverse @ (factor.inverse.T @ (forces - ridge * weights))
        error *= 100 * factor.error
    return weights


def _positive(root: np.ndarray, goals: np.ndarray) -> np.ndarray:
    sizes = np.linalg.norm(root, axis=0)
    sizes[sizes == 0] = 1
    if not len(root):
        return np.zeros((len(sizes), goals.shape[1]))
    return np.array(
        [nnls(root / sizes, own, maxiter=30 * len(sizes))[0] / sizes for own in goals.T]
    ).T


def _singular_values(root: np.ndarray, count: int) -> np.ndarray:
    values = graded_values(root)[:count] if len(root) else np.empty(0)
    return np.append(values, np.zeros(count - len(values)))


def _roots_of_eigenvalues(products: np.ndarray, rank: int) -> np.ndarray:
    squares = np.linalg.eigvalsh(products)[::-1]
    return np.sqrt(np.maximum(squares, 0)) * (np.arange(len(squares)) < rank)


def _tall(data: Data, ridge: float, is_positive: bool) -> Fit:
    allowed = _GOALS[data.rows.dtype.itemsize] * 100 if is_positive else np.inf
    factor = factorise(data, data.first_scatter(), ridge, allowed)
    weights = (
        _positive(factor.root, factor.reduced) if is_positive else _refined(data, factor, ridge)
    )
    find = partial(_singular_values, factor.root, min(data.rows.shape))
    return Fit(weights, factor.scatter.mean, len(factor.root), find)


def _factor_among_rows(
    products: np.ndarray, roots: np.ndarray, is_centred: bool, ridge: float
) -> tuple[np.ndarray, float]:
    """Return the Cholesky factor of the products plus the ridge, and 1 over their condition."""
    # Centring and weights of 0 leave directions that nothing lies along.
    filler, unit = products.trace() / len(roots), roots / np.linalg.norm(roots)
    upper = blas.dger(filler * is_centred, unit, unit, a=products.T)
    upper[np.diag_indices(len(roots))] += ridge + filler * (roots == 0)
    size = lapack.dlange("1", upper)
    return upper, lapack.dpocon(upper, size)[0] if factorise_upper(upper) else 0.0


def _by_rough_factor(
    data: Data, columns: Columns, ridge: float, *dtypes: type
) -> np.ndarray | None:
    """Return weights refined from a rough factor of the rows' products, if they soon fit."""
    matrix, roots, goals = columns.matrix, columns.roots, columns.goals(data)
    # As in `_factor_among_rows`.
    filler = columns.squares[: data.rows.shape[1]].sum() / len(roots)
    products = matrix.rough_triangle(filler * data.is_centred / (roots @ roots))
    sizes = np.maximum(np.abs(goals).max(axis=0), 1e-300)
    for dtype in dtypes:
        weights, factors, left, before = 0, 0, goals, np.inf
        with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
            factor = StripFactor(products, ridge + filler * (roots == 0), dtype)
            while _SETTLED < (miss := (np.abs(left) / sizes).max()) < _STALLED * before:
                more = factor.solve(left)
                weights, factors, before = weights + matrix.mixed(more.T), factors + more, miss
                left = goals - ridge * factors - np.array([*map(matrix.times, weights)]).T
            if miss <= _SETTLED:
                return np.transpose(weights + np.zeros((len(sizes), data.rows.shape[1])))
    return None


def _wide(data: Data, columns: Columns, ridge: float) -> Fit:
    """Solve through the products of the rows, or if those are ill conditioned, on a copy of X."""
    matrix, roots = columns.matrix, columns.roots
    rank = int(np.count_nonzero(roots)) - data.is_centred
    is_single = ridge and data.targets.shape[1] == 1 and columns.suit_single(data.rows)
    if is_single and (weights := _by_rough_factor(data, columns, ridge, np.float32)) is not None:
        return Fit(weights, columns.mean, rank)
    products = matrix.among_rows()
    upper, clearness = _factor_among_rows(products, roots, data.is_centred, ridge)
    if not clearness > 1e-8:
        return _on_a_copy(data, columns, ridge)
    factors = cho_solve((upper, False), columns.goals(data), check_finite=False)
    find = partial(_roots_of_eigenvalues, products, rank)
    return Fit(matrix.mixed(factors.T).T, columns.mean, rank, find)


def _are_few(rows: Csr) -> bool:
    """Tell whether the products of sparse rows are worth factorising."""
    n_rows, width = rows.shape
    is_few = n_rows <= min(width, _MOST_SPARSE_ROWS) and has_room_for_square(n_rows)
    return is_few and n_rows**2 <= _MOST_FACTORISING * row_width(rows)


def _on_a_copy(data: Data, columns: Columns, ridge: float) -> Fit:
    """Solve by QR with the largest columns first, which spares the small (Cox and Higham, 1998)."""
    matrix, width = columns.matrix.copy(), data.rows.shape[1]
    sizes, unit = np.sqrt(columns.squares[:width]), columns.roots / np.linalg.norm(columns.roots)
    if data.is_centred:
        # The rounding of the means would pass for one more direction.
        matrix -= unit[:, None] * (unit @ matrix)
    left, values, _ = np.linalg.svd(matrix / np.where(sizes > 0, sizes, 1), full_matrices=False)
    span = left[:, values > 2e-15 * len(values) ** 0.5 * values[0]].T
    lines = np.vstack([(span @ matrix).T, ridge**0.5 * np.eye(len(span))])
    order, weights = (
        (-np.linalg.norm(lines, axis=1)).argsort(),
        np.zeros((len(lines), data.targets.shape[1])),
    )
    if len(span):
        basis, upper, pivots = qr(lines[order], mode="economic", pivoting=True)
        weights[order] = basis @ solve_triangular(upper, (span @ columns.goals(data))[pivots], "T")
    singular = np.empty(0) if ridge else graded_values(matrix)
    return Fit(weights[:width], columns.mean, len(span), singular.copy)


def _repays_scatter(rows: Csr, columns: Columns, ridge: float) -> bool:
    """Compare rough nanoseconds. Iteration takes the longer, the more uneven the columns are."""
    (n_rows, width), squares = rows.shape, columns.squares[: rows.shape[1]]
    if not (suits_moments(rows) and squares.any()):
        return False
    n_iter = 15 * ((squares.max() + ridge) / (squares[squares > 0].min() + ridge)) ** 0.5
    return width**3 * (0.1 if ridge else 0.25) < n_iter * (2e5 + 1.5 * n_rows * row_width(rows))


def least_squares(
    data: Data, ridge: float, is_positive: bool, tol: float, max_iter: int | None
) -> Fit:
    """Return the shortest weights that minimise the squared errors plus `ridge` times theirs."""
    (n_rows, width), is_sparse = data.rows.shape, isinstance(data.rows, Csr)
    if isinstance(data, ShardedData) or is_narrow(data.rows) or (not is_sparse and width <= n_rows):
        return _tall(data, ridge, is_positive)
    columns = Columns.of(data)
    if is_sparse and _repays_scatter(data.rows, columns, ridge):
        return _tall(data, ridge, is_positive)
    if is_positive and not ridge and not is_sparse:
        return Fit(_positive(columns.matrix.copy(), columns.goals(data)), columns.mean)
    if is_positive:
        penalty = Penalty.even(width, 0, ridge, True)
        found = [
            finish(Screened(data, columns, k, penalty, np.zeros(width), tol, max_iter or 1000))
            for k in range(data.targets.shape[1])
        ]
        warn_of_trouble(found, "Raise max_iter or tol.")
        return Fit(np.array([own.weights for own in found]).T, columns.mean)
    if not is_sparse:
        return _wide(data, columns, ridge)
    if not ridge and _are_few(data.rows):
        weights = _by_rough_factor(data, columns, 0.0, np.float32, np.float64)
        if weights is not None:
            return Fit(weights, columns.mean)
    weights, counts, method = by_iteration(data, columns, ridge, tol, max_iter)
    return Fit(weights, columns.mean, n_iter=counts, method=method)
