from libc.stdint cimport int32_t

from ._columns cimport Column
from ._criteria cimport Sample


cdef class Excerpt:
    cdef:
        list held
        Py_ssize_t n_features, room
        int32_t* ranks
        Column* columns
        Sample* by_row

    cdef void take(
        self, const Column* columns, const Sample* by_row, int32_t* rows, Py_ssize_t n
    ) noexcept nogil
