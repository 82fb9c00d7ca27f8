"""What the two decision trees share."""

import copy
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import MultiOutputMixin, clone
from sklearn.utils import Bunch

from .._core._team import Team
from .._core.estimator import check_seed, in_chosen_interface, whole_seed
from .._core.parameters import check_real, refuse
from .._core.sharding.answering import row_wise
from .._core.targets import read_weights
from .._core.threads import thread_count
from .._trees.cart import Nursery, Targets
from .._trees.estimator import TreeModel, table_attributes
from .._trees.grove import Grove
from .._trees.limits import Limits, cart_limits, check_signs
from .._trees.predictor import Predictor, Query
from .._trees.table import Table
from .._trees.tree import TREE_EDITS, Tree, checked_tree
from ._pruning import pruning_path

# Pickles of estimators name it, whether or not the user ever has.
Tree.__module__ = __package__


class Lesson(NamedTuple):
    """What a tree is to learn from a table, and the fitted attributes that say so."""

    targets: Targets
    attributes: dict[str, Any]


class DecisionTree(MultiOutputMixin, TreeModel):
    """Base class of the classifier and the regressor."""

    _needs_all_rows = "exact splits sort whole columns, where boosting and forests need not"
    _fitted_attribute = "tree_"
    tree_: Tree
    n_outputs_: int
    criterion: str
    ccp_alpha: float
    monotonic_cst: Any
    categorical_features: Any
    random_state: Any

    def __setattr__(self, name: str, value: Any) -> None:
        was_fitted = "tree_" in vars(self)
        super().__setattr__(name, value)
        if was_fitted:
            TREE_EDITS[0] += 1

    def _lesson(self, y: Any, n_rows: int) -> Lesson:
        raise NotImplementedError

    def _weigh(self, lesson: Lesson, weights: np.ndarray) -> np.ndarray:
        """Return the weights that rows have in the tree."""
        return weights

    def _limits(self, table: Table, targets: Targets, n_rows: int) -> Limits:
        check_real("ccp_alpha", self.ccp_alpha)
        signs = check_signs(self.monotonic_cst, table)
        if signs is not None and (len(targets.class_counts) > 1 or targets.n_classes > 2):
            raise ValueError("monotonic_cst needs a single output, and at most two classes.")
        return cart_limits(self, n_rows, table.n_features, signs)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            May hold missing values, and a DataFrame may hold strings and categories.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.
        check_input : bool, default=True
            Unused: input is always checked.

        Returns
        -------
        self
        """
        table = self._read_table(X, self.categorical_features, sample_weight)
        lesson = self._lesson(y, table.n_rows)
        weights = read_weights(sample_weight, table.n_rows)
        limits = self._limits(table, lesson.targets, int(np.count_nonzero(weights)))
        weights, seed = self._weigh(lesson, weights), self._seed(limits, table)
        ranking = table.ranking(self.n_jobs)
        with Team(thread_count(self.n_jobs)) as team:
            tree = Nursery(ranking, lesson.targets, limits, self.ccp_alpha, team).grow(
                weights, seed
            )
        return self._become_fitted(
            table.schema,
            tree_=tree,
            max_features_=limits.max_features,
            **lesson.attributes | table_attributes(table),
        )

    def _seed(self, limits: Limits, table: Table) -> int:
        is_needed = limits.is_random or limits.max_features < table.n_features
        if is_needed or isinstance(self.random_state, int | np.integer):
            return whole_seed(self.random_state)
        # A tree that leaves nothing to chance does not advance the caller's generator.
        check_seed(self.random_state)
        return 0

    def _sums(self, grove: Grove, query: Query) -> np.ndarray:
        return Predictor(grove, grove.values.shape[1], {}).sums(query, self.n_jobs)

    def _leaf_values(self, X: Any) -> np.ndarray:
        return self._sums(checked_tree(self)._grove, self._read_rows(X))

    @row_wise
    def apply(self, X: Any, check_input: bool = True) -> np.ndarray:
        """Return the number of the leaf that each row reaches.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        check_input : unused

        Returns
        -------
        leaves : ndarray of shape (n_samples,)
        """
        return checked_tree(self)._leaves(self._read_rows(X), self.n_jobs)

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """Return which nodes each row passes through.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        check_input : unused

        Returns
        -------
        indicator : CSR matrix of shape (n_samples, n_nodes)
        """
        return in_chosen_interface(checked_tree(self)._paths(self.apply(X)))

    def get_depth(self) -> int:
        """Return the most splits between the root and a leaf."""
        return checked_tree(self).max_depth

    def get_n_leaves(self) -> int:
        """Return the number of leaves."""
        return checked_tree(self).n_leaves

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the fall in impurity."""
        return checked_tree(self).compute_feature_importances()

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Grow an unpruned tree as `fit` does, and return the steps by which it is pruned.

        Parameters
        ----------
        X, y, sample_weight : as in `fit`

        Returns
        -------
        path : Bunch
            `ccp_alphas` are those at which the tree shrinks, and `impurities` the total
            impurity of its leaves at each.
        """
        whole = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = pruning_path(whole.tree_)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def prune(self, ccp_alpha: float) -> Self:
        """Return a copy that is as if it had been fitted with this `ccp_alpha`.

        Parameters
        ----------
        ccp_alpha : float
            The price of a leaf. It cannot be below the one that the tree already has.

        Returns
        -------
        pruned : a fitted estimator of this class

        Examples
        --------
        >>> from fastml.tree import DecisionTreeRegressor
        >>> model = DecisionTreeRegressor().fit([[0], [1], [2], [3]], [0, 0.1, 5, 5.1])
        >>> model.get_n_leaves(), model.prune(0.5).get_n_leaves()
        (4, 2)
        """
        tree = checked_tree(self)
        if check_real("ccp_alpha", ccp_alpha) < self.ccp_alpha:
            raise refuse("ccp_alpha", ccp_alpha, f"at least this tree's, {self.ccp_alpha}")
        pruned = copy.copy(self)
        pruned.ccp_alpha, pruned.tree_ = ccp_alpha, tree._pruned(ccp_alpha) if ccp_alpha else tree
        return pruned
