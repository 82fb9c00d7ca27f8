"""The public face of silhouettes."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .._core.arrays import as_array
from .._core.blocks import in_steps
from .._core.categories import in_order, number_values
from .._core.estimator import check_seed
from .._core.inputs import read_matrix
from .._core.parameters import check_integer, check_jobs
from .._core.rows import Csr, Rows, as_public, take
from .._distance.names import PRECOMPUTED, effective_metric, make_metric
from .._distance.precomputed import check_distances
from .._distance.silhouettes import silhouettes, widths


def _of_distances(rows: Rows, codes: np.ndarray) -> np.ndarray:
    """Return the silhouettes by each row's own distances, which need not be symmetric."""
    check_distances(rows)
    matrix, sizes = as_public(rows), np.bincount(codes)
    if matrix.shape[1] != len(codes) or matrix.diagonal().max() > 100 * np.finfo(rows.dtype).eps:
        raise ValueError("Precomputed X must be square, with zeros on its diagonal.")
    members = csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))
    out = np.empty(len(codes))
    for part in in_steps(slice(0, len(codes)), 1, 2**20 // len(codes) + 1):
        sums, places = matrix[part] @ members, (np.arange(part.stop - part.start), codes[part])
        sums = sums.toarray() if isinstance(rows, Csr) else sums
        own, sums[places] = sums[places], np.inf
        out[part] = widths(own, (sums / sizes).min(axis=1), sizes[codes[part]] - 1)
    return out


def _codes(labels: np.ndarray, n_rows: int) -> np.ndarray:
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"labels must have one for each of {n_rows} rows, not shape {labels.shape}."
        )
    values, codes = number_values(labels.ravel(), "labels")
    if None in values[:-1]:
        raise ValueError("labels contains a missing value.")
    place_of = {value: place for place, value in enumerate(in_order(list(set(values[:-1]))))}
    return np.array([place_of[value] for value in values[:-1]])[codes]


def _find(X: Any, labels: Any, metric: str, options: dict[str, Any], sample: Any) -> np.ndarray:
    check_jobs(n_jobs := options.pop("n_jobs", None))
    options.pop("working_memory", None)
    name, options = effective_metric(metric, options)
    rows, schema, _ = read_matrix(X, "X", n_jobs, sets_scale=True)
    codes = _codes(as_array(labels, "labels"), rows.shape[0])
    if sample:
        picks = sample[1].permutation(len(codes))[: sample[0]]
        rows, codes = take(rows, picks), np.unique(codes[picks], return_inverse=True)[1]
        if name == PRECOMPUTED:
            rows = read_matrix((as_public(rows))[:, picks]).rows
    if not 1 < (count := codes.max() + 1) < len(codes):
        raise ValueError(f"Number of labels is {count}. Valid values are 2 to n_samples - 1.")
    if name == PRECOMPUTED:
        return _of_distances(rows, codes).astype(rows.dtype)
    rule = make_metric(name, options, schema.width)
    return silhouettes(rule, rows, codes, np.ones(len(codes)), n_jobs).astype(rows.dtype)


def silhouette_samples(
    X: Any, labels: Any, *, metric: str = "euclidean", **kwds: Any
) -> np.ndarray:
    """Tell how much nearer each row is to its own cluster than to the next, from -1 to 1.

    Time grows with the square of the rows, and memory in proportion.

    Parameters
    ----------
    X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
    labels : array-like of shape (n_samples,)
    metric : str, default="euclidean"
        As in :func:`pairwise_distances`.
    **kwds
        The metric's options, and `n_jobs`.

    Returns
    -------
    silhouettes : ndarray of shape (n_samples,)
        0 for a row that is alone in its cluster.

    Examples
    --------
    >>> from fastml.metrics import silhouette_samples
    >>> silhouette_samples([[0], [1], [5]], ["a", "a", "b"]).tolist()
    [0.8, 0.75, 0.0]
    """
    return _find(X, labels, metric, kwds, None)


def silhouette_score(
    X: Any, labels: Any, *, metric: str = "euclidean", sample_size: int | None = None,
    random_state: Any = None, **kwds: Any,
) -> float:  # fmt: skip
    """Return the mean of :func:`silhouette_samples`.

    Parameters
    ----------
    X, labels, metric, **kwds
        As for :func:`silhouette_samples`.
    sample_size : int, default=None
        How many rows are drawn to stand for all. None is all of them.
    random_state : int, RandomState or None, default=None

    Returns
    -------
    silhouette : float

    Examples
    --------
    >>> from fastml.metrics import silhouette_score
    >>> round(silhouette_score([[0], [1], [10], [11]], [0, 0, 1, 1]), 3)
    0.9
    """
    sample = None
    if sample_size is not None:
        sample = check_integer("sample_size", sample_size, 1), check_seed(random_state)
    return float(_find(X, labels, metric, kwds, sample).mean(dtype=float))
