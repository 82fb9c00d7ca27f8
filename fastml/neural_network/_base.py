"""What both networks share: their parameters, starting or going on, and their outputs."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
from sklearn.callback import CallbackSupportMixin, with_callbacks

from .._core.estimator import Estimator, check_seed, column_attributes
from .._core.holding_out import choose_held_out, count_held_out
from .._core.memory import require_memory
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
from .._core.rows import take
from .._core.solving import finish, solve_all, warn_of_trouble
from .._core.targets import given_weights
from ._network import ACTIVATIONS, FUNCTIONS, LOGISTIC, SOFTMAX, Network, fitted_network
from ._predictor import outputs
from ._solvers import Epochs, Solution, by_lbfgs
from ._training import Trainer

_ADVICE = "Raise max_iter, or scale X."
# The goals of the rows, the number of outputs, their link, and attributes to keep.
Targets = tuple[np.ndarray, int, str, dict[str, Any]]

PARAMETERS = """hidden_layer_sizes : int or sequence of int, default=(100,)
        The units of each hidden layer. `()` is no hidden layer.
    activation : {"identity", "logistic", "tanh", "relu"}, default="relu"
    solver : {"adam", "sgd", "lbfgs"}, default="adam"
    alpha : float, default=1e-4
        The L2 penalty, which is divided by the weight of each batch.
    batch_size : int or "auto", default="auto"
        "auto" is 200 rows.
    learning_rate : {"constant", "invscaling", "adaptive"}, default="constant"
        For "sgd", with `power_t`, `momentum` and `nesterovs_momentum`.
    learning_rate_init : float, default=1e-3
    max_iter : int, default=200
        The most epochs of one call, or iterations of L-BFGS. `max_fun` limits its passes.
    shuffle : bool, default=True
    random_state : int, RandomState or None, default=None
    tol : float, default=1e-4
        It ends when over `n_iter_no_change` epochs in a row have gained less.
    verbose : bool, default=False
        Whether to draw a progress bar.
    warm_start : bool, default=False
        Whether `fit` goes on from the weights and the optimiser's state.
    early_stopping : bool, default=False
        Whether to keep the weights that score best on a `validation_fraction` of the rows.
    beta_1, beta_2, epsilon : float
        Adam's constants.
    n_jobs : int, default=None
        The number of threads. None is all cores.

    Attributes
    ----------
    coefs_, intercepts_ : list of ndarray
        Each layer's weights, with a row for each of its inputs, and its biases.
    loss_, loss_curve_, best_loss_, validation_scores_, best_validation_score_
    n_iter_, t_, n_layers_, n_outputs_, out_activation_, n_features_in_, feature_names_in_"""


def documented(kind: Any) -> Any:
    """Put the shared parameters into a class's docstring."""
    kind.__doc__ = kind.__doc__ and kind.__doc__.replace("{shared}", PARAMETERS)
    return kind


def is_stochastic(model: Any) -> bool:
    """Tell whether a model has `partial_fit`."""
    return model.solver != "lbfgs"


class BaseNetwork(CallbackSupportMixin, Estimator):
    """Base class. `coefs_` and `intercepts_` are views of the packed network."""

    _fitted_attribute = "coefs_"
    _streams_maps = True
    _needs_all_rows = "it learns batch after batch, as partial_fit can from one partition at a time"
    _optional = (
        *Estimator._optional, "loss_curve_", "best_loss_", "validation_scores_",
        "best_validation_score_", "_optimiser_state",
    )  # fmt: skip
    hidden_layer_sizes: Any
    activation: str
    solver: str
    batch_size: Any
    max_iter: int
    shuffle: bool
    random_state: Any
    warm_start: bool
    early_stopping: bool
    validation_fraction: float
    coefs_: list[np.ndarray]
    intercepts_: list[np.ndarray]
    out_activation_: str
    n_outputs_: int

    def _read_targets(self, y: Any, n_rows: int, is_continued: bool, classes: Any) -> Targets:
        raise NotImplementedError

    def _rate(self, found: np.ndarray, goals: np.ndarray, weights: np.ndarray | None) -> float:
        """Return the `score` of some outputs."""
        raise NotImplementedError

    def _check_parameters(self) -> list[int]:
        """Return the sizes of the hidden layers."""
        given, sizes = vars(self), self.hidden_layer_sizes
        check_choice("activation", self.activation, ACTIVATIONS)
        check_choice("solver", self.solver, ("adam", "sgd", "lbfgs"))
        check_choice(
            "learning_rate", given["learning_rate"], ("constant", "invscaling", "adaptive")
        )
        for name in ("alpha", "power_t", "tol", "learning_rate_init", "epsilon"):
            check_real(name, given[name], positive=name in ("learning_rate_init", "epsilon"))
        for name in ("momentum", "validation_fraction", "beta_1", "beta_2"):
            if check_fraction(name, given[name], positive=False) == 1 and name != "momentum":
                raise refuse(name, given[name], "below 1")
        for name in ("max_iter", "max_fun"):
            check_integer(name, given[name], 1)
        for name, free in (("batch_size", "auto"), ("n_iter_no_change", np.inf)):
            if given[name] != free:
                check_integer(name, given[name], 1)
        for name in ("shuffle", "warm_start", "nesterovs_momentum", "early_stopping"):
            check_flag(name, given[name])
        check_verbosity(given["verbose"])
        sizes = sizes if np.iterable(sizes) else [sizes]
        return [check_integer("hidden_layer_sizes", size, 1) for size in sizes]

    def _draw(self, sizes: list[int], link: str, dtype: Any, random: Any) -> Network:
        """Return a network to start from (Glorot and Bengio, 2010)."""
        n_bytes = 48 * sum(m * n for m, n in pairwise(sizes))
        require_memory(n_bytes, "The network", "Use fewer units, or fewer features.")
        coefs, intercepts = [], []
        for m, n in pairwise(sizes):
            bound = np.sqrt((2 if self.activation == "logistic" else 6) / (m + n))
            coefs.append(random.uniform(-bound, bound, (m, n)))
            intercepts.append(random.uniform(-bound, bound, n))
        return Network.of(coefs, intercepts, self.activation, link, dtype)

    def _unpacked(self, network: Network) -> dict[str, Any]:
        views, n_layers = network.parts(network.weights), len(network.sizes) - 1
        names = FUNCTIONS[network.activation], FUNCTIONS[network.link]
        found = {"coefs_": views[:n_layers], "intercepts_": views[n_layers:]}
        return found | {"out_activation_": names[1], "_packed": (network, views, names)}

    def _split(
        self, goals: np.ndarray, order: np.ndarray, strata: np.ndarray, random: Any, state: Any
    ) -> np.ndarray:
        """Return the rows to train on: in a warm start on as many rows, those of the last fit."""
        earlier, n_rows = state.get("order", (None, None))
        is_alike = n_rows == len(goals) and np.isin(earlier, order).all()
        if is_alike and (len(earlier) < len(order)) == self.early_stopping:
            return earlier
        if not self.early_stopping:
            return order
        n_held = count_held_out(float(self.validation_fraction) or None, len(order))
        if n_held < 2:
            raise ValueError("The validation set is too small. Raise validation_fraction.")
        return order[~choose_held_out(strata[order], n_held, random.randint(2**31 - 1))]

    def _validator(self, trainer: Trainer, held: np.ndarray) -> Callable[[Network], float]:
        rows, goals = take(trainer.rows, held), trainer.goals[held]
        shares = trainer.weights[held] if len(trainer.weights) else None
        return lambda network: self._rate(outputs(network, rows, self.n_jobs), goals, shares)

    def _generator(self, state: dict[str, Any]) -> np.random.RandomState:
        if "random" not in state:
            return check_seed(self.random_state)
        random = np.random.RandomState(0)
        random.set_state(state["random"])
        return random

    def _resumed(self, sizes: list[int], link: str) -> Network:
        """Return a copy of the fitted network, to go on from."""
        network = fitted_network(self, np.promote_types(self.coefs_[0].dtype, np.float32))
        if network.sizes.tolist() != sizes or link != self.out_activation_:
            raise ValueError(
                "Going on needs the hidden_layer_sizes and the kind of y of the last fit."
            )
        return network._replace(weights=network.weights.copy())

    def _epochs(
        self, trainer: Trainer, order: np.ndarray, random: Any, earlier: dict[str, Any]
    ) -> Epochs:
        """Return the solver of `fit`, with rows held out if it stops early."""
        goals, network = trainer.goals, trainer.network
        is_class = network.link == SOFTMAX or (network.link, network.sizes[-1]) == (LOGISTIC, 1)
        strata = goals[:, 0].astype(np.intp) if is_class else np.zeros(len(goals), np.intp)
        used = self._split(goals, order, strata, random, earlier.get("_optimiser_state", {}))
        validate = None
        if self.early_stopping:
            validate = self._validator(trainer, np.setdiff1d(order, used, True))
        return Epochs(self, trainer, used, self.max_iter, random, validate, earlier)

    def _learn(
        self, X: Any, y: Any, sample_weight: Any, is_partial: bool, classes: Any = None
    ) -> Self:
        hidden = self._check_parameters()
        if is_partial and self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True.")
        is_continued = self.__sklearn_is_fitted__() and (is_partial or self.warm_start)
        earlier = dict(vars(self)) if is_continued else {}
        rows, schema = (self._read_query(X), None) if is_continued else self._read_training(X)[:2]
        goals, n_outputs, link, kept = self._read_targets(y, rows.shape[0], is_continued, classes)
        weights = given_weights(sample_weight, len(goals))
        order = weights.nonzero()[0] if len(weights) else np.arange(len(goals))
        size = min(200 if self.batch_size == "auto" else int(self.batch_size), len(order))
        # Starting a generator would be most of a small `partial_fit`.
        is_drawn = not (is_continued and is_partial) or (self.shuffle and size < len(order))
        random = self._generator(earlier.get("_optimiser_state", {})) if is_drawn else None
        sizes = [rows.shape[1], *hidden, n_outputs]
        network = (
            self._resumed(sizes, link)
            if is_continued
            else self._draw(sizes, link, rows.dtype, random)
        )
        size = size if is_stochastic(self) else len(order)
        trainer = Trainer(network, rows, goals, weights, size, self.n_jobs)
        kept |= column_attributes(schema) | {"n_layers_": len(sizes), "n_outputs_": n_outputs}

        def describe(solutions: list[Solution]) -> dict[str, Any]:
            ((found, attributes, _),) = solutions
            return kept | attributes | self._unpacked(found._replace(weights=found.weights.copy()))

        if is_partial:
            attributes = describe([finish(Epochs(self, trainer, order, 1, random, None, earlier))])
        else:
            whole = Progress.of_fit(self, self.max_iter, X, y, sample_weight)
            if is_stochastic(self):
                starts = [partial(self._epochs, trainer, order, random, earlier)]
                attributes = solve_all(starts, describe, whole, 1, _ADVICE)
            else:
                warn_of_trouble(found := [by_lbfgs(self, trainer, order, whole, describe)], _ADVICE)
                attributes = describe(found)
        if is_continued:
            return self._update(**attributes)
        return self._become_fitted(schema, **attributes)

    @with_callbacks
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the network.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            Its columns should be scaled. float32 is twice as fast.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self
        """
        return self._learn(X, y, sample_weight, False)

    def _model_width(self) -> int:
        return len(self.coefs_[0])

    def _outputs(self, X: Any) -> np.ndarray:
        rows = self._read_query(X)
        network = fitted_network(self, np.promote_types(rows.dtype, self.coefs_[0].dtype))
        return outputs(network, rows, self.n_jobs)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_packed"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.__sklearn_is_fitted__():
            self._update(**self._unpacked(fitted_network(self, self.coefs_[0].dtype)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
