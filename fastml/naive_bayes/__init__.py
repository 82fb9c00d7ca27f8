"""Naive Bayes classifiers."""

from typing import TYPE_CHECKING

from .._lazy import lazy_exports

if TYPE_CHECKING:
    from ._categorical import CategoricalNB
    from ._counting import BernoulliNB, MultinomialNB
    from ._gaussian import GaussianNB
    from ._mixed import MixedNB

__all__ = ["BernoulliNB", "CategoricalNB", "GaussianNB", "MixedNB", "MultinomialNB"]
__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "BernoulliNB": "_counting",
        "CategoricalNB": "_categorical",
        "GaussianNB": "_gaussian",
        "MixedNB": "_mixed",
        "MultinomialNB": "_counting",
    },
)
