"""Clustering."""

from typing import TYPE_CHECKING

from .._lazy import lazy_exports

if TYPE_CHECKING:
    from ._bandwidth import estimate_bandwidth
    from ._elbow import Elbow, elbow
    from ._fuzzy import FuzzyCMeans
    from ._kmeans import KMeans
    from ._mean_shift import MeanShift

__all__ = ["Elbow", "FuzzyCMeans", "KMeans", "MeanShift", "elbow", "estimate_bandwidth"]
__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "FuzzyCMeans": "_fuzzy",
        "Elbow": "_elbow",
        "KMeans": "_kmeans",
        "MeanShift": "_mean_shift",
        "elbow": "_elbow",
        "estimate_bandwidth": "_bandwidth",
    },
)
