"""Exact neighbours among references that lie on Dask: the nearest of each part's nearest.

A neighbour's target travels with it, so that y is never gathered.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.inputs import Matrix, read_matrix
from .._core.rows import Rows
from .._core.sharding.answering import Question, answer_partition, as_collection, example_row
from .._core.sharding.partitions import Raw, blaming, count_rows, partitions
from .._core.sharding.reading import Part, Sharded
from .._distance.search import Index, nearest
from ._index import make_index


class Gathered(NamedTuple):
    """Each query's nearest rows, and those rows' targets if they have any."""

    distances: np.ndarray
    indices: np.ndarray
    targets: np.ndarray


class _Indexed(NamedTuple):
    source: Index
    first: int
    y: np.ndarray


def _index(part: Part, schema: Any, metric: Any, algorithm: str, k: int) -> _Indexed:
    index = make_index(metric, Matrix(part.rows, schema, False), algorithm, k, 1)
    n_rows = part.rows.shape[0]
    return _Indexed(
        index, part.first, np.empty((n_rows, 0)) if part.y is None else part.y.reshape(n_rows, -1)
    )


def _search(part: _Indexed, queries: Rows, k: int) -> Gathered:
    distances, indices = nearest(part.source, queries, min(k, part.source.shape[0]), False, 1)
    return Gathered(distances, indices + part.first, part.y[indices])


def _search_for(raw: Raw, part: _Indexed, k: int) -> Gathered | None:
    """Search one part for the queries of one partition, if it has any."""
    if not count_rows(raw.X):
        return None
    with blaming(raw.number):
        return _search(part, read_matrix(raw.X, "X", 1).rows, k)


def _closest(k: int, first: Any, second: Any) -> Gathered | None:
    """Return the `k` nearest of both. Ties go to the first, whose indices are lower."""
    if first is None:
        return None
    both = [np.hstack(pair) for pair in zip(first, second, strict=True)]
    picks = np.arange(len(both[0]))[:, None], both[0].argsort(kind="stable")[:, :k]
    return Gathered(*(own[picks] for own in both))


def _answer(found: tuple[Raw, Gathered], shell: "_Shell", question: Question, example: Any) -> Any:
    return answer_partition(found[0], shell.knowing(found[1]), question, example)


class _Shell(NamedTuple):
    """A model without its references, which can be sent to the workers."""

    kind: Any
    state: dict[str, Any]
    shape: tuple[int, int]

    def knowing(self, found: Gathered) -> Any:
        model = object.__new__(self.kind)
        model.__dict__ = self.state | {"_index": ShardedIndex(None, self.shape, found)}
        return model


class ShardedIndex:
    """Stands for an index. If it is `answered`, it gives those neighbours for any queries."""

    def __init__(
        self, parts: Any, shape: tuple[int, int], answered: Gathered | None = None
    ) -> None:
        self.parts, self.shape, self._answered = parts, shape, answered

    @staticmethod
    def of(parts: Sharded, metric: Any, algorithm: str, k: int) -> "ShardedIndex":
        indexed = parts.derive(_index, parts.schema, metric, algorithm, k)
        return ShardedIndex(indexed.held_if_small().shards, parts.shape)

    def gather(self, queries: Rows, k: int) -> Gathered:
        """Return the `k` nearest rows of each query."""
        return self._answered or self.parts.reduce(_search, partial(_closest, k), queries, k)

    def lazily(self, model: Any, question: Question, X: Any, k: int) -> Any:
        """Return a model's lazy answer, for which each partition of X meets each part."""
        state = {
            name: own for name, own in vars(model).items() if name not in ("_index", "_routes")
        }
        shell, zeros = _Shell(type(model), state, self.shape), np.zeros((1, k), np.intp)
        targets = np.zeros((1, k, int(np.prod(np.shape(state.get("_values", ()))[1:]))), np.intp)
        example = question.put(
            shell.knowing(Gathered(1.0 + zeros, zeros, targets)), example_row(model, X)
        )
        found = partitions(X).crossed(self.parts, _search_for, partial(_closest, k), k)
        return as_collection(found.derive(_answer, shell, question, example), example, X)

    def training_rows(self) -> Rows:
        raise TypeError(
            "This model's references lie in a Dask collection, which it needs. It cannot be saved "
            "or frozen, and X cannot be None. Fit it again where it is used."
        )
