"""Random forests (Breiman, 2001)."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import MultiOutputMixin
from sklearn.callback import with_callbacks

from .._core.estimator import in_chosen_interface
from .._core.sharding.answering import row_wise
from .._core.targets import weigh_classes
from .._trees.bins import check_bins
from .._trees.ranking import Ranking, rank
from ..tree import DecisionTreeClassifier, DecisionTreeRegressor
from ._averaging import Averaging, AveragingClassifier, AveragingRegressor, Goal, share_of
from ._committee import Data
from ._members import joined, takes_votes
from ._sampling import Sampler, count_draws, row_sampler
from ._trainers import Share, Trainer

_TREE_PARAMETERS = (
    "criterion",
    "max_depth",
    "min_samples_split",
    "min_samples_leaf",
    "min_weight_fraction_leaf",
    "max_features",
    "max_leaf_nodes",
    "min_impurity_decrease",
    "ccp_alpha",
    "monotonic_cst",
    "categorical_features",
)


class Forest(MultiOutputMixin, Averaging):
    """Base class of the classifier and the regressor."""

    _has_many_outputs = True
    _tree_class: ClassVar[type]
    max_samples: float | None
    max_bins: int | None

    def _template(self) -> Any:
        return self._tree_class(**{name: getattr(self, name) for name in _TREE_PARAMETERS})

    def _weigh(self, goal: Goal, weights: np.ndarray, is_drawn: bool) -> np.ndarray:
        """Return `weights` with those of the classes: for all rows, or for a member's draw."""
        return weights

    def _plan(self, data: Data, goal: Goal) -> tuple[Sampler, np.ndarray]:
        if self.max_samples is not None and not self.bootstrap:
            raise ValueError("max_samples cannot be set if bootstrap=False.")
        weights = self._weigh(goal, data.weights, False)
        n_draws = count_draws(self.max_samples, weights) if self.bootstrap else 0
        return row_sampler(weights, n_draws, True), weights

    def _ranking(self, data: Data) -> Ranking:
        if self.max_bins is None or data.table is None:
            return super()._ranking(data)
        bins = check_bins(self.max_bins), data.weights
        return rank(data.table.rows, data.table.categories, self.n_jobs, bins)

    def _fitter(
        self, trainer: Trainer, sampler: Sampler, weights: np.ndarray, goal: Goal
    ) -> Callable[[int], tuple[Any, np.ndarray | None]]:
        def fit_member(seed: int) -> tuple[Any, None]:
            counts: Any = share_of(sampler, seed, weights, True).weights
            return trainer.fit({"random_state": seed}, Share(self._weigh(goal, counts, True))), None

        return fit_member

    @with_callbacks
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            Trees take missing values, and the strings and categories of a DataFrame.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        sample_weight : array-like of shape (n_samples,), default=None
            How likely each row is to be drawn, or without `bootstrap` how many times it counts.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, {})

    @row_wise
    def apply(self, X: Any) -> np.ndarray:
        """Return the number of the leaf that each row reaches in each tree.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        leaves : ndarray of shape (n_samples, n_estimators)
        """
        if (trees := joined(self)) is None:
            return np.column_stack([member.apply(X) for member in self.estimators_])
        leaves = trees.exits(self._read_rows(X), self.n_jobs)
        for exits, member in zip(leaves.T, self.estimators_, strict=True):
            exits[:] = member.tree_._nodes_behind(exits)
        return leaves

    def decision_path(self, X: Any) -> tuple[Any, np.ndarray]:
        """Return which nodes each row passes through.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        indicator : CSR matrix of shape (n_samples, n_nodes)
        starts : ndarray of shape (n_estimators + 1,)
            Where each tree's columns begin.
        """
        pairs = zip(self.apply(X).T, self.estimators_, strict=True)
        paths = [member.tree_._paths(leaves) for leaves, member in pairs]
        starts = np.cumsum([0, *(path.shape[1] for path in paths)])
        return in_chosen_interface(sparse.hstack(paths, format="csr")), starts

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the fall in impurity, averaged over the trees."""
        return self._importances()


class RandomForestClassifier(AveragingClassifier, Forest):
    """Trees with exact splits, each on a bootstrap sample, whose probabilities are averaged.

    Parameters not listed here are those of `fastml.tree.DecisionTreeClassifier`.

    Parameters
    ----------
    n_estimators : int, default=100
    max_features : int, float, {"sqrt", "log2"} or None, default="sqrt"
    bootstrap : bool, default=True
        Whether each tree draws its rows, with replacement.
    max_samples : int or float, default=None
        How many it draws. A float is a share of the total weight. None is one for each row.
    oob_score : bool or callable, default=False
        Whether to score rows by the trees that did not draw them: by accuracy, or by
        `oob_score(y_true, y_pred)` on the numbers of the classes.
    class_weight : dict, list of dicts, "balanced" or "balanced_subsample", default=None
    max_bins : int, default=None
        If set, from 2 to 255, splits lie only between so many quantiles of each feature.
    voting : {"soft", "hard"}, default="soft"
        Whether trees give their probabilities or one vote each.
    warm_start : bool, default=False
        Whether `fit` keeps the trees there are, and adds to them.
    verbose : int, default=0
        Whether to draw a progress bar.

    Attributes
    ----------
    estimators_ : list of DecisionTreeClassifier
        Their classes are places in `classes_`.
    estimators_samples_ : list of ndarray
    oob_score_, oob_decision_function_
        With `oob_score`. The latter is NaN for a row that every tree drew.
    estimator_, classes_, n_classes_, n_outputs_, feature_importances_
    categories_, is_categorical_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastml.ensemble import RandomForestClassifier
    >>> forest = RandomForestClassifier(oob_score=True, random_state=0)
    >>> round(forest.fit(*load_iris(return_X_y=True)).oob_score_, 1)
    1.0
    """

    _tree_class = DecisionTreeClassifier
    class_weight: Any
    voting: str

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        max_bins: int | None = None,
        voting: str = "soft",
    ) -> None:
        self._keep(locals())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        takes_votes(self)

    def _weigh(self, goal: Goal, weights: np.ndarray, is_drawn: bool) -> np.ndarray:
        rule, classes = self.class_weight, goal.attributes["classes_"]
        by_draw = isinstance(rule, str) and rule == "balanced_subsample"
        if rule is None or by_draw != is_drawn:
            return weights
        classes = classes if isinstance(classes, list) else [classes]
        codes = goal.y.reshape(len(weights), -1).T
        return weigh_classes("balanced" if by_draw else rule, classes, codes, weights)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class RandomForestRegressor(AveragingRegressor, Forest):
    """Trees with exact splits, each on a bootstrap sample, whose predictions are averaged.

    Parameters not listed here are those of `fastml.tree.DecisionTreeRegressor`.

    Parameters
    ----------
    n_estimators, bootstrap, max_samples, max_bins, warm_start, verbose
        As in `RandomForestClassifier`.
    max_features : int, float, {"sqrt", "log2"} or None, default=1.0
    oob_score : bool or callable, default=False
        Whether to score rows by the trees that did not draw them: by R2, or by
        `oob_score(y_true, y_pred)`.

    Attributes
    ----------
    estimators_ : list of DecisionTreeRegressor
    oob_score_, oob_prediction_
        With `oob_score`. The latter is NaN for a row that every tree drew.
    estimator_, estimators_samples_, n_outputs_, feature_importances_
    categories_, is_categorical_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from fastml.ensemble import RandomForestRegressor
    >>> X, y = make_friedman1(2000, random_state=0)
    >>> model = RandomForestRegressor(random_state=0).fit(X[500:], y[500:])
    >>> round(model.score(X[:500], y[:500]), 1)
    0.9
    """

    _tree_class = DecisionTreeRegressor

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        max_bins: int | None = None,
    ) -> None:
        self._keep(locals())
