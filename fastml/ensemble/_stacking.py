"""Stacking (Wolpert, 1992): a final estimator on the members' out-of-fold answers."""

from functools import partial
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._core.accuracy import Classifier, Regressor
from .._core.frames import as_frame, is_frame
from .._core.parameters import check_choice, check_flag, refuse
from .._core.sparse import is_sparse
from .._core.staging.shortcuts import shortcut, shortcut_transform
from .._core.targets import read_labels, read_value_column
from .._trees.table import Shared
from ..linear_model import LogisticRegression, RidgeCV
from . import _foreign as foreign
from ._panel import Errand, Panel

_METHODS = ("predict_proba", "decision_function", "predict")


def _answer(method: str, classes: Any, X: Any, member: Any) -> np.ndarray:
    """Return a member's columns for the final estimator. Of two classes, one is enough."""
    if method == "predict" or isinstance(classes, list):
        found = getattr(member, method)(X)
        if isinstance(found, list):
            pairs = zip(found, member.classes_, classes, strict=True)
            found = np.hstack([foreign.by_class(*triple)[:, 1:] for triple in pairs])
    elif method == "decision_function":
        found = foreign.decisions(member, X, classes)
    else:
        found = foreign.by_class(member.predict_proba(X), member.classes_, classes)
        found = found[:, 1:] if len(classes) == 2 else found
    return np.reshape(found, (len(found), -1))


def _beside(answers: list[np.ndarray], X: Any) -> Any:
    """Return the members' answers and then X, in a form that holds both."""
    if is_sparse(X):
        return sparse.hstack([*answers, X], format="csr")
    if not is_frame(X):
        return np.hstack([*answers, X])
    frame = as_frame(X, "X")
    if all(dtype.is_numeric() or dtype == nw.Boolean for dtype in frame.schema.values()):
        return np.hstack([*answers, frame.to_numpy()])
    frame = frame.rename({name: str(name) for name in frame.columns})
    added = [
        nw.new_series(f"__answer_{k}", column, backend=frame.implementation)
        for k, column in enumerate(np.hstack(answers).T.copy())
    ]
    return frame.with_columns(added).select(*(s.name for s in added), *frame.columns).to_native()


def _final_has(method: str) -> Any:
    def has(model: Any) -> bool:
        is_fitted = "final_estimator_" in vars(model)
        return hasattr(model.final_estimator_ if is_fitted else model._final(), method)

    return available_if(has)


@shortcut_transform
class Stacking(Panel):
    """Base class of the classifier and the regressor."""

    final_estimator: Any
    cv: Any
    passthrough: bool
    final_estimator_: Any
    stack_method_: list[str]
    _member_classes: Any
    _widths: list[int]

    def _goal(self, y: Any, n_rows: int) -> tuple[np.ndarray, Any, dict[str, Any]]:
        """Return y as members get it, its classes, and the fitted attributes that describe it."""
        raise NotImplementedError

    def _method(self, name: str, member: Any) -> str:
        return "predict"

    def _default_final(self, y: np.ndarray | None) -> Any:
        raise NotImplementedError

    def _final(self) -> Any:
        return self._default_final(None) if self.final_estimator is None else self.final_estimator

    def _folds(self, X: Any, y: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        try:
            splitter = check_cv(self.cv, y, classifier=is_classifier(self))
        except ValueError:
            raise refuse("cv", self.cv, "None, 2 or more folds, a splitter or 'prefit'") from None
        rows = np.arange(len(y))
        folds = [(rows[train], rows[test]) for train, test in splitter.split(X, y)]
        if not folds or not np.array_equal(np.sort(np.concatenate([f[1] for f in folds])), rows):
            raise refuse("cv", self.cv, "a partition, in which each row is tested once")
        return folds

    def _out_of_fold(
        self, wholes: list[Errand], methods: list[str], classes: Any
    ) -> list[np.ndarray]:
        """Return each member's answers on rows that it was not fitted on."""
        shared, y = wholes[0].X, wholes[0].y
        folds, answers = self._folds(shared.X, y), []
        for train, test in folds:
            part: Shared = shared.of_rows(train, foreign.pick_rows(shared.X, train))
            asked = foreign.pick_rows(shared.X, test)
            errands = [
                Errand(
                    whole.member,
                    part,
                    y[train],
                    foreign.pick_parameters(whole.parameters, train, len(y)),
                    partial(_answer, method, classes, asked),
                )
                for whole, method in zip(wholes, methods, strict=True)
            ]
            answers.append(self._run_all(errands))
        places = np.argsort(np.concatenate([test for _, test in folds]))
        return [np.concatenate(by_fold)[places] for by_fold in zip(*answers, strict=True)]

    def _stack(self, answers: list[np.ndarray], X: Any) -> Any:
        return _beside(answers, X) if self.passthrough else np.hstack(answers)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Fit the members on all rows, and the final estimator on their out-of-fold answers.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            Trees take missing values, and the strings and categories of a DataFrame.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            Passed to every member and to the final estimator.
        **fit_params
            Passed to every member, or with metadata routing to those that ask.

        Returns
        -------
        self
        """
        members = self._check_members(any_kind=is_classifier(self))
        check_flag("passthrough", self.passthrough)
        final = foreign.check_member(
            "final_estimator", self._final(), get_tags(self).estimator_type
        )
        methods = [self._method(name, member) for name, member in members.items()]
        shared, schema, parameters = self._prepare(X, sample_weight, fit_params)
        goal, classes, attributes = self._goal(y, shared.X.shape[0])
        if isinstance(self.cv, str) and self.cv == "prefit":
            fitted = list(members.values())
            for member in fitted:
                check_is_fitted(member)
            # These have seen the labels themselves.
            classes = attributes.get("classes_")
            answers = [
                _answer(how, classes, shared.X, m) for how, m in zip(methods, fitted, strict=True)
            ]
        else:
            wholes = [
                Errand(member, shared, goal, parameters[name]) for name, member in members.items()
            ]
            fitted, answers = self._run_all(wholes), self._out_of_fold(wholes, methods, classes)
        final = self._default_final(goal) if self.final_estimator is None else clone(final)
        options = {} if sample_weight is None else {"sample_weight": sample_weight}
        return self._become_fitted(
            schema,
            final_estimator_=final.fit(self._stack(answers, shared.X), goal, **options),
            stack_method_=methods,
            _member_classes=classes,
            _widths=[found.shape[1] for found in answers],
            **attributes | self._member_attributes(fitted),
        )

    def _stacked(self, X: Any) -> Any:
        self._check_fitted()
        members = zip(self.stack_method_, self.estimators_, strict=True)
        return self._stack([_answer(how, self._member_classes, X, m) for how, m in members], X)

    def transform(self, X: Any) -> Any:
        """Return what the final estimator sees: the members' answers, and X if it passes through.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        stacked : ndarray or sparse matrix of shape (n_samples, n_columns)
        """
        return self._stacked(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns that `transform` gives."""
        members, prefix = self._fitted_names(), type(self).__name__.lower()
        inputs = self._input_names(input_features)
        names = [
            f"{prefix}_{name}{k if width > 1 else ''}"
            for name, width in zip(members, self._widths, strict=True)
            for k in range(width)
        ]
        return np.array(names + inputs * self.passthrough, object)


class StackingClassifier(Classifier, Stacking):
    """A classifier that learns from the answers of other estimators.

    Parameters
    ----------
    estimators : list of (str, estimator or "drop")
        Those made of fastml's trees share one reading and ranking of X, across all folds.
    final_estimator : classifier, default=None
        None is `LogisticRegression()`.
    cv : int, splitter, iterable or "prefit", default=None
        None is 5 stratified folds. "prefit" takes the members as they are.
    stack_method : {"auto", "predict_proba", "decision_function", "predict"}, default="auto"
        "auto" is the first of these that a member has.
    n_jobs : int, default=None
        Processes for members from other libraries. fastml's use their own threads.
    passthrough : bool, default=False
        Whether the final estimator sees X too.
    verbose : int, default=0
        Whether to draw progress bars.

    Attributes
    ----------
    estimators_, named_estimators_, final_estimator_, stack_method_
    classes_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastml.ensemble import StackingClassifier
    >>> from fastml.neighbors import KNeighborsClassifier
    >>> from fastml.tree import DecisionTreeClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> members = [("tree", DecisionTreeClassifier()), ("near", KNeighborsClassifier())]
    >>> StackingClassifier(members).fit(X, y).predict(X[[0, 60, 120]]).tolist()
    [0, 1, 2]
    """

    stack_method: str
    classes_: Any

    def __init__(
        self,
        estimators: list[tuple[str, Any]],
        final_estimator: Any = None,
        *,
        cv: Any = None,
        stack_method: str = "auto",
        n_jobs: int | None = None,
        passthrough: bool = False,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def _default_final(self, y: np.ndarray | None) -> Any:
        return LogisticRegression()

    def _goal(self, y: Any, n_rows: int) -> tuple[np.ndarray, Any, dict[str, Any]]:
        classes, codes = read_labels(y, n_rows)
        numbers = [np.arange(len(labels)) for labels in classes]
        if len(classes) == 1:
            return codes[0], numbers[0], {"classes_": classes[0]}
        return codes.T, numbers, {"classes_": classes}

    def _method(self, name: str, member: Any) -> str:
        wanted = check_choice("stack_method", self.stack_method, ("auto", *_METHODS))
        for method in _METHODS if wanted == "auto" else [wanted]:
            if hasattr(member, method):
                return method
        raise ValueError(
            f"Underlying estimator {name} does not implement the stack_method {wanted}."
        )

    @_final_has("predict")
    @shortcut
    def predict(self, X: Any, **predict_params: Any) -> np.ndarray:
        """Return the final estimator's class, passing it any `predict_params`.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        labels : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        """
        stacked = self._stacked(X)
        codes = np.asarray(self.final_estimator_.predict(stacked, **predict_params), np.intp)
        if not isinstance(self.classes_, list):
            return self.classes_[codes]
        return np.column_stack([c[own] for c, own in zip(self.classes_, codes.T, strict=True)])

    @_final_has("predict_proba")
    @shortcut
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the final estimator's probabilities.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            With several outputs, that of each one's last class.
        """
        stacked = self._stacked(X)
        found = self.final_estimator_.predict_proba(stacked)
        return np.column_stack([own[:, -1] for own in found]) if isinstance(found, list) else found

    @_final_has("decision_function")
    @shortcut
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the final estimator's decision values."""
        stacked = self._stacked(X)
        return self.final_estimator_.decision_function(stacked)


class StackingRegressor(Regressor, Stacking):
    """A regressor that learns from the predictions of other regressors.

    Parameters
    ----------
    estimators : list of (str, regressor or "drop")
    final_estimator : regressor, default=None
        None is `RidgeCV()`. If the variance of y is below 0.01, its penalties
        are scaled by that, so that they do not swamp small targets.
    cv, n_jobs, passthrough, verbose
        As in `StackingClassifier`, with folds that are not stratified.

    Attributes
    ----------
    estimators_, named_estimators_, final_estimator_, stack_method_
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from fastml.ensemble import HistGradientBoostingRegressor, StackingRegressor
    >>> from fastml.tree import DecisionTreeRegressor
    >>> members = [("tree", DecisionTreeRegressor()), ("boost", HistGradientBoostingRegressor())]
    >>> model = StackingRegressor(members).fit(*make_friedman1(1000, random_state=0))
    >>> model.final_estimator_.coef_.argmax().item()
    1
    """

    def __init__(
        self,
        estimators: list[tuple[str, Any]],
        final_estimator: Any = None,
        *,
        cv: Any = None,
        n_jobs: int | None = None,
        passthrough: bool = False,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def _default_final(self, y: np.ndarray | None) -> Any:
        scale = float(y.var()) if y is not None and 0 < y.var() < 0.01 else 1.0
        return RidgeCV((0.1 * scale, scale, 10 * scale))

    def _goal(self, y: Any, n_rows: int) -> tuple[np.ndarray, Any, dict[str, Any]]:
        return read_value_column(y, n_rows), None, {}

    @_final_has("predict")
    @shortcut
    def predict(self, X: Any, **predict_params: Any) -> np.ndarray:
        """Return the final estimator's prediction, passing it any `predict_params`.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        values : ndarray of shape (n_samples,)
        """
        stacked = self._stacked(X)
        return self.final_estimator_.predict(stacked, **predict_params)
