from libc.stdint cimport int32_t, int64_t, uint64_t

from ._columns cimport Column, Span
from ._criteria cimport Contest, Sample
from ._cuts cimport Cutter, Run
from ._medians cimport Medians


# The rows of a node, in rising order, which lie from `start` in the tree's list of rows.
cdef struct Members:
    const int32_t* rows
    Sample* samples
    Py_ssize_t start, n
    # Where each row is in that list. Only sparse columns need this.
    const int32_t* places


cdef class Searcher:
    cdef:
        list held
        Cutter cutter
        Medians medians
        Contest contest
        Members members
        bint is_random
        int32_t* ranks
        Run picked
        double* nothing
        double* stats
        double* level_stats

    cdef bint search(self, const Column* column, uint64_t seed) noexcept nogil
    cdef Span gather(self, const Column* column) noexcept nogil
    cdef Py_ssize_t _find_entries(self, const Column* column) noexcept nogil
    cdef void _search_all(self, Span span) noexcept nogil
    cdef void _search_by_medians(self, Span span) noexcept nogil
    cdef bint _search_parts(
        self, const int32_t* ranks, const int32_t* places, Py_ssize_t n, int32_t zero_rank
    ) noexcept nogil
    cdef void _search_sets(self, const Column* column, Span span) noexcept nogil
    cdef void _try_subsets(self, const int32_t* levels, int32_t n) noexcept nogil
    cdef void _try_order(self, int32_t* levels, int32_t n, Py_ssize_t sum_at) noexcept nogil
    cdef void _try_random(self, const Column* column, Span span, uint64_t seed) noexcept nogil
