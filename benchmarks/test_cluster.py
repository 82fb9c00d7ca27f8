import numpy as np
import pytest
from sklearn.metrics import pairwise_distances_argmin_min

from .datasets import load

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

# Data, rows, features, clusters, dtype.
FITS = [
    ("normal", 1_000_000, 2, 8, "float32"),
    ("birch1", 100_000, 2, 100, "float64"),
    ("blobs", 200_000, 3, 1000, "float32"),
    ("blobs", 500_000, 16, 8, "float64"),
    ("letter", 20_000, 16, 26, "float32"),
    ("normal", 200_003, 21, 61, "float32"),
    ("covertype", 15_120, 54, 40, "float64"),
    ("blobs", 100_000, 64, 256, "float32"),
    ("normal", 100_000, 64, 1000, "float32"),
    ("normal", 100_000, 128, 8, "float32"),
    ("fashion", 60_000, 784, 10, "float32"),
    ("fashion", 60_000, 784, 100, "float64"),
    ("fashion", 30_000, 784, 1000, "float32"),
]
SMALL = [
    ("blobs", 100, 2),
    ("blobs", 100, 784),
    ("blobs", 1000, 50),
    ("blobs", 10_000, 10),
    ("sms", 5000, 8000),
]
ITERATIONS = 30
SETTINGS = {
    "fastml": ["lloyd"],
    "scikit-learn": ["lloyd", "elkan"],
    "intelex": ["lloyd"],
    "faiss": ["lloyd", "plusplus", "super"],
}


def _inertia(X, centres):
    lengths = pairwise_distances_argmin_min(X.astype("f8"), centres.astype("f8"))[1]
    return np.sum(lengths**2)


def by_faiss(X, k, start, setting, n_steps=ITERATIONS):
    import faiss

    kind = faiss.SuperKmeans if setting == "super" else faiss.Kmeans
    # faiss would otherwise train on a sample.
    model = kind(
        X.shape[1], k, niter=n_steps, max_points_per_centroid=len(X), min_points_per_centroid=1
    )
    if setting == "plusplus":
        model.cp.init_method = faiss.ClusteringInitMethod_KMEANS_PLUS_PLUS
    model.train(X, init_centroids=None if start is None else start.astype("f4"))
    # The others label the rows as part of their fit.
    model.assign(X)
    return model.centroids


@pytest.mark.parametrize("setting", ["lloyd", "elkan", "plusplus", "super"])
@pytest.mark.parametrize(("data", "n", "d", "k", "dtype"), FITS)
@pytest.mark.parametrize("seeding", ["given start", "default seeding"])
def test_kmeans_fit(race, library, family, seeding, setting, data, n, d, k, dtype):
    is_given = seeding == "given start"
    # SuperKmeans takes no start, and is meant for many features and clusters.
    is_unfit = setting == "super" and (is_given or d < 128 or k < 100)
    is_unfit |= setting == "plusplus" and is_given
    if setting not in SETTINGS.get(library, []) or is_unfit:
        pytest.skip("not a contender")
    X = load(data, n, d, dtype)
    start = X[:k].copy() if is_given else None

    def fit():
        if library == "faiss":
            return by_faiss(X, k, start, setting)
        options = {"init": start, "tol": 0} if is_given else {"random_state": 0}
        model = family("cluster").KMeans(k, max_iter=ITERATIONS, algorithm=setting, **options)
        return model.fit(X).cluster_centers_

    race(
        f"k-means: {seeding}, at most {ITERATIONS} iterations",
        f"{data} {n:,} x {d}, k={k}, {dtype}",
        fit,
        "inertia",
        lambda centres: _inertia(X, centres),
        setting,
    )


@pytest.mark.parametrize(("data", "n", "d"), SMALL)
@pytest.mark.parametrize("method", ["fit", "predict"])
def test_kmeans_small(race, family, method, data, n, d):
    X = load(data, n, d, "float64")
    model = family("cluster").KMeans(random_state=0).fit(X)
    race(
        "k-means: small inputs, defaults",
        f"{method}, {data} {n:,} x {d:,}",
        lambda: getattr(model, method)(X),
        "inertia",
        lambda _: _inertia(X, model.cluster_centers_),
    )
