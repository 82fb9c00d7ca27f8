"""What the naive Bayes classifiers share: learning by chunks, and answering from a scorer."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from .._core.accuracy import Classifier
from .._core.arrays import as_numbers, is_collection
from .._core.blocks import in_steps
from .._core.classes import codes_among, declared_classes
from .._core.estimator import Estimator
from .._core.parameters import check_flag, refuse
from .._core.rows import Rows
from .._core.sharding.answering import row_wise
from .._core.sharding.partitions import blaming
from .._core.sharding.reading import LABELS, Part, Sharded
from .._core.staging.shortcuts import shortcut
from .._core.storage import block_rows, is_mapped
from .._core.targets import given_weights, read_label_column
from .._linalg.scoring import BEST, LOG_SHARES, SCORES, SHARES
from ._scorers import logarithm


def read_prior(name: str, prior: Any, n_classes: int) -> np.ndarray:
    """Return probabilities that the user gave for the classes."""
    values = np.array(as_numbers(prior, name), float)
    if values.shape != (n_classes,) or not ((values >= 0).all() and 0 < values.sum() < np.inf):
        raise refuse(name, prior, f"{n_classes} probabilities, one for each class")
    return values


class Batch(NamedTuple):
    """What goes with some rows. Empty `weights` are 1 for each."""

    codes: np.ndarray
    weights: np.ndarray
    n_classes: int
    n_jobs: int | None


def _of_part(part: Part, work: Any, n_classes: int, *arguments: Any) -> Any:
    with blaming(part.number):
        return work(part.rows, Batch(part.y, part.weights, n_classes, 1), *arguments)


class Chunk:
    """The classes, codes and weights of some rows. `earlier` is the model so far, or None."""

    def __init__(self, y: Any, sample_weight: Any, classes: Any, earlier: Any) -> None:
        self._given, self.earlier = (y, sample_weight, classes), earlier
        self._totals: np.ndarray | None = None

    def read(self, n_rows: int) -> None:
        y, sample_weight, classes = self._given
        self.classes, self.codes = read_label_column(y, n_rows)
        self.weights = given_weights(sample_weight, n_rows)
        if classes is not None:
            self.classes, self.codes = classes, codes_among(self.classes, self.codes, classes)

    def read_sharded(self, model: Any, X: Any, **manner: Any) -> Sharded:
        """Like `read`, for a Dask collection, whose parts keep their own codes and weights."""
        y, sample_weight, _ = self._given
        parts = model._read_sharded(X, y, sample_weight, target=LABELS, streams=True, **manner)
        self.classes, self._totals = parts.classes, parts.class_totals.astype(float)
        return parts

    def totals(self) -> np.ndarray:
        """Return the weight of each class, with that of earlier chunks."""
        if self._totals is not None:
            return self._totals
        weights = self.weights if len(self.weights) else None
        own = np.bincount(self.codes, weights, len(self.classes)).astype(float)
        return own + self.earlier.class_count_ if self.earlier else own

    def total(
        self, rows: Any, n_jobs: Any, work: Any, merge: Any, *arguments: Any, copies: bool = False
    ) -> Any:
        """Return the merge of `work(rows, batch, *arguments)` over all parts of the rows.

        Work that `copies` its rows gets a memory map a block at a time.
        """
        n_classes = len(self.classes)
        if isinstance(rows, Sharded):
            return rows.shards.reduce(_of_part, merge, work, n_classes, *arguments)
        if not (copies and is_mapped(rows)):
            return work(rows, Batch(self.codes, self.weights, n_classes, n_jobs), *arguments)
        return functools.reduce(
            merge,
            (
                work(
                    rows[step],
                    Batch(self.codes[step], self.weights[step], n_classes, n_jobs),
                    *arguments,
                )
                for step in in_steps(slice(0, len(rows)), 1, block_rows(rows.shape[1]) or 1)
            ),
        )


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
