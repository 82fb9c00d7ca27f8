"""Forests, boosting, and ensembles of any estimators."""

from typing import TYPE_CHECKING

from .._lazy import lazy_exports

if TYPE_CHECKING:
    from ._adaboost import AdaBoostClassifier, AdaBoostRegressor
    from ._bagging import BaggingClassifier, BaggingRegressor
    from ._forest import RandomForestClassifier, RandomForestRegressor
    from ._hist_classifier import HistGradientBoostingClassifier
    from ._hist_regressor import HistGradientBoostingRegressor
    from ._stacking import StackingClassifier, StackingRegressor
    from ._voting import VotingClassifier, VotingRegressor

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "BaggingClassifier",
    "BaggingRegressor",
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "StackingClassifier",
    "StackingRegressor",
    "VotingClassifier",
    "VotingRegressor",
]
__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "AdaBoostClassifier": "_adaboost",
        "AdaBoostRegressor": "_adaboost",
        "BaggingClassifier": "_bagging",
        "BaggingRegressor": "_bagging",
        "HistGradientBoostingClassifier": "_hist_classifier",
        "HistGradientBoostingRegressor": "_hist_regressor",
        "RandomForestClassifier": "_forest",
        "RandomForestRegressor": "_forest",
        "StackingClassifier": "_stacking",
        "StackingRegressor": "_stacking",
        "VotingClassifier": "_voting",
        "VotingRegressor": "_voting",
    },
)
