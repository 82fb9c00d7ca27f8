import numpy as np
import pytest
from scipy.spatial import KDTree
from sklearn.datasets import load_sample_image

from .datasets import load

# Data, rows, features, bandwidth.
BINNED = [
    ("blobs", 2000, 2, 1),
    ("blobs", 50_000, 2, 0.5),
    ("birch1", 100_000, 2, 40_000),
    ("blobs", 30_000, 5, 2.5),
    ("photo", 273_280, 3, 30),
]
EVERY_POINT = [("blobs", 5000, 2, 1), ("birch1", 10_000, 2, 40_000), ("blobs", 5000, 30, 8)]


def _photo(n_pixels):
    """Return the colours of two photographs, enlarged by interpolation if need be."""
    from PIL import Image

    if n_pixels == 273_280:
        return load_sample_image("china.jpg").reshape(-1, 3)
    both = np.vstack([load_sample_image(name) for name in ("china.jpg", "flower.jpg")])
    return np.reshape(Image.fromarray(both).resize((1000, n_pixels // 1000)), (-1, 3))


def _race(race, library, family, title, case, **options):
    data, n, d, bandwidth = case
    X = np.float64(_photo(n)) if data == "photo" else load(data, n, d, "float64")

    def fit():
        if library == "mlpack":
            import mlpack

            return mlpack.mean_shift(input_=X, radius=1.0 * bandwidth)["centroid"]
        model = family("cluster").MeanShift(bandwidth=bandwidth, **options)
        return model.fit(X).cluster_centers_

    race(
        f"Mean shift: {title}",
        f"{data} {n:,} x {d}, bandwidth {bandwidth:,}",
        fit,
        "mean distance to a centre",
        lambda centres: KDTree(centres).query(X)[0].mean(),
    )


@pytest.mark.parametrize("case", BINNED, ids=str)
def test_binned_seeds(race, only, library, family, case):
    only("scikit-learn", "mlpack")
    _race(race, library, family, "binned seeds", case, bin_seeding=True)


@pytest.mark.parametrize("case", EVERY_POINT, ids=str)
def test_every_point(race, only, library, family, case):
    only("scikit-learn")
    _race(race, library, family, "every point a seed", case, n_jobs=-1)


def test_a_million_pixels(race, only, library, family):
    only()
    _race(race, library, family, "binned seeds", ("photo", 1_000_000, 3, 30), bin_seeding=True)


@pytest.mark.parametrize(("n", "d"), [(1000, 2), (10_000, 2), (10_000, 30)])
def test_bandwidth(race, only, family, n, d):
    only("scikit-learn")
    X, estimate = load("blobs", n, d, "float64"), family("cluster").estimate_bandwidth
    race(
        "estimate_bandwidth", f"blobs {n:,} x {d}", lambda: estimate(X, n_jobs=-1), "result", float
    )
