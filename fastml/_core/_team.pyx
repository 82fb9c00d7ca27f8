"""Fork-joins of about a microsecond for Cython code, on the threads of the pool.

The caller has seat 0. It waits only for tasks that somebody has begun, so a busy pool
delays nothing. Helpers spin between rounds, and go back to the pool when left idle.
"""

from cpython.exc cimport PyErr_CheckSignals

import time

from . import threads

cdef extern from "<stdatomic.h>" nogil:
    long atomic_load(atomic_long*)
    void atomic_store(atomic_long*, long)
    long atomic_exchange(atomic_long*, long)
    long atomic_fetch_add(atomic_long*, long)

ctypedef int (*Unchecked)(void* context, int task, int seat) noexcept nogil

cdef enum:
    # About half a millisecond.
    PATIENCE = 1 << 21


cdef int raise_pending() except -1:
    return -1


cdef class Team:
    """Up to `size` threads. Leaving a `with` block releases the helpers at once."""

    def __init__(self, int size):
        self.size = min(size, MOST_SEATS)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        atomic_store(&self.is_dismissed, 1)

    cdef int run(self, Task task, void* context, int n_tasks) except -1 nogil:
        """Call `task` for each number below `n_tasks`, which is at most MOST_TASKS."""
        cdef int number, seat, spins = 0
        if self.size == 1 or n_tasks == 1:
            for number in range(n_tasks):
                task(context, number, 0)
            return 0
        self.task, self.context = task, context
        atomic_store(&self.n_done, 0)
        atomic_store(&self.n_tasks, n_tasks)
        for number in range(n_tasks):
            atomic_store(&self.is_open[number], 1)
        atomic_fetch_add(&self.round, 1)
        for seat in range(1, self.size):
            if not atomic_load(&self.is_seated[seat]):
                with gil:
                    self._fill_seats()
        self._take_tasks(0)
        while atomic_load(&self.n_done) < n_tasks:
            spins += 1
            if spins == PATIENCE:
                spins = PATIENCE - PATIENCE // 16
                with gil:
                    self._doze()
        if atomic_load(&self.has_failed):
            with gil:
                raise self.error
        return 0

    cdef int poll(self, int seat) except -1 nogil:
        """Raise after Ctrl-C, or if the work has failed elsewhere."""
        if seat == 0 or atomic_load(&self.has_failed):
            with gil:
                if self.error is not None:
                    raise self.error
                PyErr_CheckSignals()
                threads.checkpoint()
        return 0

    cdef void _take_tasks(self, int seat) noexcept nogil:
        cdef int n_tasks = atomic_load(&self.n_tasks), step, number
        for step in range(n_tasks):
            # A seat starts at the same place in each round, where its cache is warm.
            number = (step + seat * n_tasks // self.size) % n_tasks
            if atomic_load(&self.is_open[number]) and atomic_exchange(&self.is_open[number], 0):
                if not atomic_load(&self.has_failed):
                    self._attempt(number, seat)
                atomic_fetch_add(&self.n_done, 1)

    cdef void _attempt(self, int task, int seat) noexcept nogil:
        """Run a task, and keep what it raises for the caller."""
        if (<Unchecked>self.task)(self.context, task, seat) < 0:
            with gil:
                try:
                    raise_pending()
                except BaseException as error:
                    self._fail(error)

    cdef int _fill_seats(self) except -1:
        try:
            seats = [
                seat for seat in range(1, self.size)
                if not atomic_exchange(&self.is_seated[<int>seat], 1)
            ]
            threads.start(self._help, seats, self.size)
        except BaseException as error:
            # Tasks are open, so the round has to be seen to its end.
            self._fail(error)
        return 0

    cdef void _doze(self) noexcept:
        """Give up the core, which a helper may be waiting for."""
        try:
            self.poll(0)
            time.sleep(1e-5)
        except BaseException as error:
            self._fail(error)

    def _fail(self, error):
        self.error = self.error or error
        atomic_store(&self.has_failed, 1)

    def _help(self, int seat):
        cdef long seen = -1, spins = 0
        with nogil:
            while spins < PATIENCE and not atomic_load(&self.is_dismissed):
                spins += 1
                if atomic_load(&self.round) != seen:
                    seen, spins = atomic_load(&self.round), 0
                    self._take_tasks(seat)
            atomic_store(&self.is_seated[seat], 0)
