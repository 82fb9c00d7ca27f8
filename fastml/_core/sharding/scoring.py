"""A model's `score` on a Dask collection, from sums over its partitions."""

from typing import Any

import numpy as np

from ..squares import Squares, explained, merged, squares_of
from ..targets import read_weights
from .partitions import Raw, blaming, count_rows, partitions


def _weighed_score(raw: Raw, model: Any) -> tuple[float, float] | None:
    if not raw.has_weight():
        return None
    options = {} if raw.weights is None else {"sample_weight": raw.weights}
    with blaming(raw.number):
        weight = read_weights(raw.weights, count_rows(raw.X)).sum()
        return model.score(raw.X, raw.y, **options), weight


def _gathered(work: Any, model: Any, *data: Any) -> list[np.ndarray]:
    model._check_fitted()
    if not (found := [own for own in partitions(*data).map(work, model) if own is not None]):
        raise ValueError("X is empty: 0 sample(s) with any weight.")
    return list(map(np.array, zip(*found, strict=True)))


def scores_of(model: Any, X: Any, y: Any, sample_weight: Any) -> list[np.ndarray]:
    """Return each partition's score, and its weight."""
    return _gathered(_weighed_score, model, X, y, sample_weight)


def mean_score(model: Any, X: Any, y: Any, sample_weight: Any) -> float:
    """Return a score that is a weighted mean over the rows."""
    scores, weights = scores_of(model, X, y, sample_weight)
    return float(np.average(scores, weights=weights))


def _squares(raw: Raw, model: Any) -> Squares | None:
    with blaming(raw.number):
        return squares_of(raw.y, model.predict(raw.X), raw.weights) if raw.has_weight() else None


def explained_share(model: Any, X: Any, y: Any, sample_weight: Any) -> float:
    """Return R2, as a mean over the targets."""
    return explained(merged(Squares(*_gathered(_squares, model, X, y, sample_weight))))


def _deviance(raw: Raw, model: Any, mean: float | None) -> Any:
    with blaming(raw.number):
        return model._deviance(*raw[1:], mean) if raw.has_weight() else np.zeros(3)


def summed_deviance(model: Any, X: Any, y: Any, sample_weight: Any, mean: Any = None) -> Any:
    """Return what a generalised linear model's `_deviance` does."""
    model._check_fitted()
    return partitions(X, y, sample_weight).sum(_deviance, model, mean)
