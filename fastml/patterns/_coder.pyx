"""Between Python's items and their codes, which number them as they are first met."""

from cpython.dict cimport PyDict_GetItemWithError
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from cpython.sequence cimport PySequence_Fast_GET_ITEM, PySequence_Fast_GET_SIZE
from cpython.set cimport PyFrozenSet_New, PySet_Add
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free
from libc.string cimport memset

from .._core._buffers cimport Buffer, as_array, extend

from collections.abc import Mapping

import numpy as np

cdef extern from "Python.h":
    bint PyLong_CheckExact(PyObject*)
    long PyLong_AsLongAndOverflow(PyObject*, int*)

cdef enum:
    MISSING = -1
    # Whole numbers below this find their codes in a table.
    TABLED = 1 << 22
    MOST_BASKETS = 0x7FFFFFFF

cdef struct Tally:
    int32_t last_basket, count


cdef bint is_missing(item) except -1:
    try:
        return item is None or item != item
    except TypeError:
        # pandas' NA has no truth value.
        return True


cdef object as_sequence(basket, Py_ssize_t number):
    if not hasattr(basket, "__iter__") and is_missing(basket):
        return ()
    if hasattr(basket, "to_pylist"):
        return basket.to_pylist()
    if isinstance(basket, (str, bytes, Mapping)) or not hasattr(basket, "__iter__"):
        raise TypeError(
            f"Each basket must be a collection of items, but basket {number} is of type "
            f"{type(basket).__name__}. Put its items in a list."
        )
    return basket.tolist() if type(basket) is np.ndarray and basket.ndim else list(basket)


cdef class Coder:
    """`items` lists what has been met. `clean` may give an item's true form, or None."""

    cdef readonly list items
    cdef dict codes
    cdef object clean
    cdef Buffer table, tallies

    def __init__(self, clean=None):
        self.items, self.codes, self.clean = [], {}, clean

    def __dealloc__(self):
        free(self.table.data)
        free(self.tallies.data)

    cdef inline int32_t code_of(self, PyObject* item) except -2:
        cdef int overflow
        cdef size_t value, wanted
        cdef int32_t code
        if not PyLong_CheckExact(item):
            return self.look_up(<object>item)
        value = PyLong_AsLongAndOverflow(item, &overflow)
        if value < self.table.used // 4 and (<int32_t*>self.table.data)[value]:
            return (<int32_t*>self.table.data)[value] - 1
        code = self.look_up(<object>item)
        if value < TABLED:
            if 4 * value >= self.table.used:
                wanted = 4 * value + 4 - self.table.used
                memset(extend(&self.table, wanted), 0, wanted)
            (<int32_t*>self.table.data)[value] = code + 1
        return code

    cdef int32_t look_up(self, item) except -2:
        cdef PyObject* found = PyDict_GetItemWithError(self.codes, item)
        if found != NULL:
            return <object>found
        cleaned = item if self.clean is None else self.clean(item)
        if is_missing(cleaned):
            if isinstance(item, str) or item is None:
                self.codes[item] = MISSING
            return MISSING
        if cleaned not in self.codes:
            (<Tally*>extend(&self.tallies, sizeof(Tally)))[0] = Tally(-1, 0)
            self.codes[cleaned] = len(self.items)
            self.items.append(cleaned)
        self.codes[item] = code = self.codes[cleaned]
        return code

    def code_each(self, list values):
        """Return the code of each value, which is -1 if it is missing."""
        cdef int32_t[::1] out = np.empty(len(values), np.int32)
        cdef Py_ssize_t k
        for k in range(len(out)):
            value = values[k]
            out[k] = self.code_of(<PyObject*>value)
        return out.base

    cdef int add_basket(self, basket, int32_t number, Buffer* codes) except -1:
        cdef Py_ssize_t k = 0, size = PySequence_Fast_GET_SIZE(basket), n_kept = 0
        cdef int32_t* out = <int32_t*>extend(codes, 4 * size)
        cdef int32_t code
        cdef Tally* tally
        # An item's own methods could shorten the basket.
        while k < size and k < PySequence_Fast_GET_SIZE(basket):
            code = self.code_of(PySequence_Fast_GET_ITEM(basket, k))
            k += 1
            if code != MISSING:
                tally = <Tally*>self.tallies.data + code
                if tally.last_basket != number:
                    tally.last_basket, tally.count = number, tally.count + 1
                    out[n_kept] = code
                    n_kept += 1
        codes.used -= 4 * (size - n_kept)
        return 0

    def code_baskets(self, baskets):
        """Return where each basket starts, the distinct codes in each, and each code's count.

        That uses the coder up.
        """
        cdef Buffer starts = Buffer(NULL, 0, 0), codes = Buffer(NULL, 0, 0)
        cdef int32_t number = 0
        try:
            (<int64_t*>extend(&starts, 8))[0] = 0
            for basket in baskets:
                if number == MOST_BASKETS:
                    raise ValueError(f"There can be at most {MOST_BASKETS} baskets.")
                if type(basket) is not list and type(basket) is not tuple:
                    basket = as_sequence(basket, number)
                try:
                    self.add_basket(basket, number, &codes)
                except TypeError as error:
                    raise TypeError(f"Basket {number} holds a bad item: {error}") from error
                (<int64_t*>extend(&starts, 8))[0] = codes.used // 4
                number += 1
                if number % 1024 == 0:
                    PyErr_CheckSignals()
            counts = as_array(&self.tallies, np.int32)[1::2].copy()
            self.codes, self.table.used = None, 0
            return as_array(&starts, np.int64), as_array(&codes, np.int32), counts
        finally:
            free(starts.data)
            free(codes.data)


def as_sets(list items, const int64_t[::1] starts, const int32_t[::1] codes, picks):
    """Return a list of the frozensets with some numbers."""
    cdef list sets = []
    cdef int64_t at
    cdef const int64_t[::1] numbers = np.ascontiguousarray(picks, np.int64)
    cdef Py_ssize_t k
    for k in range(len(numbers)):
        members = PyFrozenSet_New(())
        for at in range(starts[numbers[k]], starts[numbers[k] + 1]):
            PySet_Add(members, items[codes[at]])
        sets.append(members)
        PyErr_CheckSignals()
    return sets
