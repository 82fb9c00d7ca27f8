cdef extern from "<stdatomic.h>" nogil:
    ctypedef long atomic_long

cdef enum:
    MOST_TASKS = 256
    MOST_SEATS = 64

ctypedef int (*Task)(void* context, int task, int seat) except -1 nogil


cdef class Team:
    cdef readonly int size
    cdef object error
    cdef Task task
    cdef void* context
    cdef atomic_long round, n_tasks, has_failed, is_dismissed
    cdef atomic_long[MOST_SEATS] is_seated
    cdef atomic_long[MOST_TASKS] is_open
    cdef atomic_long n_done

    cdef int run(self, Task task, void* context, int n_tasks) except -1 nogil
    cdef int poll(self, int seat) except -1 nogil
    cdef void _take_tasks(self, int seat) noexcept nogil
    cdef void _attempt(self, int task, int seat) noexcept nogil
    cdef int _fill_seats(self) except -1
    cdef void _doze(self) noexcept
