"""Running linked stages in turn: the one loop behind Python, Numba and C callers."""

cimport cython
from cpython.object cimport PyObject
from cpython.ref cimport Py_XDECREF, Py_XINCREF
from libc.stdint cimport int32_t
from libc.string cimport memcpy

import numpy as np

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_Empty(int n_axes, const cnp.npy_intp* shape, cnp.dtype dtype, int is_fortran)

# Nanoseconds. Getting the GIL back from a busy thread takes 5 ms, so shorter calls keep it.
cdef double LONG_CALL = 1e6


cdef int64_t run_chunk(
    const Header* header, const char* rows, int64_t n_rows, double* scratch, double* out
) noexcept nogil:
    """Return 0, or the number of the stage that refused, above its own status."""
    cdef:
        const Step* steps = <const Step*>(header + 1)
        void* space = <void*>((<size_t>scratch + 63) & ~<size_t>63)
        double* buffers = scratch + header.space_size
        const void* source
        int64_t k, status
    for k in range(header.n_steps):
        source = out if steps[k].source == header.result else buffers + steps[k].source * n_rows
        if steps[k].source < 0:
            source = rows
        status = (<StageFunction><size_t>steps[k].function)(
            <const int64_t*>header + steps[k].words, source, n_rows, space,
            out if steps[k].target == header.result else buffers + steps[k].target * n_rows,
        )
        if status:
            return k << 32 | status
    return 0


cdef int64_t run_rows(
    const Header* header, const char* rows, int64_t n_rows, double* scratch, double* out
) noexcept nogil:
    cdef int64_t n_left = (n_rows + header.chunk - 1) // header.chunk, count, status = 0
    while n_left and not status:
        # Even chunks, since a very short one would take another kernel, and round otherwise.
        count = n_rows // n_left
        status = run_chunk(header, rows, count, scratch, out)
        rows, out = rows + count * header.row_bytes, out + count * header.n_outputs
        n_rows, n_left = n_rows - count, n_left - 1
    return status


cdef int run_row(
    const void* context, const double* row, double* scratch, double* out
) noexcept nogil:
    return run_chunk(<const Header*>context, <const char*>row, 1, scratch, out) != 0


ROW_FUNCTION = <size_t>&run_row


# NumPy's `take` and casts give up the GIL, so these two do their work for the usual types.
cdef object labelled(cnp.ndarray places, cnp.ndarray labels):
    cdef bint are_objects = cnp.PyArray_TYPE(labels) == cnp.NPY_OBJECT
    if labels.ndim != 1 or cnp.PyArray_TYPE(labels) > cnp.NPY_TIMEDELTA:
        return labels.take(places.astype(np.intp))
    cdef:
        cnp.ndarray out = shaped_like(places, labels.descr)
        Py_ssize_t i, size = cnp.PyArray_ITEMSIZE(labels)
        char* target = cnp.PyArray_BYTES(out)
        const char* label
        double place
    for i in range(cnp.PyArray_SIZE(out)):
        place = (<double*>cnp.PyArray_DATA(places))[i]
        if not 0 <= place < labels.shape[0]:
            raise ValueError("classes_ has fewer labels than the model has classes.")
        label = cnp.PyArray_BYTES(labels) + <Py_ssize_t>place * labels.strides[0]
        if are_objects:
            Py_XINCREF((<PyObject**>label)[0])
            Py_XDECREF((<PyObject**>target)[i])
        if size == 8:
            memcpy(target + 8 * i, label, 8)
        else:
            memcpy(target + size * i, label, size)
    return out


cdef object converted(cnp.ndarray numbers, cnp.dtype dtype):
    if dtype.type_num not in (cnp.NPY_FLOAT, cnp.NPY_INT32, cnp.NPY_INT64):
        return numbers.astype(dtype, copy=False)
    cdef:
        cnp.ndarray out = shaped_like(numbers, dtype)
        const double* values = <double*>cnp.PyArray_DATA(numbers)
        void* target = cnp.PyArray_DATA(out)
        Py_ssize_t i, size = cnp.PyArray_SIZE(out)
    if dtype.type_num == cnp.NPY_FLOAT:
        for i in range(size):
            (<float*>target)[i] = <float>values[i]
    elif dtype.type_num == cnp.NPY_INT32:
        for i in range(size):
            (<int32_t*>target)[i] = <int32_t>values[i]
    else:
        for i in range(size):
            (<int64_t*>target)[i] = <int64_t>values[i]
    return out


cdef cnp.ndarray shaped_like(cnp.ndarray other, cnp.dtype dtype):
    # The call takes over a reference.
    Py_XINCREF(<PyObject*>dtype)
    return PyArray_Empty(other.ndim, other.shape, dtype, 0)


@cython.final
@cython.auto_pickle(False)
cdef class Program:
    """Linked stages. Calls that keep the GIL share one scratch."""

    def __init__(self, cnp.ndarray words, list stages, result, bint is_flat, double cost):
        self.words, self.stages, self.is_flat, self.cost = words, stages, is_flat, cost
        self.header = <const Header*>cnp.PyArray_DATA(words)
        self.labels = result if isinstance(result, np.ndarray) else None
        self.dtype = np.dtype(result) if self.labels is None else result.dtype
        self.scratch = self.new_scratch(self.header.chunk)

    cdef cnp.ndarray new_scratch(self, Py_ssize_t n_rows):
        cdef cnp.npy_intp size = self.header.scratch_size - self.header.space_size
        size = self.header.space_size + size * min(n_rows, self.header.chunk)
        return cnp.PyArray_ZEROS(1, &size, cnp.NPY_DOUBLE, 0)

    @property
    def n_outputs(self):
        return self.header.n_outputs

    cpdef object numbers(self, cnp.ndarray array, Py_ssize_t n_rows):
        """Return what the last stage writes, or else the status as an int.

        The caller vouches for the order, the type and the size of the rows.
        """
        cdef:
            cnp.npy_intp[2] shape = [n_rows, self.header.n_outputs]
            int n_axes = 1 if self.is_flat and shape[1] == 1 else 2
            cnp.ndarray out = cnp.PyArray_EMPTY(n_axes, shape, cnp.NPY_DOUBLE, 0)
            bint is_long = n_rows * self.cost > LONG_CALL
            cnp.ndarray scratch = self.new_scratch(n_rows) if is_long else self.scratch
            double* room = <double*>cnp.PyArray_DATA(scratch)
            double* values = <double*>cnp.PyArray_DATA(out)
            const char* rows = <const char*>cnp.PyArray_DATA(array)
            int64_t status
        if is_long:
            with nogil:
                status = run_rows(self.header, rows, n_rows, room, values)
        else:
            status = run_rows(self.header, rows, n_rows, room, values)
        return status if status else out

    cpdef object answer(self, cnp.ndarray array, Py_ssize_t n_rows):
        """Like `numbers`, in the type of the plan's result."""
        out = self.numbers(array, n_rows)
        if type(out) is int:
            return out
        if self.labels is not None:
            return labelled(out, self.labels)
        return out if self.dtype.type_num == cnp.NPY_DOUBLE else converted(out, self.dtype)
