"""Quinlan's C4.5."""

from typing import Any

import numpy as np

from .._trees.multiway.training import Manner
from ._multiway import MultiwayTree, wary_manner


class C45Classifier(MultiwayTree):
    """A tree with a branch for each category, grown by gain ratio and pruned by expected errors.

    A row with a missing value goes down every branch, in parts.

    Parameters
    ----------
    confidence : float in (0, 0.5] or None, default=0.25
        Lower values prune more, and None prunes nothing.
    min_cases : float, default=2
        The weight that at least two branches of a test must have.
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
    >>> import numpy as np
    >>> from fastml.tree import C45Classifier
    >>> model = C45Classifier().fit(np.arange(12)[:, None], ["low"] * 9 + ["high"] * 3)
    >>> model.predict_proba([[10], [np.nan]]).tolist()
    [[1.0, 0.0], [0.25, 0.75]]
    """

    def __init__(
        self,
        *,
        confidence: float | None = 0.25,
        min_cases: float = 2,
        max_depth: int | None = None,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _manner(self, weights: np.ndarray) -> Manner:
        return wary_manner(self)
