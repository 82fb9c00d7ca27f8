"""Linear support vector classification, by one machine for each class."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.callback import with_callbacks

from .._core.classes import read_classes
from .._core.memory import require_memory
from .._core.parameters import check_choice
from .._core.rows import Rows
from .._linear import LinearClassifier
from ._limits import HIGHEST_C
from ._linear_base import LinearMachine
from ._margins import Problem


class LinearSVC(LinearClassifier, LinearMachine):
    """A linear support vector classifier, with LIBLINEAR's objective.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        "l1" needs the squared hinge.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
    dual : "auto" or bool, default="auto"
        Unused: the shape of X decides the method.
    tol : float, default=1e-4
    C : float, default=1.0
        The price of the loss, against the penalty.
    multi_class : {"ovr"}, default="ovr"
    fit_intercept : bool, default=True
    intercept_scaling : float, default=1
        The intercept is penalised as the weight of a feature with this value would be.
    class_weight : dict or "balanced", default=None
        Of three or more classes, each has its weight only in its own machine.
    verbose : int, default=0
        Whether to draw a progress bar.
    random_state : int, RandomState or None, default=None
        Seeds the order of rows, if X is wide.
    max_iter : int, default=1000
    n_jobs : int, default=None
        The number of threads. None is all cores.

    Attributes
    ----------
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
    intercept_, classes_, n_iter_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.svm import LinearSVC
    >>> model = LinearSVC().fit([[-2], [-1], [1], [2]], ["low", "low", "high", "high"])
    >>> model.coef_.round(3).tolist(), model.predict([[3]]).tolist()
    ([[-0.8]], ['high'])
    """

    penalty: str
    loss: str
    multi_class: str
    class_weight: Any

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    @with_callbacks
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the weights.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            What C is multiplied by for each row.

        Returns
        -------
        self
        """
        scale, is_l1 = (
            self._bias_scale(),
            check_choice("penalty", self.penalty, ("l1", "l2")) == "l1",
        )
        is_squared = check_choice("loss", self.loss, ("hinge", "squared_hinge")) != "hinge"
        check_choice(
            "multi_class", self.multi_class, ("ovr",), " (Crammer-Singer is not supported)"
        )
        if is_l1 and not is_squared:
            raise ValueError("The combination of penalty='l1' and loss='hinge' is not supported.")
        rows, schema, _ = self._read_training(X)
        classes, codes, weights, factors = read_classes(
            y, sample_weight, self.class_weight, rows.shape[0]
        )
        require_memory(16 * len(classes) * rows.shape[1], "The weights", "Use fewer features.")

        def problem(k: int, rows: Rows) -> Problem:
            is_own, others = codes == k, factors[0] if len(classes) == 2 else 1
            prices = min(self.C, HIGHEST_C) * weights * np.where(is_own, factors[k], others)
            signs = 2.0 * is_own - 1
            return Problem(rows, signs, signs, prices, 0.0, is_squared, scale)

        problems: list[Any] = [partial(problem, k) for k in range(len(classes) == 2, len(classes))]
        return self._fit(
            (X, y, sample_weight), schema, rows, problems, {"classes_": classes}, is_l1=is_l1
        )
