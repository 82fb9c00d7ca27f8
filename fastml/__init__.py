"""Classical machine learning, compiled, behind scikit-learn's API."""

from ._lazy import lazy_exports

__version__ = "0.1.0"
__all__ = [
    "cluster",
    "decomposition",
    "ensemble",
    "feature_extraction",
    "impute",
    "linear_model",
    "metrics",
    "mixture",
    "naive_bayes",
    "neighbors",
    "neural_network",
    "patterns",
    "preprocessing",
    "reinforcement",
    "svm",
    "tree",
]
__getattr__, __dir__ = lazy_exports(__name__, {name: name for name in __all__})
