# Memory for Cython code that runs without the GIL.

from libc.stdlib cimport realloc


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
                raise MemoryError("There is not enough memory to grow a tree.")
        buffer.data, buffer.capacity = moved, capacity
    buffer.used += n_bytes
    return buffer.data + buffer.used - n_bytes


cdef inline void* hold(list owner, array) except? NULL:
    """Return the address of an array's data, which `owner` then keeps alive."""
    owner.append(array)
    return <void*><size_t>array.__array_interface__["data"][0]
