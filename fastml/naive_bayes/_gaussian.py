"""Naive Bayes for measurements."""

from typing import Any, Self

import numpy as np

from .._core.arrays import narrowed
from .._core.parameters import check_real
from .._core.rows import dense_only
from .._linalg.scoring import score
from .._linalg.spread import Spread, spread
from ._base import NaiveBayes, read_prior
from ._chunks import Batch, Chunk
from ._scorers import normal_scorer

_FLOOR = 1e-9


def normal_attributes(found: Spread, var_smoothing: float | None, dtype: Any) -> dict[str, Any]:
    """Return each class's means and variances. A class without values has those of all."""
    totals, means, squares = found.pooled()
    variances = squares / np.where(totals, totals, 1)
    floors = _FLOOR * np.where(variances > 0, variances, variances.max(initial=0) or 1)
    if var_smoothing is not None:
        floors = check_real("var_smoothing", var_smoothing) * variances.max(initial=0)
    own = np.where(found.totals, found.squares / np.where(found.totals, found.totals, 1), variances)
    return {
        "theta_": narrowed(np.where(found.totals, found.means, means), dtype),
        "var_": narrowed(own + floors, dtype),
        "epsilon_": floors,
        "_spread": tuple(found),
    }


def _class_spread(rows: Any, batch: Batch) -> Spread:
    return spread(rows, batch.weights, batch.n_jobs, batch.codes, batch.n_classes)


class GaussianNB(NaiveBayes):
    """Naive Bayes with a normal distribution for each class and feature.

    Parameters
    ----------
    priors : array-like of shape (n_classes,), default=None
    var_smoothing : float, default=None
        This share of the largest variance of any column is added to all variances. None adds
        1e-9 of each column's own, so that a column's units do not matter to the others.
    n_jobs : int, default=None
        The number of threads. None is all cores.

    Attributes
    ----------
    theta_, var_ : ndarray of shape (n_classes, n_features)
    epsilon_ : float, or by default an ndarray of shape (n_features,)
    classes_, class_count_, class_prior_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.naive_bayes import GaussianNB
    >>> model = GaussianNB().fit([[1], [2], [8], [9]], ["low", "low", "high", "high"])
    >>> model.predict([[3]]).tolist()
    ['low']
    """

    priors: Any
    var_smoothing: float | None
    theta_: np.ndarray
    var_: np.ndarray
    class_prior_: np.ndarray
    _spread: tuple[np.ndarray, np.ndarray, np.ndarray]

    def __init__(
        self, *, priors: Any = None, var_smoothing: float | None = None, n_jobs: int | None = None
    ) -> None:
        self._keep(locals())

    def _model_width(self) -> int:
        return self.theta_.shape[1]

    def _learn(self, X: Any, chunk: Chunk) -> Self:
        rows, schema, check = self._read_chunk(X, chunk)
        dense_only(rows, "GaussianNB")
        found = chunk.total(rows, self.n_jobs, _class_spread, Spread.merged)
        check(found.sizes())
        if chunk.earlier:
            found = Spread(*self._spread).merged(found)
        priors = (totals := found.totals[:, 0].copy()) / found.totals.sum()
        if self.priors is not None:
            priors = read_prior("priors", self.priors, len(totals))
            if not np.isclose(priors.sum(), 1):
                raise ValueError("The sum of the priors should be 1.")
        attributes = normal_attributes(found, self.var_smoothing, rows.dtype)
        return self._keep_learnt(
            schema, chunk, class_count_=totals, class_prior_=priors, **attributes
        )

    def _answer(self, X: Any, wanted: int) -> np.ndarray:
        rows = dense_only(self._read_query(X), "GaussianNB")
        return score(normal_scorer(self), rows, wanted, self.n_jobs)
