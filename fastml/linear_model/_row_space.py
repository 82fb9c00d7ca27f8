"""A `Likelihood` with more features than rows, as a problem with a feature for each row.

Under an L2 penalty the weights lie in the span of the rows. If X X' = L L', the rows of L have the
same lengths and angles as those of X, and weights u for them stand for X' inv(L') u.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from .._core.memory import frozen, has_room_for_square
from .._core.rows import are_sparse
from .._linalg.products import linear_scores
from .._linalg.triangles import scaled_cholesky
from .._linalg.wide import Centred
from ._likelihood import Likelihood
from ._sharded import ShardedLikelihood
from ._smooth import Smooth, Solution

_MOST_ROWS, _FEWEST_VALUES = 4000, 50_000
# For each so many rows, their products cost about a round of `Smooth`. What follows costs more,
# unless features are far more than rows.
_ROWS_A_ROUND = 700
# Products lose what parts a row from those before it, if that is under this share of its length.
# The loss is harmless where it moves no score by more than the second.
_CLEAR, _HARMLESS = 1e-3, 1e-3


def has_row_space(whole: Likelihood) -> bool:
    """Tell whether a `RowSpace` can save time."""
    if isinstance(whole, ShardedLikelihood) or are_sparse(whole.rows):
        return False
    n_rows, width = whole.rows.shape
    is_few = n_rows < width and n_rows <= _MOST_ROWS and has_room_for_square(n_rows)
    return is_few and n_rows * width >= _FEWEST_VALUES


class RowSpace(NamedTuple):
    """`short` is `whole` on the rows of L."""

    whole: Likelihood
    matrix: Centred
    short: Likelihood

    @staticmethod
    def of(whole: Likelihood, ridge: float) -> "RowSpace | None":
        """Return the row space, unless it loses digits that matter under so weak a `ridge`."""
        n_rows = len(whole.codes)
        matrix = Centred(whole.rows, np.ones(n_rows), whole.origin, whole.n_jobs)
        if (factor := scaled_cholesky(matrix.among_rows())) is None or not factor[0].all():
            return None
        lost = 1e-14 * n_rows * factor[0].min() ** -2 * whole.weights.max(initial=1)
        if not (factor[1].diagonal().min() > _CLEAR or lost < _HARMLESS * ridge):
            return None
        rows = frozen(np.ascontiguousarray(np.tril(factor[1].T) / factor[0][:, None]))
        return RowSpace(whole, matrix, whole.with_features(rows))

    def shortened(self, parameters: np.ndarray) -> np.ndarray:
        """Return parameters of `short` that give the same scores."""
        whole, (weights, others) = self.whole, np.hsplit(parameters, [len(self.whole.origin)])
        scores = linear_scores(whole.rows, weights.copy(), np.zeros(len(weights)), 1, whole.origin)
        return np.hstack([solve_triangular(self.short.rows, scores, lower=True).T, others]).copy()

    def widened(self, found: Solution) -> Solution:
        """Return a solution of `short` as one of `whole`."""
        weights, others = np.hsplit(found.parameters, [len(self.short.origin)])
        factors = solve_triangular(self.short.rows, weights.T, "T", lower=True)
        return found._replace(parameters=np.hstack([self.matrix.mixed(factors.T.copy()), others]))


class _Shortening:
    """`Smooth`, which moves to the row space if its remaining rounds would cost more."""

    def __init__(
        self, whole: Likelihood, ridge: float, start: Any, tol: float, max_iter: int
    ) -> None:
        self._whole, self._ridge, self._tol, self._max_iter = whole, ridge, tol, max_iter
        self._solver, (n_rows, width) = Smooth(whole, ridge, start, tol, max_iter), whole.rows.shape
        self._price = n_rows / _ROWS_A_ROUND * (1 + 3 * n_rows / width)
        self._space: RowSpace | None = None

    def advance(self) -> bool:
        """Do a round, and tell whether the problem is finished."""
        # No wide problem takes less than a round.
        if self._price < max(self._solver.n_rounds_left, 1):
            self._space, self._price = RowSpace.of(self._whole, self._ridge), np.inf
            if self._space:
                start = self._space.shortened((found := self._solver.solution()).parameters)
                limits = self._tol, self._max_iter, found.n_iter
                self._solver = Smooth(self._space.short, self._ridge, start, *limits)
        return self._solver.advance()

    def solution(self) -> Solution:
        """Return the parameters as they stand."""
        found = self._solver.solution()
        return self._space.widened(found) if self._space else found


def smooth_solver(likelihood: Likelihood, *terms: Any) -> Any:
    """Return the quickest solver, given what `Smooth` takes."""
    return (_Shortening if has_row_space(likelihood) else Smooth)(likelihood, *terms)
