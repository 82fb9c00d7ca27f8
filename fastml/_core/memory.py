"""Allocating buffers, and refusing those that cannot fit."""

import math
from typing import Any

import numpy as np

_CACHE_LINE = 64
_WORTH_CHECKING = 2**28


def require_memory(n_bytes: float, what: str, advice: str) -> None:
    """Raise MemoryError if `what` is larger than the machine's memory."""
    if n_bytes < _WORTH_CHECKING:
        return
    import psutil

    if n_bytes > (total := psutil.virtual_memory().total):
        raise MemoryError(
            f"{what} would take {n_bytes / 2**30:,.1f} GiB, but this machine has "
            f"{total / 2**30:,.1f} GiB. {advice}"
        )


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Return zeros that start on a cache line, so that no vector straddles two."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(n_bytes + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % _CACHE_LINE)


def frozen(array: np.ndarray) -> np.ndarray:
    """Return a read-only view. Kernels see all input so, and compile once for it."""
    view = array.view()
    view.setflags(write=False)
    return view
