"""Distances between rows, and how well clusters stand apart."""

from typing import TYPE_CHECKING

from .._lazy import lazy_exports

if TYPE_CHECKING:
    from ._pairwise import pairwise_distances
    from ._silhouette import silhouette_samples, silhouette_score

__all__ = ["pairwise_distances", "silhouette_samples", "silhouette_score"]
__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "pairwise_distances": "_pairwise",
        "silhouette_samples": "_silhouette",
        "silhouette_score": "_silhouette",
    },
)
