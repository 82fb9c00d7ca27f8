"""Decision trees."""

from typing import TYPE_CHECKING

from .._lazy import lazy_exports

if TYPE_CHECKING:
    from ._base import Tree
    from ._c45 import C45Classifier
    from ._c50 import C50Classifier
    from ._classifier import DecisionTreeClassifier
    from ._export import export_graphviz, export_rules, export_text
    from ._id3 import ID3Classifier
    from ._regressor import DecisionTreeRegressor

__all__ = [
    "C45Classifier",
    "C50Classifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ID3Classifier",
    "Tree",
    "export_graphviz",
    "export_rules",
    "export_text",
]
__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "C45Classifier": "_c45",
        "C50Classifier": "_c50",
        "DecisionTreeClassifier": "_classifier",
        "DecisionTreeRegressor": "_regressor",
        "ID3Classifier": "_id3",
        "Tree": "_base",
        "export_graphviz": "_export",
        "export_rules": "_export",
        "export_text": "_export",
    },
)
