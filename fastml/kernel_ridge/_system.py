"""Solving (K + D) c = y, for a kernel matrix K and a diagonal D. BLAS is held to one thread.

The Cholesky factor is found in float32, at half the cost, and the solution is refined in float64
until it is as good as that type allows. Where that stalls, the factor is found in float64.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import lapack, lstsq

from .._core.blocks import map_blocks, sum_blocks
from .._core.memory import require_memory

_SIDE = 256
# Added to each entry, so that float32 meets no subnormal numbers, which are slow.
_LIFT = 1e-12
_MOST_REFINEMENTS, _SETTLED, _STALLED = 12, 1e-10, 0.3


class Triangle:
    """A symmetric matrix as strips of rows, each up to the end of its block on the diagonal."""

    def __init__(self, size: int, fill: Callable[[slice], np.ndarray], n_jobs: int | None) -> None:
        advice = "Use fewer rows, or SVR."
        require_memory(8 * size**2, "The kernel matrix and its factor", advice)
        self.spans = [slice(k, min(k + _SIDE, size)) for k in range(0, size, _SIDE)]
        self.size, self.n_jobs = size, n_jobs if size > 2 * _SIDE else 1
        self.strips = map_blocks(fill, self.spans[::-1], self.n_jobs)[::-1]

    def times(self, vectors: np.ndarray) -> np.ndarray:
        def work(k: int) -> np.ndarray:
            out, span, strip = np.zeros(vectors.shape), self.spans[k], self.strips[k]
            out[span] = strip @ vectors[: span.stop]
            out[: span.start] = strip[:, : span.start].T @ vectors[span]
            return out

        return sum_blocks(work, range(len(self.spans))[::-1], self.n_jobs)

    def whole(self) -> np.ndarray:
        require_memory(32 * self.size**2, "The kernel matrix", "Raise alpha.")
        out = np.empty((self.size, self.size))
        for span, strip in zip(self.spans, self.strips, strict=True):
            out[span, : span.stop], out[: span.stop, span] = strip, strip.T
        return out


class _Factor:
    """The strips of L, with L L' the matrix scaled to a diagonal of 1."""

    def __init__(self, matrix: Triangle, ridges: np.ndarray, dtype: Any) -> None:
        self._matrix, self._ridges, self._dtype = matrix, ridges, dtype
        pairs = zip(matrix.spans, matrix.strips, strict=True)
        diagonal = np.concatenate([strip[:, span].diagonal() for span, strip in pairs]) + ridges
        if not diagonal.min() > 0:
            raise np.linalg.LinAlgError
        self._scales, self._inverses = diagonal**-0.5, list[np.ndarray]()
        self._strips = [np.empty(strip.shape, dtype) for strip in matrix.strips]
        for j in range(len(matrix.spans)):
            self._strips[j][:, matrix.spans[j]] = self._finish_diagonal(j)
            map_blocks(partial(self._fill, j), range(j + 1, len(matrix.spans)), matrix.n_jobs)

    def _left_over(self, i: int, j: int) -> np.ndarray:
        """Return block (i, j) of the matrix, less what the earlier columns of L account for."""
        rows, columns = self._matrix.spans[i], self._matrix.spans[j]
        block = self._matrix.strips[i][:, columns] * self._scales[columns]
        if i == j:
            block.flat[:: len(block) + 1] += self._ridges[rows] * self._scales[rows]
        block *= self._scales[rows, None]
        block = np.add(
            block, _LIFT * (self._dtype == np.float32), dtype=self._dtype, casting="unsafe"
        )
        block -= self._strips[i][:, : columns.start] @ self._strips[j][:, : columns.start].T
        return block

    def _finish_diagonal(self, j: int) -> np.ndarray:
        block = self._left_over(j, j)
        factorise, invert = lapack.get_lapack_funcs(("potrf", "trtri"), [block])
        upper, has_failed = factorise(block.T, overwrite_a=True)
        if has_failed:
            raise np.linalg.LinAlgError
        self._inverses.append(invert(upper)[0])
        return upper.T

    def _fill(self, j: int, i: int) -> None:
        """Write L[i, j] = left_over(i, j) @ inv(L[j, j])'."""
        np.matmul(
            self._left_over(i, j), self._inverses[j], self._strips[i][:, self._matrix.spans[j]]
        )

    def solve(self, sides: np.ndarray) -> np.ndarray:
        """Substitute forward by L and back by L', with each column scaled into float32's range."""
        sides = sides * self._scales[:, None]
        sizes = np.maximum(np.abs(sides).max(axis=0), 1e-300)
        out = (sides / sizes).astype(self._dtype)
        blocks = list(zip(self._matrix.spans, self._strips, self._inverses, strict=True))
        for span, strip, inverse in blocks:
            out[span] = inverse.T @ (out[span] - strip[:, : span.start] @ out[: span.start])
        for span, strip, inverse in reversed(blocks):
            out[span] = inverse @ out[span]
            out[: span.start] -= strip[:, : span.start].T @ out[span]
        return out * sizes * self._scales[:, None]


def _refined(matrix: Triangle, ridges: np.ndarray, y: np.ndarray, dtype: Any) -> np.ndarray | None:
    try:
        factor = _Factor(matrix, ridges, dtype)
    except np.linalg.LinAlgError:
        return None
    found, before = factor.solve(y), 1.0
    for _ in range(_MOST_REFINEMENTS):
        step = factor.solve(y - matrix.times(found) - ridges[:, None] * found)
        size = np.max(np.abs(step).max(axis=0) / np.maximum(np.abs(found).max(axis=0), 1e-300))
        if not size < _STALLED * before:
            break
        found, before = found + step, size
        if size < _SETTLED:
            break
    # With the factor in float64, a stall is the rounding of the residuals themselves.
    return found if before < (1e-8 if dtype == np.float32 else 1) or size < 1e-8 else None


def solve(matrix: Triangle, ridges: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return the coefficients, and whether they are only those of least squares."""
    with np.errstate(all="ignore"):
        for dtype in (np.float32, np.float64):
            if (found := _refined(matrix, ridges, y, dtype)) is not None:
                return found, False
    (whole := matrix.whole()).flat[:: matrix.size + 1] += ridges
    if not np.isfinite(whole).all():
        raise ValueError("The kernel's values overflow. Scale X, or lower gamma or degree.")
    found, _, rank, _ = lstsq(
        whole, y, matrix.size * 2e-16, overwrite_a=True, lapack_driver="gelsy"
    )
    return found, rank < matrix.size
