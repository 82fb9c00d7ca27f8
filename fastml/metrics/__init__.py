"""Distances between rows."""

from typing import TYPE_CHECKING

from .._lazy import lazy_exports

if TYPE_CHECKING:
    from ._pairwise import pairwise_distances

__all__ = ["pairwise_distances"]
__getattr__, __dir__ = lazy_exports(__name__, {"pairwise_distances": "_pairwise"})
