from libc.stdint cimport int32_t

from ._criteria cimport Contest, Sample
from ._medians cimport Medians


cdef class Summary:
    cdef:
        list held
        Medians medians
        Contest blank
        Py_ssize_t value_width
        Sample* samples
        double* total
        double* means
        double* slots
        # Of the node described last.
        double* value
        double weight, cost, unit
        int32_t only_class
        bint is_pure

    cdef void describe(
        self, Contest* contest, const Sample* by_row, const int32_t* rows, Py_ssize_t n
    ) noexcept nogil
    cdef void prepare(self, Contest* contest, Py_ssize_t n) noexcept nogil
    cdef void _of_numbers(self, Contest* contest, Py_ssize_t n) noexcept nogil
    cdef void _of_labels(
        self, Contest* contest, const Sample* by_row, const int32_t* rows, Py_ssize_t n
    ) noexcept nogil
    cdef void _of_rows(self, Contest* contest, Py_ssize_t n) noexcept nogil
