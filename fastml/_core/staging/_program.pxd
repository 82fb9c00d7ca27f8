cimport numpy as cnp
from libc.stdint cimport int64_t

ctypedef int64_t (*StageFunction)(
    const int64_t* words, const void* rows, int64_t n_rows, void* space, double* out
) noexcept nogil


cdef struct Header:
    int64_t row_function, n_features, n_outputs, scratch_size
    int64_t space_size, result, n_steps, chunk, row_bytes


cdef struct Step:
    # `words` counts from the header. Buffers count values for one row, and -1 is the input.
    int64_t function, words, source, target


cdef class Program:
    cdef readonly cnp.ndarray words
    cdef readonly list stages
    cdef readonly double cost
    cdef const Header* header
    cdef cnp.ndarray scratch
    cdef cnp.ndarray labels
    cdef cnp.dtype dtype
    cdef bint is_flat

    cdef cnp.ndarray new_scratch(self, Py_ssize_t n_rows)
    cpdef object numbers(self, cnp.ndarray array, Py_ssize_t n_rows)
    cpdef object answer(self, cnp.ndarray array, Py_ssize_t n_rows)
