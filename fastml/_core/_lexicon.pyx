"""Numbering words, fixed-size values and Python objects as they are first met."""

cimport cython
from cpython.dict cimport PyDict_GetItemWithError
from cpython.object cimport PyObject
from libc.stdlib cimport calloc, free
from libc.string cimport memcmp, memcpy

from ._buffers cimport as_array, extend, prefetch

import numpy as np

cdef extern from "Python.h":
    bint PyUnicode_Check(PyObject*)
    bint PyUnicode_IS_ASCII(PyObject*)
    void* PyUnicode_DATA(PyObject*)
    Py_ssize_t PyUnicode_GET_LENGTH(PyObject*)

cdef enum:
    FIRST_BITS = 8
    # Smaller tables are kept emptier, and grow fourfold.
    SMALL_BITS = 16
    MOST_WORDS = 0x7FFFFFF0
    AHEAD = 16

cdef uint64_t MIXER = 0x9E3779B97F4A7C15ULL


cdef inline uint64_t key_of(const char* word, Py_ssize_t length) noexcept nogil:
    cdef uint64_t key = 0, part = 0
    cdef Py_ssize_t at
    if length < 8:
        if length < 4:
            return length and (
                <unsigned char>word[0] | <unsigned char>word[length >> 1] << 8
                | <unsigned char>word[length - 1] << 16
            )
        memcpy(&key, word, 4)
        memcpy(&part, word + length - 4, 4)
        return key ^ (part << 32 | part >> 32)
    for at in range(0, length - 8, 8):
        memcpy(&part, word + at, 8)
        key = (key ^ part) * MIXER
        key ^= key >> 29
    memcpy(&part, word + length - 8, 8)
    return key ^ part


cdef inline size_t home(uint64_t key, int shift) noexcept nogil:
    return ((key ^ key >> 32) * MIXER) >> shift


@cython.final
cdef class Lexicon:
    """A hash table of byte strings, which lie end to end in `text`."""

    def __cinit__(self):
        self.shift = 64 - FIRST_BITS + 2
        self._grow()
        (<int64_t*>extend(&self.starts, 8))[0] = 0

    def __dealloc__(self):
        free(self.slots)
        free(self.text.data)
        free(self.starts.data)

    cdef int _grow(self) except -1 nogil:
        cdef int step = 1 + (self.shift > 64 - SMALL_BITS)
        cdef size_t n_slots = <size_t>1 << (64 - self.shift + step), old, at
        cdef Slot* slots = <Slot*>calloc(n_slots, sizeof(Slot))
        if slots == NULL:
            with gil:
                raise MemoryError("There is not enough memory.")
        self.shift -= step
        for old in range(n_slots >> step if self.slots != NULL else 0):
            if self.slots[old].code:
                at = home(self.slots[old].key, self.shift)
                while slots[at].code:
                    at = (at + 1) & (n_slots - 1)
                slots[at] = self.slots[old]
        free(self.slots)
        self.slots = slots
        return 0

    cdef inline Slot* slot_of(
        self, const char* word, Py_ssize_t length, uint64_t* key
    ) noexcept nogil:
        """Return the slot of a word, or the free one where it belongs, and write its key."""
        key[0] = key_of(word, length)
        cdef size_t at = home(key[0], self.shift), last = <size_t>-1 >> self.shift
        cdef int64_t* starts = <int64_t*>self.starts.data
        cdef Slot* slot = self.slots + at
        while slot.code and not (slot.key == key[0] and slot.length == length and (
            length <= 8 or not memcmp(self.text.data + starts[slot.code - 1], word, length)
        )):
            at = (at + 1) & last
            slot = self.slots + at
        return slot

    cdef int32_t code_of(self, const char* word, Py_ssize_t length) except -1 nogil:
        cdef uint64_t key
        cdef Slot* slot = self.slot_of(word, length, &key)
        if slot.code:
            return slot.code - 1
        cdef size_t last = <size_t>-1 >> self.shift
        if self.size == MOST_WORDS or length > MOST_WORDS:
            with gil:
                raise ValueError("There can be at most 2**31 different values, each under 2 GiB.")
        memcpy(extend(&self.text, length), word, length)
        (<int64_t*>extend(&self.starts, 8))[0] = self.text.used
        self.size += 1
        slot[0] = Slot(key, length, self.size)
        if <size_t>self.size > (last >> 2 if self.shift > 64 - SMALL_BITS else last // 8 * 5):
            self._grow()
        return self.size - 1


def number_fixed(values):
    """Return the values of a vector that differ in their bytes, and each one's place among them."""
    cdef Lexicon lexicon = Lexicon()
    cdef const char* first = <const char*><size_t>values.__array_interface__["data"][0]
    cdef Py_ssize_t k, stride = values.strides[0], length = values.itemsize
    codes = np.empty(len(values), np.intp)
    cdef Py_ssize_t[::1] out = codes
    cdef Slot* slot
    cdef uint64_t key
    with nogil:
        for k in range(len(out)):
            prefetch(first + min(k + 4 * AHEAD, len(out) - 1) * stride)
            # A constant length spares the commonest numbers the branches of `key_of`.
            slot = lexicon.slot_of(first + k * stride, 8, &key) if length == 8 else NULL
            if slot != NULL and slot.code:
                out[k] = slot.code - 1
            else:
                out[k] = lexicon.code_of(first + k * stride, length)
    return as_array(&lexicon.text, values.dtype), codes


cdef Py_ssize_t place_of(dict places, list listed, item) except -1:
    cdef PyObject* found = PyDict_GetItemWithError(places, item)
    if found != NULL:
        return <object>found
    places[item] = len(listed)
    listed.append(item)
    return len(listed) - 1


def number_objects(values):
    """Like `number_fixed` for a vector of objects, which equality tells apart. Gives a list."""
    cdef const char* first = <const char*><size_t>values.__array_interface__["data"][0]
    cdef Py_ssize_t k, stride = values.strides[0], n_words = 0, word
    cdef dict places = {}
    cdef list listed = []
    # ASCII strings are quicker to find by their bytes. `by_word` has their places.
    cdef Lexicon lexicon = Lexicon()
    cdef Py_ssize_t[::1] by_word = np.empty(len(values), np.intp)
    cdef PyObject* item
    if values.dtype != object:
        raise TypeError("The values must be objects.")
    codes = np.empty(len(values), np.intp)
    cdef Py_ssize_t[::1] out = codes
    for k in range(len(out)):
        prefetch((<char**>(first + min(k + AHEAD, len(out) - 1) * stride))[0] + 32)
        item = (<PyObject**>(first + k * stride))[0]
        if PyUnicode_Check(item) and PyUnicode_IS_ASCII(item):
            word = lexicon.code_of(<char*>PyUnicode_DATA(item), PyUnicode_GET_LENGTH(item))
            if word == n_words:
                by_word[word], n_words = len(listed), n_words + 1
                listed.append(<object>item)
            out[k] = by_word[word]
        else:
            out[k] = place_of(places, listed, <object>item)
    return listed, codes


def mark_objects(values, marker, is_missing):
    """Tell which of a vector of objects equal a `marker`, or if that is None, are missing."""
    cdef const char* first = <const char*><size_t>values.__array_interface__["data"][0]
    cdef Py_ssize_t k, stride = values.strides[0]
    if values.dtype != object:
        raise TypeError("The values must be objects.")
    marks = np.zeros(len(values), np.uint8)
    cdef unsigned char[::1] out = marks
    for k in range(len(out)):
        prefetch((<char**>(first + min(k + AHEAD, len(out) - 1) * stride))[0])
        item = <object>(<PyObject**>(first + k * stride))[0]
        if marker is not None:
            is_equal = item == marker
            out[k] = is_equal is True or (is_equal is not False and is_equal is np.True_)
        elif type(item) is float:
            out[k] = <double>item != <double>item
        elif type(item) is not str and type(item) is not int:
            out[k] = item is None or is_missing(item)
    return marks.view(bool)
