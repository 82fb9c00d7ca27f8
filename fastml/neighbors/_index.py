"""The index of a neighbour estimator: made in `fit`, and again from saved rows."""

from typing import Any

from .._core.inputs import Matrix, read_matrix
from .._core.rows import Csr, to_scipy
from .._distance.choice import Deferred, build_index
from .._distance.names import PRECOMPUTED, make_metric
from .._distance.precomputed import PrecomputedIndex, check_distances
from .._distance.search import Index


def make_index(
    metric: tuple[str, dict[str, Any]], data: Matrix, algorithm: str, k: int, n_jobs: Any
) -> Index:
    """Return an index that owns its rows."""
    if metric[0] != PRECOMPUTED:
        rule = make_metric(*metric, data.schema.width)
        return build_index(rule, data, algorithm, k, n_jobs)
    check_distances(data.rows)
    if data.rows.shape[0] != data.rows.shape[1]:
        raise ValueError(f"Precomputed X must be square, but has shape {data.rows.shape}.")
    return PrecomputedIndex(data.own_rows(n_jobs))


def index_for_later(
    metric: tuple[str, dict[str, Any]], data: Matrix, algorithm: str, k: int, n_jobs: Any
) -> Index | Deferred:
    """Like `make_index`, but the choice may be left to `searchable`."""
    if algorithm == "auto" and metric[0] != PRECOMPUTED:
        rule = make_metric(*metric, data.schema.width)
        if Deferred.suits(rule, data.rows):
            return Deferred(rule, data.own_rows(n_jobs), k)
    return make_index(metric, data, algorithm, k, n_jobs)


def searchable(model: Any) -> Any:
    """Return a fitted model's index."""
    index = model._index
    return index.chosen(model.n_jobs) if isinstance(index, Deferred) else index


def with_index(state: dict[str, Any]) -> dict[str, Any]:
    """Return saved state with an `_index` in place of its rows, if it has any."""
    state = dict(state)
    rows, algorithm = state.pop("_rows", None), state.pop("_algorithm", None)
    if rows is not None:
        stored = to_scipy(Csr(*rows)) if isinstance(rows, tuple) else rows
        data = read_matrix(stored, "X", state["n_jobs"])._replace(is_shared=False)
        state["_index"] = make_index(state["_metric"], data, algorithm, 1, state["n_jobs"])
    return state
