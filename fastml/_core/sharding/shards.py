"""Parts of the data, and the few things that a driver asks of all of them.

`work(part, *arguments)` must be a function that pickle can name. Its result may depend on nothing
else, since Dask runs it again if a worker is lost: a part may remember things only as a cache.
Results are merged in the parts' order, so the workers make no difference to their bits.
"""

import functools
import operator
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..blas import serial_blas
from ..threads import serially

Work = Callable[..., Any]
# More results than this are merged on the workers, so many at a time.
_FAN_IN = 32


class Whole:
    """All the data as one part, here."""

    def __init__(self, part: Any) -> None:
        self.part = part

    def map(self, work: Work, *arguments: Any) -> list[Any]:
        return [work(self.part, *arguments)]

    def reduce(self, work: Work, merge: Work, *arguments: Any) -> Any:
        return work(self.part, *arguments)

    def sum(self, work: Work, *arguments: Any) -> Any:
        return work(self.part, *arguments)


class _Step(NamedTuple):
    work: Work
    arguments: tuple[Any, ...] = ()


def _run(steps: tuple[_Step, ...], *values: Any) -> Any:
    with serially(), serial_blas():
        for work, arguments in steps:
            values = (work(*values, *arguments),)
    return values[0]


def _fold(merge: Work, *results: Any) -> Any:
    return functools.reduce(merge, results)


def _count_bytes(value: Any, seen: set[int]) -> int:
    if id(value) in seen:
        return 0
    seen.add(id(value))
    if isinstance(value, np.ndarray):
        return value.nbytes
    members = value if isinstance(value, tuple | list) else getattr(value, "__dict__", {}).values()
    return sum(_count_bytes(own, seen) for own in members)


class _Held:
    """A part that stays on a worker. Knowing its size, Dask sends tasks to it, and can spill it."""

    def __init__(self, part: Any) -> None:
        self.part, self._n_bytes = part, _count_bytes(part, set())

    def __sizeof__(self) -> int:
        return self._n_bytes


_UNWRAP = _Step(operator.attrgetter("part"))


def _pair(first: Any, second: Any) -> tuple[Any, Any]:
    return first, second


class Shards:
    """Parts on Dask. `steps` make each from its `sources`: values, or references to `graph`."""

    def __init__(
        self, get: Any, graph: dict[Any, Any], sources: Sequence[tuple[Any, ...]], *steps: _Step
    ) -> None:
        self._get, self._graph, self._sources, self._steps = get, graph, list(sources), steps

    @classmethod
    def of(cls, get: Any, graph: dict[Any, Any], sources: Any, make: Work) -> "Shards":
        """Return the parts that `make(*source)` gives."""
        return cls(get, graph, sources, _Step(make))

    def __len__(self) -> int:
        return len(self._sources)

    @property
    def is_held(self) -> bool:
        """Whether a pass starts from parts in memory, and not from the user's collection."""
        return self._steps[:1] == (_UNWRAP,)

    def only(self, places: Sequence[int]) -> "Shards":
        """Return some of the parts."""
        return Shards(self._get, self._graph, [self._sources[k] for k in places], *self._steps)

    def derive(self, work: Work, *arguments: Any) -> "Shards":
        """Return the results of `work` as parts, which each pass makes anew."""
        return Shards(self._get, self._graph, self._sources, *self._steps, _Step(work, arguments))

    def tasks(self, title: str = "part") -> tuple[dict[Any, Any], list[Any]]:
        """Return a graph that makes the parts, and their keys."""
        graph = dict(self._graph)
        return graph, _add_tasks(graph, title, self._steps, self._sources)

    def _client(self) -> Any:
        owner = getattr(self._get, "__self__", None)
        return owner if hasattr(owner, "scheduler_info") else None

    def resources(self) -> tuple[int, float]:
        """Return how many tasks run at once, and the bytes in which parts could be held."""
        import joblib
        import psutil

        total = psutil.virtual_memory().total
        if (client := self._client()) is None:
            # Its processes would be sent what is held for every task.
            is_apart = "multiprocessing" in getattr(self._get, "__module__", "")
            return joblib.cpu_count(), 0 if is_apart else total
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        n_threads = sum(own["nthreads"] for own in workers)
        return max(n_threads, 1), sum(
            own["memory_limit"] or total / len(workers) for own in workers
        )

    def held(self) -> "Shards":
        """Return the parts as they are made once, and then kept."""
        from dask.task_spec import DataNode, TaskRef

        graph, keys = self.derive(_Held).tasks("held")
        if self._client() is not None:
            kept = dict(zip(keys, self._get(graph, keys, sync=False), strict=True))
        else:
            pairs = zip(keys, self._get(graph, keys), strict=True)
            kept = {key: DataNode(key, part) for key, part in pairs}
        return Shards(self._get, kept, [(TaskRef(key),) for key in keys], _UNWRAP)

    def map(self, work: Work, *arguments: Any) -> list[Any]:
        """Return each part's result."""
        return list(self._get(*self.derive(work, *arguments).tasks(_title(work))))

    def each(self, work: Work, *arguments: Any) -> Iterator[Any]:
        """Like `map`, a few parts at a time, for long tasks whose progress is shown."""
        size = 4 * self.resources()[0]
        for start in range(0, len(self), size):
            yield from self.only(range(start, min(start + size, len(self)))).map(work, *arguments)

    def reduce(self, work: Work, merge: Work, *arguments: Any) -> Any:
        """Return the results as one. `merge(first, second)` must change neither."""
        graph, keys = self.derive(work, *arguments).tasks(_title(work))
        while len(keys) > _FAN_IN:
            keys = _add_merges(graph, merge, keys)
        return _fold(merge, *self._get(graph, keys))

    def sum(self, work: Work, *arguments: Any) -> Any:
        """Return the sum of the results. Overflow is left to show in it."""
        return self.reduce(work, _add, *arguments)

    def crossed(self, others: "Shards", work: Work, merge: Work, *arguments: Any) -> "Shards":
        """Return each part paired with the merge of `work(part, other)` over all `others`."""
        (graph, keys), (more, other_keys) = self.tasks(), others.tasks()
        graph, steps, sources = graph | more, (_Step(work, arguments),), []
        for key in keys:
            pairs = [_references([key, other]) for other in other_keys]
            found = _add_tasks(graph, _title(work), steps, pairs)
            while len(found) > 1:
                found = _add_merges(graph, merge, found)
            sources.append(_references([key, *found]))
        return Shards.of(self._get, graph, sources, _pair)

    def dealt(self, count: int, deal: Work, join: Work) -> "Shards":
        """Return `count` parts. Each is `join(number, *hands)`, from `deal(part, count)` of all."""
        from dask.task_spec import TaskRef

        graph, keys = self.derive(deal, count).tasks("deal")
        sources = []
        for number in range(count):
            picks = [(TaskRef(key), number) for key in keys]
            hands = _add_tasks(graph, "hand", (_Step(operator.getitem),), picks)
            sources.append((number, *_references(hands)))
        return Shards.of(self._get, graph, sources, join)


def _add(first: Any, second: Any) -> Any:
    with np.errstate(all="ignore"):
        return first + second


def add_pairs(first: tuple[Any, Any], second: tuple[Any, Any]) -> tuple[Any, Any]:
    """Merge results that are each two sums."""
    return _add(first[0], second[0]), _add(first[1], second[1])


def _title(work: Work) -> str:
    return getattr(work, "__name__", "work").strip("_")


def _references(keys: Sequence[Any]) -> tuple[Any, ...]:
    from dask.task_spec import TaskRef

    return tuple(map(TaskRef, keys))


def _add_tasks(
    graph: dict[Any, Any], title: str, steps: tuple[_Step, ...], sources: Sequence[Any]
) -> list[Any]:
    from dask.task_spec import Task

    name = f"{title}-{uuid.uuid4().hex}"
    for k, source in enumerate(sources):
        graph[name, k] = Task((name, k), _run, steps, *source)
    return [(name, k) for k in range(len(sources))]


def _add_merges(graph: dict[Any, Any], merge: Work, keys: list[Any]) -> list[Any]:
    groups = [(merge, *_references(keys[k : k + _FAN_IN])) for k in range(0, len(keys), _FAN_IN)]
    return _add_tasks(graph, "merge", (_Step(_fold),), groups)
