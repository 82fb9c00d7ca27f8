import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastml.cluster import FuzzyCMeans, KMeans

from ..helpers import blobs


def memberships(X, centres, m):
    squares = ((X[:, None] - centres) ** 2).sum(axis=2)
    shares = squares ** (-1 / (m - 1))
    return shares / shares.sum(axis=1, keepdims=True), squares


@pytest.mark.kernel
@pytest.mark.parametrize("shape", [(9, 1), (31, 7), (33, 8), (257, 9), (1000, 3)])
@pytest.mark.parametrize("m", [2, 1.5, 3.3])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_steps_against_a_naive_twin(shape, m):
    X, weights = blobs(*shape)[0], 1.0 + np.arange(shape[0]) % 3
    centres = X[:5] + 0.1
    model = FuzzyCMeans(5, fuzziness=m, init=centres, max_iter=3, tol=0).fit(X, None, weights)
    for _ in range(3):
        pulls = memberships(X, centres, m)[0] ** m * weights[:, None]
        centres = pulls.T @ X / pulls.sum(axis=0)[:, None]
    shares, squares = memberships(X, centres, m)
    assert_allclose(model.cluster_centers_, centres, 1e-9)
    assert_allclose(model.predict_proba(X), shares, 1e-6, 1e-12)
    assert model.inertia_ == pytest.approx(weights @ (shares**m * squares).sum(axis=1), 1e-9)
    assert model.score(X, None, weights) == pytest.approx(-model.inertia_)
    assert_array_equal(model.labels_, shares.argmax(axis=1))


def test_near_1_it_is_k_means_and_a_centre_belongs_to_itself():
    X = blobs(400, 4)[0]
    start = KMeans(5, tol=0, random_state=0).fit(X).cluster_centers_
    model = FuzzyCMeans(5, fuzziness=1.0001, init=start).fit(X)
    assert_allclose(model.cluster_centers_, start, atol=1e-2)
    assert_array_equal(
        model.set_params(fuzziness=2).predict_proba(model.cluster_centers_), np.eye(5)
    )
