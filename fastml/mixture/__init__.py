"""Mixture models, fitted by expectation-maximisation."""

from typing import TYPE_CHECKING

from .._lazy import lazy_exports

if TYPE_CHECKING:
    from ._mixture import GaussianMixture

__all__ = ["GaussianMixture"]
__getattr__, __dir__ = lazy_exports(__name__, {"GaussianMixture": "_mixture"})
