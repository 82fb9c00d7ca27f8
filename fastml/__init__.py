"""Classical machine learning, compiled, behind scikit-learn's API."""

from ._lazy import lazy_exports

__version__ = "0.1.0"
FAMILIES = [
    "cluster",
    "decomposition",
    "ensemble",
    "feature_extraction",
    "impute",
    "kernel_ridge",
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
_HOMES = {name: name for name in [*FAMILIES, "embed", "plot"]} | {
    "compare": "_compare",
    "from_sklearn": "_conversion.convert",
    "load": "_persistence.files",
    "save": "_persistence.files",
}
__all__ = sorted(_HOMES)
__getattr__, __dir__ = lazy_exports(__name__, _HOMES)
