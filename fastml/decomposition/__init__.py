"""Fewer features: principal components, or those that others do not repeat."""

from typing import TYPE_CHECKING

from .._lazy import lazy_exports

if TYPE_CHECKING:
    from ._correlation import CorrelationFilter
    from ._pca import PCA

__all__ = ["PCA", "CorrelationFilter"]
__getattr__, __dir__ = lazy_exports(__name__, {"CorrelationFilter": "_correlation", "PCA": "_pca"})
