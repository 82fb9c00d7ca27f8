"""The decision tree for numbers."""

from typing import Any

import numpy as np

from .._core.accuracy import Regressor
from .._core.parameters import check_choice
from .._core.staging.shortcuts import shortcut
from .._core.targets import read_values
from .._trees.cart import value_targets
from ._base import DecisionTree, Lesson


class DecisionTreeRegressor(Regressor, DecisionTree):
    """A CART tree with exact splits, on numbers, categories and missing values.

    Parameters
    ----------
    criterion : {"squared_error", "absolute_error", "poisson"}, default="squared_error"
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
    categories_ : dict
        By column number, the categories that are told apart.
    is_categorical_ : ndarray of shape (n_features,), or None if no feature is
    feature_importances_ : ndarray of shape (n_features,)
    max_features_, n_outputs_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.tree import DecisionTreeRegressor
    >>> X = [[float("nan")], [1], [2], [8], [9]]
    >>> DecisionTreeRegressor(max_depth=1).fit(X, [2, 1, 3, 20, 22]).predict(X).tolist()
    [2.0, 2.0, 2.0, 21.0, 21.0]
    """

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _lesson(self, y: Any, n_rows: int) -> Lesson:
        criteria = "squared_error", "absolute_error", "poisson"
        criterion = check_choice("criterion", self.criterion, criteria)
        targets = value_targets(criterion, read_values(y, n_rows))
        return Lesson(targets, {"n_outputs_": targets.width})

    @shortcut
    def predict(self, X: Any, check_input: bool = True) -> np.ndarray:
        """Return the value of the leaf that each row reaches.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        check_input : unused

        Returns
        -------
        values : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        """
        values = self._leaf_values(X)
        return values[:, 0] if values.shape[1] == 1 else values
