"""What ID3, C4.5 and C5.0 share."""

from typing import Any, NamedTuple, Self

import numpy as np

from .._core.accuracy import Classifier
from .._core.parameters import check_fraction, check_real
from .._core.sharding.answering import row_wise
from .._core.staging.shortcuts import shortcut
from .._core.targets import read_label_column, read_weights
from .._trees.estimator import TreeModel, logarithms, table_attributes
from .._trees.limits import check_limit
from .._trees.multiway import voting
from .._trees.multiway.model import LEAF, Rules, Trees, from_state, join
from .._trees.multiway.stages import poll_of
from .._trees.multiway.training import Manner, Trainer
from .._trees.table import Table


class Lesson(NamedTuple):
    """Checked training data, and what learns from it."""

    table: Table
    classes: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    trainer: Trainer

    def attributes(self, trees: list[Trees], rules: list[Rules]) -> dict[str, Any]:
        """Return the fitted attributes of some trials, without costs."""
        return table_attributes(self.table) | {
            "classes_": self.classes,
            "n_classes_": len(self.classes),
            "n_trials_": len(trees),
            "_trees": join(trees)._asdict(),
            "_rules": join(rules)._asdict() if rules else None,
            "_scales": np.ones(len(self.classes)),
            "_costs": None,
        }


def wary_manner(model: Any) -> Manner:
    """Return the manner that the parameters of C4.5 stand for."""
    is_pruned = model.confidence is not None
    return Manner(
        True,
        check_real("min_cases", model.min_cases, positive=True),
        check_limit("max_depth", model.max_depth, 1),
        check_fraction("confidence", model.confidence, 0.5) if is_pruned else None,
    )


class MultiwayTree(Classifier, TreeModel):
    """Base class of the classifiers that give each category a branch."""

    _needs_all_rows = "exact splits sort whole columns, where boosting and forests need not"
    _fitted_attribute = "_trees"
    classes_: np.ndarray
    n_trials_: int
    categorical_features: Any
    _trees: dict[str, np.ndarray]
    _rules: dict[str, np.ndarray] | None
    # What undoes the weights that costs gave the classes.
    _scales: np.ndarray
    _costs: np.ndarray | None

    def _manner(self, weights: np.ndarray) -> Manner:
        raise NotImplementedError

    def _lesson(self, X: Any, y: Any, sample_weight: Any) -> Lesson:
        table = self._read_table(X, self.categorical_features, sample_weight)
        classes, labels = read_label_column(y, table.n_rows)
        weights, labels = read_weights(sample_weight, table.n_rows), labels.astype(np.intp)
        trainer = Trainer(table, labels, len(classes), self._manner(weights), self.n_jobs)
        return Lesson(table, classes, labels, weights, trainer)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            May hold missing values, and a DataFrame may hold strings and categories.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            How many cases each row stands for.

        Returns
        -------
        self
        """
        lesson = self._lesson(X, y, sample_weight)
        tree = lesson.trainer.tree(lesson.weights, np.arange(lesson.table.n_features))
        return self._become_fitted(lesson.table.schema, **lesson.attributes([tree], []))

    @shortcut
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's share. A missing value takes every branch, by their weights.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        shares : ndarray of shape (n_samples, n_classes)
        """
        rows = self._read_rows(X).rows
        return voting.shares_of(poll_of(self), rows, self.n_jobs)

    @row_wise
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of `predict_proba(X)`."""
        return logarithms(self.predict_proba(X))

    @shortcut
    def predict(self, X: Any) -> np.ndarray:
        """Return each row's likeliest class or, given costs, that which is expected to cost least.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        codes = voting.decide(self.predict_proba(X), self._costs)
        return self.classes_[codes]

    def _all_trees(self) -> Trees:
        self._check_fitted()
        return from_state(Trees, self._trees)

    def get_depth(self) -> int:
        """Return the most tests between a root and a leaf."""
        return int(self._all_trees().depths().max())

    def get_n_leaves(self) -> int:
        """Return the number of leaves that training rows reach, in all the trees."""
        return int(np.count_nonzero(self._all_trees().features == LEAF))

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the fall in entropy, in all the trees."""
        trees = self._all_trees()
        held, parents = trees.totals * trees.entropies(), trees.parents()
        below = np.bincount(parents, held * (parents != np.arange(len(held))), len(held))
        is_test = trees.features != LEAF
        falls = np.maximum(held - below, 0)[is_test]
        sums = np.bincount(trees.features[is_test], falls, self._width)
        return sums / (sums.sum() or 1.0)
