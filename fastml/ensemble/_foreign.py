"""Members that may be any scikit-learn-compatible estimator, and the data that they get.

They get X as the user gave it, so that pipelines can pick columns by name or read text.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import get_tags
from sklearn.utils.parallel import Parallel, delayed

from .._core.arrays import as_array
from .._core.frames import as_frame, frame_schema, is_frame
from .._core.parameters import refuse
from .._core.schema import Schema
from .._core.sparse import is_sparse
from .._trees.table import Shared

SEEDS = np.iinfo(np.int32).max


def check_member(name: str, member: Any, kind: str | None) -> Any:
    """Return `member` if it is an estimator, of this kind if one is given, or raise."""
    is_estimator = hasattr(member, "__sklearn_tags__") and not isinstance(member, type)
    if not is_estimator or kind not in (None, get_tags(member).estimator_type):
        raise refuse(name, member, f"a scikit-learn-compatible {kind or 'estimator'}")
    return member


def indexable(X: Any) -> tuple[Any, Schema | None]:
    """Return X in a form that `pick_rows` takes, and its columns if it has two axes."""
    if isinstance(X, Shared):
        X = X.X
    if is_frame(X):
        return X, frame_schema(as_frame(X, "X"), "X")
    if is_sparse(X):
        X = X.tocsr()
    elif isinstance(X, list | tuple) and not all(np.ndim(row) for row in X[:1]):
        X = np.fromiter(X, object, len(X))
    elif not nw.dependencies.is_into_series(X):
        array = as_array(X, "X")
        X = np.array(X, object) if array.dtype.kind == "U" and isinstance(X, list) else array
    if not np.ndim(X):
        raise ValueError(f"X must have a row for each sample, but is {X!r}.")
    return X, Schema(X.shape[1]) if len(X.shape) > 1 else None


def training_rows(X: Any) -> tuple[Any, Schema | None]:
    """Like `indexable`, and refuse an X without rows."""
    X, schema = indexable(X)
    if not X.shape[0]:
        raise ValueError(f"X is empty: 0 sample(s) (shape={X.shape}).")
    return X, schema


def table_attributes(width: int | None) -> dict[str, Any]:
    """Return what an ensemble knows of a table that only its members read."""
    return {"categories_": {}, "is_categorical_": None, "_width": width}


def pick_rows(data: Any, rows: np.ndarray) -> Any:
    """Return some rows of an array, a table or a column."""
    if is_frame(data) or nw.dependencies.is_into_series(data):
        return nw.from_native(data, allow_series=True)[rows].to_native()
    return data[rows] if is_sparse(data) else np.asarray(data)[rows]


def pick_columns(X: Any, features: np.ndarray | None) -> Any:
    """Return some columns, or all for None."""
    if features is None:
        return X
    if not is_frame(X):
        return X[:, features]
    frame = as_frame(X, "X")
    if len(set(features.tolist())) < len(features):
        return frame.to_numpy()[:, features]
    return frame[:, features].to_native()


def pick_parameters(parameters: dict[str, Any], rows: np.ndarray, n_rows: int) -> dict[str, Any]:
    """Return fit parameters for some rows: those with a value for each row are cut to match."""

    def has_rows(value: Any) -> bool:
        shape = value.shape if hasattr(value, "shape") else np.asarray(value).shape
        return shape[:1] == (n_rows,)

    return {
        name: pick_rows(value, rows) if has_rows(value) else value
        for name, value in parameters.items()
    }


def run_apart(
    work: Callable[[Any], Any], tasks: Iterable[Any], n_jobs: int | None
) -> Iterator[Any]:
    """Yield `work(task)` in order. Members need not be safe in threads, so these are processes."""
    if n_jobs in (None, 1):
        return map(work, tasks)
    return Parallel(n_jobs, return_as="generator")(map(delayed(work), tasks))


def by_class(scores: np.ndarray, seen: Any, classes: np.ndarray, absent: float = 0) -> np.ndarray:
    """Return a member's columns, which follow the classes it has `seen`, following `classes`."""
    if len(seen) == len(classes):
        return scores
    spread = np.full((len(scores), len(classes)), absent, np.float64)
    spread[:, np.searchsorted(classes, seen)] = scores
    return spread


def decisions(member: Any, X: Any, classes: np.ndarray) -> np.ndarray:
    """Return a member's decision values, with its lowest for any class that it has not seen."""
    scores = member.decision_function(X)
    if len(member.classes_) == len(classes):
        return scores
    scores = np.c_[-scores, scores] if scores.ndim == 1 else scores
    return by_class(scores, member.classes_, classes, scores.min())


def answers(member: Any, X: Any, classes: np.ndarray | None, votes: bool) -> np.ndarray:
    """Return a member's predictions as columns: values, class shares, or 1 for its choice."""
    if classes is None:
        values = np.asarray(member.predict(X), np.float64)
        return values.reshape(len(values), -1)
    if votes or not hasattr(member, "predict_proba"):
        return (np.asarray(member.predict(X))[:, None] == classes).astype(np.float64)
    return by_class(member.predict_proba(X), member.classes_, classes)
