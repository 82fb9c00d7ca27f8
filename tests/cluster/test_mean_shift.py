import tracemalloc

import numpy as np
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from fastml._core.distinct import distinct_rows
from fastml._core.memory import frozen
from fastml._distance.kernels import Bell, Flat
from fastml.cluster import MeanShift, estimate_bandwidth
from fastml.cluster._windows import Windows

from ..helpers import AWKWARD_KINDS, awkward_rows, blobs
from ..naive import distances


@pytest.mark.kernel
@pytest.mark.parametrize("n_points", [1, 7, 33, 130, 300, 700, 2500])
@pytest.mark.parametrize("width", [1, 3, 8, 9])
@pytest.mark.parametrize("rate", [0, 0.7])
def test_window_means(n_points, width, rate):
    random = np.random.default_rng(0)
    points, weights = random.normal(size=(n_points, width)), random.random(n_points)
    places, reach = points[:70] + 0.1, 1.5 * width
    squares = distances(places, points, "sqeuclidean")
    shares = weights * (squares <= reach) * 0.5 ** (rate * squares)
    window = Bell(rate, reach) if rate else Flat(reach)
    means, masses = Windows(window, frozen(points), weights, points[0], 2).means(places)
    assert_allclose(masses, shares.sum(1))
    assert_allclose(means, shares @ points / masses[:, None], atol=1e-12)


@pytest.mark.parametrize("width", [2, 4, 12])
@pytest.mark.parametrize(
    "options",
    [{}, {"bin_seeding": True}, {"bin_seeding": True, "min_bin_freq": 3}, {"cluster_all": False}],
)
def test_results_are_scikit_learns(width, options):
    X, _ = blobs(250, width)
    options = options | {"bandwidth": 1.2 * width**0.5}
    if width == 12 and "bin_seeding" in options:
        options = {"bandwidth": 5, "seeds": np.r_[X[:20] + 0.1, X[:1] + 99]}
    ours, theirs = (kind(**options).fit(X) for kind in (MeanShift, sklearn.cluster.MeanShift))
    # scikit-learn rounds binned seeds to float32, which can change only the path.
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-9)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_array_equal(ours.predict(X + 0.2), theirs.predict(X + 0.2))


def test_many_centres_are_thinned_as_scikit_learn_does():
    X = np.random.default_rng(0).random((1200, 2))
    ours, theirs = (k(bandwidth=0.015).fit(X) for k in (MeanShift, sklearn.cluster.MeanShift))
    assert len(ours.cluster_centers_) > 600
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_)
    assert_array_equal(ours.labels_, theirs.labels_)


@pytest.mark.parametrize("width", [2, 10])
def test_gaussian_centres_are_peaks_of_the_density(width):
    X, weights = blobs(400, width)[0], np.random.default_rng(1).random(400)
    model = MeanShift(bandwidth=1.0, kernel="gaussian").fit(X, sample_weight=weights)
    shares = weights * np.exp(-distances(model.cluster_centers_, X, "sqeuclidean") / 2)
    assert_allclose(shares @ X / shares.sum(1)[:, None], model.cluster_centers_, atol=1e-3)
    assert np.all(np.diff(shares.sum(1)) <= 1e-3)


@pytest.mark.parametrize("bin_seeding", [False, True])
def test_seeding_reaches_every_cluster(bin_seeding):
    def centres(X, bandwidth):
        model = MeanShift(bandwidth=bandwidth, bin_seeding=bin_seeding).fit(X)
        return np.sort(model.cluster_centers_, axis=0)

    assert_allclose(centres(np.full((8, 2), 3.0), None), [[3, 3]])
    B = np.array([[0.45] * 9, [0.46] * 9, [5.45] * 9, [5.46] * 9])
    assert_allclose(centres(B, 1), [[0.455] * 9, [5.455] * 9])
    assert_allclose(centres([[0.0], [0.0], [7.0]], 1), [[0], [7]])


def test_failures_are_said():
    X = blobs(200, 2)[0]
    with pytest.raises(ValueError, match="No point was within bandwidth=1"):
        MeanShift(bandwidth=1, seeds=[[99, 99]]).fit(X)
    with pytest.raises(ValueError, match="min_bin_freq"):
        MeanShift(bandwidth=1, bin_seeding=True, min_bin_freq=999).fit(X)
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        MeanShift(bandwidth=1, max_iter=1).fit(X)


@pytest.mark.parametrize("kind", AWKWARD_KINDS)
@pytest.mark.parametrize("quantile", [0, 0.02, 0.3, 1])
def test_bandwidth_is_the_mean_distance_to_a_neighbour(kind, quantile):
    X = awkward_rows(kind, 1300, 2, 0)
    expected = np.sort(distances(X, X))[:, max(int(1300 * quantile) - 1, 0)].mean()
    assert_allclose(estimate_bandwidth(X, quantile=quantile), expected, rtol=1e-12)


@pytest.mark.parametrize("most", [3, 40])
def test_bandwidth_weights_mean_repeats(most):
    X, counts = blobs(400, 2)[0], np.random.default_rng(0).integers(most, size=400)
    repeated = sklearn.cluster.estimate_bandwidth(X.repeat(counts, axis=0), quantile=0.05)
    assert_allclose(estimate_bandwidth(X, quantile=0.05, sample_weight=counts), repeated)


def test_bandwidth_of_a_sample_is_scikit_learns():
    X = blobs(500, 3)[0]
    expected = sklearn.cluster.estimate_bandwidth(X, n_samples=99)
    assert_allclose(estimate_bandwidth(X, n_samples=99), expected)


def test_bandwidth_holds_no_matrix_of_distances():
    X = blobs(6000, 12)[0]
    estimate_bandwidth(X[:999])
    tracemalloc.start()
    estimate_bandwidth(X, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000**2 * 8 / 10


def test_distinct_rows():
    rows = np.random.default_rng(0).integers(-3, 4, (2000, 3)) * np.tile([[1.0], [-1]], (1000, 1))
    firsts, numbers = distinct_rows(rows)
    assert_array_equal(firsts, np.sort(np.unique(rows + 0.0, axis=0, return_index=True)[1]))
    assert_array_equal(rows[firsts][numbers], rows)


def test_binned_weights_mean_repeats():
    model = MeanShift(bandwidth=2, bin_seeding=True)
    expected = model.fit([[5], [5], [2], [8]]).cluster_centers_
    assert_allclose(model.fit([[5], [2], [8]], sample_weight=[2, 1, 1]).cluster_centers_, expected)


@pytest.mark.parametrize("weight", [0.999, 0.5, 1e-9])
def test_equal_weights_leave_the_bandwidth_alone(weight):
    X = blobs(100, 2)[0]
    assert_allclose(estimate_bandwidth(X, sample_weight=weight), estimate_bandwidth(X))
