"""What the naive Bayes classifiers share: learning by chunks, and answering from a scorer."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from .._core.accuracy import Classifier
from .._core.arrays import as_numbers, is_collection
from .._core.classes import declared_classes
from .._core.estimator import Estimator
from .._core.parameters import check_flag, refuse
from .._core.rows import Rows
from .._core.sharding.answering import row_wise
from .._core.staging.shortcuts import shortcut
from .._linalg.scoring import BEST, LOG_SHARES, SCORES, SHARES
from ._chunks import Chunk
from ._scorers import logarithm


def read_prior(name: str, prior: Any, n_classes: int) -> np.ndarray:
    """Return probabilities that the user gave for the classes."""
    values = np.array(as_numbers(prior, name), float)
    if values.shape != (n_classes,) or not ((values >= 0).all() and 0 < values.sum() < np.inf):
        raise refuse(name, prior, f"{n_classes} probabilities, one for each class")
    return values


class NaiveBayes(Classifier, Estimator):
    """Base class. Scorers are made anew for each call, so that edits take effect."""

    _fitted_attribute = "classes_"
    _streams = True
    classes_: np.ndarray
    class_count_: np.ndarray

    def _learn(self, X: Any, chunk: Chunk) -> Self:
        raise NotImplementedError

    def _answer(self, X: Any, wanted: int) -> np.ndarray:
        raise NotImplementedError

    def _read_chunk(self, X: Any, chunk: Chunk) -> tuple[Rows, Any, Callable[[np.ndarray], None]]:
        """Return the rows, their schema unless it is known, and the check that they still need."""
        if is_collection(X):
            return (parts := chunk.read_sharded(self, X)), parts.schema, lambda _: None
        if chunk.earlier:
            chunk.read((rows := self._read_query(X)).shape[0])
            return rows, None, lambda _: None
        (rows, schema, _), check = self._read_unscanned(X)
        chunk.read(rows.shape[0])
        return rows, schema, check

    def _keep_learnt(self, schema: Any, chunk: Chunk, **attributes: Any) -> Self:
        if chunk.earlier:
            return self._update(**attributes)
        return self._become_fitted(schema, classes_=chunk.classes, **attributes)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn each class's distribution.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            For `MultinomialNB` and `BernoulliNB` it may be sparse.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self
        """
        return self._learn(X, Chunk(y, sample_weight, None, None))

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a chunk of rows. The result is that of `fit` on all chunks.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        classes : array-like, default=None
            Every label that will occur. The first call needs it.

        Returns
        -------
        self
        """
        self._check_chunk(X)
        known = declared_classes(classes, vars(self).get("classes_"))
        earlier = self if self.__sklearn_is_fitted__() else None
        return self._learn(X, Chunk(y, sample_weight, known, earlier))

    @shortcut
    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class of each row of X."""
        codes = self._answer(X, BEST)
        return self.classes_.take(codes)

    @shortcut
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probabilities of the classes, with a row for each row of X."""
        return self._answer(X, SHARES)

    @row_wise
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithms of `predict_proba`, which do not underflow."""
        return self._answer(X, LOG_SHARES)

    @row_wise
    def predict_joint_log_proba(self, X: Any) -> np.ndarray:
        """Return log P(class) + log P(row | class), for each row of X and each class."""
        return self._answer(X, SCORES)


class Smoothed(NaiveBayes):
    """Base class of those that count."""

    alpha: Any
    force_alpha: bool
    fit_prior: bool
    class_prior: Any
    class_log_prior_: np.ndarray

    def _alphas(self, width: int) -> np.ndarray:
        alphas = np.array(as_numbers(self.alpha, "alpha"), float)
        if alphas.shape not in ((), (width,)) or not ((alphas >= 0) & (alphas < np.inf)).all():
            raise refuse("alpha", self.alpha, "a number of at least 0, or one for each feature")
        return alphas if check_flag("force_alpha", self.force_alpha) else np.maximum(alphas, 1e-10)

    def _priors(self, totals: np.ndarray) -> dict[str, Any]:
        shares = totals if check_flag("fit_prior", self.fit_prior) else np.ones(len(totals))
        shares = shares / shares.sum()
        if self.class_prior is not None:
            shares = read_prior("class_prior", self.class_prior, len(totals))
        return {"class_count_": totals, "class_log_prior_": logarithm(shares)}
