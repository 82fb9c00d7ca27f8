"""Bagging (Breiman, 1996), with random subspaces and patches."""

import numbers
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.callback import with_callbacks
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if

from .._core.parameters import check_flag, check_fraction, check_integer, refuse
from .._core.staging.shortcuts import shortcut
from ..tree import DecisionTreeClassifier, DecisionTreeRegressor
from . import _foreign as foreign
from ._averaging import Averaging, AveragingClassifier, AveragingRegressor, Goal, share_of
from ._committee import Data
from ._members import member_classes, member_features
from ._routing import route, router_of
from ._sampling import Sampler, count_draws, row_sampler, seeded
from ._trainers import Trainer


def _fit_member(
    trainer: Trainer, sampler: Sampler, weights: np.ndarray, seed: int
) -> tuple[Any, np.ndarray | None]:
    share = share_of(sampler, seed, weights, trainer.takes_weights)
    return trainer.fit(trainer.draw_seeds(seeded(seed)), share), share.features


class Bagging(Averaging):
    """Base class of the classifier and the regressor."""

    _has_many_outputs = False
    max_samples: float | None
    max_features: float
    bootstrap_features: bool
    estimators_features_: list[np.ndarray]

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 10,
        *,
        max_samples: float | None = None,
        max_features: float = 1.0,
        bootstrap: bool = True,
        bootstrap_features: bool = False,
        oob_score: bool = False,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def _plan(self, data: Data, goal: Goal) -> tuple[Sampler, np.ndarray]:
        n_draws = count_draws(self.max_samples, data.weights)
        width, wanted = data.schema.width if data.schema else 0, self.max_features
        if isinstance(wanted, numbers.Integral):
            n_features = check_integer("max_features", wanted, 1)
        else:
            n_features = max(int(check_fraction("max_features", wanted) * width), min(width, 1))
        if n_features > width and not self.bootstrap_features:
            raise refuse("max_features", wanted, f"at most the number of features, {width}")
        sampler = row_sampler(data.weights, n_draws, bool(self.bootstrap))._replace(
            n_features=width,
            n_feature_draws=n_features,
            replaces_features=check_flag("bootstrap_features", self.bootstrap_features),
        )
        return sampler, data.weights

    def _fitter(
        self, trainer: Trainer, sampler: Sampler, weights: np.ndarray, goal: Goal
    ) -> Callable[[int], tuple[Any, np.ndarray | None]]:
        return partial(_fit_member, trainer, sampler, weights)

    def _feature_attributes(self, features: list[Any], data: Data) -> dict[str, Any]:
        every = np.arange(data.schema.width if data.schema else 0)
        return {"estimators_features_": [every if own is None else own for own in features]}

    @with_callbacks
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Fit the members.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            Trees take missing values, and the strings and categories of a DataFrame.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            How likely each row is to be drawn.
        **fit_params
            Passed to the `fit` of the members.

        Returns
        -------
        self
        """
        parameters = route(self, ["estimator"], fit_params)["estimator"]
        return self._fit(X, y, sample_weight, parameters)

    def get_metadata_routing(self) -> MetadataRouter:
        """Return how `fit` passes metadata on to the members."""
        members = {} if self.estimator is None else {"estimator": self.estimator}
        return router_of(self, members).add_self_request(self)


class BaggingClassifier(AveragingClassifier, Bagging):
    """Copies of a classifier, each on a draw of the rows and features, and their mean.

    Parameters
    ----------
    estimator : classifier, default=None
        None is `fastml.tree.DecisionTreeClassifier()`. One without `predict_proba` votes.
    n_estimators : int, default=10
    max_samples : int or float, default=None
        How many rows each draws. A float is a share of the total weight. None is one for each.
    max_features : int or float, default=1.0
    bootstrap, bootstrap_features : bool, default=True and False
        Whether rows, and features, are drawn with replacement.
    oob_score : bool, default=False
        Whether to score rows by the members that did not draw them.
    warm_start : bool, default=False
        Whether `fit` keeps the members there are, and adds to them.
    n_jobs : int, default=None
        Threads for fastml's trees, where None is all cores. Other members are fitted one by
        one if it is None, and else in so many processes.
    random_state : int, RandomState or None, default=None
    verbose : int, default=0
        Whether to draw a progress bar.

    Attributes
    ----------
    estimators_, estimators_samples_, estimators_features_ : list
    oob_score_, oob_decision_function_
    estimator_, classes_, n_classes_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastml.ensemble import BaggingClassifier
    >>> from fastml.neighbors import KNeighborsClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = BaggingClassifier(KNeighborsClassifier(), max_features=2, random_state=0)
    >>> model.fit(X, y).predict(X[[0, 60, 120]]).tolist()
    [0, 1, 2]
    """

    def _default_member(self) -> Any:
        return DecisionTreeClassifier()

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    @shortcut
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the mean of the members' decision values.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        scores : ndarray of shape (n_samples, n_classes), or (n_samples,) for two classes
        """
        X, classes = self._read_for_members(X), member_classes(self)
        members = zip(self.estimators_, member_features(self), strict=True)
        each = (foreign.decisions(m, foreign.pick_columns(X, own), classes) for m, own in members)
        return sum(each, next(each)) / len(self.estimators_)


class BaggingRegressor(AveragingRegressor, Bagging):
    """Copies of a regressor, each on a draw of the rows and features, and their mean.

    Parameters
    ----------
    estimator : regressor, default=None
        None is `fastml.tree.DecisionTreeRegressor()`.
    n_estimators, max_samples, max_features, bootstrap, bootstrap_features, oob_score
    warm_start, n_jobs, random_state, verbose
        As in `BaggingClassifier`.

    Attributes
    ----------
    estimators_, estimators_samples_, estimators_features_ : list
    oob_score_, oob_prediction_
    estimator_, n_outputs_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.ensemble import BaggingRegressor
    >>> X, y = [[x] for x in range(40)], [0] * 20 + [10] * 20
    >>> BaggingRegressor(random_state=0).fit(X, y).predict([[3], [35]]).tolist()
    [0.0, 10.0]
    """

    def _default_member(self) -> Any:
        return DecisionTreeRegressor()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
