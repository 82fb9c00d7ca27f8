"""Least squares, the lasso, logistic regression and the perceptron."""

from typing import TYPE_CHECKING

from .._lazy import lazy_exports

if TYPE_CHECKING:
    from ._elastic_net import ElasticNet, Lasso
    from ._logistic import LogisticRegression
    from ._perceptron import Perceptron
    from ._regression import LinearRegression, Ridge

__all__ = ["ElasticNet", "Lasso", "LinearRegression", "LogisticRegression", "Perceptron", "Ridge"]
__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "ElasticNet": "_elastic_net",
        "Lasso": "_elastic_net",
        "LinearRegression": "_regression",
        "LogisticRegression": "_logistic",
        "Perceptron": "_perceptron",
        "Ridge": "_regression",
    },
)
