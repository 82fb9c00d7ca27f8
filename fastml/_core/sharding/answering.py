"""Methods that answer row by row, on data that is not in memory.

A Dask collection gets a lazy answer, and a large memory map is taken a block at a time.
"""

import copy
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn import config_context, get_config

from ..arrays import is_collection
from ..sparse import is_sparse
from ..storage import block_rows, is_mapped
from .partitions import Raw, blaming, count_rows, is_array, known_lengths, partitions
from .shards import Shards

Method = TypeVar("Method", bound=Callable[..., Any])


class Question(NamedTuple):
    """A call of a model's method, but for X. `settings` are scikit-learn's."""

    method: str
    arguments: tuple[Any, ...]
    options: dict[str, Any]
    settings: dict[str, Any]

    def put(self, model: Any, X: Any) -> Any:
        with config_context(**self.settings):
            return getattr(model, self.method)(X, *self.arguments, **self.options)


def example_row(model: Any, X: Any) -> Any:
    """Return a made-up row like those of a collection, whose answer shows what all are like."""
    known = getattr(model, "categories_", ())
    known = {
        j: own[0]
        for j, own in (known.items() if isinstance(known, dict) else enumerate(known))
        if len(own)
    }
    if not hasattr(X, "_meta") or (X.ndim == 1 and X.dtype.kind in "OU"):
        return [""]
    if not is_array(X):
        row = X._meta_nonempty.iloc[:1].copy()
        for j, value in known.items() if X.ndim == 2 else ():
            if j < row.shape[1]:
                row.isetitem(j, [value])
        return row
    if np.isnan(X.shape[1:]).any():
        raise ValueError("The number of columns of X is unknown. Call its compute_chunk_sizes().")
    row = np.zeros((1, *X.shape[1:]), object if X.dtype.kind in "OU" else X.dtype)
    if X.ndim == 2 and getattr(model, "n_features_in_", None) == X.shape[1]:
        row[0, list(known)] = list(known.values())
    return type(X._meta)(row) if is_sparse(X._meta) else row


def _no_rows(found: Any) -> Any:
    if isinstance(found, list | tuple):
        return type(found)(map(_no_rows, found))
    return found.iloc[:0] if hasattr(found, "iloc") else found[:0]


def answer_partition(raw: Raw, model: Any, question: Question, example: Any) -> Any:
    """Return the answer for a partition, which may be empty."""
    if not count_rows(raw.X):
        return _no_rows(example)
    with blaming(raw.number):
        return question.put(model, raw.X)


def _numbered(table: Any, first: int) -> Any:
    return table.set_axis(range(first, first + len(table)))


def _as_table(parts: list[Any], example: Any, X: Any) -> Any:
    """Return a Dask DataFrame with the index of X, or its rows' numbers if they are known."""
    from dask.dataframe import from_delayed
    from dask.delayed import delayed

    divisions = X.divisions if getattr(X, "known_divisions", False) else None
    if lengths := known_lengths(X):
        starts = np.cumsum([0, *lengths[:-1]]).tolist()
        parts = list(map(delayed(_numbered), parts, starts))
        divisions = (*starts, sum(lengths) - 1) if all(lengths) else None
    return from_delayed(parts, _no_rows(example), divisions, verify_meta=False)


def as_collection(answers: Shards, example: Any, X: Any) -> Any:
    """Return answers that are like `example` as Dask collections, with the partitions of X."""
    from dask.array import Array
    from dask.delayed import Delayed
    from dask.task_spec import Alias

    if isinstance(example, list | tuple):
        parts = (answers.derive(type(example).__getitem__, k) for k in range(len(example)))
        return type(example)(as_collection(*pair, X) for pair in zip(parts, example, strict=True))
    graph, keys = answers.tasks("answer")
    if hasattr(example, "iloc"):
        return _as_table([Delayed(key, graph) for key in keys], example, X)
    if not (is_sparse(example) or isinstance(example, np.ndarray)):
        raise TypeError(f"Dask cannot hold a {type(example).__name__}. Set the output to pandas.")
    name, others = f"fastml-{keys[0][0]}", [(size,) for size in example.shape[1:]]
    for k, key in enumerate(keys):
        block: Any = (name, k, *[0] * len(others))
        graph[block] = Alias(block, key)
    chunks = known_lengths(X) or (np.nan,) * len(keys), *others
    return Array(graph, name, chunks, meta=_no_rows(example))


def lazily(model: Any, question: Question, X: Any) -> Any:
    """Return the lazy answer of a model as it is now."""
    example = question.put(model, example_row(model, X))
    answers = partitions(X).derive(answer_partition, copy.deepcopy(model), question, example)
    return as_collection(answers, example, X)


def _room_for(found: Any, n_rows: int) -> Any:
    if isinstance(found, list | tuple):
        return type(found)(_room_for(own, n_rows) for own in found)
    return np.empty((n_rows, *found.shape[1:]), found.dtype) if type(found) is np.ndarray else None


def _write(found: Any, block: slice, out: Any) -> None:
    if isinstance(found, list | tuple):
        for pair in zip(found, out, strict=True):
            _write(pair[0], block, pair[1])
    else:
        out[block] = found


def _by_blocks(model: Any, question: Question, X: np.ndarray) -> Any:
    """Return None if the answer is a table or sparse, which is left to the method itself."""
    size, out = block_rows(X.shape[1]), None
    for start in range(0, len(X), size):
        try:
            found = question.put(model, np.asarray(X[(block := slice(start, start + size))]))
        except ValueError as error:
            if not start:
                raise
            raise ValueError(f"Counting the rows from {start}: {error}") from error
        if out is None and (out := _room_for(found, len(X))) is None:
            return None
        _write(found, block, out)
    return out


def answer_apart(model: Any, method: str, X: Any, arguments: Any, options: Any) -> Any:
    """Return a method's answer if X is not in memory, or else None."""
    if is_collection(X):
        model._check_fitted()
        return model._lazily(Question(method, arguments, options, get_config()), X)
    if isinstance(X, np.ndarray) and X.ndim == 2 and is_mapped(X) and block_rows(X.shape[1]):
        return _by_blocks(model, Question(method, arguments, options, get_config()), X)
    return None


def row_wise(method: Method) -> Method:
    """Let a method whose answer has a row for each row of X take data that is not in memory."""

    @functools.wraps(method)
    def answer(self: Any, *args: Any, **options: Any) -> Any:
        others = dict(options)
        X = args[0] if args else others.pop("X", None)
        found = answer_apart(self, method.__name__, X, args[1:], others)
        return method(self, *args, **options) if found is None else found

    return answer  # type: ignore[return-value]


def fitting_first(fit_transform: Method) -> Method:
    """Let `fit_transform` of a collection be `fit`, and then the lazy `transform`."""

    @functools.wraps(fit_transform)
    def answer(self: Any, X: Any, *args: Any, **options: Any) -> Any:
        if is_collection(X):
            return self.fit(X, *args, **options).transform(X)
        return fit_transform(self, X, *args, **options)

    return answer  # type: ignore[return-value]
