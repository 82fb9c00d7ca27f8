from libc.stdint cimport int32_t

from ._columns cimport Column, Span
from ._criteria cimport Contest, Sample

cdef enum:
    # Up to this many rows are put in order by comparing all pairs, without branches.
    FEW_ROWS = 64
    # The low bits of their keys, which hold their places.
    PLACE_BITS = 6
    # Of the bins, where `fill_bins` has copies.
    COPIES = 4
    # Each level narrows the span of ranks at least eightfold.
    MOST_DEPTH = 12


# Samples with their ranks in one column.
cdef struct Run:
    int32_t* ranks
    Sample* samples
    Py_ssize_t n


cdef class Cutter:
    cdef:
        list held
        Py_ssize_t bin_room
        double* bins
        double* floors
        int32_t* cursors
        int32_t* live_bins
        int32_t* live_rows
        Run[2] spare

    cdef void search(self, Contest* contest, Run run, Span span, const double* base) noexcept nogil
    cdef bint search_bytes(
        self, Contest* contest, const Column* column, const int32_t* rows, Sample* samples,
        Py_ssize_t n,
    ) noexcept nogil
    cdef bint suits_bytes(
        self, const Contest* contest, const Column* column, Py_ssize_t n
    ) noexcept nogil
    cdef bint _wants_copies(self, Py_ssize_t n, Py_ssize_t used) noexcept nogil
    cdef void _search(
        self, Contest* contest, Run run, Span span, const double* base, Py_ssize_t at, int depth
    ) noexcept nogil


cdef void fill_bins(
    const Contest* contest, Run run, int32_t low, int shift, double* bins, Py_ssize_t used,
    bint has_copies,
) noexcept nogil
cdef void order_few(const int32_t* ranks, Py_ssize_t n, int32_t low, int32_t* out) noexcept nogil
