"""From the names and parameters that users give to metrics."""

import math
from typing import Any

from .._core.parameters import check_choice, check_real, refuse
from . import metrics

PRECOMPUTED = "precomputed"
_PLAIN = {
    "euclidean": metrics.Euclidean,
    "l2": metrics.Euclidean,
    "sqeuclidean": metrics.SquaredEuclidean,
    "cosine": metrics.Cosine,
    "manhattan": metrics.Manhattan,
    "cityblock": metrics.Manhattan,
    "l1": metrics.Manhattan,
    "chebyshev": metrics.Chebyshev,
    "infinity": metrics.Chebyshev,
}
_NAMES = (*_PLAIN, "minkowski", "hamming", PRECOMPUTED)
_SPECIAL_POWERS = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}


def effective_metric(name: Any, options: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Check a metric's name and options, and return their simplest equivalent."""
    check_choice("metric", name, _NAMES)
    if name in ("euclidean", "l2") and options.keys() == {"squared"}:
        return "sqeuclidean" if options["squared"] else name, {}
    for key, value in options.items():
        if value is not None and (name, key) != ("minkowski", "p"):
            raise refuse(key, value, f"left out: fastml's {name} metric does not take it")
    if name != "minkowski":
        return name, {}
    p = options.get("p", 2)
    special = _SPECIAL_POWERS.get(check_real("p", p, positive=True))
    return (special, {}) if special else (name, {"p": p, "w": None})


def make_metric(name: str, options: dict[str, Any], n_features: int) -> metrics.Metric:
    """Return the metric for what `effective_metric` gave."""
    if name == "minkowski":
        # A distance is up to n_features ** (1 / p) times the largest difference.
        if options["p"] < (lowest := math.log10(n_features) / 200):
            raise refuse("p", options["p"], f"at least {lowest:.2g}, or distances overflow")
        return metrics.Minkowski(float(options["p"]))
    return metrics.Hamming(float(n_features)) if name == "hamming" else _PLAIN[name]()
