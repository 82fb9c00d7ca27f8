from libc.stdint cimport int32_t, uint8_t

from .._columns cimport Column, Span
from ._sapling cimport Case, Sapling


# The weight that one class has at one rank, or some of it.
cdef struct Entry:
    int32_t rank, label
    double weight


# A feature's best test. Both figures are in nats, times the node's weight.
cdef struct Offer:
    bint exists
    double gain, spread
    Span gap


cdef struct Terms:
    # The weight that two branches must have.
    double least
    # Whether numeric tests have C4.5's price and larger branches.
    bint is_wary
    Py_ssize_t n_classes, n_weighted_classes


cdef struct Tally:
    Py_ssize_t count
    double weight


# A thread's scratch. Between calls `cells`, `left`, `right` and `is_moved` hold zeros.
cdef struct Desk:
    Entry* entries
    Entry* spare
    double* cells
    double* left
    double* right
    double* summands
    int32_t* present
    int32_t* moved
    uint8_t* is_moved
    # For sparse columns, or else NULL: the node's case in each row, with no weight if it has
    # none, and the tally of each class in the node and outside a column's entries.
    Case* by_row
    Tally* tallies
    Tally* zeros
    Py_ssize_t work
    # Keeps each thread's `work` in a cache line of its own.
    char[64] padding


cdef Desk new_desk(list owner, Sapling tree) except *
cdef void lay_out(Desk* desk, const Case* cases, Py_ssize_t n, bint is_wanted) noexcept nogil
cdef Offer best_offer(
    const Column* column, const Case* cases, Py_ssize_t n, const Terms* terms, Desk* desk
) noexcept nogil
