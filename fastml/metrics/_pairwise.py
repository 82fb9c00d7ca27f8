"""The public face of pairwise distances."""

from typing import Any

import numpy as np

from .._core.inputs import read_matrix
from .._core.parameters import check_jobs, refuse
from .._core.rows import as_public
from .._distance.names import PRECOMPUTED, effective_metric, make_metric
from .._distance.pairwise import pairwise
from .._distance.precomputed import check_distances


def pairwise_distances(
    X: Any,
    Y: Any = None,
    metric: str = "euclidean",
    *,
    n_jobs: int | None = None,
    ensure_all_finite: bool = True,
    **kwds: Any,
) -> Any:
    """Compute the distance from each row of X to each row of Y.

    Distances come from the differences of the rows, so they keep their precision far
    from the origin, and equal rows are at exactly 0.

    Parameters
    ----------
    X : array-like, DataFrame or sparse matrix of shape (n_x, n_features)
        The rows to measure from.
    Y : array-like, DataFrame or sparse matrix of shape (n_y, n_features), default=None
        The rows to measure to. None means X.
    metric : str, default="euclidean"
        As in :class:`~fastml.neighbors.NearestNeighbors`.
    n_jobs : int, default=None
        Number of threads. None means every core that the process may use.
    ensure_all_finite : bool, default=True
        Must be True: NaN and infinity are always refused.
    **kwds
        `p` for the Minkowski metric, or `squared` for the Euclidean.

    Returns
    -------
    distances : ndarray of shape (n_x, n_y)
        float32 if X and Y both are, otherwise float64.

    Examples
    --------
    >>> from fastml.metrics import pairwise_distances
    >>> pairwise_distances([[0, 0], [3, 4]])
    array([[0., 5.],
           [5., 0.]])
    """
    check_jobs(n_jobs)
    if ensure_all_finite is not True:
        raise refuse("ensure_all_finite", ensure_all_finite, "True")
    name, options = effective_metric(metric, kwds)
    rows, schema, _ = x = read_matrix(X, "X", n_jobs, sets_scale=Y is None)
    others, other_schema, _ = x if Y is None else read_matrix(Y, "Y", n_jobs, sets_scale=True)
    if name == PRECOMPUTED:
        if schema.width != others.shape[0]:
            raise ValueError(
                f"Precomputed X needs {others.shape[0]} columns, but has {schema.width}."
            )
        check_distances(rows)
        return (as_public(rows)).copy()
    if schema.width != other_schema.width:
        raise ValueError(
            f"Incompatible dimension: X has {schema.width} features, but Y has "
            f"{other_schema.width}."
        )
    if schema.names and other_schema.names and schema.names != other_schema.names:
        raise ValueError("X and Y must have the same column names, in the same order.")
    distances = pairwise(make_metric(name, options, schema.width), rows, others, n_jobs)
    if Y is None:
        # Under cosine, a row of zeros is otherwise at 1 even from itself.
        np.fill_diagonal(distances, 0)
    return distances
