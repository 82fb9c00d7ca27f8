# Memory for Cython code that runs without the GIL.

from cython.view cimport array as View
from libc.stdlib cimport free, realloc

cdef extern from *:
    """
    #ifdef __GNUC__
    #define fastml_prefetch(address) __builtin_prefetch(address)
    #else
    #define fastml_prefetch(address)
    #endif
    """
    void prefetch "fastml_prefetch"(const void* address) noexcept nogil


cdef struct Buffer:
    char* data
    size_t used, capacity


cdef inline void* extend(Buffer* buffer, size_t n_bytes) except NULL nogil:
    """Return room for `n_bytes` more. What was there may move."""
    cdef char* moved
    cdef size_t capacity
    if buffer.used + n_bytes >= buffer.capacity:
        capacity = 2 * buffer.used + n_bytes + 4096
        moved = <char*>realloc(buffer.data, capacity)
        if moved == NULL:
            with gil:
                raise MemoryError("There is not enough memory.")
        buffer.data, buffer.capacity = moved, capacity
    buffer.used += n_bytes
    return buffer.data + buffer.used - n_bytes


cdef inline void* renew(Buffer* buffer, size_t n_bytes) except NULL nogil:
    """Return room for `n_bytes`, in place of what was there."""
    buffer.used = 0
    return extend(buffer, n_bytes)


cdef inline as_array(Buffer* buffer, dtype):
    """Return the contents as an array, which takes the memory over."""
    import numpy

    cdef View view = View((buffer.used + 1,), 1, "B", allocate_buffer=False)
    cdef char* data = <char*>realloc(buffer.data, buffer.used + 1)
    if data == NULL:
        raise MemoryError("There is not enough memory.")
    view.data, view.callback_free_data = data, free
    buffer[0] = Buffer(NULL, 0, 0)
    return numpy.asarray(view)[: view.len - 1].view(dtype)


cdef inline void* hold(list owner, array) except? NULL:
    """Return the address of an array's data, which `owner` then keeps alive."""
    owner.append(array)
    return <void*><size_t>array.__array_interface__["data"][0]
