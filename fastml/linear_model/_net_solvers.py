"""Half the weighted squared error plus an elastic-net penalty, for one target.

A fit ends when its duality gap is a small share of `tol` times the targets' own squares, or
when no weight can gain more than rounding. The caller holds BLAS to one thread.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._core.rows import Csr, take, take_columns
from .._core.solving import cut_off
from .._linalg.factor import Data, Scatter, already_checked
from .._linalg.moments import NO_TARGETS
from .._linalg.products import combine_rows
from .._linalg.proximal import (
    Penalty,
    columns_of,
    duality_gap,
    minimise_on_columns,
    minimise_on_matrix,
)
from .._linalg.wide import Columns

GAP_SHARE = 1e-3
_ROUNDING = 1e-22
_FIRST_SET, _MOST_IN_MATRIX = 100, 1500
# While more than this share of the features in use are yet to join them, rounds are rough.
_UNSETTLED = 0.1
# After so many rounds none is rough, and sparse columns, which must be alike, get a matrix too.
_PATIENCE = 20


class Solution(NamedTuple):
    """`trouble` is why it may not be optimal."""

    weights: np.ndarray
    gap: float
    n_iter: int
    trouble: str | None


class _Solver:
    def __init__(
        self, penalty: Penalty, start: np.ndarray, own_squares: float, tol: float, max_iter: int
    ) -> None:
        self._penalty, self._weights, self._own_squares = penalty, start, own_squares
        self._allowed, self._max_iter = GAP_SHARE * tol * own_squares, max_iter
        self._gap, self._n_iter, self._has_converged = np.inf, 0, False

    def restart(self, penalty: Penalty) -> None:
        """Go on to another penalty, from the weights as they stand."""
        self._penalty, self._n_iter, self._has_converged = penalty, 0, False

    def solution(self) -> Solution:
        """Return the weights as they stand."""
        trouble = cut_off(self._has_converged, self._n_iter, self._max_iter)
        return Solution(self._weights.copy(), self._gap, self._n_iter, trouble)


class OnScatter(_Solver):
    """For tall data, of which the scatter says all."""

    def __init__(
        self,
        scatter: Scatter,
        target: int,
        penalty: Penalty,
        start: np.ndarray,
        tol: float,
        max_iter: int,
    ) -> None:
        width = len(start)
        self._matrix, line = scatter.matrix[:width, :width].copy(), scatter.matrix[width + target]
        super().__init__(penalty, start, line[width + target], tol, max_iter)
        self._pulls = line[:width]

    def advance(self) -> bool:
        """Do a round, and tell whether the problem is finished."""
        weights, enough = self._weights, 1e-6 * self._allowed + _ROUNDING * self._own_squares
        forces = self._pulls - self._matrix @ weights
        self._has_converged = minimise_on_matrix(
            self._matrix, forces, weights, self._penalty, enough
        )
        squares = self._own_squares - weights @ (self._pulls + forces)
        self._gap, self._n_iter = (
            duality_gap(self._penalty, weights, forces, squares),
            self._n_iter + 1,
        )
        self._has_converged |= self._gap <= self._allowed
        return self._has_converged or self._n_iter >= self._max_iter


class _Excerpt(NamedTuple):
    """Some sorted features, centred and weighted, a line for each, and their products."""

    features: np.ndarray
    lines: np.ndarray
    products: np.ndarray

    @staticmethod
    def none(n_rows: int) -> "_Excerpt":
        return _Excerpt(np.empty(0, np.intp), np.empty((0, n_rows)), np.empty((0, 0)))

    def moved_to(self, features: np.ndarray, read: Callable[[np.ndarray], Any]) -> "_Excerpt":
        """Return the excerpt of other features. Most are here, and only the rest are `read`."""
        is_here = np.isin(features, self.features, assume_unique=True, kind="table")
        new = np.flatnonzero(~is_here)
        if len(new) == len(features):
            lines = np.ascontiguousarray(read(features))
            return _Excerpt(features, lines, lines @ lines.T)
        # The places of the new ones are filled with any, and then written over.
        places = self.features.searchsorted(features)
        lines = self.lines.take(places, 0, mode="clip")
        products = self.products.take(places, 0, mode="clip").take(places, 1, mode="clip")
        if len(new):
            lines[new] = read(features[new])
            products[new] = fresh = lines[new] @ lines.T
            products[:, new] = fresh.T
        return _Excerpt(features, lines, products)


class Screened(_Solver):
    """For wide data: each round solves for the features in use and those that most want to be."""

    def __init__(
        self, data: Data, columns: Columns, target: int, penalty: Penalty, start: np.ndarray,
        tol: float, max_iter: int,
    ) -> None:  # fmt: skip
        width = len(start)
        super().__init__(penalty, start, columns.squares[width + target], tol, max_iter)
        self._data, self._columns, self._goals = data, columns, columns.goals(data)[:, target]
        if isinstance(data.rows, Csr):
            self._turned = columns_of(columns.matrix.rows, np.arange(width))
        self._excerpt, self._objective = _Excerpt.none(len(self._goals)), np.inf
        bends = columns.squares[:width] + penalty.l2
        self._scales = np.where(bends > 0, bends, np.inf) ** -0.5
        self._residuals = self._goals - columns.matrix.times(start) if start.any() else self._goals

    def _lines(self, features: np.ndarray) -> np.ndarray:
        block = take_columns(self._data.rows, features) - self._columns.mean[features]
        if len(self._data.weights):
            block *= self._columns.roots[:, None]
        return block.T

    def _products(self, columns: Csr) -> np.ndarray:
        rows = columns_of(columns, np.arange(columns.shape[1]))
        part = self._data._replace(rows=rows, targets=NO_TARGETS, check=already_checked)
        return np.ascontiguousarray(part.scatter().matrix)

    def _solve(self, chosen: np.ndarray, forces: np.ndarray, is_rough: bool) -> None:
        rows, roots, mean = self._data.rows, self._columns.roots, self._columns.matrix.mean
        own, penalty = self._weights[chosen], self._penalty.of(chosen)
        enough = 1e-5 * (self._gap if is_rough else self._allowed) + _ROUNDING * self._own_squares
        is_sparse, fits_matrix = isinstance(rows, Csr), len(chosen) <= _MOST_IN_MATRIX
        if fits_matrix and not is_sparse:
            self._excerpt = excerpt = self._excerpt.moved_to(chosen, self._lines)
            minimise_on_matrix(excerpt.products, forces[chosen], own, penalty, enough, is_rough)
            scores = own @ excerpt.lines
        else:
            columns = take(self._turned, chosen) if is_sparse else columns_of(rows, chosen)
            if fits_matrix and self._n_iter >= _PATIENCE:
                minimise_on_matrix(self._products(columns), forces[chosen], own, penalty, enough)
            else:
                manner = self._data.is_centred, 1e-1 if is_rough else 1e-5
                pulls = self._residuals * roots
                minimise_on_columns(columns, roots**2, pulls, own, penalty, *manner)
            scores = combine_rows(columns, own, np.zeros(len(roots)), self._data.n_jobs)
            scores = (scores - own @ mean[chosen]) * roots
        self._weights[chosen], self._residuals = own, self._goals - scores

    def advance(self) -> bool:
        """Do a round, and tell whether the problem is finished."""
        forces = self._columns.matrix.combined(self._residuals)
        pushes, is_used = (
            forces if self._penalty.is_positive else np.abs(forces),
            self._weights != 0,
        )
        # The others are at their optimum. The first is kept so that there is one.
        is_used[0] = True
        live = np.flatnonzero((pushes > self._penalty.l1) | is_used)
        penalty, weights = self._penalty.of(live), self._weights[live]
        squares = self._residuals @ self._residuals
        self._gap = duality_gap(penalty, weights, forces[live], squares)
        before, self._objective = self._objective, squares / 2 + penalty.value(weights)
        urges = penalty.excess(weights, forces[live]) * self._scales[live]
        # Without a penalty there is no gap to go by.
        enough = _ROUNDING * self._own_squares + 1e-5 * self._allowed * (
            not penalty.l1[0] + penalty.l2[0]
        )
        self._has_converged = self._gap <= self._allowed or urges.max() ** 2 <= enough
        # Where large columns are all but equal, rounding can keep the gap open at the optimum.
        self._has_converged |= self._n_iter > _PATIENCE and self._objective >= before
        if self._has_converged or self._n_iter >= self._max_iter:
            return True
        urges[weights != 0], n_used = np.inf, int(np.count_nonzero(weights))
        size = min(n_used + max(n_used, _FIRST_SET), len(live))
        is_rough = len(live) - n_used > _UNSETTLED * n_used + 2 and self._n_iter < _PATIENCE
        self._solve(np.sort(live[urges.argpartition(-size)[-size:]]), forces, bool(is_rough))
        self._n_iter += 1
        return False
