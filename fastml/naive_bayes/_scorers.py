"""From fitted attributes to models for `scoring`. They are made anew, so that edits take effect."""

from typing import Any

import numpy as np

from .._core.blocks import map_blocks, split
from .._core.memory import frozen
from .._linalg.gaussians import Diagonal
from .._linalg.tables import IMPOSSIBLE, Mixed, Tables


def logarithm(values: np.ndarray) -> np.ndarray:
    """Return logarithms, with no warning for 0."""
    with np.errstate(divide="ignore"):
        return np.log(values)


def _log_priors(model: Any, n_classes: int) -> np.ndarray:
    return np.full(n_classes, model.class_log_prior_, np.float64)


def _normal_terms(means: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return means, inverse deviations, and the logarithms of the densities' heights."""
    variances = np.maximum(np.full(means.shape, variances, float), 1e-280)
    means = np.array(means, float, order="C")
    # A column that is alike in all classes says nothing, but could drown those that do.
    is_alike = ((means == means[0]) & (variances == variances[0])).all(axis=0) & (len(means) > 1)
    return means, ~is_alike / np.sqrt(variances), np.log(2 * np.pi * variances) * ~is_alike / -2


def normal_scorer(model: Any) -> Diagonal:
    """Return that of a GaussianNB."""
    means, scales, heights = _normal_terms(model.theta_, model.var_)
    offsets = heights.sum(axis=1)
    offsets += logarithm(model.class_prior_)
    return Diagonal(*map(frozen, (offsets, np.zeros(means.shape[1]), means, scales)))


def count_weights(model: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights and offsets of a MultinomialNB."""
    logs = model.feature_log_prob_
    possible = np.maximum(logs, IMPOSSIBLE) if logs.min() < IMPOSSIBLE else logs
    return possible, _log_priors(model, len(logs))


def presence_weights(model: Any, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights and offsets of a BernoulliNB."""
    logs = model.feature_log_prob_
    weights, offsets = np.empty(logs.shape), _log_priors(model, len(logs))

    def weigh(part: slice) -> None:
        present = np.maximum(logs[part], IMPOSSIBLE)
        absent = np.maximum(logarithm(np.maximum(1 - np.exp(present), 0)), IMPOSSIBLE)
        weights[part], offsets[part] = present - absent, offsets[part] + absent.sum(axis=1)

    width = logs.shape[1]
    map_blocks(weigh, split(len(weights), 12.0 * width, at_most=2**16 // width + 1), n_jobs)
    return weights, offsets


def table_scorer(model: Any) -> Tables:
    """Return that of a CategoricalNB."""
    return Tables.of(_log_priors(model, len(model.classes_)), model.feature_log_prob_)


def mixed_scorer(model: Any) -> Mixed:
    """Return that of a MixedNB."""
    tables, width = table_scorer(model), len(model.feature_log_prob_)
    terms = np.zeros((3, len(tables.offsets), width))
    terms[:, :, ~model.is_categorical_] = _normal_terms(model.theta_, model.var_)
    return Mixed(tables.offsets, np.zeros(width), tables, *terms)
