"""The loops that turn a column's values into ranks or bins."""

from cython cimport floating
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

import numpy as np

_NUMBERS = "n_levels", "n_stored", "zero_rank", "rank_bytes", "value_bytes", "scale", "has_gaps"
COLUMN = np.dtype(
    [(name, np.uintp) for name in ("ranks", "rows", "values")]
    + [(name, np.int32) for name in _NUMBERS],
    align=True,
)

cdef enum:
    ABREAST = 8


def rank_in_order(
    const floating[::1] values,
    const int64_t[::1] order,
    int32_t[::1] ranks,
    floating[::1] distinct,
):
    """Rank the values that `order` lists from low to high. Return how many are distinct."""
    cdef Py_ssize_t i, n_levels = 0
    cdef floating value, last = -INFINITY
    with nogil:
        for i in range(order.shape[0]):
            value = values[order[i]]
            n_levels += value != last
            distinct[n_levels - 1] = last = value
            ranks[order[i]] = n_levels
    return n_levels


def rank_entries(
    const floating[::1] values,
    const int64_t[::1] order,
    const int32_t[::1] owners,
    const int64_t[::1] starts,
    int32_t[::1] ranks,
    floating[::1] distinct,
    int32_t[::1] n_levels,
):
    """Like `rank_in_order`, for the mixed entries of many columns at once."""
    cdef Py_ssize_t i, entry, column, end
    with nogil:
        for i in range(order.shape[0]):
            entry = order[i]
            column = owners[entry]
            end = starts[column] + n_levels[column]
            if n_levels[column] == 0 or distinct[end - 1] != values[entry]:
                distinct[end] = values[entry]
                n_levels[column] += 1
            ranks[entry] = n_levels[column]


def assign_bins(const floating[::1] values, const double[::1] edges, uint8_t[::1] bins):
    """Give each value 1 more than the number of `edges` below it. There are at most 254."""
    cdef:
        double[256] padded
        double[ABREAST] batch
        Py_ssize_t[ABREAST] found
        Py_ssize_t n = values.shape[0], first = 0, i, step, widest = 1
    for i in range(256):
        padded[i] = edges[i] if i < edges.shape[0] else INFINITY
    while 2 * widest <= edges.shape[0]:
        widest *= 2
    with nogil:
        while first < n:
            for i in range(ABREAST):
                batch[i], found[i] = values[min(first + i, n - 1)], 0
            step = widest
            while step:
                for i in range(ABREAST):
                    found[i] += step * (padded[found[i] + step - 1] < batch[i])
                step >>= 1
            for i in range(min(ABREAST, n - first)):
                bins[first + i] = found[i] + 1 if batch[i] == batch[i] else MISSING
            first += ABREAST
