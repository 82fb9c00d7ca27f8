"""Large symmetric matrices by their lower halves, and their Cholesky factors on many threads.

The caller holds BLAS to one thread.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import lapack

from .._core.blocks import map_blocks, sum_blocks

_SIDE = 256
# Added to each entry, so that float32 meets no subnormal numbers, which are slow.
_LIFT = 1e-12


class Triangle:
    """A symmetric matrix as strips of rows, each up to the end of its block on the diagonal."""

    def __init__(self, size: int, fill: Callable[[slice], np.ndarray], n_jobs: int | None) -> None:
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
        out = np.empty((self.size, self.size))
        for span, strip in zip(self.spans, self.strips, strict=True):
            out[span, : span.stop], out[: span.stop, span] = strip, strip.T
        return out


class StripFactor:
    """The strips of L, with L L' the matrix plus `ridges`, scaled to a diagonal of 1."""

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
