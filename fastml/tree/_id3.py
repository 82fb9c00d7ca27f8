"""Quinlan's ID3."""

from typing import Any

import numpy as np

from .._trees.limits import check_limit
from .._trees.multiway.training import Manner
from ._multiway import MultiwayTree


class ID3Classifier(MultiwayTree):
    """A tree with a branch for each category, grown by information gain until its leaves are pure.

    Numbers are cut in two at a threshold, unless `categorical_features` names them. A row with a
    missing value goes down every branch, in parts.

    Parameters
    ----------
    max_depth : int, default=None
    categorical_features : "from_dtype", None, or a list, default="from_dtype"
        The columns that are categories: numbers, names or a mask, besides those of strings.
    n_jobs : int, default=None
        The number of threads. None is all cores.

    Attributes
    ----------
    classes_, n_classes_
    categories_ : dict
        By column number, the categories that are told apart.
    is_categorical_ : ndarray of shape (n_features,), or None if no feature is
    feature_importances_ : ndarray of shape (n_features,)
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> import pandas as pd
    >>> from fastml.tree import ID3Classifier, export_text
    >>> X = pd.DataFrame({"light": ["red", "amber", "green", "red"]})
    >>> print(export_text(ID3Classifier().fit(X, ["stop", "slow", "go", "stop"])), end="")
    |--- light = amber
    |   |--- class: slow
    |--- light = green
    |   |--- class: go
    |--- light = red
    |   |--- class: stop
    """

    max_depth: int | None

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _manner(self, weights: np.ndarray) -> Manner:
        # Any whole row may have a branch. Ever smaller parts of rows may not.
        least = float(weights.min(where=weights > 0, initial=1))
        return Manner(False, least, check_limit("max_depth", self.max_depth, 1), None)
