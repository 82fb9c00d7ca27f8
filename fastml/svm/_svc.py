"""Support vector classification, by one machine for each pair of classes."""

from itertools import combinations
from typing import Any, Self

import numpy as np
from sklearn.callback import with_callbacks

from .._core.accuracy import Classifier
from .._core.classes import Labels, read_classes
from .._core.estimator import whole_seed
from .._core.memory import require_memory
from .._core.parameters import check_flag
from .._core.staging.shortcuts import shortcut
from ._kernel_base import KernelMachine, Problem
from ._limits import HIGHEST_C
from ._predictor import check_ties, is_by_pair
from ._smo import Solution


class SVC(Classifier, KernelMachine):
    """A support vector classifier. For probabilities, wrap it in `CalibratedClassifierCV`.

    Parameters
    ----------
    C : float, default=1.0
        The price of a row's shortfall from the margin.
    kernel : {"rbf", "linear", "poly", "sigmoid", "precomputed"} or callable, default="rbf"
        A callable takes two data sets, of any kind, and returns the matrix between them.
    degree : int, default=3
    gamma : {"scale", "auto"} or float, default="scale"
        "auto" is 1 / n_features, and "scale" is that over the weighted variance of X.
    coef0 : float, default=0.0
    shrinking : bool, default=True
        Whether rows that look settled are set aside until the final check.
    probability : unused
        True is refused.
    tol : float, default=1e-3
        The largest violation of the optimality conditions, as in LIBSVM.
    cache_size : float, default=200
        MiB for kernel values, if they are costly enough to keep.
    class_weight : dict or "balanced", default=None
    verbose : bool, default=False
        Whether to draw a progress bar.
    max_iter : int, default=-1
        The most steps of SMO for each pair of classes. -1 sets no limit.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
    break_ties : bool, default=False
        Whether tied votes go by the decision values, and not to the first class.
    random_state : unused
    n_jobs : int, default=None
        The number of threads. None is all cores.

    Attributes
    ----------
    support_, support_vectors_, n_support_
        The rows with a coefficient, class by class.
    dual_coef_ : array of shape (n_classes - 1, n_support_vectors)
    intercept_, n_iter_ : ndarray of shape (n_classes * (n_classes - 1) / 2,)
    coef_ : array of shape (n_classes * (n_classes - 1) / 2, n_features)
        Only with a linear kernel.
    classes_, class_weight_, fit_status_, shape_fit_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.svm import SVC
    >>> model = SVC(C=10).fit([[0, 0], [1, 1], [0, 1], [1, 0]], ["same", "same", "odd", "odd"])
    >>> model.predict([[0.9, 0.1], [0.8, 0.9]]).tolist()
    ['odd', 'same']
    """

    probability: Any
    class_weight: Any
    decision_function_shape: str
    break_ties: bool
    random_state: Any
    classes_: np.ndarray

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: Any = "deprecated",
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        is_by_pair(self)
        check_flag("break_ties", self.break_ties)
        whole_seed(self.random_state)
        if self.probability != "deprecated" and check_flag("probability", self.probability):
            raise ValueError(
                "probability=True is not supported. "
                "Use CalibratedClassifierCV(SVC(), ensemble=False) from scikit-learn."
            )

    @with_callbacks
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the support vectors.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            With a precomputed kernel, of shape (n_samples, n_samples).
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            What C is multiplied by for each row.

        Returns
        -------
        self
        """
        rows, schema = self._read_data(X)
        labels = read_classes(y, sample_weight, self.class_weight, rows.shape[0])
        codes, n_classes = labels.codes, len(labels.classes)
        n_bytes = 8 * n_classes * (rows.shape[0] + 100 * n_classes)
        require_memory(n_bytes, f"The machines for {n_classes:,} classes", "Is y a class label?")
        bounds = min(self.C, HIGHEST_C) * labels.weights * labels.factors[codes]
        groups = [np.flatnonzero((codes == k) & (bounds > 0)) for k in range(n_classes)]

        def terms(picks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            signs = np.where(codes[picks] == codes[picks[0]], 1.0, -1.0)
            limits = signs * bounds[picks]
            return signs, np.minimum(limits, 0), np.maximum(limits, 0)

        return self._fit(
            (X, y, sample_weight),
            (rows, schema),
            self._describe_kernel(rows, labels.weights, 1.0),
            [Problem(list(pair), terms) for pair in combinations(groups, 2)],
            bounds,
            0.0,
            labels,
            {"classes_": labels.classes, "class_weight_": labels.factors},
        )

    def _lay_out(self, solutions: list[Solution], labels: Labels) -> dict[str, Any]:
        codes, n_classes = labels.codes, len(labels.classes)
        rows = np.concatenate([solution.rows for solution in solutions])
        support = np.flatnonzero(np.bincount(rows))
        support = support[codes[support].argsort(kind="stable")]
        places = np.empty(len(codes), np.intp)
        places[support] = np.arange(len(support))
        sizes, own = [len(solution.rows) for solution in solutions], codes[rows]
        others = np.add(*np.triu_indices(n_classes, 1)).repeat(sizes) - own
        # A pair's first class is its positive one, but of just two classes the second is.
        sign, duals = -1 if n_classes == 2 else 1, np.zeros((n_classes - 1, len(support)))
        coefficients = np.concatenate([solution.coefficients for solution in solutions])
        duals[others - (others > own), places[rows]] = sign * coefficients
        return {
            "_support": support.astype(np.int32),
            "_counts": np.bincount(codes[support], minlength=n_classes).astype(np.int32),
            "_duals": duals,
            "_intercepts": sign * np.array([solution.intercept for solution in solutions]),
            "n_iter_": np.array([solution.n_iter for solution in solutions]),
        }

    @shortcut
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the machines' values, or with "ovr" each class's votes and confidence.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        scores : ndarray
            (n_samples,) for two classes. Otherwise a column for each class, or for each pair.
        """
        rows, n_classes = self._read_rows(X), len(self._counts)
        if n_classes > 2 and not is_by_pair(self):
            return self._machines.votes(rows, n_classes, True, self.n_jobs)
        values = self._machines.values(rows, self.n_jobs)
        return values[:, 0] if n_classes == 2 else values

    @shortcut
    def predict(self, X: Any) -> np.ndarray:
        """Return the class that wins most pairs.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        rows, n_classes = self._read_rows(X), len(self._counts)
        check_ties(self)
        if n_classes == 2:
            return self.classes_.take(self._machines.values(rows, self.n_jobs)[:, 0] > 0)
        votes = self._machines.votes(rows, n_classes, self.break_ties, self.n_jobs)
        return self.classes_[votes.argmax(axis=1)]
