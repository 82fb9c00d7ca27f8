"""Cholesky factors of large matrices. The caller holds BLAS to one thread.

SciPy's wrappers of LAPACK keep the GIL, so folds and classes on the pool would take turns. Here
the same routines are called by their addresses, in place.
"""

import ctypes
import functools
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address
from scipy.linalg import blas

from .._core import simd
from .._core.jit import inline
from .products import add_head, head_dot

_LANES, _STRIP = 8, 64


@functools.cache
def _routine(name: str, n_arguments: int) -> Any:
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)


def _succeeds(name: str, square: np.ndarray, *flags: bytes) -> bool:
    if square.dtype != np.float64 or not square.flags.f_contiguous:
        raise TypeError("LAPACK takes float64 in Fortran's order.")
    size, status = ctypes.c_int(len(square)), ctypes.c_int()
    arguments = *flags, ctypes.byref(size), square.ctypes.data, ctypes.byref(size)
    _routine(name, len(arguments) + 1)(*arguments, ctypes.byref(status))
    return not status.value


def factorise_upper(square: np.ndarray) -> bool:
    """Turn an upper triangle into its Cholesky factor. Fail if it is not positive definite."""
    return _succeeds("dpotrf", square, b"U")


def invert_upper(square: np.ndarray) -> bool:
    """Turn an upper triangle into its inverse. Fail if it is singular."""
    return _succeeds("dtrtri", square, b"U", b"N")


def squares_of_rows(upper: np.ndarray) -> np.ndarray:
    """Return the sum of the squares of each row of an upper triangle."""
    out = np.zeros(len(upper))
    for start in range(0, len(upper), _STRIP):
        strip = upper[: start + _STRIP, start : start + _STRIP].copy("F")
        strip[start:] = np.triu(strip[start:])
        out[: len(strip)] += np.einsum("ij,ij->i", strip, strip)
    return out


def scaled_cholesky(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the inverse sizes and the upper Cholesky factor of a matrix that may be singular."""
    scales = np.where(matrix.diagonal() > 0, matrix.diagonal(), np.inf) ** -0.5
    scaled = np.multiply(matrix, scales, order="C")
    scaled *= scales[:, None]
    scaled.flat[:: len(scaled) + 1] = 1 + 1e-14 * len(scaled)
    return (scales, scaled.T) if factorise_upper(scaled.T) else None


def solve_by(upper: np.ndarray, side: np.ndarray) -> np.ndarray:
    """Return x with U'U x = side. For one side, `dpotrs` takes three times as long."""
    return blas.dtrsv(upper, blas.dtrsv(upper, side, trans=1), overwrite_x=True)


@inline
def substitute(upper: np.ndarray, values: np.ndarray) -> None:
    """Like `solve_by`, in place and in compiled code, for U in C's order."""
    size = len(values)
    for k in range(size):
        values[k] /= upper[k, k]
        add_head(upper[k, k + 1 :], -values[k], size - k - 1, values[k + 1 :])
    for k in range(size - 1, -1, -1):
        known = head_dot(upper[k, k + 1 :], size - k - 1, values[k + 1 :])
        values[k] = (values[k] - known) / upper[k, k]


@inline
def detach(upper: np.ndarray, j: int) -> None:
    """Make U the factor of its matrix with row and column `j` as the identity's.

    Rotations fold row `j` into the later rows (Gill, Golub, Murray and Saunders, 1974).
    """
    for k in range(j + 1, len(upper)):
        line, spare = upper[k, k:], upper[j, k:]
        size = np.sqrt(line[0] ** 2 + spare[0] ** 2)
        cosine, sine = line[0] / size, spare[0] / size
        for at in range(0, len(line), _LANES):
            own, other = simd.load_within(line, at, _LANES), simd.load_within(spare, at, _LANES)
            simd.store_within(line, at, simd.fma(own, cosine, other * sine))
            simd.store_within(spare, at, simd.fma(own, -sine, other * cosine))
        spare[0] = 0.0
    for k in range(j + 1):
        upper[k, j] = 1.0 * (k == j)
