"""Allocating buffers, and refusing those that cannot fit."""

import ctypes
import math
import tempfile
import threading
from typing import Any

import numpy as np

_CACHE_LINE = 64
_WORTH_CHECKING = 2**28
# For each entry of a square of products: the sums of threads, and a factor.
SQUARE_BYTES = 48


def _total_memory() -> int:
    import psutil

    return psutil.virtual_memory().total


def has_memory(n_bytes: float) -> bool:
    """Tell whether the machine's memory could hold so much."""
    return n_bytes < _WORTH_CHECKING or n_bytes <= _total_memory()


def require_memory(n_bytes: float, what: str, advice: str) -> None:
    """Raise MemoryError if `what` is larger than the machine's memory."""
    if not has_memory(n_bytes):
        raise MemoryError(
            f"{what} would take {n_bytes / 2**30:,.1f} GiB, but this machine has "
            f"{_total_memory() / 2**30:,.1f} GiB. {advice}"
        )


def has_room_for_square(side: int) -> bool:
    """Tell whether a square of products could be formed and factorised."""
    return has_memory(SQUARE_BYTES * side**2)


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Return zeros that start on a cache line, so that no vector straddles two."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(n_bytes + _CACHE_LINE, np.uint8)
    return np.ndarray(
        shape, dtype, raw, -ctypes.addressof(ctypes.c_char.from_buffer(raw.data)) % _CACHE_LINE
    )


class Shelf:
    """Room for the rows of a matrix in a temporary file, which has no name and goes with them."""

    def __init__(self, shape: tuple[int, int], dtype: Any) -> None:
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        self._file.truncate(math.prod(shape) * np.dtype(dtype).itemsize)
        self._rows = np.asarray(np.memmap(self._file, dtype, "r", shape=shape))

    def put(self, i: int, values: np.ndarray) -> np.ndarray:
        """Return values as the start of row `i`."""
        # A full disk raises here, where writing to the map would kill the process.
        with self._lock:
            self._file.seek(i * self._rows.strides[0])
            self._file.write(values.data)
            self._file.flush()
        return self._rows[i, : len(values)]

    def close(self) -> None:
        """End the writing. The rows stay."""
        self._file.close()


def frozen(array: np.ndarray) -> np.ndarray:
    """Return a read-only view. Kernels see all input so, and compile once for it."""
    view = array.view()
    view.setflags(write=False)
    return view
