"""Holding BLAS and LAPACK to one thread, since their bits depend on how many they have.

The limit is process-wide, so overlapping callers share one hold on it.
"""

import functools
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@functools.cache
def _libraries() -> Any:
    # The controller sees only what is loaded, and SciPy has a BLAS of its own.
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_threads(counts: list[int]) -> None:
    for library, count in zip(_libraries(), counts, strict=True):
        # Since threadpoolctl 3.8, the public setter obeys only the first thread that calls it.
        getattr(library, "_real_set_num_threads", library.set_num_threads)(count)


class _Hold:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders: set[object] = set()
        self.usual: list[int] | None = None

    def release(self, holder: object) -> None:
        with self.lock:
            self.holders.discard(holder)
            if self.usual is not None and not self.holders:
                _set_threads(self.usual)
                self.usual = None


_hold = _Hold()


def _release_in_child() -> None:
    _hold.lock, _hold.holders = threading.Lock(), set()
    _hold.release(None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_release_in_child)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Run a block with BLAS on one thread."""
    holder = object()
    try:
        with _hold.lock:
            _hold.holders.add(holder)
            if _hold.usual is None:
                _hold.usual = [library.num_threads for library in _libraries()]
                _set_threads([1] * len(_hold.usual))
        yield
    finally:
        _hold.release(holder)
