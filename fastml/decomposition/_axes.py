"""Finding principal axes, by the method that suits the data's shape.

An eigenvalue is trusted only where it stands well clear of the largest one's rounding. The
caller holds BLAS to one thread.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import eigh, svd, svdvals
from scipy.sparse.linalg import LinearOperator, svds

from .._core.rows import Csr
from .._linalg.factor import Data, Scatter, factorise, root_of, truncated
from .._linalg.graded import graded_svd, is_graded
from .._linalg.moments import is_narrow
from .._linalg.sharded import ShardedData
from .._linalg.wide import Columns
from ._lanczos import greatest_few

_CLEAR = {np.float32: 1e-5, np.float64: 1e-9}
# Above this size, a few axes are quicker found by iteration.
_MOST_IN_MATRIX = 2500


class Seen(NamedTuple):
    """All that later chunks need: a root of the scatter, or else the scatter itself."""

    n_rows: int
    mean: np.ndarray
    matrix: np.ndarray
    is_root: bool


class Axes(NamedTuple):
    """The leading axes with their sums of squares, and the sum over all the others."""

    squares: np.ndarray
    vectors: np.ndarray
    rest: float
    mean: np.ndarray
    seen: Seen | None = None


def count_wanted(wanted: float, squares: np.ndarray, total: float) -> int:
    """Return a count, or the fewest axes that explain more than a share."""
    if isinstance(wanted, int):
        return wanted
    return min(int(squares.cumsum().searchsorted(wanted * total, "right")) + 1, len(squares))


def _leading(
    matrix: np.ndarray, wanted: float, rank: int, dtype: Any
) -> tuple[np.ndarray, np.ndarray, float] | None:
    """Return the wanted eigenvalues, their vectors and the sum of the rest, if they are sure."""
    size, total = len(matrix), matrix.trace()
    subset = (size - wanted, size - 1) if isinstance(wanted, int) and 8 * wanted < size else None
    values, vectors = (subset and greatest_few(matrix, int(wanted))) or eigh(
        matrix.T, subset_by_index=subset, driver="evr" if subset else "evd", check_finite=False
    )
    values, count = values[::-1].copy(), count_wanted(wanted, values[::-1], total)
    values[rank:], rest = 0, total - values[:count].sum() if count < rank else 0
    least = rest if count < rank else values[max(rank - 1, 0)]
    if rank and not min(least, values[min(count, rank) - 1]) > _CLEAR[dtype] * values[0]:
        return None
    return values[:count], vectors[:, ::-1][:, :count].T, float(rest)


def _completed(vectors: np.ndarray, count: int) -> np.ndarray:
    """Return orthonormal rows, with any more that it takes to make `count`."""
    if len(vectors) >= count:
        return vectors[:count]
    extra = np.random.default_rng(0).normal(size=(count - len(vectors), vectors.shape[1]))
    for _ in range(2):
        extra = np.linalg.qr((extra - extra @ vectors.T @ vectors).T)[0].T
    return np.vstack([vectors, extra])


def _from_root(root: np.ndarray, wanted: float, seen: Seen) -> Axes:
    values, vectors = np.empty(0), root
    if len(root):
        _, values, vectors = graded_svd(root)
    squares = np.append(values**2, np.zeros(max(min(seen.n_rows, root.shape[1]) - len(root), 0)))
    count = count_wanted(wanted, squares, squares.sum())
    return Axes(squares[:count], _completed(vectors, count), squares[count:].sum(), seen.mean, seen)


def _without_rounding(root: np.ndarray, count: int, mean: np.ndarray, dtype: Any) -> np.ndarray:
    if root.shape[1] <= count:
        return truncated(
            Scatter(count, mean, root.T @ root, dtype), root, root[:, :0], np.finfo(dtype).eps
        ).root
    _, values, vectors = graded_svd(root)
    even = values
    if is_graded(root):
        # Only in the columns' own units does the rank show.
        even = svdvals(root / np.where(sizes := np.abs(root).max(axis=0), sizes, 1))
    is_kept = even > 8e-16 * len(even) ** 0.5 * even[0]
    is_kept[count - 1 :] = False
    return values[is_kept, None] * vectors[is_kept]


def _tall(data: Data, wanted: float) -> Axes:
    scatter, n_rows = data.first_scatter(), data.rows.shape[0]
    rank = min(int(np.count_nonzero(scatter.matrix.diagonal() > 0)), n_rows - 1)
    if found := _leading(scatter.matrix, wanted, rank, scatter.dtype):
        return Axes(*found, scatter.mean, Seen(n_rows, scatter.mean, scatter.matrix, False))
    root = factorise(data, scatter, 0.0, 1e-5 if scatter.dtype == np.float32 else 1e-9).root
    return _from_root(root[:n_rows], wanted, Seen(n_rows, scatter.mean, root, True))


def _wide_in_single(columns: Columns, count: int, rank: int) -> Axes | None:
    """Find the axes' span from products in float32, and the axes within it in float64."""
    found = _leading(columns.matrix.among_rows(np.float32), count, rank, np.float32)
    if found is None or min(found[0][-1], found[2]) < 1e-3 * found[0][0]:
        return None
    vectors, values, _ = svd(columns.matrix.mixed(found[1]).T, full_matrices=False)
    return Axes(values**2, vectors.T, columns.squares.sum() - values @ values, columns.mean)


def _wide(data: Data, columns: Columns, wanted: float) -> Axes:
    n_rows, mean = data.rows.shape[0], columns.mean
    is_single = isinstance(wanted, int) and 25 * wanted < n_rows and columns.suit_single(data.rows)
    if is_single and (axes := _wide_in_single(columns, int(wanted), n_rows - 1)):
        return axes
    found = None
    if not isinstance(data.rows, Csr) and columns.squares.any():
        found = _leading(columns.matrix.among_rows(), wanted, n_rows - 1, np.float64)
    if found is None:
        root = _without_rounding(columns.matrix.copy(), n_rows, mean, data.rows.dtype)
        return _from_root(root, wanted, Seen(n_rows, mean, root, True))._replace(seen=None)
    squares, factors, rest = found
    vectors = columns.matrix.mixed(factors[: n_rows - 1] / np.sqrt(squares[: n_rows - 1, None]))
    return Axes(squares, _completed(vectors, len(squares)), rest, mean)


def _away_from(vectors: np.ndarray) -> Any:
    def project(vector: np.ndarray) -> np.ndarray:
        for _ in range(2):
            vector = vector.ravel() - vectors @ vector.ravel() @ vectors
        return vector

    return LinearOperator((vectors.shape[1],) * 2, project, project, dtype=np.float64)


def _by_iteration(columns: Columns, count: int, size: int) -> Axes:
    start, total = np.random.default_rng(0).normal(size=size), columns.squares.sum()
    if not total:
        return Axes(np.zeros(count), np.eye(count, len(columns.mean)), 0.0, columns.mean)
    squares, vectors, operator = (
        np.empty(0),
        np.empty((0, len(columns.mean))),
        columns.matrix.operator(),
    )
    # Axes that dwarf the others are taken out, and the rest are sought again.
    while len(squares) < count:
        rest = operator @ _away_from(vectors) if len(vectors) else operator
        _, values, found = svds(rest, count - len(squares), v0=start, tol=1e-5)
        if not values.max() ** 2 > 1e-27 * total:
            break
        is_clear = values[::-1] ** 2 > _CLEAR[np.float64] * values.max() ** 2
        squares, vectors = (
            np.append(squares, values[::-1][is_clear] ** 2),
            np.vstack([vectors, found[::-1][is_clear]]),
        )
    left = columns.squares - squares @ vectors**2
    squares = np.append(squares, np.zeros(count - len(squares)))
    return Axes(
        squares,
        _completed(vectors, count),
        left[left > 1e-10 * columns.squares].sum(),
        columns.mean,
    )


def principal_axes(data: Data, wanted: float) -> Axes:
    """Return a count of axes, or enough for a share of the variance."""
    if isinstance(data, ShardedData):
        return _tall(data, wanted)
    (n_rows, width), size = data.rows.shape, min(data.rows.shape)
    is_large = not is_narrow(data.rows) and (isinstance(data.rows, Csr) or size > _MOST_IN_MATRIX)
    if (
        is_large
        and isinstance(wanted, int)
        and 0 < wanted < size / (2 if isinstance(data.rows, Csr) else 25)
    ):
        return _by_iteration(Columns.of(data), wanted, size)
    return (
        _tall(data, wanted) if width <= max(n_rows, 64) else _wide(data, Columns.of(data), wanted)
    )


def with_chunk(seen: Seen | None, data: Data) -> Seen:
    """Return what has been seen, with more rows."""
    count = data.rows.shape[0]
    if data.rows.shape[1] <= count:
        factor = factorise(data, data.scatter(), 0.0, 1e-12)
        mean, root = factor.scatter.mean, factor.root
    else:
        columns = Columns.of(data)
        mean, root = columns.mean, columns.matrix.copy()
    if seen is not None:
        gap, share = mean - seen.mean, count / (count + seen.n_rows)
        earlier = seen.matrix if seen.is_root else root_of(seen.matrix)
        root = np.vstack([earlier, root, gap * (seen.n_rows * share) ** 0.5])
        mean, count = seen.mean + gap * share, count + seen.n_rows
    return Seen(
        count,
        mean,
        np.asarray(np.linalg.qr(root, "r")) if len(root) > root.shape[1] else root,
        True,
    )


def axes_of(seen: Seen, wanted: float, dtype: Any) -> Axes:
    """Return the axes of the chunks so far."""
    root = (
        _without_rounding(seen.matrix, seen.n_rows, seen.mean, dtype)
        if len(seen.matrix)
        else seen.matrix
    )
    return _from_root(root, wanted, seen)
