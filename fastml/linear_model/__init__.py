"""Least squares, the lasso, generalised linear models and the perceptron."""

from typing import TYPE_CHECKING

from .._lazy import lazy_exports

if TYPE_CHECKING:
    from ._elastic_net import ElasticNet, Lasso
    from ._generalised import GammaRegressor, PoissonRegressor, TweedieRegressor
    from ._lasso_cv import LassoCV
    from ._logistic import LogisticRegression
    from ._logistic_cv import LogisticRegressionCV
    from ._mixed import MixedLinearRegression
    from ._ordinal import OrdinalLogisticRegression
    from ._perceptron import Perceptron
    from ._regression import LinearRegression, Ridge
    from ._ridge_cv import RidgeCV

__all__ = [
    "ElasticNet",
    "GammaRegressor",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LogisticRegression",
    "LogisticRegressionCV",
    "MixedLinearRegression",
    "OrdinalLogisticRegression",
    "Perceptron",
    "PoissonRegressor",
    "Ridge",
    "RidgeCV",
    "TweedieRegressor",
]
__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "GammaRegressor": "_generalised",
        "OrdinalLogisticRegression": "_ordinal",
        "PoissonRegressor": "_generalised",
        "TweedieRegressor": "_generalised",
        "ElasticNet": "_elastic_net",
        "Lasso": "_elastic_net",
        "LinearRegression": "_regression",
        "LogisticRegression": "_logistic",
        "LassoCV": "_lasso_cv",
        "LogisticRegressionCV": "_logistic_cv",
        "RidgeCV": "_ridge_cv",
        "MixedLinearRegression": "_mixed",
        "Perceptron": "_perceptron",
        "Ridge": "_regression",
    },
)
