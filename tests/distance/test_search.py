"""Every index against the naive twin, and against every other index to the last bit."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from fastml._core.inputs import read_matrix
from fastml._core.simd import REGISTER_BYTES
from fastml._distance import brute
from fastml._distance.kdbuild import build_tree
from fastml._distance.names import make_metric
from fastml._distance.search import nearest, within
from fastml._distance.tiles import STRIP_ROWS, WORD_LANES

from .. import naive
from ..helpers import AWKWARD_KINDS, awkward_rows

pytestmark = pytest.mark.kernel
METRICS = ["euclidean", "manhattan", "chebyshev", "minkowski", "hamming", "cosine"]


@pytest.fixture(autouse=True)
def always_screen(monkeypatch):
    monkeypatch.setattr(brute, "_SCREEN_COST", 0)


def rows(X):
    return read_matrix(X).rows


def indexes(X, name="euclidean", p=3):
    metric = make_metric(name, {"p": p}, X.shape[1])
    yield brute.BruteIndex(metric, rows(X))
    yield brute.BruteIndex(metric, rows(sp.csr_array(X)))
    if name not in ("cosine", "hamming"):
        yield build_tree(metric, rows(X), 2)


def check_nearest(X, Q, k, name="euclidean", p=3):
    truth = naive.distances(Q, X, name, p)
    tolerance = {"rtol": 1e-12, "atol": 1e-14 * (name == "cosine")}
    first, *others = (nearest(index, rows(Q), k, False, 2) for index in indexes(X, name, p))
    assert_allclose(first.distances, naive.nearest(truth, k)[0], **tolerance)
    assert_allclose(first.distances, np.take_along_axis(truth, first.indices, 1), **tolerance)
    assert (np.diff(first.indices)[np.diff(first.distances) == 0] > 0).all()
    for other in others:
        assert_array_equal(other.indices, first.indices)
        assert_array_equal(other.distances, first.distances)
    return first


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("n_features", [1, 2, 3, 4, 5, 15, 16, 17, 31, 32, 33, 67])
def test_sizes_around_tile_edges(n_features, dtype):
    random = np.random.default_rng(n_features)
    n_queries = [1, 3, WORD_LANES - 1, WORD_LANES, WORD_LANES + 1, 2 * WORD_LANES + 1, 260]
    n_rows = [1, 5, 7, STRIP_ROWS - 1, STRIP_ROWS, STRIP_ROWS + 1, 97, 800]
    for n in n_rows:
        X = random.normal(size=(n, n_features)).astype(dtype)
        Q = random.normal(size=(random.choice(n_queries), n_features)).astype(dtype)
        check_nearest(X, Q, min(n, 4))


@pytest.mark.parametrize("k", [1, 7, 8, 9, 4 * REGISTER_BYTES, 4 * REGISTER_BYTES + 1, 600])
def test_ties_go_to_the_lowest_index_in_lists_and_heaps(k):
    X = np.random.default_rng(k).integers(5, size=(640, 3)).astype(float)
    found = check_nearest(X[:600], X[600:], k)
    assert_array_equal(found.indices, naive.nearest(naive.distances(X[600:], X[:600]), k)[1])


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("kind", AWKWARD_KINDS)
def test_awkward_data(kind, name):
    for seed, n_features in enumerate([2, 7, 20]):
        X = awkward_rows(kind, 570, n_features, seed)
        check_nearest(X[:500], X[500:], 5, name)


@pytest.mark.parametrize("p", [0.5, 1.5, 70])
def test_other_powers(p):
    X = np.random.default_rng(0).normal(size=(300, 5))
    check_nearest(X[:260], X[260:], 3, "minkowski", p)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_high_powers_neither_overflow_nor_underflow(scale):
    X = np.random.default_rng(0).normal(size=(300, 3))
    expected = naive.nearest(naive.distances(X[260:], X[:260], "minkowski", 60), 3)
    for index in indexes(X[:260] * scale, "minkowski", 60):
        found = nearest(index, rows(X[260:] * scale), 3, False, 1)
        assert_array_equal(found.indices, expected[1])
        assert_allclose(found.distances, expected[0] * scale, rtol=1e-12)


@pytest.mark.parametrize("name", METRICS)
def test_mostly_zero_rows(name):
    X = sp.random_array((400, 50), density=0.05, rng=0).toarray()
    check_nearest(X[:330], X[330:], 6, name)


def test_queries_far_from_the_rows():
    X = np.random.default_rng(0).normal(size=(500, 8))
    check_nearest(X, X[:70] + np.logspace(-3, 9, 70)[:, None], 3)


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_few_queries_share_out_the_rows(n_jobs):
    X = np.random.default_rng(0).integers(3, size=(70_000, 16)).astype(float)
    expected = naive.nearest(naive.distances(X[-5:], X), 9)
    for index in indexes(X):
        found = nearest(index, rows(X[-5:]), 9, False, n_jobs)
        assert_array_equal(found.indices, expected[1])


@pytest.mark.parametrize("by_distance", [False, True])
@pytest.mark.parametrize("n_rows", [60, 900])
def test_radius_includes_its_boundary(n_rows, by_distance):
    X = np.random.default_rng(0).integers(6, size=(n_rows, 3)).astype(float)
    radii = np.resize([0, 1, np.sqrt(2), 3], n_rows)
    radii[1] = np.inf
    truth = naive.distances(X, X)
    np.fill_diagonal(truth, np.nan)
    for index in indexes(X):
        found = within(index, rows(X), radii, True, by_distance, 2)
        for q in range(n_rows):
            expected = np.flatnonzero(truth[q] <= radii[q])
            if by_distance:
                expected = expected[truth[q, expected].argsort(kind="stable")]
            part = slice(*found.starts[q : q + 2])
            assert_array_equal(found.indices[part], expected)
            assert_array_equal(found.distances[part], truth[q, expected])


def test_radius_outgrows_its_first_buffer():
    X = np.zeros((2000, 2))
    for index in indexes(X):
        found = within(index, rows(X[:9]), np.ones(9), False, False, 1)
        assert_array_equal(found.indices, np.tile(np.arange(2000), 9))
