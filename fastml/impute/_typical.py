"""The median, the mode or a user's statistic of each column of numbers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.blocks import map_blocks, split
from .._core.rows import Csr, Rows, to_scipy
from .._core.storage import Stored


def _present(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values)
    return ordered[: ordered.searchsorted(np.array(np.nan, values.dtype))]


def median(values: np.ndarray, n_zeros: int) -> float:
    """Return the median of the values that are not NaN, and of so many zeros."""
    ordered = _present(values)
    size, n_negative = len(ordered) + n_zeros, int(ordered.searchsorted(values.dtype.type(0)))

    def at(rank: int) -> float:
        if n_negative <= rank < n_negative + n_zeros:
            return 0.0
        return float(ordered[rank - n_zeros * (rank >= n_negative)])

    return (at((size - 1) // 2) + at(size // 2)) / 2 if size else np.nan


def mode(values: np.ndarray, n_zeros: int) -> float:
    """Like `median`, for the least of the commonest values."""
    if not len(ordered := _present(values)):
        return 0.0 if n_zeros else np.nan
    starts = np.append(0, (ordered[1:] != ordered[:-1]).nonzero()[0] + 1)
    counts = np.diff(starts, append=len(ordered))
    best, n_zeros = counts.argmax(), n_zeros + int(np.count_nonzero(ordered == 0))
    return float(min((-counts[best], ordered[starts[best]]), (-n_zeros, 0))[1])


def of_function(function: Callable[[np.ndarray], Any]) -> Callable[[np.ndarray, int], float]:
    """Return a statistic like `median`, of a function of the values that are there."""
    return lambda values, n_zeros: function(
        np.append(values[values == values], np.zeros(n_zeros, values.dtype))
    )


def by_column(
    rows: Rows, statistic: Callable[[np.ndarray, int], float], n_jobs: int | None
) -> np.ndarray:
    """Return a statistic of each column."""
    (n_rows, width), out = rows.shape, np.empty(rows.shape[1])
    if isinstance(rows, Csr):
        turned = to_scipy(rows).tocsc()
        counts = np.diff(turned.indptr)
        out[:] = statistic(np.empty(0, rows.dtype), n_rows)
        for j in counts.nonzero()[0].tolist():
            out[j] = statistic(
                turned.data[turned.indptr[j] : turned.indptr[j + 1]], n_rows - int(counts[j])
            )
        return out

    def work(part: slice) -> None:
        lines = rows[:, part].T if isinstance(rows, Stored) else Stored(rows.T)[part]
        out[part] = [statistic(line, 0) for line in lines]

    map_blocks(work, split(width, 3000 + 6 * n_rows, at_most=8), n_jobs)
    return out
