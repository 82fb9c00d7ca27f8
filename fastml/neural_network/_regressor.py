"""The network that predicts numbers."""

from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from .._core.accuracy import Regressor
from .._core.parameters import check_choice
from .._core.staging.shortcuts import shortcut
from .._core.targets import read_value_rows
from ._base import BaseNetwork, Targets, documented, is_stochastic

_LINKS = {"squared_error": "identity", "poisson": "exp"}


@documented
class MLPRegressor(Regressor, BaseNetwork):
    """A multilayer perceptron with one or more numeric outputs.

    Parameters
    ----------
    loss : {"squared_error", "poisson"}, default="squared_error"
    {shared}

    Examples
    --------
    >>> import numpy as np
    >>> from fastml.neural_network import MLPRegressor
    >>> X = np.linspace(-1, 1, 200)[:, None]
    >>> model = MLPRegressor(solver="lbfgs", random_state=0).fit(X, X[:, 0] ** 2)
    >>> round(model.score(X, X[:, 0] ** 2), 2)
    1.0
    """

    loss: str

    def __init__(
        self,
        loss: str = "squared_error",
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
        goals, link = read_value_rows(y, n_rows)[0], _LINKS[check_choice("loss", self.loss, _LINKS)]
        if link == "exp" and goals.min() < 0:
            raise ValueError("With loss='poisson', y cannot be negative.")
        return goals, goals.shape[1], link, {}

    @available_if(is_stochastic)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one epoch on a chunk of rows, given as for `fit`."""
        return self._learn(X, y, sample_weight, True)

    def _rate(self, found: np.ndarray, goals: np.ndarray, weights: np.ndarray | None) -> float:
        misses = np.average((found - goals) ** 2, 0, weights)
        spreads = np.average((goals - np.average(goals, 0, weights)) ** 2, 0, weights)
        return float(1 - np.mean(misses / np.where(spreads > 0, spreads, 1)))

    @shortcut
    def predict(self, X: Any) -> np.ndarray:
        """Return the outputs for each row of X, as a vector if there is one."""
        found = self._outputs(X)
        return found[:, 0] if found.shape[1] == 1 else found

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
