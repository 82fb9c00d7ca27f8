"""What the estimators made of trees share: reading tables, and shaping answers."""

from typing import Any

import numpy as np

from .._core.estimator import Estimator
from .levels import coders_of
from .predictor import Query
from .table import Shared, Table


def table_attributes(table: Table) -> dict[str, Any]:
    """Return the fitted attributes that describe a table, besides its schema."""
    is_categorical = None
    if table.categories:
        is_categorical = np.isin(np.arange(table.n_features), list(table.categories))
    return {
        "categories_": table.categories,
        "is_categorical_": is_categorical,
        "_width": table.n_features,
    }


def class_attributes(classes: list[np.ndarray]) -> dict[str, Any]:
    """Return the fitted attributes that describe each output's classes."""
    counts = list(map(len, classes))
    if len(classes) == 1:
        return {"classes_": classes[0], "n_classes_": counts[0], "n_outputs_": 1}
    return {"classes_": classes, "n_classes_": counts, "n_outputs_": len(classes)}


def shares_by_output(shares: np.ndarray, classes: Any) -> Any:
    """Return class shares as `predict_proba` does: an array, or a list of one for each output."""
    if not isinstance(classes, list):
        return shares
    padded = shares.reshape(len(shares), len(classes), -1)
    return [padded[:, k, : len(labels)].copy() for k, labels in enumerate(classes)]


def likeliest(shares: Any, classes: Any) -> np.ndarray:
    """Return the class with the largest share, in each output."""
    if not isinstance(classes, list):
        return classes[shares.argmax(axis=1)]
    columns = list(map(likeliest, shares, classes))
    is_mixed = len({column.dtype.kind in "US" for column in columns}) > 1
    return np.stack(columns, axis=1, dtype=object if is_mixed else None)


def logarithms(shares: Any) -> Any:
    """Return the logarithm of what `predict_proba` returned."""
    with np.errstate(divide="ignore"):
        return list(map(np.log, shares)) if isinstance(shares, list) else np.log(shares)


class TreeModel(Estimator):
    """Base class of estimators that take missing values and categories."""

    categories_: dict[int, np.ndarray]
    _width: int

    def _model_width(self) -> int:
        return self._width

    def _read_table(self, X: Any, categorical_features: Any, sample_weight: Any) -> Table:
        self._check_in_memory(X)
        shared = X if isinstance(X, Shared) else Shared(X, sample_weight)
        return shared.table(categorical_features, self.n_jobs)

    def _read_rows(self, X: Any, argument: str = "X") -> Query:
        self._check_fitted()
        return Query(*self._read_coded(X, coders_of(self.categories_), argument))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags
