"""A square root of the scatter of tall data, as accurate as QR's and mostly at one pass's cost.

The scatter is the weighted sum of products of centred columns. Where it is well conditioned, its
Cholesky factor serves. Otherwise a second pass forms it again in a basis that the first found,
in which it is (Fukaya and others, 2020). The caller holds BLAS to one thread.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas, lapack, svd

from .._core.memory import frozen
from .._core.rows import Rows, are_sparse, typical_row
from .moments import NO_TARGETS, moments

# What rounding takes from a scatter, as a share of its diagonal.
ROUNDING = {np.float32: 3e-8, np.float64: 2e-16}
# Beyond this error, a Cholesky factor is not worth refining.
_HOPELESS = 1e-4
# From here on, singular values are worth finding as the roots of eigenvalues.
MANY_AXES = 100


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
        matrix = sums[:-1, :-1] - shift[:, None] * shift * total
        return Scatter(float(total), origin + shift, matrix, dtype)


def is_well_spread(squares: np.ndarray) -> bool:
    """Tell whether the least of some rising eigenvalues has eight digits above their rounding."""
    return bool(squares[0] > 1e-8 * squares[-1])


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


def by_cholesky(scatter: Scatter, width: int, ridge: float) -> Factor | None:
    """Return a factor from `scatter` alone, unless that is hopeless."""
    matrix = scatter.matrix[:width, :width] + ridge * np.eye(width)
    live = np.flatnonzero(matrix.diagonal() > 0)
    root, inverse, error = np.zeros((0, width)), np.zeros((width, 0)), 0.0
    if len(live):
        sizes, is_whole = np.sqrt(matrix.diagonal()[live]), len(live) == width
        scaled = (matrix if is_whole else matrix[np.ix_(live, live)]) / sizes / sizes[:, None]
        upper, has_failed = lapack.dpotrf(scaled.T, overwrite_a=True)
        if has_failed:
            return None
        undone = lapack.dtrtri(upper)[0]
        # The largest inflation of a variance: about the condition number.
        error = ROUNDING[scatter.dtype] * float(np.einsum("ij,ij->i", undone, undone).max())
        root, inverse = upper * sizes, undone / sizes[:, None]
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


def _separated(lines: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Return lines with the same span, each with a column to itself, by elimination.

    A line that mixed two dependencies would lose the one whose columns have the larger `units`.
    """
    lines = lines.copy()
    for k, line in enumerate(lines):
        sizes = np.abs(line)
        line /= line[pivot := ((sizes > 1e-3 * sizes.max()) / units).argmax()]
        factors = lines[:, pivot] * (np.arange(len(lines)) != k)
        blas.dger(-1.0, line.copy(), factors, a=lines.T, overwrite_a=True)
    # Entries that are only rounding would be magnified in the columns' own units.
    return np.where(np.abs(lines) > 1e-9, lines, 0)


def _orthonormal(lines: np.ndarray) -> np.ndarray:
    """Return columns with the span of some lines. Unlike by QR, separate lines stay separate."""
    lines = lines.copy()
    for k, line in enumerate(lines):
        for _ in range(2):
            line -= lines[:k] @ line @ lines[:k]
            line /= blas.dnrm2(line)
    return lines.T


def truncated(scatter: Scatter, root: np.ndarray, reduced: np.ndarray, rounding: float) -> Factor:
    """Return a factor without the directions in which the data's own rounding is all there is."""
    width = root.shape[1]
    squares = np.einsum("ij,ij->j", root, root)
    is_live = scatter.matrix.diagonal()[:width] > 0
    noises = rounding * np.sqrt(squares + scatter.total * scatter.mean[:width] ** 2)
    noises = np.where(is_live, np.maximum(noises, 2e-15 * np.sqrt(squares)), np.inf)
    left, values, right = svd(root / noises)
    rank = np.count_nonzero(values > 1)
    inverse = right[:rank].T / values[:rank] / noises[:, None]
    units = np.where(is_live, noises, 1)
    idle = _orthonormal(_separated(right[rank:], units) / units)
    inverse -= idle @ (idle.T @ inverse)
    error = 2e-16 * values[0] / values[rank - 1] if rank else 0.0
    root, reduced = left[:, :rank].T @ root * is_live, left[:, :rank].T @ reduced
    return Factor(scatter, root, inverse * is_live[:, None], reduced, error)


def factorise(data: Data, scatter: Scatter, ridge: float, allowed: float = np.inf) -> Factor:
    """Return a factor from `scatter`, or from further passes if its error is not `allowed`."""
    factor = by_cholesky(scatter, data.rows.shape[1], ridge)
    if factor is not None and factor.error <= allowed:
        return factor
    if scatter.dtype == np.float32:
        return factorise(data, data.scatter(), ridge, allowed)
    return _by_second_pass(data, scatter, ridge)
