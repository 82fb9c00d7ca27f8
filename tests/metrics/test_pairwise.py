import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from fastml._distance.tiles import FLOAT_LANES, STRIP_ROWS
from fastml.metrics import pairwise_distances

from .. import naive

METRICS = ["euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski", "hamming", "cosine"]
SHAPES = [(1, 9, 3), (5, FLOAT_LANES - 1, 1), (7, FLOAT_LANES, 17), (STRIP_ROWS + 1, 70, 2100)]


@pytest.mark.kernel
@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("metric", METRICS)
def test_matches_the_naive_twin(metric, store):
    options = {"p": 3} if metric == "minkowski" else {}
    for n_x, n_y, n_features in SHAPES:
        both = sp.random_array((n_x + n_y, n_features), density=0.4, rng=0).toarray()
        X, Y = both[:n_x], both[n_x:]
        found = pairwise_distances(store(X), store(Y), metric, **options)
        assert_allclose(found, naive.distances(X, Y, metric, 3), rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_nothing_cancels_far_from_the_origin(store):
    X = np.random.default_rng(0).integers(9, size=(40, 3))
    assert_array_equal(
        pairwise_distances(store(X + 1.7e9), store(X + 1.7e9)), naive.distances(X, X)
    )


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_equal_rows_are_at_zero(metric, store):
    X = store(np.random.default_rng(0).normal(size=(50, 30)))
    assert not pairwise_distances(X, X.copy(), metric).diagonal().any()


def test_dtype_and_mixed_storage():
    X = np.eye(4, dtype="f4")
    assert pairwise_distances(X).dtype == "f4"
    assert_array_equal(pairwise_distances(sp.csr_array(X), X.astype("f8")), naive.distances(X, X))


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_cosine_of_a_tiny_row(store):
    X = store(np.array([[1e-170, 0], [1, 0], [0, 1]]))
    assert_allclose(pairwise_distances(X, metric="cosine")[0], [0, 0, 1], atol=1e-15)


def test_squared():
    assert pairwise_distances([[0]], [[3]], squared=True) == 9


def test_precomputed_is_returned_as_it_is():
    assert_array_equal(pairwise_distances(1 - np.eye(3), metric="precomputed"), 1 - np.eye(3))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"Y": [[1.0]]}, "X has 2 features, but Y has 1"),
        ({"Y": [[np.nan, 1]]}, "Y contains NaN"),
        ({"metric": "mahalanobis"}, "'metric'"),
        ({"metric": "minkowski", "w": [1, 2]}, "'w'"),
        ({"ensure_all_finite": False}, "'ensure_all_finite'"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        pairwise_distances(np.eye(2), **arguments)


def test_a_matrix_too_large_for_memory_is_refused():
    with pytest.raises(MemoryError, match="fewer rows"):
        pairwise_distances(np.zeros((3_000_000, 1)))
