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
    const floating[:, ::1] lines,
    const int64_t[:, ::1] orders,
    int32_t[:, ::1] ranks,
    floating[:, ::1] distinct,
    int32_t[::1] n_levels,
):
    """Rank each line's values, which `orders` lists from low to high and then NaN."""
    cdef Py_ssize_t k, i, count
    cdef floating value, last
    with nogil:
        for k in range(lines.shape[0]):
            count, last = 0, -INFINITY
            for i in range(lines.shape[1]):
                value = lines[k, orders[k, i]]
                if value != value:
                    break
                count += value != last
                distinct[k, count - 1] = last = value
                ranks[k, orders[k, i]] = count
            n_levels[k] = count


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


cdef inline Py_ssize_t add_edge(
    double* edges, Py_ssize_t count, double low, double high
) noexcept nogil:
    """Append the midpoint of two values, unless it is there. Return the new count."""
    cdef double middle = low / 2 + high / 2
    edges[count] = middle if low <= middle < high else low
    return count + (count == 0 or edges[count] > edges[count - 1])


def place_edges(const floating[::1] values, const double[::1] running, double[::1] edges):
    """Write fewer edges than there is room for, among rising values. Return how many."""
    cdef Py_ssize_t n = values.shape[0], most = edges.shape[0], count = 0, low = 0, high = 0, i
    cdef double mark
    with nogil:
        for i in range(1, n):
            if values[i] != values[i - 1]:
                count = add_edge(&edges[0], count, values[i - 1], values[i])
                if count == most:
                    break
        if count == most:
            count = 0
            for i in range(1, most):
                mark = i * (running[n - 1] / most)
                while running[low] < mark * (1 - 1e-12):
                    low += 1
                while running[high] < mark * (1 + 1e-12):
                    high += 1
                count = add_edge(&edges[0], count, values[low], values[high])
            if edges[count - 1] == values[n - 1]:
                # The highest value is common, and would otherwise share its bin.
                while values[low] == values[n - 1]:
                    low -= 1
                while values[low + 1] < values[n - 1]:
                    low += 1
                count = add_edge(&edges[0], count - 1, values[low], values[n - 1])
    return count


cdef inline void assign_column(
    const floating* values, Py_ssize_t n, Py_ssize_t width, const double* edges, uint8_t* bins,
    Py_ssize_t stride,
) noexcept nogil:
    cdef:
        double[ABREAST] batch
        Py_ssize_t[ABREAST] found
        Py_ssize_t first = 0, widest = 1, i, step
    while edges[2 * widest - 1] < INFINITY:
        widest *= 2
    while first < n:
        for i in range(ABREAST):
            batch[i], found[i] = values[min(first + i, n - 1) * width], 0
        step = widest
        while step:
            for i in range(ABREAST):
                found[i] += step * (edges[found[i] + step - 1] < batch[i])
            step >>= 1
        for i in range(min(ABREAST, n - first)):
            bins[(first + i) * stride] = found[i] + 1 if batch[i] == batch[i] else MISSING
        first += ABREAST


def assign_bins(
    const floating[:, ::1] rows, const int32_t[::1] features, const double[:, ::1] edges,
    const int64_t[::1] starts, Py_ssize_t stride, uint8_t[::1] bins,
):
    """Give each value of some features 1 more than the number of their edges below it.

    A line of `edges` has at most 254, and infinity up to 256. A feature's bins lie `stride` apart.
    """
    cdef Py_ssize_t k
    with nogil:
        for k in range(features.shape[0]):
            assign_column(
                &rows[0, features[k]], rows.shape[0], rows.shape[1], &edges[k, 0],
                &bins[starts[k]], stride,
            )
