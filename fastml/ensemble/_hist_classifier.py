"""Histogram gradient boosting for classes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import expit

from .._core.accuracy import Classifier
from .._core.classes import codes_among
from .._core.parameters import check_choice
from .._core.staging.shortcuts import shortcut
from .._core.targets import read_label_column, weigh_classes
from .._linalg.scoring import softmax
from ._course import Task
from ._hist_base import HistGradientBoosting
from ._losses import Binomial, Multinomial


def _probabilities(raw: np.ndarray, n_jobs: int | None) -> np.ndarray:
    return expit(np.hstack([-raw, raw])) if raw.shape[1] == 1 else softmax(raw, n_jobs)


def _scores(raw: np.ndarray) -> np.ndarray:
    return raw[:, 0] if raw.shape[1] == 1 else raw


class HistGradientBoostingClassifier(Classifier, HistGradientBoosting):
    """Gradient-boosted trees on binned features, which may be categorical or missing.

    Parameters
    ----------
    loss : {"log_loss"}, default="log_loss"
    learning_rate : float, default=0.1
    max_iter : int, default=100
        The most iterations. Each adds a tree, or one for each class if there are over two.
    max_leaf_nodes : int or None, default=31
    max_depth : int, default=None
    min_samples_leaf : int, default=20
    l2_regularization : float, default=0.0
    max_features : float, default=1.0
        The share of features that is drawn for each split.
    max_bins : int, default=255
        From 2 to 255, for features that hold numbers. Missing values have one more.
    categorical_features : "from_dtype", None, or a list, default="from_dtype"
        The columns that are split as sets: numbers, names or a mask, besides those of strings.
    monotonic_cst : array-like of -1, 0 and 1, or a dict by column name, default=None
    interaction_cst : "pairwise", "no_interactions" or sets of feature numbers, default=None
        Which features may lie on one path of a tree.
    warm_start : bool, default=False
        Whether `fit` keeps the trees there are, and adds to them.
    early_stopping : "auto" or bool, default="auto"
        "auto" is on with over 10,000 rows, or if `fit` is given `X_val`.
    scoring : "loss", str, callable or None, default="loss"
        What stops it. None is `score`. A scorer's X is an array, with categories as codes.
    validation_fraction : float, int or None, default=0.1
        The rows to hold out for that. With None, the training rows are scored.
    n_iter_no_change : int, default=10
    tol : float, default=1e-7
        It stops once so many iterations have not raised the score by so much.
    verbose : int, default=0
        Whether to draw a progress bar.
    random_state : int, RandomState or None, default=None
    class_weight : dict or "balanced", default=None
    n_jobs : int, default=None
        The number of threads. None is all cores.

    Attributes
    ----------
    train_score_, validation_score_ : ndarray of shape (n_iter_ + 1,)
        Empty without early stopping.
    feature_importances_ : ndarray of shape (n_features,)
    classes_, n_iter_, n_trees_per_iteration_, do_early_stopping_
    categories_, is_categorical_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastml.ensemble import HistGradientBoostingClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> HistGradientBoostingClassifier().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.93
    True
    """

    class_weight: Any
    classes_: np.ndarray

    def __init__(
        self,
        loss: str = "log_loss",
        *,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        verbose: int = 0,
        random_state: Any = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _task(self, y: Any, weights: np.ndarray, like: Task | None = None) -> Task:
        check_choice("loss", self.loss, ("log_loss",))
        classes, codes = read_label_column(y, len(weights))
        if like is not None:
            found, classes = classes, like.attributes["classes_"]
            known = set(classes.tolist())
            if unseen := [label for label in found.tolist() if label not in known]:
                raise ValueError(f"y_val has a class that y lacks: {unseen[0]!r}.")
            codes = codes_among(found, codes, classes)
        if len(classes) < 2:
            raise ValueError("y has only one class, but a classifier needs at least two.")
        weights = weigh_classes(self.class_weight, [classes], codes[None], weights)
        loss = Binomial() if len(classes) == 2 else Multinomial(len(classes))
        return Task(loss, codes.astype(np.float64), weights, {"classes_": classes})

    def _labels(self, y: np.ndarray) -> np.ndarray:
        return self.classes_[y.astype(np.intp)]

    def _choose(self, raw: np.ndarray) -> np.ndarray:
        return self._labels(raw[:, 0] > 0 if raw.shape[1] == 1 else raw.argmax(axis=1))

    @shortcut
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the log-odds of the second class, or the score of each of more classes.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
        """
        return _scores(self._raw(X))

    @shortcut
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
        """
        return _probabilities(self._raw(X), self.n_jobs)

    @shortcut
    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        return self._choose(self._raw(X))

    def staged_decision_function(self, X: Any) -> Iterator[np.ndarray]:
        """Yield what `decision_function` would return after each iteration, always as columns."""
        yield from self._staged_raw(X)

    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        """Yield what `predict_proba` would return after each iteration."""
        yield from (_probabilities(raw, self.n_jobs) for raw in self._staged_raw(X))

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield what `predict` would return after each iteration."""
        yield from map(self._choose, self._staged_raw(X))
