from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

from fastml._core.blas import serial_blas
from fastml._core.memory import frozen
from fastml._core.rows import as_sparse
from fastml._linalg.moments import moments, pooled_variance
from fastml._linalg.products import combine_rows, linear_scores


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
