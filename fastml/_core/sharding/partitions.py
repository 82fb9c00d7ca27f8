"""The user's collections, cut into partitions whose rows match."""

import contextlib
import numbers
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..arrays import is_collection
from ..sparse import is_sparse
from .shards import Shards

_ARGUMENTS = "X", "y", "sample_weight"


def count_rows(data: Any) -> int:
    """Return the length of a partition of any kind."""
    return data.shape[0] if hasattr(data, "shape") else len(data)


class Raw(NamedTuple):
    """A partition, as the user's collections hold it."""

    number: int
    X: Any
    y: Any = None
    weights: Any = None

    def has_weight(self) -> bool:
        return count_rows(self.X) > 0 and (self.weights is None or bool(np.any(self.weights)))


@contextlib.contextmanager
def blaming(number: int) -> Iterator[None]:
    """Say in which partition bad input is, since its rows are counted from there."""
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"In partition {number}: {error}") from error


def _is_shared(data: Any) -> bool:
    """Tell whether y or the weights are None or one number, which serves every partition."""
    return isinstance(data, numbers.Real | None)


def _raw(number: int, *parts: Any) -> Raw:
    X, *others = (list(own) if isinstance(own, Iterator) else own for own in parts)
    for name, own in zip(_ARGUMENTS[1:], others, strict=True):
        if not _is_shared(own) and count_rows(own) != count_rows(X):
            raise ValueError(
                f"Partition {number} has {count_rows(X)} rows of X, but {count_rows(own)} of "
                f"{name}. Take both from one collection, or give them the same partitions."
            )
    return Raw(number, X, *others)


def _rows_of(data: Any, picks: Any) -> Any:
    if _is_shared(data):
        return data
    if hasattr(data, "iloc"):
        return data.iloc[picks]
    return data.tocsr()[picks] if is_sparse(data) else np.asarray(data)[picks]


def is_array(collection: Any) -> bool:
    """Tell a Dask array from a table, a series or a bag."""
    return hasattr(collection, "chunks")


def _by_rows(collection: Any) -> Any:
    """Return a collection whose partitions have whole rows."""
    if not is_array(collection) or collection.npartitions == collection.numblocks[0]:
        return collection
    return collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))


def known_lengths(collection: Any) -> tuple[int, ...] | None:
    """Return the rows in each partition, if those are known without reading them."""
    is_known = is_array(collection) and not np.isnan(collection.chunks[0]).any()
    return _by_rows(collection).chunks[0] if is_known else None


def _lengths(collection: Any) -> tuple[int, ...]:
    return known_lengths(collection) or tuple(partitions(collection).map(_length))


def _length(raw: Raw) -> int:
    return count_rows(raw.X)


def _references(collection: Any, graph: dict[Any, Any]) -> list[Any]:
    from dask.task_spec import TaskRef

    parts = _by_rows(collection).to_delayed()
    parts = parts.ravel().tolist() if isinstance(parts, np.ndarray) else parts
    # The partitions share one graph.
    graph.update(parts[0].__dask_graph__())
    return [TaskRef(own.key) for own in parts]


def _joined(*pieces: Any) -> Any:
    if _is_shared(pieces[0]):
        return pieces[0]
    if hasattr(pieces[0], "iloc"):
        from dask.dataframe.dispatch import concat

        return concat(list(pieces))
    if is_sparse(pieces[0]):
        from scipy.sparse import vstack

        return vstack(pieces, "csr")
    return np.concatenate(pieces)


def _cut(start: int, stop: int, *pieces: Any) -> Any:
    return _rows_of(_joined(*pieces), slice(start, stop))


def _matched(data: Any, name: str, X: Any, count: int, graph: dict[Any, Any]) -> list[Any]:
    """Return what stands for y, or the weights, in each partition of X."""
    from dask.task_spec import Task

    if _is_shared(data):
        return [data] * count
    pieces = _references(data, graph) if is_collection(data) else None
    known = known_lengths(X), known_lengths(data) if pieces else None
    if pieces and len(pieces) == count and (None in known or known[0] == known[1]):
        return pieces
    ends = np.cumsum([0, *_lengths(X)]).tolist()
    own = np.cumsum([0, *(_lengths(data) if pieces else [count_rows(data)])])
    if own[-1] != ends[-1]:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {ends[-1]} and {own[-1]}."
        )
    if pieces is None:
        data = data if hasattr(data, "shape") else np.asarray(data)
        return [_rows_of(data, slice(*span)) for span in pairwise(ends)]
    cuts = []
    for start, stop in pairwise(ends):
        first = min(int(own.searchsorted(start, "right")), len(pieces)) - 1
        spanned, offset = pieces[first : max(own.searchsorted(stop), first + 1)], int(own[first])
        cuts.append(Task(None, _cut, start - offset, stop - offset, *spanned))
    return cuts


def partitions(X: Any, y: Any = None, sample_weight: Any = None) -> Shards:
    """Return each partition as `Raw`. y and the weights may be in memory, or cut otherwise."""
    from dask.base import get_scheduler

    if not hasattr(X, "to_delayed") or getattr(X, "ndim", 1) == 0:
        raise TypeError(f"X must be a Dask array, DataFrame, Series or bag, not {X!r:.60}.")
    graph: dict[Any, Any] = {}
    rows = _references(X, graph)
    others = (
        _matched(own, name, X, len(rows), graph)
        for own, name in zip((y, sample_weight), _ARGUMENTS[1:], strict=True)
    )
    sources = list(zip(range(len(rows)), rows, *others, strict=True))
    return Shards.of(get_scheduler(collections=[X]), graph, sources, _raw)


def _deal(raw: Raw, count: int) -> list[Raw]:
    order = np.random.default_rng(raw.number).permutation(count_rows(raw.X))
    hands = (np.sort(order[(k + raw.number) % count :: count]) for k in range(count))
    return [Raw(raw.number, *(_rows_of(own, picks) for own in raw[1:])) for picks in hands]


def _join(number: int, *hands: Raw) -> Raw:
    return Raw(number, *(_joined(*own) for own in list(zip(*hands, strict=True))[1:]))


def mixed(shards: Shards) -> Shards:
    """Return as many partitions, each with an even random share of every one of these."""
    return shards.dealt(len(shards), _deal, _join)
