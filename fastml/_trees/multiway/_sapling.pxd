from libc.stdint cimport int32_t, uint8_t, uint16_t

from ..._core._buffers cimport Buffer
from ..._core._team cimport Team
from .._columns cimport MISSING, Column

cdef enum:
    LEAF = -1
    NO_WAY = -1
    MOST_WAYS = 255
    # The steps of a few nanoseconds that are taken between looks for Ctrl-C.
    LONG_WORK = 1 << 21


# A row, or the part of it that has come down a branch.
cdef struct Case:
    int32_t row, label
    double weight


# Ranks up to `cut` take way 0, and the others way 1. A `cut` of 0 gives each rank its own.
cdef struct Test:
    int32_t feature, cut, n_ways
    Py_ssize_t first_way
    double threshold


cdef struct Node:
    Test test
    # The weight of its cases, and its share of those that its parent's test could place.
    double total, share
    Py_ssize_t n_placed
    # What the pruner expects its subtree to get wrong.
    double errors


cdef class Sapling:
    cdef readonly object ranking
    cdef list owned
    cdef Team team
    cdef const Column* columns
    cdef Py_ssize_t n_classes, n_cases, n_nodes, work
    # Those of the root, in any order.
    cdef Case* cases
    cdef Case* sorted
    cdef uint8_t* bins
    # These three move when a node or a test is added. A way holds a child, or 0.
    cdef Node* nodes
    cdef double* weights
    cdef int32_t* ways
    cdef Buffer node_room, weight_room, way_room

    cdef Py_ssize_t add_node(self) except -1 nogil
    cdef int set_test(self, Py_ssize_t node, Test test) except -1 nogil
    cdef double weigh(self, Py_ssize_t node, const Case* cases, Py_ssize_t n) noexcept nogil
    cdef Py_ssize_t deal(self, Py_ssize_t node, const Case* cases, Py_ssize_t n) except -1 nogil
    cdef int spend(self, Py_ssize_t work) except -1 nogil


cdef inline int32_t sparse_rank_at(const Column* column, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t at = 0, count = column.n_stored, half
    while count > 1:
        half = count >> 1
        at, count = at + half * (column.rows[at + half] <= row), count - half
    return (<const int32_t*>column.ranks)[at] if column.rows[at] == row else column.zero_rank


cdef inline int32_t rank_at(const Column* column, Py_ssize_t row) noexcept nogil:
    if column.rank_bytes == 1:
        return (<const uint8_t*>column.ranks)[row]
    if column.rank_bytes == 2:
        return (<const uint16_t*>column.ranks)[row]
    if column.rank_bytes == 4:
        return (<const int32_t*>column.ranks)[row]
    return sparse_rank_at(column, row)


cdef inline int32_t way_of(const Column* column, int32_t cut, Py_ssize_t row) noexcept nogil:
    """Return the way that a row takes, or NO_WAY if its value is missing."""
    cdef int32_t rank = rank_at(column, row)
    return (rank > cut) - (rank == MISSING) if cut else rank - 1
