"""The decision tree for classes."""

from typing import Any

import numpy as np

from .._core.accuracy import Classifier
from .._core.parameters import check_choice
from .._core.sharding.answering import row_wise
from .._core.staging.shortcuts import shortcut
from .._core.targets import read_labels, weigh_classes
from .._trees.cart import class_targets
from .._trees.estimator import class_attributes, likeliest, logarithms, shares_by_output
from .._trees.grove import with_values
from ._base import DecisionTree, Lesson, checked_tree


class DecisionTreeClassifier(Classifier, DecisionTree):
    """A CART tree with exact splits, on numbers, categories and missing values.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
    splitter : {"best", "random"}, default="best"
        Whether each feature offers its best split or a random one.
    max_depth : int, default=None
    min_samples_split : int or float, default=2
    min_samples_leaf : int or float, default=1
        The fewest rows in a node that is split, and in a leaf. A float is a share of all.
    min_weight_fraction_leaf : float, default=0.0
    max_features : int, float, {"sqrt", "log2"} or None, default=None
        How many features are drawn for each split.
    random_state : int, RandomState or None, default=None
        Seeds those draws and random splits. Ties go to the first feature, not to chance.
    max_leaf_nodes : int, default=None
        If set, the best split is always made first.
    min_impurity_decrease : float, default=0.0
    class_weight : dict, list of dicts or "balanced", default=None
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning.
    monotonic_cst : array-like of -1, 0 and 1, or a dict by column name, default=None
    categorical_features : "from_dtype", None, or a list, default="from_dtype"
        The columns that are split as sets: numbers, names or a mask, besides those of strings.
    n_jobs : int, default=None
        The number of threads. None is all cores.

    Attributes
    ----------
    tree_ : Tree
    classes_, n_classes_
        Lists, if there are several outputs.
    categories_ : dict
        By column number, the categories that are told apart.
    is_categorical_ : ndarray of shape (n_features,), or None if no feature is
    feature_importances_ : ndarray of shape (n_features,)
    max_features_, n_outputs_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> import pandas as pd
    >>> from fastml.tree import DecisionTreeClassifier
    >>> X = pd.DataFrame({"sky": ["sun", "rain", "fog", None], "wind": [3, 9, 1, 4]})
    >>> model = DecisionTreeClassifier().fit(X, ["walk", "stay", "stay", "walk"])
    >>> model.predict(pd.DataFrame({"sky": ["fog"], "wind": [4]})).tolist()
    ['stay']
    """

    classes_: Any
    class_weight: Any

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _lesson(self, y: Any, n_rows: int) -> Lesson:
        return self._lesson_of(*read_labels(y, n_rows))

    def _lesson_of(self, classes: list[np.ndarray], codes: np.ndarray) -> Lesson:
        criterion = check_choice("criterion", self.criterion, ("gini", "entropy", "log_loss"))
        return Lesson(class_targets(criterion, classes, codes), class_attributes(classes))

    def _weigh(self, lesson: Lesson, weights: np.ndarray) -> np.ndarray:
        if self.class_weight is None:
            return weights
        classes, codes = lesson.attributes["classes_"], lesson.targets.values.T.astype(np.intp)
        by_output = classes if isinstance(classes, list) else [classes]
        return weigh_classes(self.class_weight, by_output, codes, weights)

    @shortcut
    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Return the share of each class in the leaf that each row reaches.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        check_input : unused

        Returns
        -------
        shares : ndarray of shape (n_samples, n_classes), or a list of one for each output
        """
        return shares_by_output(self._leaf_values(X), self.classes_)

    @row_wise
    def predict_log_proba(self, X: Any) -> Any:
        """Return the logarithm of `predict_proba(X)`."""
        return logarithms(self.predict_proba(X))

    @shortcut
    def predict(self, X: Any, check_input: bool = True) -> np.ndarray:
        """Return the commonest class in the leaf that each row reaches.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        check_input : unused

        Returns
        -------
        labels : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        """
        grove = checked_tree(self)._grove
        if self.n_outputs_ > 1 or type(self).predict_proba != DecisionTreeClassifier.predict_proba:
            return likeliest(self.predict_proba(X), self.classes_)
        if (query := self._read_rows(X)).rows.shape[0] < len(grove.values):
            return likeliest(self._sums(grove, query), self.classes_)
        # There are fewer leaves to choose a class for than rows.
        choices = with_values(grove, grove.values.argmax(axis=1)[:, None])
        return self.classes_[self._sums(choices, query)[:, 0].astype(np.intp)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
