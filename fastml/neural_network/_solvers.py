"""Epochs of stochastic steps, and L-BFGS, with scikit-learn's rules for stopping."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from .._core.blas import serial_blas
from .._core.patience import Patience
from .._core.progress import Progress
from .._core.solving import cut_off
from ._network import Network
from ._optimisers import ADAM, MOMENTUM, NESTEROV, Rule
from ._training import Trainer

_SLOWEST_RATE = 1e-6
_DIVERGED = "Training diverged to non-finite weights. Scale X and y, or lower learning_rate_init."


class Solution(NamedTuple):
    """A network, and the fitted attributes that tell how it was found."""

    network: Network
    attributes: dict[str, Any]
    trouble: str | None


class Epochs:
    """Stochastic training. `earlier` are the attributes of the fit that this one goes on from.

    `validate` scores a network on the rows that `order` leaves out.
    """

    def __init__(
        self, model: Any, trainer: Trainer, order: np.ndarray, n_epochs: int, random: Any,
        validate: Callable[[Network], float] | None, earlier: dict[str, Any],
    ) -> None:  # fmt: skip
        self._model, self._trainer, self._order = model, trainer, order
        self._n_epochs, self._validate = n_epochs, validate
        self._random = random if model.shuffle else None
        self._n_iter, self._has_converged, self._best = 0, False, trainer.network
        self._n_seen, self._losses = earlier.get("t_", 0), list(earlier.get("loss_curve_", []))
        self._scores = list(earlier.get("validation_scores_") or [])
        state = earlier.get("_optimiser_state") or {}
        if state.get("solver") != model.solver:
            state = {}
        self._n_steps, self._slowing = state.get("n_steps", 0), state.get("slowing", 1.0)
        for name in {"means", "squares"} & state.keys():
            trainer.network.write(state[name], getattr(trainer, name))
        is_alike = state and bool(self._scores) == bool(validate)
        self._patience = Patience(*state["patience"]) if is_alike else Patience()
        if validate:
            self._keep_best()

    def _keep_best(self) -> None:
        self._best = self._best._replace(weights=self._trainer.network.weights.copy())

    def _rule(self) -> Rule:
        model = self._model
        rate, method, decay = model.learning_rate_init * self._slowing, ADAM, model.beta_1
        if model.solver == "sgd":
            method, decay = NESTEROV if model.nesterovs_momentum else MOMENTUM, model.momentum
            if model.learning_rate == "invscaling":
                rate /= (self._n_seen + 1) ** model.power_t
        terms = model.alpha, rate, decay, model.beta_2, model.epsilon
        return Rule._make([method, *map(float, terms), self._n_steps])

    def advance(self) -> bool:
        model, trainer = self._model, self._trainer
        if self._random is not None:
            self._order = self._order[self._random.permutation(len(self._order))]
        loss = trainer.reported(*trainer.run(self._order, self._rule()))
        if not np.isfinite(loss):
            raise ValueError(_DIVERGED)
        self._losses.append(loss)
        self._n_steps += trainer.count_batches(len(self._order))
        self._n_iter, self._n_seen = self._n_iter + 1, self._n_seen + trainer.n_rows
        if self._validate:
            self._scores.append(self._validate(trainer.network))
            if (loss := -self._scores[-1]) < self._patience.best:
                self._keep_best()
        self._patience = self._patience.after(loss, model.tol)
        if self._patience.n_idle > model.n_iter_no_change:
            is_adaptive = model.solver == "sgd" and model.learning_rate == "adaptive"
            self._has_converged = not is_adaptive or self._rule().rate <= _SLOWEST_RATE
            if not self._has_converged:
                self._slowing, self._patience = self._slowing / 5, Patience(self._patience.best)
        return self._has_converged or self._n_iter == self._n_epochs

    def solution(self) -> Solution:
        trainer, network, best = self._trainer, self._best, self._patience.best
        if not np.isfinite(network.weights.values).all():
            raise ValueError(_DIVERGED)
        state = {"solver": self._model.solver, "n_steps": self._n_steps, "slowing": self._slowing}
        state |= {"patience": tuple(self._patience), "means": network.parts(trainer.means)}
        if self._model.solver == "adam":
            state["squares"] = network.parts(trainer.squares)
        if self._random is not None:
            state["random"] = self._random.get_state()
        if self._model.warm_start:
            state["order"] = self._order, trainer.n_rows
        attributes = {
            "n_iter_": self._n_iter,
            "t_": self._n_seen,
            "loss_": self._losses[-1],
            "loss_curve_": self._losses.copy(),
            "best_loss_": None if self._validate else best,
            "validation_scores_": self._scores.copy() if self._validate else None,
            "best_validation_score_": -best if self._validate else None,
            "_optimiser_state": state,
        }
        trouble = cut_off(self._has_converged, self._n_iter, self._n_epochs)
        return Solution(network, attributes, trouble)


def by_lbfgs(
    model: Any, trainer: Trainer, order: np.ndarray, whole: Progress,
    describe: Callable[[list[Solution]], dict[str, Any]],
) -> Solution:  # fmt: skip
    """Return the solution of SciPy's L-BFGS on the rows in `order`."""
    total = trainer.weights.sum() or len(order)
    network, marks = trainer.network, trainer.network.weights.blank()
    network.write([np.ones(())] * (2 * len(marks.shapes)), marks)
    live, attributes = marks.values.nonzero()[0], {"n_iter_": 0, "t_": 0, "loss_": np.inf}

    def measure(values: np.ndarray) -> tuple[float, np.ndarray]:
        network.weights.values[live] = values
        losses = trainer.measure(order, float(model.alpha))
        attributes["loss_"] = trainer.reported(*losses)
        return sum(losses), trainer.gradient.values[live].astype(float) / total

    def snapshot() -> dict[str, Any]:
        return describe([Solution(network, attributes, None)])

    def report(values: np.ndarray) -> None:
        attributes["n_iter_"] += 1
        with whole.subtask("iteration").running() as step:
            step.snapshot = snapshot
        count_step()
        if step.should_stop:
            whole.should_stop = True
            raise StopIteration

    options = {"maxiter": model.max_iter, "maxfun": model.max_fun, "gtol": model.tol}
    with serial_blas(), whole.running(), whole.bar(model.max_iter) as count_step:
        start = network.weights.values[live].astype(float)
        found = minimize(
            measure, start, jac=True, method="L-BFGS-B", callback=report, options=options
        )
        if not np.isfinite(measure(found.x)[0]):
            raise ValueError(_DIVERGED)
        whole.snapshot, has_ended = snapshot, found.success or whole.should_stop
    return Solution(
        network, attributes, None if has_ended else f"L-BFGS ended with {found.message!r}"
    )
