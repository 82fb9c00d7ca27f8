"""Exact nearest neighbours, and prediction from them."""

from typing import TYPE_CHECKING

from .._lazy import lazy_exports

if TYPE_CHECKING:
    from ._classifier import KNeighborsClassifier
    from ._nearest import NearestNeighbors
    from ._regressor import KNeighborsRegressor

__all__ = ["KNeighborsClassifier", "KNeighborsRegressor", "NearestNeighbors"]
__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "KNeighborsClassifier": "_classifier",
        "KNeighborsRegressor": "_regressor",
        "NearestNeighbors": "_nearest",
    },
)
