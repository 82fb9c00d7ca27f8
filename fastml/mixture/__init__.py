"""Mixture models, fitted by expectation-maximisation."""

from typing import TYPE_CHECKING

from .._lazy import lazy_exports

if TYPE_CHECKING:
    from ._bayesian import BayesianGaussianMixture
    from ._categorical import CategoricalMixture
    from ._mixture import GaussianMixture

__all__ = ["BayesianGaussianMixture", "CategoricalMixture", "GaussianMixture"]
__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "BayesianGaussianMixture": "_bayesian",
        "CategoricalMixture": "_categorical",
        "GaussianMixture": "_mixture",
    },
)
