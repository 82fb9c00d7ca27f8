"""Dicts of raw values as rows of numbers."""

cimport cython
cimport numpy as cnp
from cpython.dict cimport PyDict_GetItemWithError
from cpython.object cimport PyObject
from libc.math cimport NAN

cnp.import_array()

# What a column holds, when it is not a dict of the codes of its categories.
NUMBERS, IGNORED, OTHER = object(), object(), object()
cdef object numbers = NUMBERS, ignored = IGNORED


@cython.final
@cython.auto_pickle(False)
cdef class Records:
    """Reads the usual values itself, and gives `convert(column, value)` all others."""

    cdef list keys, columns
    cdef object convert

    def __init__(self, list keys, list columns, convert):
        self.keys, self.columns, self.convert = keys, columns, convert

    cdef double number_of(self, Py_ssize_t j, value) except? -1:
        cdef PyObject* code
        column = self.columns[j]
        if value is None:
            return NAN
        if type(column) is dict:
            code = PyDict_GetItemWithError(column, value) if type(value) is str else NULL
            if code != NULL:
                return <object>code
        elif column is numbers and (type(value) is float or type(value) is int):
            return value
        return self.convert(j, value)

    cdef int fill(self, dict record, double* out) except -1:
        cdef Py_ssize_t j
        cdef PyObject* value
        for j in range(len(self.keys)):
            if self.columns[j] is ignored:
                out[j] = 0
                continue
            value = PyDict_GetItemWithError(record, self.keys[j])
            if value == NULL:
                raise ValueError(f"A record lacks {self.keys[j]!r}. Give None if it is missing.")
            out[j] = self.number_of(j, <object>value)
        return 0

    def rows(self, tuple records not None):
        """Return a row for each mapping."""
        cdef cnp.npy_intp[2] shape = [len(records), len(self.keys)]
        cdef cnp.ndarray out = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)
        cdef Py_ssize_t i
        for i, record in enumerate(records):
            self.fill(
                record if type(record) is dict else dict(record),
                <double*>cnp.PyArray_DATA(out) + i * shape[1],
            )
        return out
