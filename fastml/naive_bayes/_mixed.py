"""Naive Bayes for tables with both measurements and categories."""

from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np

from .._core.categories import nominal_columns
from .._core.frames import as_frame, is_frame
from .._core.inputs import read_matrix
from .._core.memory import frozen
from .._core.rows import take_columns
from .._linalg.scoring import score
from .._linalg.spread import Spread, spread
from ._chunks import Batch, Chunk
from ._gaussian import normal_attributes
from ._nominal import Nominal
from ._scorers import mixed_scorer


def _spread_of(rows: Any, batch: Batch, columns: np.ndarray) -> Spread:
    """Return the spread of the values that are there, with totals for each column."""
    numbers = take_columns(rows, columns)
    n_classes, is_there = batch.n_classes, numbers == numbers
    filled = (
        read_matrix(np.where(is_there, numbers, 0), "X", batch.n_jobs).rows
        if numbers.size
        else numbers
    )
    found = np.empty((3, n_classes, numbers.shape[1]))
    is_whole, weights = is_there.all(axis=0), batch.weights if len(batch.weights) else 1.0
    groups = [np.flatnonzero(is_whole)] * bool(is_whole.any()) + list(np.argwhere(~is_whole))
    for own in groups:
        chosen = frozen(filled.take(own, axis=1))
        parts = spread(chosen, weights * is_there[:, own[0]], batch.n_jobs, batch.codes, n_classes)
        found[:, :, own] = np.broadcast_arrays(*parts)
    return Spread(*found)


class MixedNB(Nominal):
    """Naive Bayes with a normal distribution for columns of numbers, and counts for the others.

    A value that is missing, or a category that `fit` did not see, is no evidence either way.

    Parameters
    ----------
    categorical_features : "from_dtype" or list, default="from_dtype"
        The names or numbers of nominal columns, or a mask. "from_dtype" takes a table's
        categorical and Boolean columns. Its strings are nominal in any case.
    alpha, force_alpha, fit_prior, class_prior, n_jobs
        As in `MultinomialNB`.
    var_smoothing
        As in `GaussianNB`.

    Attributes
    ----------
    is_categorical_ : ndarray of shape (n_features,)
    theta_, var_, epsilon_
        As in `GaussianNB`, for the columns of numbers alone.
    categories_, category_count_, feature_log_prob_, n_categories_
        As in `CategoricalNB`. A column of numbers has no categories.
    classes_, class_count_, class_log_prior_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> import pandas as pd
    >>> from fastml.naive_bayes import MixedNB
    >>> days = pd.DataFrame({"sky": ["sun", "sun", "rain", None], "warmth": [20, 24, 9, 12]})
    >>> model = MixedNB().fit(days, ["play", "play", "stay", "stay"])
    >>> model.predict(pd.DataFrame({"sky": ["hail", "sun"], "warmth": [10, None]})).tolist()
    ['stay', 'play']
    """

    categorical_features: Any
    var_smoothing: float | None
    theta_: np.ndarray
    var_: np.ndarray
    is_categorical_: np.ndarray
    _spread: tuple[np.ndarray, np.ndarray, np.ndarray]

    def __init__(
        self,
        *,
        categorical_features: Any = "from_dtype",
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        var_smoothing: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _nominal_columns(self, X: Any) -> set[int]:
        found = nominal_columns(X, self.categorical_features)
        if is_frame(X) and isinstance(self.categorical_features, str):
            frame = as_frame(X, "X")
            for j, (name, dtype) in enumerate(frame.schema.items()):
                values = frame[name].drop_nulls().to_list() if dtype == nw.Object else ()
                if dtype == nw.Boolean or set(map(type, values)) == {bool}:
                    found.add(j)
        return found

    def _is_blank(self, j: int) -> bool:
        return not self._spread[0][:, np.flatnonzero(~self.is_categorical_) == j].any()

    def _learn(self, X: Any, chunk: Chunk) -> Self:
        rows, schema, levels = self._read_levels(X, chunk, self._nominal_columns)
        is_nominal = np.isin(np.arange(rows.shape[1]), list(levels))
        found = chunk.total(
            rows, self.n_jobs, _spread_of, Spread.merged, np.flatnonzero(~is_nominal), copies=True
        )
        if chunk.earlier:
            found = Spread(
                *(own[:, ~is_nominal[~self.is_categorical_]] for own in self._spread)
            ).merged(found)
        sizes = np.array([len(levels.get(j, ())) for j in range(rows.shape[1])])
        attributes = normal_attributes(found, self.var_smoothing, rows.dtype) | self._counted(
            rows, chunk, sizes
        )
        return self._keep_learnt(
            schema, chunk, categories_=levels, is_categorical_=is_nominal, **attributes
        )

    def _answer(self, X: Any, wanted: int) -> np.ndarray:
        rows = self._read_rows(X)
        return score(mixed_scorer(self), rows, wanted, self.n_jobs)
