"""An estimator's programs for small calls, which are dropped as soon as it is edited."""

cimport cython
cimport numpy as cnp
from cpython.dict cimport PyDict_Next
from cpython.object cimport PyObject
from libc.string cimport memcmp

from ._program cimport Program

import warnings

import numpy as np

cnp.import_array()

cdef extern from "Python.h":
    PyObject** PySequence_Fast_ITEMS(object)

cdef enum:
    N_METHODS = 4
    N_TYPES = 4
    # No program is quicker than the general route on more values than these.
    MOST_VALUES = 1 << 20
    # The general route is quicker to turn more than so many into rows.
    MOST_TURNED = 1 << 16


cdef bint has_items(dict now, list keys, list values, object skipped):
    cdef Py_ssize_t position = 0, k = 0
    cdef PyObject* key
    cdef PyObject* value
    if len(now) != len(keys):
        return False
    while PyDict_Next(now, &position, &key, &value):
        if key != PySequence_Fast_ITEMS(keys)[k]:
            return False
        if value != PySequence_Fast_ITEMS(values)[k] and value != <PyObject*>skipped:
            return False
        k += 1
    return True


@cython.final
cdef class Watch:
    """Tells whether a model's attributes are the same objects, and its sources the same within."""

    cdef list keys, values, members, dicts, lists, arrays

    def __init__(self, model, sources):
        # A reference to the model's `Routes` would be a cycle, which is freed late.
        self.keys = list(vars(model))
        self.values = [None if type(own) is Routes else own for own in vars(model).values()]
        self.members, self.dicts, self.lists, self.arrays = [], [], [], []
        for source in sources:
            self.add(source)

    cdef int add(self, source) except -1:
        if isinstance(source, np.ndarray):
            while not source.flags.forc:
                source = source.base
            if not any([source is own for own, _ in self.arrays]):
                self.arrays.append((source, np.array(source, order="A")))
        elif isinstance(source, (list, tuple)):
            self.lists.append((source, tuple(source)))
            for own in source:
                if type(own) is list:
                    self.add(own)
        elif isinstance(source, dict):
            self.dicts.append((source, list(source), list(source.values())))
        elif hasattr(source, "_routes"):
            self.members.append((source, list(vars(source)), list(vars(source).values())))
        return 0

    cdef bint holds(self, model, routes) except -1:
        cdef cnp.ndarray array, copy
        cdef tuple items
        if not has_items(model.__dict__, self.keys, self.values, routes):
            return False
        for member, keys, values in self.members:
            if not has_items(member.__dict__, keys, values, routes):
                return False
        for own, keys, values in self.dicts:
            if not has_items(<dict>own, keys, values, routes):
                return False
        for own, items in self.lists:
            if len(own) != len(items) or memcmp(
                PySequence_Fast_ITEMS(own), PySequence_Fast_ITEMS(items), 8 * len(items)
            ):
                return False
        for array, copy in self.arrays:
            if memcmp(cnp.PyArray_DATA(array), cnp.PyArray_DATA(copy), cnp.PyArray_NBYTES(copy)):
                return False
        return True


@cython.final
cdef class Route:
    """One method for one type of X. `link` gives its program, when that is first needed."""

    cdef Watch watch
    cdef Py_ssize_t n_features, most_rows
    cdef object link, warning
    cdef Program program

    def __init__(self, watch, n_features=0, most_rows=0, link=None, warning=None):
        self.watch, self.n_features, self.most_rows = watch, n_features, most_rows
        self.link, self.warning = link, warning


cdef int type_slot(cnp.ndarray X):
    cdef int number = cnp.PyArray_TYPE(X)
    if not (cnp.PyArray_ISNOTSWAPPED(X) and cnp.PyArray_ISALIGNED(X)):
        return -1
    if number == cnp.NPY_DOUBLE or number == cnp.NPY_FLOAT:
        return number == cnp.NPY_FLOAT
    return 2 if number == cnp.NPY_INT64 else 3 if number <= cnp.NPY_UINT32 else -1


@cython.final
@cython.auto_pickle(False)
cdef class Routes:
    """The routes of one fitted state. The first `n_skipped` calls do without."""

    cdef list routes
    cdef Py_ssize_t n_skipped

    def __init__(self, Py_ssize_t n_skipped=0):
        self.routes, self.n_skipped = [None] * (N_METHODS * N_TYPES), n_skipped

    def answer(self, model, int method, X, build):
        """Return a method's answer, or None if the general route must give it, or the error."""
        if not cnp.PyArray_CheckExact(X):
            return None
        cdef:
            cnp.ndarray rows = X
            int slot = type_slot(rows)
            Route route
        if slot < 0 or rows.ndim != 2 or not 0 < cnp.PyArray_SIZE(rows) <= MOST_VALUES:
            return None
        if cnp.PyArray_SIZE(rows) > MOST_TURNED and not cnp.PyArray_IS_C_CONTIGUOUS(rows):
            return None
        if self.n_skipped:
            self.n_skipped -= 1
            return None
        if slot == 3 and cnp.PyArray_TYPE(rows) != cnp.NPY_INT32:
            slot, rows = 2, rows.astype(np.int64)
        slot += method * N_TYPES
        route = self.routes[slot]
        if route is None or not route.watch.holds(model, self):
            route = self.routes[slot] = build(model, method, rows.dtype)
        if rows.shape[0] > route.most_rows or rows.shape[1] != route.n_features:
            return None
        if route.program is None:
            route.program = route.link()
        found = route.program.answer(cnp.PyArray_GETCONTIGUOUS(rows), rows.shape[0])
        if type(found) is int:
            return None
        if route.warning is not None:
            warnings.warn(route.warning, UserWarning, 2)
        return found
