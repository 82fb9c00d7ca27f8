import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from fastml._core.memory import frozen
from fastml._core.rows import as_sparse
from fastml._linalg import scoring
from fastml._linalg.gaussians import Diagonal, Full
from fastml._linalg.moments import moments
from fastml._linalg.spread import spread
from fastml._linalg.turned import EQUAL

pytestmark = pytest.mark.kernel
SIZES = pytest.mark.parametrize("n_rows", [1, 7, 32, 33, 256, 257, 1025])
STORES = pytest.mark.parametrize("store", [frozen, as_sparse])


def drawn(*shape):
    random = np.random.default_rng(shape)
    return random.normal(size=shape) * random.integers(2, size=shape)


@SIZES
@pytest.mark.parametrize("width", [1, 5, 8, 9, 22, 230])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_moments_with_targets(n_rows, width, dtype):
    X, Y, origin = drawn(n_rows, width).astype(dtype), drawn(n_rows, 2), drawn(width + 2)
    Z = np.c_[np.c_[X, Y] - origin, np.ones(n_rows)]
    for weights, factors in [(EQUAL, 1), (abs(drawn(n_rows)),) * 2]:
        found = moments(frozen(X), weights, origin, 2, targets=frozen(Y), dtype=dtype)
        assert_allclose(found, (Z.T * factors) @ Z, atol=30 * np.finfo(dtype).eps * found.max())


@SIZES
@STORES
@pytest.mark.parametrize(("width", "k"), [(1, 1), (9, 2), (17, 7), (8, 9)])
def test_linear_scores_and_what_is_made_of_them(n_rows, store, width, k):
    X, weights, offsets, origin = drawn(n_rows, width), drawn(k, width), drawn(k), drawn(width)
    rows, expected = store(X), (X - origin) @ weights.T + offsets + np.arange(k) / 1000
    model = scoring.linear_model(rows, weights, offsets + np.arange(k) / 1000, origin)
    for wanted, answer in {
        scoring.SCORES: expected,
        scoring.SHARES: special.softmax(expected, axis=1),
        scoring.LOG_SHARES: special.log_softmax(expected, axis=1),
        scoring.LOG_TOTAL: special.logsumexp(expected, axis=1),
        scoring.BEST: expected.argmax(axis=1),
    }.items():
        assert_allclose(scoring.score(model, rows, wanted, 2), answer, atol=1e-13)


@SIZES
@pytest.mark.parametrize("width", [1, 6, 7, 13])
def test_gaussian_densities(n_rows, width):
    X, means = frozen(drawn(n_rows, width)), drawn(3, width)
    roots = np.tril(drawn(3, width, width)) / 4 + 2 * np.eye(width)
    diagonals = roots.diagonal(axis1=1, axis2=2).copy()
    offsets = np.log(diagonals / (2 * np.pi) ** 0.5).sum(axis=1)
    for kind, scales, own in [(Full, roots, roots), (Diagonal, diagonals, map(np.diag, diagonals))]:
        model = kind(*map(frozen, (offsets, np.zeros(width), means, scales)))
        laws = map(stats.multivariate_normal, means, (np.linalg.inv(r.T @ r) for r in own))
        expected = np.reshape([law.logpdf(X) for law in laws], (3, -1)).T
        assert_allclose(scoring.score(model, X, scoring.SCORES, 2), expected)


@STORES
@pytest.mark.parametrize("width", [1, 8, 9])
def test_spreads_merge_and_pool(store, width):
    X, counts, codes = drawn(300, width), np.arange(300) % 3, np.arange(300) % 4
    first, second = (
        spread(store(X[part]), counts[part] * 1.0, 2, codes[part], 5)
        for part in (slice(100), slice(100, 300))
    )
    both, X, codes = first.merged(second), X.repeat(counts, 0), codes.repeat(counts)
    assert_array_equal(both.totals[:, 0], np.bincount(codes, minlength=5))
    assert_allclose(both.means[:4], [X[codes == k].mean(0) for k in range(4)])
    assert_allclose(both.squares[:4] / both.totals[:4], [X[codes == k].var(0) for k in range(4)])
    assert_allclose(both.pooled().squares, X.var(0) * len(X))
