"""A model for `scoring`: weighted squares of a row's places on some axes, and of what is left."""

from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.memory import frozen
from .._core.rows import Csr, Rows
from .._linalg.moments import is_narrow, row_powers
from .._linalg.products import linear_scores
from .._linalg.scoring import SCORES, Workspace, fill_scores, linear_model, score
from .._linalg.turned import EVERY, SPAN, multiply, turn, whole_spans


class _Plane(NamedTuple):
    """`offsets` has the one score's, and `back` is `axes` transposed."""

    offsets: np.ndarray
    origin: np.ndarray
    axes: np.ndarray
    back: np.ndarray
    weights: np.ndarray
    zeros: np.ndarray
    rest_weight: float

    @property
    def depth(self) -> int:
        return 2 * len(self.axes)


@fill_scores.register
def _fill_plane(model: _Plane, rows: Rows, start: int, count: int, space: Workspace) -> None:
    places, nearest = space.spare, space.other
    turn(rows, EVERY, start, count, model.origin, space.block)
    multiply(model.axes, space.block, count, False, space.tile, model.zeros, places)
    if model.rest_weight:
        multiply(model.back, places, count, False, space.tile, model.zeros, nearest)
    for r in range(0, whole_spans(count), SPAN):
        total = simd.broadcast(0.0, SPAN)
        for j in range(len(model.origin) if model.rest_weight else 0):
            gaps = simd.load(space.block, (j, r), SPAN) - simd.load(nearest, (j, r), SPAN)
            total = simd.fma(gaps, gaps, total)
        total = total * model.rest_weight
        for k in range(len(model.axes)):
            own = simd.load(places, (k, r), SPAN)
            total = simd.fma(own * model.weights[k], own, total)
        simd.store(space.scores, (0, r), total)


def weighted_squares(
    rows: Rows, mean: np.ndarray, axes: np.ndarray, weights: np.ndarray, rest_weight: float,
    n_jobs: int | None,
) -> np.ndarray:  # fmt: skip
    """Return each row's score. The axes are orthonormal, and go through `mean`."""
    if isinstance(rows, Csr) and not is_narrow(rows):
        places = score(linear_model(rows, axes, np.zeros(len(axes)), mean), rows, SCORES, n_jobs)
        along = linear_scores(rows, mean[None], np.zeros(1), n_jobs)[:, 0]
        lengths = row_powers(rows, 0.0, n_jobs)[1] - 2 * along + (mean**2).sum()
        rest = np.maximum(lengths - np.einsum("ij,ij->i", places, places), 0)
        return rest_weight * rest + np.einsum("ij,ij,j->i", places, places, weights)
    if len(axes) > len(mean) or weights.shape != (len(axes),):
        raise ValueError("components_ and explained_variance_ do not suit each other. Fit again.")
    arrays = np.zeros(1), mean, axes, axes.T, weights, np.zeros(len(mean))
    terms: Any = [frozen(np.ascontiguousarray(own)) for own in arrays] + [float(rest_weight)]
    model = _Plane(*terms)
    return score(model, rows, SCORES, n_jobs)[:, 0]
