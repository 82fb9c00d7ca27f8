"""The variances of a mixed model, by Newton's method. The caller holds BLAS to one thread.

Let D be the covariance of a group's effects over that of the noise, V = 1 + Z D Z', and A the
products [X, y]' V^-1 [X, y]. With the shared weights and the noise at their best, the deviance is

    log det V + log det A_xx + freedom * log(A_yy - A_yx A_xx^-1 A_xy)

and a constant. Maximum likelihood lacks the second term (Bates and others, 2015). Steps change a
triangular root of D along its principal axes, where a variance of 0 is a point like any other.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from .._core.memory import require_memory
from .._core.solving import cut_off
from ._strata import Strata, whitened

# Shares of the sums within groups and of the target's whole sum, which keep the deviance
# bounded if there is no noise at all.
_ROUNDING, _LEAST_NOISE = 1e-15, 1e-24
# Curvatures have no unit, and are about 1. One below this is of a direction that changes nothing.
_FLAT = 1e-7
# So near the optimum, the quadratic model is surer than a difference of two deviances.
_NEAR = 1e-4
_MOST_TRIALS = 40


class Point(NamedTuple):
    """D has deviations `sizes` along `axes`. `inverse` is upper triangular, and whitens A."""

    axes: np.ndarray
    sizes: np.ndarray
    tables: np.ndarray
    inverse: np.ndarray
    deviance: float

    @property
    def residuals(self) -> np.ndarray:
        """Return the weights of [x, y] that give the residual."""
        return self.inverse[:, -1] / self.inverse[-1, -1]

    def effects(self) -> np.ndarray:
        """Return the expected effects of each group."""
        q = len(self.sizes)
        pulls = np.einsum("gij,gi->gj", self.tables[..., :q], self.tables[..., q:] @ self.residuals)
        return pulls * self.sizes**2 @ self.axes.T


class Solution(NamedTuple):
    """The best point found, and why it may not be the optimum."""

    point: Point
    n_iter: int
    trouble: str | None


class Deviance:
    """The objective. `freedom` counts the rows, less the shared weights if it `is_restricted`."""

    def __init__(self, strata: Strata, freedom: float, is_restricted: bool) -> None:
        self._tables, self.q, self.freedom = strata.tables, strata.tables.shape[1], freedom
        self._between = float(np.square(self._tables[..., -1]).sum())
        self._within = strata.within + _ROUNDING * np.diag(strata.within.diagonal())
        self._within[-1, -1] += _LEAST_NOISE * self._between + 1e-300
        # What the logarithm of each pivot of A counts for.
        self._counts = np.append(np.full(len(self._within) - 1, float(is_restricted)), freedom)

    def at(self, axes: np.ndarray, sizes: np.ndarray) -> Point:
        """Return a point, whose deviance is infinite if it is lost in rounding."""
        tables, log_det = whitened(self._tables, axes, sizes)
        lines = tables.reshape(-1, tables.shape[2])
        upper, has_failed = lapack.dpotrf(self._within + (lines.T @ lines)[self.q :, self.q :])
        if has_failed or not np.isfinite(log_det):
            return Point(axes, sizes, tables, upper, np.inf)
        deviance = log_det + 2 * float(self._counts @ np.log(upper.diagonal()))
        return Point(axes, sizes, tables, lapack.dtrtri(upper)[0], deviance)

    def at_origin(self) -> Point:
        """Return the point at which groups do not differ."""
        return self.at(np.eye(self.q), np.zeros(self.q))

    def start(self) -> Point:
        """Return a point that puts all the spread between groups down to their effects."""
        noise = self._within[-1, -1] / max(self.freedom - len(self._tables), 1)
        n_effects, reach = len(self._tables) * self.q, np.square(self._tables[..., : self.q]).sum()
        size = np.sqrt(max(self._between / noise, n_effects) / reach)
        return self.at(np.eye(self.q), np.full(self.q, min(size, 1e4)))

    def derivatives(self, point: Point) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the first and second by D's entries, and the information on each axis's effect."""
        q, counts, n_groups = self.q, self._counts, len(point.tables)
        products = np.ascontiguousarray(point.tables[..., :q].swapaxes(1, 2)) @ point.tables
        known = products[..., :q].reshape(n_groups, -1)
        pulls = (products.reshape(n_groups * q, -1)[:, q:] @ point.inverse).reshape(n_groups, q, -1)
        spent = np.einsum("gai,gbi->gab", pulls * counts, pulls).reshape(n_groups, -1)
        flat = pulls.reshape(n_groups, -1)
        changes = (flat.T @ flat).reshape(q, len(counts), q, -1).swapaxes(1, 2).reshape(q * q, -1)
        shared = (changes * np.maximum.outer(counts, counts).ravel()) @ changes.T
        own = (known.T @ (2 * spent - known)).reshape(q, q, q, q).swapaxes(1, 2).reshape(q * q, -1)
        information = known.sum(axis=0).reshape(q, q)
        return information - spent.sum(axis=0).reshape(q, q), own - shared, information.diagonal()


class Newton:
    """A solver, which has converged when a step promises to lower the deviance by under `tol`."""

    def __init__(self, deviance: Deviance, tol: float, max_iter: int) -> None:
        advice = "Use fewer random_slopes."
        require_memory(48 * deviance.q**4, "The curvatures of the variances", advice)
        self._deviance, self._tol, self._max_iter = deviance, tol, max_iter
        self._point, self._n_iter = deviance.start(), 0
        self._trouble: str | None = None
        self._entries = np.tril_indices(deviance.q)
        if self._point.deviance == np.inf:
            self._point = deviance.at_origin()

    def _direction(self) -> tuple[np.ndarray, float, np.ndarray]:
        """Return a change of the root's entries, the gain that it promises, and their units."""
        (rows, columns), sizes = self._entries, self._point.sizes
        slopes, curvatures, information = self._deviance.derivatives(self._point)
        halves = np.zeros((len(rows), len(sizes), len(sizes)))
        halves[np.arange(len(rows)), rows, columns] = sizes[columns]
        moves = (halves + halves.swapaxes(1, 2)).reshape(len(rows), -1)
        bending = 2 * slopes[np.ix_(rows, rows)] * (columns[:, None] == columns)
        units = 1 / np.sqrt(np.maximum(information, 1e-30 * information.max()))
        hessian = (moves @ curvatures @ moves.T + bending) * np.outer(units[rows], units[rows])
        values, vectors = np.linalg.eigh((hessian + hessian.T) / 2)
        forces = -(moves @ slopes.ravel() * units[rows]) @ vectors
        lengths = forces / np.maximum(np.abs(values), _FLAT)
        # A variance of 0 has no slope, even where it should grow.
        lengths = np.where(values < -_FLAT, np.copysign(np.abs(lengths) + 1, lengths), lengths)
        gain = forces @ lengths / 2 - np.minimum(values + _FLAT, 0).sum()
        return vectors @ lengths * units[rows], float(gain), units

    def _moved(self, change: np.ndarray, least: np.ndarray | float = 0.0) -> Point:
        root = np.diag(self._point.sizes)
        root[self._entries] += change
        turn, sizes, _ = np.linalg.svd(root)
        return self._deviance.at(self._point.axes @ turn, np.where(sizes > least, sizes, 0))

    def _search(self, change: np.ndarray) -> Point:
        """Return a lower point along a line, or else the present one."""
        best = self._point
        factor = 2.0 if (trial := self._moved(change)).deviance < best.deviance else 0.5
        for _ in range(_MOST_TRIALS):
            if trial.deviance < best.deviance:
                best = trial
            elif best is not self._point:
                break
            trial = self._moved(change := change * factor)
        return best

    def advance(self) -> bool:
        """Make a step, and tell whether it was the last."""
        (change, gain, units), before = self._direction(), self._point
        self._n_iter, has_converged = self._n_iter + 1, gain <= self._tol
        near = _NEAR + 1e-13 * self._deviance.freedom
        # What is left of a variance on its way to 0 is far below anything that the data can show.
        trial = self._moved(change, 1e-4 * units * has_converged) if gain < near else None
        if trial is not None and trial.deviance < before.deviance + near:
            self._point = trial
        elif not has_converged:
            self._point = self._search(change)
        if self._point is before and gain >= near:
            self._trouble = "rounding hides the way on, as when there is next to no noise"
        else:
            self._trouble = cut_off(has_converged, self._n_iter, self._max_iter)
        return has_converged or self._point is before or self._n_iter == self._max_iter

    def solution(self) -> Solution:
        """Return the present point."""
        return Solution(self._point, self._n_iter, self._trouble)


class Settled(NamedTuple):
    """The solver of a model in which groups have nothing to explain."""

    deviance: Deviance

    def advance(self) -> bool:
        return True

    def solution(self) -> Solution:
        return Solution(self.deviance.at_origin(), 1, None)
