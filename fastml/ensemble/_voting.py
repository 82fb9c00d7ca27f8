"""Voting: the weighted mean, or majority, of different estimators."""

from typing import Any, Self

import numpy as np
from sklearn.preprocessing import LabelEncoder
from sklearn.utils.metaestimators import available_if

from .._core.accuracy import Classifier, Regressor
from .._core.parameters import check_choice, check_flag
from .._core.staging.shortcuts import shortcut, shortcut_transform
from .._core.targets import read_label_column, read_value_column
from ._foreign import by_class
from ._members import named_weights
from ._panel import Errand, Panel


class Voting(Panel):
    """Base class of the classifier and the regressor."""

    weights: Any

    def _goal(self, y: Any, n_rows: int) -> tuple[np.ndarray, dict[str, Any]]:
        """Return y as members get it, and the fitted attributes that describe it."""
        raise NotImplementedError

    def _weights(self) -> np.ndarray:
        return named_weights(self._pairs(), self.weights)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Fit a clone of each member.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            Trees take missing values, and the strings and categories of a DataFrame.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            Passed to every member.
        **fit_params
            Passed to every member, or with metadata routing to those that ask.

        Returns
        -------
        self
        """
        members = self._check_members()
        self._weights()
        shared, schema, parameters = self._prepare(X, sample_weight, fit_params)
        goal, attributes = self._goal(y, shared.X.shape[0])
        fitted = self._run_all([Errand(m, shared, goal, parameters[n]) for n, m in members.items()])
        return self._become_fitted(schema, **attributes | self._member_attributes(fitted))

    def _by_member(self, X: Any) -> list[np.ndarray]:
        self._check_fitted()
        return [member.predict(X) for member in self.estimators_]

    def _predictions(self, X: Any) -> np.ndarray:
        return np.column_stack(self._by_member(X))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns that `transform` gives."""
        names, prefix = self._fitted_names(), type(self).__name__.lower()
        self._input_names(input_features)
        return np.array([f"{prefix}_{name}{end}" for name in names for end in self._ends()], object)

    def _ends(self) -> list[Any]:
        """Return what tells apart the names of one member's columns."""
        return [""]


@shortcut_transform
class VotingClassifier(Classifier, Voting):
    """The majority of several classifiers, or the class with their highest mean probability.

    Parameters
    ----------
    estimators : list of (str, classifier or "drop")
        Those made of fastml's trees share one reading and ranking of X.
    voting : {"hard", "soft"}, default="hard"
    weights : array-like of shape (n_estimators,), default=None
    n_jobs : int, default=None
        Processes for members from other libraries. fastml's use their own threads.
    flatten_transform : bool, default=True
        Whether `transform` puts the probabilities of soft voting side by side.
    verbose : bool, default=False
        Whether to draw a progress bar.

    Attributes
    ----------
    estimators_, named_estimators_
        Fitted on the places of the labels in `classes_`.
    classes_, le_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.ensemble import VotingClassifier
    >>> from fastml.neighbors import KNeighborsClassifier
    >>> from fastml.tree import DecisionTreeClassifier
    >>> members = [("tree", DecisionTreeClassifier()), ("near", KNeighborsClassifier(3))]
    >>> model = VotingClassifier(members, voting="soft").fit([[0], [1], [8], [9]], list("aabb"))
    >>> model.predict_proba([[2]]).round(2).tolist()
    [[0.83, 0.17]]
    """

    voting: str
    flatten_transform: bool
    classes_: np.ndarray

    def __init__(
        self,
        estimators: list[tuple[str, Any]],
        *,
        voting: str = "hard",
        weights: Any = None,
        n_jobs: int | None = None,
        flatten_transform: bool = True,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def _is_soft(self) -> bool:
        return check_choice("voting", self.voting, ("hard", "soft")) == "soft"

    def _goal(self, y: Any, n_rows: int) -> tuple[np.ndarray, dict[str, Any]]:
        self._is_soft()
        check_flag("flatten_transform", self.flatten_transform)
        classes, codes = read_label_column(y, n_rows)
        return codes, {"classes_": classes, "le_": LabelEncoder().fit(classes)}

    def _probabilities(self, X: Any) -> np.ndarray:
        self._check_fitted()
        codes = np.arange(len(self.classes_))
        return np.array([by_class(m.predict_proba(X), m.classes_, codes) for m in self.estimators_])

    @available_if(lambda self: self.voting != "hard")
    @shortcut
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the weighted mean of the members' probabilities. Needs soft voting.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
        """
        return np.average(self._probabilities(X), axis=0, weights=self._weights())

    @shortcut
    def predict(self, X: Any) -> np.ndarray:
        """Return the class that wins the vote. The first of equals does.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        self._check_fitted()
        if self._is_soft():
            tally = self.predict_proba(X)
        else:
            choices = self._predictions(X).astype(np.intp)
            tally = np.zeros((len(choices), len(self.classes_)))
            for column, weight in zip(choices.T, self._weights(), strict=True):
                tally[np.arange(len(column)), column] += weight
        return self.classes_[tally.argmax(axis=1)]

    def transform(self, X: Any) -> Any:
        """Return each member's choice of class, as a number, or with soft voting its probabilities.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        answers : ndarray
            (n_samples, n_members), (n_samples, n_members * n_classes), or without
            `flatten_transform` (n_members, n_samples, n_classes).
        """
        self._check_fitted()
        if not self._is_soft():
            return self._predictions(X)
        probabilities = self._probabilities(X)
        return np.hstack(list(probabilities)) if self.flatten_transform else probabilities

    def _ends(self) -> list[Any]:
        if self._is_soft() and not self.flatten_transform:
            raise ValueError("get_feature_names_out is not supported with flatten_transform=False.")
        return list(range(len(self.classes_))) if self._is_soft() else [""]


@shortcut_transform
class VotingRegressor(Regressor, Voting):
    """The weighted mean of several regressors.

    Parameters
    ----------
    estimators : list of (str, regressor or "drop")
    weights, n_jobs, verbose
        As in `VotingClassifier`.

    Attributes
    ----------
    estimators_, named_estimators_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.ensemble import VotingRegressor
    >>> from fastml.neighbors import KNeighborsRegressor
    >>> from fastml.tree import DecisionTreeRegressor
    >>> members = [("tree", DecisionTreeRegressor()), ("near", KNeighborsRegressor(2))]
    >>> VotingRegressor(members).fit([[0], [1], [5]], [0, 4, 9]).predict([[0]]).tolist()
    [1.0]
    """

    def __init__(
        self,
        estimators: list[tuple[str, Any]],
        *,
        weights: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def _goal(self, y: Any, n_rows: int) -> tuple[np.ndarray, dict[str, Any]]:
        return read_value_column(y, n_rows), {}

    @shortcut
    def predict(self, X: Any) -> np.ndarray:
        """Return the weighted mean of the members' predictions.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        values : ndarray of shape (n_samples,)
        """
        return np.average(self._by_member(X), axis=0, weights=self._weights())

    def transform(self, X: Any) -> Any:
        """Return each member's predictions.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        values : ndarray of shape (n_samples, n_members)
        """
        return self._predictions(X)
