import numpy as np
import pytest
from sklearn.datasets import make_blobs

from fastml.cluster import KMeans, elbow


@pytest.mark.parametrize("scale", [1, 1e-9])
@pytest.mark.parametrize("k", [2, 3, 5, 8])
def test_finds_separated_clusters(k, scale):
    for seed in range(3):
        X = make_blobs(800, n_features=6, centers=k, random_state=seed)[0] * scale
        assert elbow(X, range(1, 12), random_state=0).k == k


@pytest.mark.parametrize("n_features", [1, 2, 3, 10, 50])
@pytest.mark.parametrize("law", ["normal", "uniform", "exponential"])
def test_noise_has_no_knee(law, n_features):
    X = getattr(np.random.default_rng(0), law)(size=(1000, n_features))
    curve = elbow(X, random_state=0)
    assert curve.k is None
    assert str(curve).endswith("no clear knee.")


def test_curve_holds_the_inertias_in_order():
    X = make_blobs(200, random_state=0)[0]
    curve = elbow(X, [6, 2, 4], n_init=1, random_state=0)
    assert list(curve.ks) == [2, 4, 6]
    assert list(curve.inertias) == [KMeans(k, random_state=0).fit(X).inertia_ for k in curve.ks]


@pytest.mark.parametrize("ks", [[1, 2], [0, 1, 2], [1, 2, 99], [1, 2, 2.5], 5])
def test_bad_ks(ks):
    with pytest.raises(ValueError, match="'ks'"):
        elbow(np.eye(5), ks)
