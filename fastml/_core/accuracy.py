"""The `score` of classifiers and regressors, which a search calls as often as `fit`."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from .arrays import is_collection, refuse_collection
from .sharding.scoring import explained_share, mean_score
from .squares import r_squared
from .targets import read_label_column, read_weights


def _refuse_collections(y: Any, sample_weight: Any) -> None:
    refuse_collection(y, "y")
    refuse_collection(sample_weight, "sample_weight")


class Classifier(ClassifierMixin):
    """Codes labels by hashing, where scikit-learn sorts them several times."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the weighted share of the rows of X whose labels are predicted right."""
        from sklearn.metrics import accuracy_score

        if is_collection(X):
            return mean_score(self, X, y, sample_weight)
        _refuse_collections(y, sample_weight)
        found = self.predict(X)
        if isinstance(found, np.ndarray) and found.shape == (len(found),) == np.shape(y):
            classes, codes = read_label_column(y, len(found))
            if set(classes.tolist()) <= set(self.classes_.tolist()):
                weights = None if sample_weight is None else read_weights(sample_weight, len(found))
                return float(np.average(classes[codes] == found, weights=weights))
        return float(accuracy_score(y, found, sample_weight=sample_weight))


class Regressor(RegressorMixin):
    """Sums squares in one kernel, and those of a Dask collection where it lies."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R2: the share of the weighted variance of y that the predictions explain."""
        if is_collection(X):
            return explained_share(self, X, y, sample_weight)
        _refuse_collections(y, sample_weight)
        return r_squared(y, self.predict(X), sample_weight)
