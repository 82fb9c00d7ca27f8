"""A square root of the scatter of tall data, as accurate as QR's and mostly at one pass's cost.

The scatter is the weighted sum of products of centred columns. Where it is well conditioned, its
Cholesky factor serves. Otherwise a second pass forms it again in a basis that the first found,
in which it is (Fukaya and others, 2020). The caller holds BLAS to one thread.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack, svd

from .._core.blocks import split, sum_blocks
from .._core.memory import frozen
from .._core.rows import Rows, are_sparse, row_window, typical_row
from .dependencies import without_dependencies
from .moments import NO_TARGETS, moments
from .products import linear_scores, product_cost

# What rounding takes from a scatter, as a share of its diagonal.
ROUNDING = {np.float32: 3e-8, np.float64: 2e-16}
# Beyond this error, a Cholesky factor is not worth refining.
_HOPELESS = 1e-4
# A column may depend on others if they leave no more of its squares. It does if they leave
# only this share of its size.
_SUSPECT, _LEFT_BY_ROUNDING = 1e-10, 1e-13


class Scatter(NamedTuple):
    """Of the features and then the targets. Without centring, `mean` is 0."""

    total: float
    mean: np.ndarray
    matrix: np.ndarray
    dtype: Any

    @staticmethod
    def of(sums: np.ndarray, origin: np.ndarray, is_centred: bool, dtype: Any) -> "Scatter":
        """Return the scatter of `moments` about `origin`."""
        shift = sums[-1, :-1] / (total := sums[-1, -1]) * is_centred
        matrix = shift[:, None] * shift
        matrix *= -total
        matrix += sums[:-1, :-1]
        return Scatter(float(total), origin + shift, matrix, dtype)


def already_checked(sizes: np.ndarray) -> None:
    """The `check` of rows whose values are judged elsewhere."""


class Data(NamedTuple):
    """Rows, whose values are yet to be seen by `check`."""

    rows: Rows
    weights: np.ndarray
    n_jobs: int | None
    check: Callable[[np.ndarray], None]
    targets: np.ndarray = NO_TARGETS
    is_centred: bool = True

    def total(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """Return `work(data, *arguments)`, which is a sum over the rows."""
        return work(self, *arguments)

    def typical(self) -> np.ndarray:
        """Return a row, and then its targets, near the middle of the data."""
        parts = [self.rows, self.targets] if self.targets.size else [self.rows]
        return np.concatenate([typical_row(own, self.weights) for own in parts])

    def weight(self) -> float:
        """Return the weight of all rows."""
        return self.weights.sum() or self.rows.shape[0]

    def of_targets(self, is_kept: np.ndarray) -> "Data":
        """Return the data with only some of its targets."""
        return self._replace(targets=frozen(self.targets[:, is_kept].copy()))

    def _moments(self, origin: np.ndarray, basis: np.ndarray | None, dtype: Any) -> np.ndarray:
        options: Any = {"targets": self.targets, "basis": basis, "dtype": dtype}
        return moments(self.rows, self.weights, origin, self.n_jobs, **options)

    def _count_unlike(self, origin: np.ndarray, columns: np.ndarray) -> int:
        """Return how many values of a sample differ from the origin, in some columns."""
        step, parts = self.rows.shape[0] // 64 + 1, [self.rows, self.targets]
        sample = np.hstack([own[::step] for own in parts if own.size])
        return int(np.count_nonzero((sample != origin)[:, columns]))

    def scatter(
        self,
        dtype: Any = np.float64,
        basis: np.ndarray | None = None,
        mean: np.ndarray | None = None,
    ) -> Scatter:
        """Return the scatter, in float64 if `dtype` has not the range for it."""
        width, origin = self.rows.shape[1], mean
        if origin is None:
            origin = self.typical() if self.is_centred else np.zeros(width + self.targets.shape[1])
        sums = self.total(Data._moments, origin, basis, dtype)
        squares, total = sums.diagonal(), sums[-1, -1]
        if dtype == np.float32 and not self._suits_single(squares / (total or 1), origin):
            return self.scatter()
        if basis is None:
            self.check(np.sqrt(squares[:width] / total) + np.abs(origin[:width]))
        return Scatter.of(sums, origin, self.is_centred, dtype)

    def _suits_single(self, squares: np.ndarray, origin: np.ndarray) -> bool:
        # Squares that underflow look like those of a constant column.
        if not ((squares < 1e25) & ((squares > 1e-25) | (squares == 0))).all():
            return False
        is_flat = squares[:-1] == 0
        return not (is_flat.any() and self.total(Data._count_unlike, origin, is_flat))

    def first_scatter(self) -> Scatter:
        """Return the scatter by the quickest pass that the data's own precision allows."""
        is_single = not are_sparse(self.rows) and self.rows.dtype == np.float32
        return self.scatter(np.float32 if is_single and self.rows.size > 50_000 else np.float64)


class Factor(NamedTuple):
    """`root.T @ root` is the scatter plus the ridge, and `root @ inverse` the identity.

    `inverse @ reduced` are the shortest least-squares weights, about `error` out.
    """

    scatter: Scatter
    root: np.ndarray
    inverse: np.ndarray
    reduced: np.ndarray
    error: float


def _spread_out(lines: np.ndarray, places: np.ndarray, count: int) -> np.ndarray:
    out = np.zeros((count, lines.shape[1]))
    out[places] = lines
    return out


def _inverted(upper: np.ndarray, scatter: Scatter) -> tuple[np.ndarray, float]:
    """Return the inverse of a factor of the scaled scatter, and the error of weights from it."""
    undone = lapack.dtrtri(upper)[0]
    # The largest inflation of a variance: about the condition number.
    return undone, ROUNDING[scatter.dtype] * float(np.einsum("ij,ij->i", undone, undone).max())


def by_cholesky(scatter: Scatter, width: int, ridge: float) -> Factor | None:
    """Return a factor from `scatter` alone, unless that is hopeless."""
    matrix = scatter.matrix[:width, :width]
    live = np.flatnonzero((squares := matrix.diagonal() + ridge) > 0)
    root, inverse, error = np.zeros((0, width)), np.zeros((width, 0)), 0.0
    if len(live):
        sizes, is_whole = np.sqrt(squares[live]), len(live) == width
        scaled = (matrix if is_whole else matrix[np.ix_(live, live)]) * (1 / sizes)
        scaled *= 1 / sizes[:, None]
        scaled.flat[:: len(live) + 1] = 1
        root, has_failed = lapack.dpotrf(scaled.T, overwrite_a=True)
        if has_failed:
            return None
        inverse, error = _inverted(root, scatter)
        root *= sizes
        inverse *= 1 / sizes[:, None]
        if not is_whole:
            root, inverse = _spread_out(root.T, live, width).T, _spread_out(inverse, live, width)
    if not error < _HOPELESS:
        return None
    return Factor(scatter, root, inverse, inverse.T @ scatter.matrix[:width, width:], error)


def is_sound(scatter: Scatter, width: int, ridge: float, allowed: float) -> bool:
    """Tell whether weights found from `scatter` alone would have an `allowed` error."""
    factor = by_cholesky(scatter, width, ridge)
    return factor is not None and factor.error <= allowed


def _split(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a scatter's column sizes, and its singular values and vectors in those units."""
    sizes = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1))
    values, vectors = np.linalg.eigh(matrix / sizes / sizes[:, None])
    return sizes, np.sqrt(np.maximum(values, 0)), vectors


def root_of(matrix: np.ndarray) -> np.ndarray:
    """Return a root of a scatter whose rows are no longer at hand."""
    sizes, values, vectors = _split(matrix)
    return (vectors * values * (values > 1e-7)).T * sizes * (matrix.diagonal() > 0)


def _by_second_pass(data: Data, first: Scatter, ridge: float) -> Factor:
    width = data.rows.shape[1]
    matrix = first.matrix[:width, :width] + ridge * np.eye(width)
    # A constant column must not be mistaken for, and mixed with, a dependency among others.
    sizes, values, vectors = _split(matrix + np.diag(1.0 * (matrix.diagonal() <= 0)))
    values = np.maximum(values, 1e-7)
    basis, back = vectors / values / sizes[:, None], (vectors * values).T * sizes
    second = data.scatter(basis=basis, mean=first.mean).matrix
    sizes, values, vectors = _split(second[:width, :width] + ridge * basis.T @ basis)
    root = ((vectors * values * (values > 1e-7)).T * sizes) @ back
    reduced = (vectors / np.where(values > 1e-7, values, np.inf)).T / sizes @ second[:width, width:]
    return truncated(first, root, reduced, 0 if ridge else np.finfo(data.rows.dtype).eps)


def _noises(scatter: Scatter, squares: np.ndarray, rounding: float, least: float) -> np.ndarray:
    """Return the size of each column's rounding, and at `least` a share of the column's own."""
    noises = rounding * np.sqrt(squares + scatter.total * scatter.mean[: len(squares)] ** 2)
    return np.maximum(noises, least * np.sqrt(squares))


def truncated(scatter: Scatter, root: np.ndarray, reduced: np.ndarray, rounding: float) -> Factor:
    """Return a factor without the directions in which the data's own rounding is all there is."""
    live = np.flatnonzero(scatter.matrix.diagonal()[: (width := root.shape[1])] > 0)
    noises = _noises(scatter, np.einsum("ij,ij->j", root, root), rounding, 2e-15)[live]
    left, values, right = svd(root[:, live] / noises)
    rank = np.count_nonzero(values > 1)
    root, reduced = left[:, :rank].T @ root[:, live], left[:, :rank].T @ reduced
    error = 2e-16 * values[0] / values[rank - 1] if rank else 0.0
    inverse = right[:rank].T / values[:rank] / noises[:, None]
    inverse = without_dependencies(root, inverse, right[rank:], noises, error)
    root, inverse = _spread_out(root.T, live, width).T, _spread_out(inverse, live, width)
    return Factor(scatter, root, inverse, reduced, error)


def _squares_along(data: Data, origin: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """Return the weighted squares of the rows, less `origin`, times each line."""

    def work(part: slice) -> np.ndarray:
        rows = row_window(data.rows, part)
        squares = linear_scores(rows, lines, np.zeros(len(lines)), 1, origin) ** 2
        return data.weights[part] @ squares if len(data.weights) else squares.sum(axis=0)

    cost, most = len(lines) * product_cost(data.rows), 2**18 // sum(lines.shape) + 1
    return sum_blocks(work, split(data.rows.shape[0], cost, at_most=most), data.n_jobs)


def _by_pivoting(data: Data, scatter: Scatter, allowed: float) -> Factor | None:
    """Return a factor if some columns stand well apart, and the rest are sums of those.

    The scatter names the suspects, and one cheap pass shows whether only rounding is left of them.
    """
    width = data.rows.shape[1]
    squares = scatter.matrix.diagonal()[:width]
    sizes = np.sqrt(np.where(is_live := squares > 0, squares, 1))
    scaled = scatter.matrix[:width, :width] / sizes / sizes[:, None]
    upper, pivots, rank, _ = lapack.dpstrf(scaled.T, tol=_SUSPECT, overwrite_a=True)
    upper, kept, rest = np.triu(upper[:rank]), pivots[:rank] - 1, pivots[rank:] - 1
    if not rank or not is_live[rest].any():
        return None
    undone, error = _inverted(upper[:, :rank], scatter)
    if not error <= min(allowed, _SUSPECT):
        return None
    lines = _spread_out(-undone @ upper[:, rank:], kept, width).T
    lines[np.arange(len(rest)), rest] = 1
    lines = np.ascontiguousarray(lines[is_live[rest]] / sizes)
    noises = _noises(scatter, sizes**2, np.finfo(data.rows.dtype).eps, _LEFT_BY_ROUNDING)
    lines /= np.linalg.norm(lines * noises, axis=1, keepdims=True)
    if not data.total(_squares_along, scatter.mean[:width], lines).max() <= 1:
        return None
    root = _spread_out(upper.T, pivots - 1, width).T * sizes * is_live
    inverse = _spread_out(undone / sizes[kept, None], kept, width)
    reduced = inverse.T @ scatter.matrix[:width, width:]
    inverse = without_dependencies(root, inverse, lines * noises, noises, error)
    return Factor(scatter, root, inverse, reduced, error)


def factorise(data: Data, scatter: Scatter, ridge: float, allowed: float = np.inf) -> Factor:
    """Return a factor from `scatter`, or from further passes if its error is not `allowed`."""
    factor = by_cholesky(scatter, data.rows.shape[1], ridge)
    if factor is not None and factor.error <= allowed:
        return factor
    if scatter.dtype == np.float32:
        return factorise(data, data.scatter(), ridge, allowed)
    factor = None if ridge else _by_pivoting(data, scatter, allowed)
    return factor or _by_second_pass(data, scatter, ridge)
