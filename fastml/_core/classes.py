"""Reading the labels and weights of a classifier that needs two classes or more."""

from typing import Any, NamedTuple

import numpy as np

from .arrays import as_array
from .targets import class_factors, read_label_column, read_weights


class Labels(NamedTuple):
    """The classes that have any weight. The codes of the others' rows mean nothing."""

    classes: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    factors: np.ndarray


def read_classes(y: Any, sample_weight: Any, class_weight: Any, n_rows: int) -> Labels:
    """Return at least two classes, or raise."""
    (classes, codes), weights = read_label_column(y, n_rows), read_weights(sample_weight, n_rows)
    factors = class_factors(class_weight, classes, codes, weights)
    is_kept = np.bincount(codes, weights, len(classes)) * factors > 0
    if is_kept.sum() < 2:
        raise ValueError("y must have at least 2 classes with any weight, but has only 1 class.")
    if not is_kept.all():
        weights, codes = weights * is_kept[codes], np.maximum(is_kept.cumsum() - 1, 0)[codes]
    return Labels(classes[is_kept], codes, weights, factors[is_kept])


def declared_classes(classes: Any, earlier: np.ndarray | None) -> np.ndarray:
    """Return the classes of a `partial_fit`, which only the first call needs to be given."""
    if classes is None:
        if earlier is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        return earlier
    classes = np.unique(as_array(classes, "classes"))
    if earlier is not None and not np.array_equal(classes, earlier):
        raise ValueError(f"classes={classes} is not the same as on the last call: {earlier}.")
    return classes


def codes_among(found: np.ndarray, codes: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the codes of labels by `classes`, given their codes by those `found` among them."""
    places = {label: k for k, label in enumerate(classes.tolist())}
    if unknown := [label for label in found.tolist() if label not in places]:
        raise ValueError(f"The labels {unknown} of y are not among the classes {classes}.")
    return np.array([places[label] for label in found.tolist()], np.intp)[codes]
