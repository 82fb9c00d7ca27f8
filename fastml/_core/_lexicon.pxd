cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from ._buffers cimport Buffer


cdef struct Slot:
    # A word of up to eight bytes is its own key. Free slots have a code of 0, and others 1 more.
    uint64_t key
    int32_t length, code


@cython.final
cdef class Lexicon:
    cdef Slot* slots
    cdef int shift
    cdef readonly int32_t size
    cdef Buffer text, starts

    cdef Slot* slot_of(self, const char* word, Py_ssize_t length, uint64_t* key) noexcept nogil
    cdef int32_t code_of(self, const char* word, Py_ssize_t length) except -1 nogil
    cdef int _grow(self) except -1 nogil
