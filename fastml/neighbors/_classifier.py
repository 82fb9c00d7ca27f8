"""Classification by a vote of the nearest rows."""

from typing import Any, Self

import numpy as np

from .._core.accuracy import Classifier
from .._core.memory import frozen, require_memory
from .._core.sharding.reading import LABELS, Sharded
from .._core.staging.shortcuts import shortcut
from .._core.targets import read_labels
from ._predictor import Ballots, Poll, class_shares, winning_classes
from ._supervised import SupervisedNeighbors


class KNeighborsClassifier(Classifier, SupervisedNeighbors):
    """Classifier by a vote of the k nearest training rows.

    Of equally near rows the first ones vote, and a tied vote goes to the first class.

    Parameters
    ----------
    n_neighbors : int, default=5
        How many rows vote.
    weights : {"uniform", "distance"} or callable, default="uniform"
        Equal votes, votes in inverse proportion to distance, or a function from an
        array of distances to non-negative weights of the same shape.
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        As in :class:`NearestNeighbors`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,), or a list of them for several outputs
    outputs_2d_ : bool
    effective_metric_ : str
    effective_metric_params_ : mapping
    n_samples_fit_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)

    Examples
    --------
    >>> from fastml.neighbors import KNeighborsClassifier
    >>> model = KNeighborsClassifier(3).fit([[0], [1], [2], [3]], ["a", "a", "b", "b"])
    >>> model.predict([[1.1]])
    array(['a'], dtype='<U1')
    >>> model.predict_proba([[1.1]]).round(2)
    array([[0.67, 0.33]])
    """

    classes_: Any
    _codes: np.ndarray
    _class_counts: list[int]

    @property
    def outputs_2d_(self) -> bool:
        """Whether y had several columns."""
        self._check_fitted()
        return len(self._codes) > 1

    def fit(self, X: Any, y: Any) -> Self:
        """Keep a copy of the training data.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            The rows, or their square distances if `metric="precomputed"`.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Class labels.

        Returns
        -------
        self
        """
        self._check_weights()
        data = self._read_references(X, y, LABELS)
        if isinstance(data.rows, Sharded):
            classes, codes = [data.rows.classes], np.empty((1, 0), np.intp)
        else:
            classes, codes = read_labels(y, data.rows.shape[0])
        return self._fit_index(
            data,
            classes_=classes if len(classes) > 1 else classes[0],
            _codes=codes,
            _class_counts=[len(labels) for labels in classes],
        )

    def _poll_codes(self, X: Any) -> tuple[Poll, np.ndarray]:
        self._check_fitted()
        poll, codes = self._poll(X, self._codes.T)
        return poll, frozen(codes.T)

    @shortcut
    def predict(self, X: Any) -> np.ndarray:
        """Return the class with the most votes.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), or None
            The queries. None means the training rows, each without its own vote.

        Returns
        -------
        y : ndarray of shape (n_queries,) or (n_queries, n_outputs)
        """
        poll, codes = self._poll_codes(X)
        winners = np.empty((len(codes), poll.queries.shape[0]), np.intp)

        def count(block: slice, ballots: Ballots) -> None:
            for output, n_classes in enumerate(self._class_counts):
                tally = np.zeros(n_classes)
                winning_classes(ballots, codes[output], tally, winners[output, block])

        poll.run(count)
        if len(codes) == 1:
            return np.take(self.classes_, winners[0])
        return np.column_stack(list(map(np.take, self.classes_, winners)))

    @shortcut
    def predict_proba(self, X: Any) -> Any:
        """Return each class's share of the votes.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), or None
            The queries. None means the training rows, each without its own vote.

        Returns
        -------
        shares : ndarray of shape (n_queries, n_classes), or a list for several outputs
            Columns follow `classes_`.
        """
        poll, codes = self._poll_codes(X)
        n_queries, advice = poll.queries.shape[0], "Pass fewer queries at a time."
        require_memory(8 * n_queries * sum(self._class_counts), "The probabilities", advice)
        shares = [np.zeros((n_queries, n_classes)) for n_classes in self._class_counts]

        def count(block: slice, ballots: Ballots) -> None:
            for output, out in enumerate(shares):
                class_shares(ballots, codes[output], out[block])

        poll.run(count)
        return shares if len(shares) > 1 else shares[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
