"""One pool of threads for the whole library. The caller always works too."""

import functools
import os
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any


@functools.cache
def _granted_cores() -> int:
    # Knows about affinity and container quotas; slow to import and to call.
    import joblib

    return joblib.cpu_count()


def thread_count(n_jobs: int | None) -> int:
    """Return how many threads `n_jobs` stands for. -1 is all cores, -2 all but one.

    Inside a task it is 1, since waiting there for other tasks could deadlock.
    """
    if _current.job is not None:
        return 1
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    cores = _granted_cores()
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if limit.isdecimal() and int(limit) > 0:
        cores = min(cores, int(limit))
    return cores if n_jobs is None else max(1, cores + 1 + int(n_jobs))


class _AbandonedError(Exception):
    """Ends a task whose job has failed or was interrupted on another thread."""


class _Job:
    """Tasks that threads claim in turn, whose results are consumed in order."""

    def __init__(
        self, work: Callable[[Any], Any], tasks: Sequence[Any], consume: Callable[..., Any]
    ) -> None:
        self.work, self.tasks, self.consume = work, tasks, consume
        self.unclaimed = queue.SimpleQueue[int]()
        for number in range(len(tasks)):
            self.unclaimed.put(number)
        self.early_results: dict[int, Any] = {}
        self.n_consumed = 0
        self.error: BaseException | None = None
        self.consuming = threading.Lock()
        self.ended = queue.SimpleQueue[None]()

    def take_part(self) -> None:
        try:
            _current.job = self
            while self.error is None and (number := self._claim()) is not None:
                self._deliver(number, self.work(self.tasks[number]))
        except BaseException as error:
            self.error = self.error or error
            self.ended.put(None)
        finally:
            _current.job = None

    def _claim(self) -> int | None:
        try:
            return self.unclaimed.get_nowait()
        except queue.Empty:
            return None

    def _deliver(self, number: int, result: Any) -> None:
        with self.consuming:
            self.early_results[number] = result
            while self.n_consumed in self.early_results:
                self.consume(self.early_results.pop(self.n_consumed))
                self.n_consumed += 1
            if self.n_consumed == len(self.tasks):
                self.ended.put(None)


class _Pool:
    def __init__(self) -> None:
        self.invitations = queue.SimpleQueue[_Job]()
        self.size = 0
        self.growing = threading.Lock()

    def invite(self, job: _Job, n_helpers: int, n_threads: int) -> None:
        with self.growing:
            while self.size < n_threads - 1:
                threading.Thread(target=self._serve, name="fastml", daemon=True).start()
                self.size += 1
        for _ in range(n_helpers):
            self.invitations.put(job)

    def _serve(self) -> None:
        while True:
            self.invitations.get().take_part()


class _Current(threading.local):
    job: _Job | None = None


_pool = _Pool()
_current = _Current()


def _start_afresh() -> None:
    global _pool
    _pool = _Pool()
    _granted_cores.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


@contextmanager
def serially() -> Iterator[None]:
    """Run a block as a task of another scheduler, which supplies the parallelism."""
    before, _current.job = _current.job, _Job(id, (), id)
    try:
        yield
    finally:
        _current.job = before


def checkpoint() -> None:
    """End a long task early if nobody waits for its result any more."""
    if _current.job is not None and _current.job.error is not None:
        raise _AbandonedError


def start(work: Callable[[Any], Any], tasks: Sequence[Any], n_threads: int) -> None:
    """Have pool threads call `work(task)` once they are free. Nobody waits for them."""
    _pool.invite(_Job(work, tasks, lambda result: None), len(tasks), n_threads)


def run(
    work: Callable[[Any], Any],
    tasks: Sequence[Any],
    consume: Callable[[Any], Any],
    n_jobs: int | None,
) -> None:
    """Call `consume(work(task))` for each task: `work` at once, `consume` in order."""
    n_threads = 1 if len(tasks) < 2 else min(thread_count(n_jobs), len(tasks))
    if n_threads == 1:
        for task in tasks:
            consume(work(task))
        return
    job = _Job(work, tasks, consume)
    try:
        _pool.invite(job, n_threads - 1, n_threads)
        job.take_part()
        job.ended.get()
    except BaseException as interruption:
        job.error = interruption
    if job.error is not None:
        raise job.error
