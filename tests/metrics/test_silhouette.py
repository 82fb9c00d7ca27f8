import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import metrics

from fastml.cluster import KMeans, elbow
from fastml.metrics import silhouette_samples, silhouette_score

from ..helpers import AWKWARD_KINDS, awkward_rows, blobs

SIZES = [1, 31, 32, 33, 2, 47, 49, 257]
LABELS = np.random.default_rng(0).permutation(np.arange(len(SIZES)).repeat(SIZES))


def naive(X, labels, metric="euclidean", **options):
    return metrics.silhouette_samples(cdist(X, X, metric, **options), labels, metric="precomputed")


@pytest.mark.kernel
@pytest.mark.parametrize("width", [1, 11, 12, 150])
@pytest.mark.parametrize("kind", AWKWARD_KINDS)
def test_awkward_data(kind, width):
    X = awkward_rows(kind, len(LABELS), width, 0)
    assert_allclose(silhouette_samples(X, LABELS), naive(X, LABELS), atol=1e-9)


@pytest.mark.parametrize("store", [np.array, sp.csr_array])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "cityblock", "chebyshev", "minkowski"])
def test_metrics(store, metric):
    X, options = blobs(len(LABELS), 14)[0], {"p": 3} if metric == "minkowski" else {}
    expected = naive(X, LABELS, metric, **options)
    one, two = (
        silhouette_samples(store(X), LABELS.astype(str), metric=metric, n_jobs=n, **options)
        for n in (1, 3)
    )
    assert_allclose(one, expected, atol=1e-10)
    assert_array_equal(one, two)


@pytest.mark.parametrize("metric", ["cosine", "precomputed"])
def test_samples_are_scikit_learns(metric):
    X = np.random.default_rng(0).random((len(LABELS),) * 2) * (1 - np.eye(len(LABELS)))
    X[:9] = 0
    options = {"metric": metric, "sample_size": 300, "random_state": 0}
    assert silhouette_score(X, LABELS, **options) == pytest.approx(
        metrics.silhouette_score(X, LABELS, **options)
    )
    with pytest.raises(ValueError, match="Number of labels is 1"):
        silhouette_score(X, 0 * LABELS, metric=metric)


def test_elbow_reports_them_and_weights_mean_repeats():
    X, counts = blobs(200, 3)[0], np.arange(200) % 3
    curve = elbow(X, [1, 2, 5], sample_weight=counts, silhouette=True, random_state=0)
    labels = KMeans(5, n_init=3, random_state=0).fit(X, sample_weight=counts).labels_
    assert curve.silhouettes[2] == pytest.approx(
        naive(X.repeat(counts, 0), labels.repeat(counts)).mean()
    )
    assert np.isnan(curve.silhouettes[0])
    assert "silhouette" in str(curve)
