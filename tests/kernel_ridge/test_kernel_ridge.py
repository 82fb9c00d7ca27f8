import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.kernel_ridge
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel

from fastml.kernel_ridge import KernelRidge

from ..helpers import blobs

X = blobs(600, 5)[0] / 4
Y = np.c_[np.sin(X[:, 0]), X[:, 1] ** 2 + 9]
WEIGHTS = 1.0 + np.arange(len(X)) % 3


def both(rows, y, queries, weights=None, **options):
    kinds = KernelRidge, sklearn.kernel_ridge.KernelRidge
    ours, theirs = (kind(**options).fit(rows, y, weights) for kind in kinds)
    assert_allclose(ours.predict(queries), theirs.predict(queries), 1e-7, 1e-7)
    return ours, theirs


@pytest.mark.kernel
@pytest.mark.parametrize("n_rows", [1, 255, 256, 257, 513])
def test_sizes_around_the_strips(n_rows):
    ours, theirs = both(X[:n_rows], Y[:n_rows, 0], X, kernel="rbf", alpha=0.01)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-9)


@pytest.mark.parametrize("kernel", ["linear", "polynomial", "rbf", "laplacian", "sigmoid"])
@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.filterwarnings("ignore:Singular matrix")
def test_each_kernel_with_weights_and_an_alpha_for_each_target(kernel, store):
    rows = store(X * (X > 0))
    ours, theirs = both(
        rows,
        Y,
        rows[:70] * 1.1,
        WEIGHTS,
        kernel=kernel,
        alpha=0.1 if kernel == "sigmoid" else [0.1, 2],
    )
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-6)


def test_given_kernels_and_a_penalty_too_small_for_float32():
    both(rbf_kernel(X), Y, rbf_kernel(X[:9] + 1, X), kernel="precomputed")
    both(X[:40], Y[:40], X[:9], kernel=lambda a, b, p: (a @ b + 1) ** p, kernel_params={"p": 2})
    both(X, Y, X[:9] + 0.1, kernel="rbf", alpha=1e-7, gamma=0.05)


def test_a_singular_kernel_gets_least_squares():
    with pytest.warns(UserWarning, match="singular"):
        model = KernelRidge(0).fit(X, Y)
    assert_allclose(model.predict(X), X @ np.linalg.lstsq(X, Y)[0], atol=1e-8)


def test_origin_units_weights_and_threads():
    rows, counts = (X * 1024).round() / 1024, np.arange(len(X)) % 3
    expected = KernelRidge(kernel="rbf", gamma=1, n_jobs=1).fit(rows, Y, counts).predict(rows)
    assert (
        KernelRidge(kernel="rbf", gamma=1, n_jobs=3).fit(rows, Y, counts).predict(rows) == expected
    ).all()
    for unit, origin in [(1, 1.7e9), (2.0**-30, 0)]:
        moved, model = rows * unit + origin, KernelRidge(kernel="rbf", gamma=unit**-2)
        model.fit(moved.repeat(counts, axis=0), Y.repeat(counts, axis=0) * 1e-60)
        assert_allclose(model.predict(moved) * 1e60, expected, atol=1e-6)


def test_work_too_large_is_refused_and_the_duals_are_read_only():
    with pytest.raises(MemoryError, match="fewer rows"):
        KernelRidge(kernel="rbf").fit(np.zeros((10**6, 1)), np.zeros(10**6))
    with pytest.raises(ValueError, match="read-only"):
        KernelRidge().fit(X, Y).dual_coef_[0] = 0


@pytest.mark.parametrize(
    ("width", "dtype", "shift", "alpha"), [(3, "f", 50, 1), (500, "f", 0, 1), (500, "d", 0, 1e-8)]
)
def test_linear_duals_give_the_predictions(width, dtype, shift, alpha):
    rng = np.random.default_rng(0)
    X, y = rng.normal(shift, 1 if shift else 100, (200, width)).astype(dtype), rng.normal(size=200)
    model = KernelRidge(alpha).fit(X, y)
    np.testing.assert_allclose(X @ (X.T @ model.dual_coef_), model.predict(X), atol=1e-3)
