"""Principal component analysis."""

from typing import TYPE_CHECKING

from .._lazy import lazy_exports

if TYPE_CHECKING:
    from ._pca import PCA

__all__ = ["PCA"]
__getattr__, __dir__ = lazy_exports(__name__, {"PCA": "_pca"})
