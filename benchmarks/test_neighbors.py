import numpy as np
import pytest
from scipy.spatial.distance import cdist

from .datasets import load

# Data, rows, queries, features, neighbours, dtype.
SEARCHES = [
    ("normal", 1_000_000, 200_000, 2, 1, "float32"),
    ("birch1", 80_000, 20_000, 2, 30, "float64"),
    ("normal", 1_000_000, 200_000, 3, 10, "float64"),
    ("normal", 200_000, 50_000, 3, 100, "float32"),
    ("blobs", 333_333, 30_001, 5, 50, "float64"),
    ("normal", 200_000, 20_000, 8, 10, "float32"),
    ("magic", 14_020, 5000, 10, 15, "float64"),
    ("letter", 15_000, 5000, 16, 5, "float32"),
    ("normal", 100_000, 10_000, 16, 10, "float32"),
    ("blobs", 100_000, 10_000, 32, 100, "float32"),
    ("covertype", 11_120, 4000, 54, 7, "float64"),
    ("spambase", 3600, 1000, 57, 5, "float64"),
    ("normal", 100_000, 10_000, 64, 1, "float32"),
    ("normal", 100_000, 5000, 64, 100, "float64"),
    ("normal", 100_000, 100, 128, 10, "float32"),
    ("blobs", 50_021, 3001, 301, 20, "float32"),
    ("fashion", 60_000, 4000, 784, 10, "float32"),
    ("fashion", 60_000, 2000, 784, 100, "float64"),
]
SMALL = [(100, 4), (100, 30), (100, 784), (1000, 50), (10_000, 10)]
_CHECKED_QUERIES = 100


def _by_estimator(package, algorithm, n_jobs=-1):
    def search(X, Q, k):
        family = pytest.importorskip(f"{package}.neighbors")
        model = family.NearestNeighbors(n_neighbors=k, algorithm=algorithm, n_jobs=n_jobs)
        return model.fit(X).kneighbors(Q)[1]

    return search


def _by_faiss(X, Q, k):
    import faiss

    return faiss.knn(Q.astype("f4", copy=False), X.astype("f4", copy=False), k)[1]


def _by_panorama(X, Q, k):
    import faiss

    index = faiss.IndexFlatL2Panorama(X.shape[1], 8)
    index.add(X)
    return index.search(Q, k)[1]


def _by_pykdtree(X, Q, k):
    from pykdtree.kdtree import KDTree

    return KDTree(X).query(Q, k)[1]


def _by_scipy(X, Q, k):
    from scipy.spatial import KDTree

    return KDTree(X, 16, balanced_tree=False).query(Q, k, workers=-1)[1]


# Each library's settings, with the kind of search that each is.
SETTINGS = {
    "fastml": {"auto": _by_estimator("fastml", "auto")},
    "scikit-learn": {
        "tree": _by_estimator("sklearn", "kd_tree"),
        "brute": _by_estimator("sklearn", "brute"),
    },
    "intelex": {
        "tree": _by_estimator("sklearnex", "kd_tree"),
        "brute": _by_estimator("sklearnex", "brute"),
    },
    "faiss": {"brute": _by_faiss, "panorama": _by_panorama},
    "pykdtree": {"tree": _by_pykdtree},
    "scipy": {"tree": _by_scipy},
}


def _has_a_chance(setting, data, n_pairs, n_features):
    """Leave out only searches that are many times slower than the other kind."""
    if setting == "tree":
        return n_features < (16 if data in ("normal", "blobs") else 100)
    if setting == "panorama":
        return n_features > 100
    return setting == "auto" or n_features >= 8 or n_pairs < 2e9


def _missed_share(X, Q, indices):
    """Return the share of neighbours that are farther than the true k-th."""
    truth = cdist(Q[:_CHECKED_QUERIES], X)
    indices = indices.reshape(len(Q), -1)[:_CHECKED_QUERIES].astype(np.intp)
    kth = np.partition(truth, indices.shape[1] - 1)[:, [indices.shape[1] - 1]]
    return np.mean(np.take_along_axis(truth, indices, 1) > kth * (1 + 1e-12))


@pytest.mark.parametrize("setting", ["auto", "tree", "brute", "panorama"])
@pytest.mark.parametrize(("data", "n", "m", "d", "k", "dtype"), SEARCHES)
def test_knn_search(race, library, setting, data, n, m, d, k, dtype):
    if setting not in SETTINGS[library] or not _has_a_chance(setting, data, n * m, d):
        pytest.skip("not a contender")
    X, Q = np.split(load(data, n + m, d, dtype), [n])
    race(
        "kNN: build and query",
        f"{data} {n:,} x {d}, {m:,} queries, k={k}, {dtype}",
        lambda: SETTINGS[library][setting](X, Q, k),
        "missed",
        lambda indices: _missed_share(X, Q, indices),
        setting,
    )


@pytest.mark.parametrize(("n", "d"), SMALL)
def test_knn_small(race, family, n, d):
    model = family("neighbors").KNeighborsClassifier()
    X, Q = np.split(load("blobs", 2 * n, d, "float64"), 2)
    y, truth = (np.where(rows[:, 0] > 0, "high", "low") for rows in (X, Q))
    race(
        "kNN: classifier fit and predict, string labels",
        f"blobs {n:,} x {d}",
        lambda: model.fit(X, y).predict(Q),
        "error rate",
        lambda predicted: np.mean(predicted != truth),
    )


@pytest.mark.parametrize(
    ("data", "d", "options"),
    [
        ("blobs", 32, {"metric": "cosine"}),
        ("blobs", 32, {"metric": "manhattan"}),
        ("blobs", 32, {"metric": "chebyshev"}),
        ("blobs", 32, {"p": 3}),
        ("letter", 16, {"metric": "hamming"}),
        ("sms", 8000, {"metric": "cosine"}),
    ],
    ids=str,
)
def test_knn_metrics(race, family, data, d, options):
    model = family("neighbors").NearestNeighbors(n_jobs=-1, **options)
    X = load(data, 5000 if data == "sms" else 20_000, d, "float64")
    race(
        "kNN: other metrics, build and 1,000 queries",
        f"{data} {X.shape[0]:,} x {d:,}, " + "{}={}".format(*next(iter(options.items()))),
        lambda: model.fit(X).kneighbors(X[:1000])[0],
        "mean distance",
        np.mean,
    )
