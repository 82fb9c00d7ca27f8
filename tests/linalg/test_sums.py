from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

from fastml._core.blas import serial_blas
from fastml._core.memory import frozen
from fastml._core.rows import as_sparse
from fastml._linalg.moments import moments, pooled_variance
from fastml._linalg.products import combine_rows, linear_scores
from fastml._linalg.scoring import softmax
from fastml._linalg.turned import mirrored
from fastml._linalg.wide import Centred


@pytest.mark.kernel
@pytest.mark.parametrize("store", [frozen, as_sparse])
@pytest.mark.parametrize("width", [1, 15, 16, 17, 40])
def test_products_and_moments(store, width):
    random = np.random.default_rng(0)
    X = random.normal(size=(3001, width)) * random.integers(2, size=(3001, width))
    rows, weights = store(X), random.integers(3, size=3001) * 1.0
    origin, vectors = random.random(width), random.random((3, width))
    found = linear_scores(rows, vectors, np.arange(3.0), 2, origin)
    assert_allclose(found, (X - origin) @ vectors.T + range(3), atol=1e-12)
    assert_allclose(combine_rows(rows, weights, origin, 2), weights @ (X - origin))
    assert_allclose(pooled_variance(rows, weights, 2), X.repeat(weights.astype(int), 0).var())
    Z, picks = np.c_[X - origin, np.ones(3001)], np.arange(0, 3001, 2)
    assert_allclose(
        moments(rows, weights, origin, 2, picks=picks), (Z.T * weights)[:, picks] @ Z[picks]
    )


def test_overlapping_holds_on_blas_give_its_threads_back():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with serial_blas():
        assert counts() == {1}
    with threadpool_limits(2, "blas"):
        first, second = serial_blas(), serial_blas()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert counts() == {1}
        with ThreadPoolExecutor(1) as elsewhere:
            elsewhere.submit(second.__exit__, None, None, None).result()
        assert counts() == {2}


@pytest.mark.kernel
@pytest.mark.parametrize("shifted", [[], [0], [3, 4, 149]])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_moments_of_thin_rows(shifted, is_weighted):
    random = np.random.default_rng(0)
    X = random.normal(size=(900, 150)) * (random.random((900, 150)) < 0.02)
    X[:, shifted] += 1e9 * (random.random((900, len(shifted))) < 0.99)
    origin, targets = np.zeros(152), frozen(random.normal(size=(900, 2)))
    origin[[*shifted, 151]], picks = [*[1e9] * len(shifted), 0.5], random.permutation(900)[:700]
    weights = random.random(900 * is_weighted)
    Z = np.c_[np.c_[X, targets] - origin, np.ones(900)][picks]
    found = moments(as_sparse(X), weights, origin, 2, picks=picks, targets=targets)
    assert_allclose(found, (Z.T * (weights[picks] if is_weighted else 1)) @ Z, 1e-10, 1e-12)


@pytest.mark.parametrize("size", [1, 64, 65, 200])
def test_mirroring(size):
    lower = np.random.default_rng(0).random((2, size, size))
    assert_allclose(mirrored(lower.copy()), np.tril(lower) + np.tril(lower, -1).swapaxes(1, 2), 0)


@pytest.mark.kernel
@pytest.mark.parametrize("n_rows", [1, 256, 257, 600])
def test_products_among_sparse_rows(n_rows):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 200)) * (random.random((n_rows, 200)) < 0.02)
    roots, mean = random.random(n_rows), X.mean(axis=0)
    matrix = roots[:, None] * (X - mean)
    found = Centred(as_sparse(X), roots, mean, 2).among_rows()
    assert_allclose(found, matrix @ matrix.T, atol=1e-13)


@pytest.mark.kernel
@pytest.mark.parametrize("shape", [(1, 3), (33, 4), (257, 5), (300, 17)])
def test_softmax(shape):
    scores = 1e3 + 20 * np.random.default_rng(0).normal(size=shape)
    assert_allclose(softmax(scores, 2), scipy.special.softmax(scores, axis=1), 1e-12)
