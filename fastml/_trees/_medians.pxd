from libc.stdint cimport int32_t

from ._columns cimport Span
from ._criteria cimport Contest, Sample
from ._cuts cimport Run


cdef struct Link:
    Sample sample
    int32_t before, after


# A node's rows in the order of each target.
cdef struct Sorted:
    Link* links
    int32_t* places


cdef class Medians:
    cdef:
        list held
        Py_ssize_t n_rows, n_outputs
        const double* targets
        const int32_t* target_ranks
        Sorted own, node
        Link* links
        int32_t* order
        int32_t* spare
        int32_t* keys
        double* costs

    cdef double describe(
        self, const int32_t* rows, const Sample* samples, Py_ssize_t n, double* medians
    ) noexcept nogil
    cdef void search(self, Contest* contest, Run run, Span span) noexcept nogil
    cdef int32_t* _sort(self, const int32_t* keys, Py_ssize_t n, Span span) noexcept nogil
    cdef void _add_costs(
        self, Py_ssize_t output, const int32_t* order, Py_ssize_t n, bint of_left
    ) noexcept nogil
