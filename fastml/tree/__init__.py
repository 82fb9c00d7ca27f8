"""Decision trees."""

from typing import TYPE_CHECKING

from .._lazy import lazy_exports

if TYPE_CHECKING:
    from ._base import Tree
    from ._classifier import DecisionTreeClassifier
    from ._export import export_graphviz, export_text
    from ._regressor import DecisionTreeRegressor

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "Tree",
    "export_graphviz",
    "export_text",
]
__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "DecisionTreeClassifier": "_classifier",
        "DecisionTreeRegressor": "_regressor",
        "Tree": "_base",
        "export_graphviz": "_export",
        "export_text": "_export",
    },
)
