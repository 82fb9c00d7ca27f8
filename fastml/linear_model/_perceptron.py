"""The perceptron estimator."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.callback import CallbackSupportMixin, with_callbacks

from .._core.arrays import as_numbers
from .._core.classes import Labels, codes_among, declared_classes, read_classes
from .._core.estimator import column_attributes, whole_seed
from .._core.holding_out import choose_held_out, count_held_out
from .._core.parameters import (
    check_choice,
    check_flag,
    check_fraction,
    check_integer,
    check_real,
    check_verbosity,
    refuse,
)
from .._core.progress import Progress
from .._core.solving import finish, solve_all
from .._core.targets import class_factors, given_weights, read_label_column
from .._linalg.turned import EQUAL, EVERY
from .._linear import LinearClassifier
from ._rounds import Rounds, Solution


def _given_start(name: str, value: Any, shape: tuple[int, ...]) -> Any:
    if value is None:
        return 0.0
    array = as_numbers(value, name)
    if np.squeeze(array).shape != tuple(n for n in shape if n > 1) or not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite numbers of shape {shape}, not {array.shape}.")
    return array.reshape(shape)


def _counted_rows(labels: Labels) -> np.ndarray:
    return labels.weights.nonzero()[0] if len(labels.weights) else np.arange(len(labels.codes))


class Perceptron(CallbackSupportMixin, LinearClassifier):
    """A linear classifier that learns from its mistakes, each class against the rest.

    Parameters
    ----------
    penalty : {"l2", "l1", "elasticnet"} or None, default=None
    alpha : float, default=1e-4
        The strength of the penalty.
    l1_ratio : float, default=0.15
        The share of "elasticnet" that is L1.
    fit_intercept : bool, default=True
    max_iter : int, default=1000
        The most epochs of `fit`.
    tol : float or None, default=1e-3
        A class ends when `n_iter_no_change` epochs in a row have gained less.
    shuffle : bool, default=True
    verbose : int, default=0
        Whether to draw a progress bar.
    eta0 : float, default=1.0
        The step size.
    n_jobs : int, default=None
        The number of threads, which share out the classes. None is all cores.
    random_state : int, RandomState or None, default=0
    early_stopping : bool, default=False
        Whether gains are judged by accuracy on a `validation_fraction` of the rows.
    class_weight : dict, "balanced" or None, default=None
    warm_start : bool, default=False
        Whether `fit` starts from the last weights.

    Attributes
    ----------
    coef_, intercept_, classes_, n_iter_, t_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.linear_model import Perceptron
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> Perceptron(tol=None, max_iter=20).fit(X, [0, 0, 0, 1]).predict(X).tolist()
    [0, 0, 0, 1]
    """

    _needs_tidy_rows, _streams_maps = False, True
    _needs_all_rows = "it learns row after row, as partial_fit can from one partition at a time"
    penalty: str | None
    max_iter: int
    tol: float | None
    random_state: Any
    early_stopping: bool
    validation_fraction: float
    class_weight: Any
    warm_start: bool
    t_: float

    def __init__(
        self,
        *,
        penalty: str | None = None,
        alpha: float = 1e-4,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        eta0: float = 1.0,
        n_jobs: int | None = None,
        random_state: Any = 0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
    ) -> None:
        self._keep(locals())

    def _check_parameters(self) -> None:
        given = vars(self)
        if self.penalty is not None:
            check_choice("penalty", self.penalty, ("l2", "l1", "elasticnet"), " or None")
        check_real("alpha", given["alpha"])
        check_real("eta0", given["eta0"], positive=True)
        check_real("tol", 0 if self.tol is None else self.tol)
        check_fraction("l1_ratio", given["l1_ratio"], positive=False)
        check_fraction("validation_fraction", self.validation_fraction)
        for name in ("max_iter", "n_iter_no_change"):
            check_integer(name, given[name], 1)
        for name in ("fit_intercept", "shuffle", "early_stopping", "warm_start"):
            check_flag(name, given[name])
        check_verbosity(given["verbose"])

    @with_callbacks
    def fit(
        self, X: Any, y: Any, coef_init: Any = None, intercept_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:  # fmt: skip
        """Train until no class gains any more.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        coef_init, intercept_init : array-like, default=None
            The weights to start from.
        sample_weight : array-like of shape (n_samples,), default=None
            A factor on each row's steps.

        Returns
        -------
        self
        """
        self._check_parameters()
        (rows, schema, _), seed = self._read_training(X), whole_seed(self.random_state)
        labels = read_classes(y, sample_weight, self.class_weight, rows.shape[0])
        labels = labels._replace(weights=EQUAL) if (labels.weights == 1).all() else labels
        if self.warm_start and self.__sklearn_is_fitted__():
            coef_init = self._weights()[0] if coef_init is None else coef_init
            intercept_init = self.intercept_ if intercept_init is None else intercept_init
        count = len(labels.classes) if len(labels.classes) > 2 else 1
        start = (
            _given_start("coef_init", coef_init, (count, schema.width)),
            _given_start("intercept_init", intercept_init, (count,)),
        )
        order, held = _counted_rows(labels), EVERY
        if self.early_stopping:
            n_held = count_held_out(float(self.validation_fraction), len(order))
            is_held = choose_held_out(labels.codes[order], n_held, seed)
            order, held = order[~is_held], order[is_held]

        def describe(solutions: list[Solution]) -> dict[str, Any]:
            return self._describe(solutions[0], labels, 1.0) | column_attributes(schema)

        rounds = partial(Rounds, self, rows, labels, order, held, start, self.max_iter, seed)
        whole = Progress.of_fit(self, self.max_iter, X, y, sample_weight)
        attributes = solve_all([rounds], describe, whole, 1, "Raise max_iter or tol.")
        return self._become_fitted(schema, **attributes)

    def _describe(self, found: Solution, labels: Labels, n_before: float) -> dict[str, Any]:
        weights = {"coef_": found.coef, "intercept_": found.intercept, "classes_": labels.classes}
        return weights | {"n_iter_": found.n_iter, "t_": n_before + found.n_updates}

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Train for one epoch on a chunk of rows.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        classes : array-like, default=None
            Every label that will occur. The first call needs it.

        Returns
        -------
        self
        """
        self._check_parameters()
        if self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True.")
        if isinstance(self.class_weight, str):
            raise refuse("class_weight", self.class_weight, "None or a dict in partial_fit")
        if len(classes := declared_classes(classes, vars(self).get("classes_"))) < 2:
            raise ValueError("classes must have at least 2 classes, but has only 1 class.")
        start: tuple[Any, Any] = 0.0, 0.0
        if self.__sklearn_is_fitted__():
            rows, schema, start, n_before = self._read_query(X), None, self._weights(), self.t_
        else:
            (rows, schema, _), n_before = self._read_training(X), 1.0
        codes = codes_among(*read_label_column(y, rows.shape[0]), classes)
        factors = class_factors(self.class_weight, classes, codes, np.ones(len(codes)))
        labels = Labels(classes, codes, given_weights(sample_weight, len(codes)), factors)
        seed = whole_seed(self.random_state) + int(n_before)
        found = finish(Rounds(self, rows, labels, _counted_rows(labels), EVERY, start, 1, seed))
        return self._update(**self._describe(found, labels, n_before), **column_attributes(schema))
