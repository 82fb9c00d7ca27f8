"""Clustering."""

from typing import TYPE_CHECKING

from .._lazy import lazy_exports

if TYPE_CHECKING:
    from ._elbow import Elbow, elbow
    from ._kmeans import KMeans

__all__ = ["Elbow", "KMeans", "elbow"]
__getattr__, __dir__ = lazy_exports(
    __name__, {"Elbow": "_elbow", "KMeans": "_kmeans", "elbow": "_elbow"}
)
