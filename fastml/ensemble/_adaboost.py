"""AdaBoost: SAMME (Zhu, Zou, Rosset and Hastie, 2009) and R2 (Drucker, 1997).

Weights of rows that a member got right are lowered, where the papers raise the others.
That is the same after normalising, and cannot overflow.
"""

import math
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import softmax
from sklearn.callback import with_callbacks
from sklearn.metrics import accuracy_score

from .._core._team import Team
from .._core.accuracy import Classifier, Regressor
from .._core.estimator import check_seed, column_attributes
from .._core.parameters import check_choice, check_fraction, check_integer, check_verbosity
from .._core.progress import Progress
from .._core.sharding.answering import row_wise
from .._core.squares import r_squared
from .._core.staging.shortcuts import shortcut
from .._core.targets import read_label_column, read_value_column
from .._core.threads import thread_count
from .._trees.estimator import logarithms
from ..tree import DecisionTreeClassifier, DecisionTreeRegressor
from ._committee import Committee
from ._members import Memo, joined, member_weights
from ._reweighing import demote_right, weighted_error, weighted_medians
from ._sampling import draw_by_weight
from ._trainers import ForeignTrainer, Share, Trainer, TreeTrainer, drawn_share, is_our_tree

# Above this, members' weights could overflow.
_HIGHEST_RATE = 1e100


class _Round(NamedTuple):
    """A new member. One of weight 0 is no better than chance."""

    member: Any
    weight: float
    error: float


class AdaBoost(Committee):
    """Base class of the classifier and the regressor."""

    _measure: ClassVar[Any]
    n_estimators: int
    learning_rate: float
    random_state: Any
    verbose: int
    estimator_weights_: np.ndarray

    def _read_goal(self, y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray | None]:
        """Return y as float64 values or class numbers, and the classes."""
        raise NotImplementedError

    def _boost(
        self, trainer: Trainer, y: np.ndarray, n_classes: int, weights: np.ndarray, random: Any
    ) -> _Round:
        """Fit a member, and change the rows' `weights`, which sum to 1, for the next."""
        raise NotImplementedError

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        raise NotImplementedError

    @with_callbacks
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit members in turn, until one is perfect or no better than chance.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            Trees take missing values, and the strings and categories of a DataFrame.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            The weights that boosting starts from.

        Returns
        -------
        self
        """
        n_rounds = check_integer("n_estimators", self.n_estimators, 1)
        check_fraction("learning_rate", self.learning_rate, _HIGHEST_RATE)
        check_verbosity(self.verbose)
        template, random = self._template(), check_seed(self.random_state)
        data = self._read_data(template, X, sample_weight, is_our_tree(template))
        goal, classes = self._read_goal(y, len(data.weights))
        labels = goal if classes is None else classes[goal.astype(np.intp)]
        whole = Progress.of_fit(self, n_rounds, X, y, sample_weight)
        with Team(thread_count(self.n_jobs)) as team:
            trainer: Trainer
            if (table := data.table) is None:
                trainer = ForeignTrainer(template, data.X, data.schema, labels, classes, {})
            else:
                ranking, n_counted = table.ranking(self.n_jobs), int(np.count_nonzero(data.weights))
                trainer = TreeTrainer(template, table, ranking, labels, n_counted, team)
            fixed = trainer.attributes | column_attributes(data.schema) | {"estimator_": template}
            fixed |= {} if classes is None else {"classes_": classes, "n_classes_": len(classes)}
            attributes = self._run(trainer, goal, data.weights, random, fixed, whole)
        joined(self._become_fitted(data.schema, **attributes))
        return self

    def _run(
        self,
        trainer: Trainer,
        y: np.ndarray,
        weights: np.ndarray,
        random: Any,
        fixed: dict[str, Any],
        whole: Progress,
    ) -> dict[str, Any]:
        members: list[Any] = []
        sizes, errors = np.zeros(self.n_estimators), np.ones(self.n_estimators)
        # No row that counts may be forgotten altogether.
        floor, weights = weights * (np.finfo(float).eps / weights.mean()), weights.copy()

        def snapshot() -> dict[str, Any]:
            lists = {"estimator_weights_": sizes.copy(), "estimator_errors_": errors.copy()}
            return fixed | lists | {"estimators_": members.copy(), "_memo": Memo()}

        with whole.running(), whole.bar(self.n_estimators) as count_step:
            whole.snapshot = snapshot
            for number in range(self.n_estimators):
                with whole.subtask("member").running() as step:
                    weights *= 1 / weights.sum()
                    np.maximum(weights, floor, out=weights)
                    new = self._boost(trainer, y, fixed.get("n_classes_", 0), weights, random)
                    if new.weight or not members:
                        self._check_first(new)
                        members.append(new.member)
                        sizes[number], errors[number] = new.weight or 1, new.error
                    step.snapshot = snapshot
                count_step()
                if step.should_stop or not (new.weight and new.error):
                    break
        return snapshot()

    def _check_first(self, new: _Round) -> None:
        """Raise if this member cannot stand alone."""

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """Yield what `score` would return after each member."""
        for found in self.staged_predict(X):
            yield type(self)._measure(y, found, sample_weight=sample_weight)

    @property
    def feature_importances_(self) -> np.ndarray:
        """The members' importances, averaged by their weights."""
        return self._importances()


class AdaBoostClassifier(Classifier, AdaBoost):
    """A weighted vote of classifiers, each fitted with more weight on earlier mistakes.

    Parameters
    ----------
    estimator : classifier that takes `sample_weight`, default=None
        None is `fastml.tree.DecisionTreeClassifier(max_depth=1)`.
    n_estimators : int, default=50
        The most members.
    learning_rate : float, default=1.0
        What each member's weight is multiplied by.
    random_state : int, RandomState or None, default=None
    verbose : int, default=0
        Whether to draw a progress bar.
    n_jobs : int, default=None
        Threads for fastml's trees. None is all cores.

    Attributes
    ----------
    estimators_ : list
    estimator_weights_, estimator_errors_ : ndarray of shape (n_estimators,)
    estimator_, classes_, n_classes_, feature_importances_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.ensemble import AdaBoostClassifier
    >>> X, y = [[0], [1], [2], [3], [4], [5]], ["out", "out", "in", "in", "out", "out"]
    >>> AdaBoostClassifier().fit(X, y).predict([[0], [2.5], [9]]).tolist()
    ['out', 'in', 'out']
    """

    _measure = accuracy_score
    classes_: np.ndarray

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        random_state: Any = None,
        verbose: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _default_member(self) -> Any:
        return DecisionTreeClassifier(max_depth=1)

    def _read_goal(self, y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray | None]:
        classes, codes = read_label_column(y, n_rows)
        return codes.astype(np.float64), classes

    def _boost(
        self, trainer: Trainer, y: np.ndarray, n_classes: int, weights: np.ndarray, random: Any
    ) -> _Round:
        if not trainer.takes_weights:
            raise ValueError(f"The estimator, {self.estimator!r}, doesn't support sample_weight.")
        member = trainer.fit(trainer.draw_seeds(random), Share(weights))
        found = trainer.predict(member, self.n_jobs)
        error = weighted_error(found, y, weights)
        if error <= 0:
            return _Round(member, 1, 0)
        if error >= (1 - 1 / n_classes) * (1 - 1e-14):
            return _Round(member, 0, error)
        weight = self.learning_rate * (math.log1p(-error) - math.log(error / (n_classes - 1)))
        demote_right(found, y, math.exp(-weight), weights)
        return _Round(member, weight, error)

    def _check_first(self, new: _Round) -> None:
        if not new.weight:
            raise ValueError("The first estimator is no better than, or worse than random.")

    def _decide(self, votes: np.ndarray, total: float) -> np.ndarray:
        n_classes = votes.shape[1]
        scores = (votes * (n_classes / total) - 1) / max(n_classes - 1, 1)
        return scores[:, 1] - scores[:, 0] if n_classes == 2 else scores

    def _probabilities(self, scores: np.ndarray) -> np.ndarray:
        if scores.ndim == 1:
            return softmax(np.c_[-scores, scores] / 2, axis=1)
        return softmax(scores / max(scores.shape[1] - 1, 1), axis=1)

    @shortcut
    def decision_function(self, X: Any) -> np.ndarray:
        """Return each class's weighted votes, less its share of those for the others.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        scores : ndarray of shape (n_samples, n_classes), or (n_samples,) for two classes
        """
        return self._decide(self._answers(X), member_weights(self).sum())

    @shortcut
    def predict(self, X: Any) -> np.ndarray:
        """Return the class with the most weighted votes.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        chosen = self._answers(X).argmax(axis=1)
        return self.classes_[chosen]

    @shortcut
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the softmax of the decision values, scaled as in SAMME.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
        """
        return self._probabilities(self.decision_function(X))

    @row_wise
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of `predict_proba(X)`."""
        return logarithms(self.predict_proba(X))

    def staged_decision_function(self, X: Any) -> Iterator[np.ndarray]:
        """Yield what `decision_function` would return after each member."""
        self._check_fitted()
        yield from map(
            self._decide, accumulate(self._each_answer(X)), member_weights(self).cumsum()
        )

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield what `predict` would return after each member."""
        for votes in accumulate(self._each_answer(X)):
            yield self.classes_[votes.argmax(axis=1)]

    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        """Yield what `predict_proba` would return after each member."""
        yield from map(self._probabilities, self.staged_decision_function(X))


class AdaBoostRegressor(Regressor, AdaBoost):
    """A weighted median of regressors, each fitted on a draw that favours earlier errors.

    Parameters
    ----------
    estimator : regressor, default=None
        None is `fastml.tree.DecisionTreeRegressor(max_depth=3)`.
    loss : {"linear", "square", "exponential"}, default="linear"
        How a row's error, as a share of the largest, is counted.
    n_estimators, learning_rate, random_state, verbose, n_jobs
        As in `AdaBoostClassifier`.

    Attributes
    ----------
    estimators_ : list
    estimator_weights_, estimator_errors_ : ndarray of shape (n_estimators,)
    estimator_, feature_importances_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.ensemble import AdaBoostRegressor
    >>> X, y = [[x] for x in range(40)], [0] * 20 + [10] * 20
    >>> AdaBoostRegressor(random_state=0).fit(X, y).predict([[3], [35]]).tolist()
    [0.0, 10.0]
    """

    _measure = r_squared
    loss: str

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        loss: str = "linear",
        random_state: Any = None,
        verbose: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _default_member(self) -> Any:
        return DecisionTreeRegressor(max_depth=3)

    def _read_goal(self, y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray | None]:
        check_choice("loss", self.loss, ("linear", "square", "exponential"))
        return read_value_column(y, n_rows), None

    def _boost(
        self, trainer: Trainer, y: np.ndarray, n_classes: int, weights: np.ndarray, random: Any
    ) -> _Round:
        seeds, by_weight = trainer.draw_seeds(random), isinstance(trainer, TreeTrainer)
        counts, shares = weights > 0, np.cumsum(weights)
        rows = draw_by_weight(random, shares / shares[-1], int(np.count_nonzero(counts)), by_weight)
        member = trainer.fit(seeds, drawn_share(rows, None, len(y), by_weight))
        losses = np.abs(trainer.predict(member, self.n_jobs) - y) * counts
        losses /= losses.max() or 1
        if self.loss != "linear":
            losses = losses**2 if self.loss == "square" else -np.expm1(-losses)
        error = float((weights * losses).sum())
        if not 0 < error < 0.5:
            return _Round(member, error <= 0, error)
        weight = self.learning_rate * (math.log1p(-error) - math.log(error))
        weights *= np.exp(weight * (losses - losses.max()))
        return _Round(member, weight, error)

    @shortcut
    def predict(self, X: Any) -> np.ndarray:
        """Return the weighted median of the members' predictions.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        values : ndarray of shape (n_samples,)
        """
        return weighted_medians(self._answers(X), member_weights(self), self.n_jobs)

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield what `predict` would return after each member."""
        found, weights = self._answers(X), member_weights(self)
        for count in range(1, len(weights) + 1):
            yield weighted_medians(found, weights[:count], self.n_jobs)
