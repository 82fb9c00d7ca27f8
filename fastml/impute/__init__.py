"""Filling in missing values."""

from typing import TYPE_CHECKING

from .._lazy import lazy_exports

if TYPE_CHECKING:
    from ._simple import SimpleImputer

__all__ = ["SimpleImputer"]
__getattr__, __dir__ = lazy_exports(__name__, {"SimpleImputer": "_simple"})
