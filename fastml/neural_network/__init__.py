"""Multilayer perceptrons."""

from typing import TYPE_CHECKING

from .._lazy import lazy_exports

if TYPE_CHECKING:
    from ._classifier import MLPClassifier
    from ._regressor import MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
__getattr__, __dir__ = lazy_exports(
    __name__, {"MLPClassifier": "_classifier", "MLPRegressor": "_regressor"}
)
