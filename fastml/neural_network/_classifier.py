"""The network that tells classes or labels."""

from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from .._core.accuracy import Classifier
from .._core.classes import codes_among, declared_classes
from .._core.sharding.answering import row_wise
from .._core.staging.shortcuts import shortcut
from .._core.targets import read_labels
from ._base import BaseNetwork, Targets, documented, is_stochastic


@documented
class MLPClassifier(Classifier, BaseNetwork):
    """A multilayer perceptron that minimises the log loss.

    y is one class for each row, or a column of 0 and 1 for each label.

    Parameters
    ----------
    {shared}
    classes_ : ndarray

    Examples
    --------
    >>> from fastml.neural_network import MLPClassifier
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "not", "not", "same"]
    >>> MLPClassifier(8, "tanh", solver="lbfgs", random_state=0).fit(X, y).predict(X).tolist()
    ['same', 'not', 'not', 'same']
    """

    classes_: np.ndarray

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 1e-3,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: bool = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: int = 10,
        max_fun: int = 15000,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _read_targets(self, y: Any, n_rows: int, is_continued: bool, classes: Any) -> Targets:
        found, codes = read_labels(y, n_rows)
        if len(found) > 1:
            if not all(set(own.tolist()) <= {0, 1} for own in found):
                raise ValueError("A y of several columns must hold only 0 and 1, a column a label.")
            goals = np.column_stack([own[picks] for own, picks in zip(found, codes, strict=True)])
            return goals.astype(float), len(found), "logistic", {"classes_": np.arange(len(found))}
        if classes is None:
            classes = self.classes_ if is_continued else found[0]
            if is_continued and len(found[0]) < len(classes):
                raise ValueError(f"warm_start needs the classes of the last fit, {classes}, in y.")
        goals = codes_among(found[0], codes[0], classes).astype(float)[:, None]
        layer = (len(classes), "softmax") if len(classes) > 2 else (1, "logistic")
        return goals, *layer, {"classes_": classes}

    @available_if(is_stochastic)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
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
        classes = declared_classes(classes, vars(self).get("classes_"))
        return self._learn(X, y, sample_weight, True, classes)

    def _rate(self, found: np.ndarray, goals: np.ndarray, weights: np.ndarray | None) -> float:
        is_softmax = found.shape[1] > goals.shape[1]
        chosen = found.argmax(axis=1)[:, None] if is_softmax else found > 0.5
        return float(np.average((chosen == goals).all(axis=1), weights=weights))

    @shortcut
    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class of each row of X, or a 0 or 1 for each of its labels."""
        found = self._outputs(X)
        if self.out_activation_ == "softmax":
            return self.classes_.take(found.argmax(axis=1))
        if found.shape[1] > 1:
            return (found > 0.5).astype(int)
        return self.classes_.take(found[:, 0] > 0.5, mode="clip")

    @shortcut
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class or label, for each row of X."""
        found = self._outputs(X)
        return np.hstack([1 - found, found]) if found.shape[1] == 1 else found

    @row_wise
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
