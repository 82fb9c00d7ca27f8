"""What all mixtures share: runs of EM from several starts, and answers from components' scores."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.exceptions import ConvergenceWarning

from .._core.arrays import is_collection
from .._core.blas import serial_blas
from .._core.estimator import Estimator, check_seed, column_attributes
from .._core.parameters import check_flag, check_integer, check_real, check_verbosity
from .._core.progress import Progress
from .._core.schema import Schema
from .._core.sharding.answering import row_wise
from .._core.sharding.scoring import scores_of
from .._core.staging.shortcuts import shortcut
from .._core.targets import read_weights
from .._linalg.scoring import BEST, LOG_TOTAL, SHARES
from ._em import Run, Step, climb


class Mixture(CallbackSupportMixin, DensityMixin, Estimator):
    """Base class."""

    _fitted_attribute = "weights_"
    n_components: int
    tol: float
    max_iter: int
    n_init: int
    random_state: Any
    warm_start: bool
    verbose: int
    weights_: np.ndarray
    lower_bound_: float

    def _read_model(self, X: Any, sample_weight: Any) -> tuple[Any, Schema]:
        """Check the data and the parameters. Return the model that EM works on, and the columns."""
        raise NotImplementedError

    def _start(self, model: Any, random: Any) -> Any:
        raise NotImplementedError

    def _resume(self, model: Any) -> Any:
        """Return the parameters of the last fit."""
        raise NotImplementedError

    def _new_step(self, model: Any, random: Any) -> Step:
        return Step(model)

    def _describe(self, model: Any, parameters: Any) -> dict[str, Any]:
        raise NotImplementedError

    def _answer(self, X: Any, wanted: int) -> np.ndarray:
        raise NotImplementedError

    def _check_runs(self) -> int:
        """Return the number of runs, or 0 to go on with the last."""
        check_integer("n_components", self.n_components, 1)
        check_real("tol", self.tol)
        check_integer("max_iter", self.max_iter, 0)
        check_verbosity(self.verbose)
        n_runs = check_integer("n_init", self.n_init, 1)
        return (
            0
            if check_flag("warm_start", self.warm_start) and self.__sklearn_is_fitted__()
            else n_runs
        )

    @with_callbacks
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the components.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.

        Returns
        -------
        self
        """
        n_runs, random, best = self._check_runs(), check_seed(self.random_state), None

        def describe(run: Run) -> dict[str, Any]:
            found: dict[str, Any] = {"converged_": run.has_converged, "n_iter_": len(run.bounds)}
            found |= {"lower_bound_": run.bound, "lower_bounds_": run.bounds}
            return self._describe(model, run.parameters) | found | column_attributes(schema)

        with serial_blas():
            model, schema = self._read_model(X, sample_weight)
            if not n_runs and (len(self.weights_), self._model_width()) != (
                self.n_components,
                schema.width,
            ):
                raise ValueError("warm_start needs the n_components and features of the last fit.")
            whole, limits = (
                Progress.of_fit(self, n_runs or 1, X, y, sample_weight),
                (self.tol, self.max_iter),
            )
            with whole.running(), whole.bar((n_runs or 1) * self.max_iter) as count_step:
                for _ in range(n_runs or 1):
                    start = self._start(model, random) if n_runs else self._resume(model)
                    before, step = (
                        -np.inf if n_runs else self.lower_bound_,
                        self._new_step(model, random),
                    )
                    with whole.subtask("run", self.max_iter).running() as progress:
                        run = climb(step, start, before, limits, progress, describe, count_step)
                    best = run if best is None or run.bound > best.bound else best
                    if progress.should_stop:
                        break
                assert best is not None
                whole.snapshot = (attributes := describe(best)).copy
        if self.max_iter and not (best.has_converged or best.was_stopped):
            message = f"EM did not converge in max_iter={self.max_iter} iterations."
            warnings.warn(f"{message} Raise it or tol.", ConvergenceWarning, stacklevel=3)
        return self._become_fitted(schema, **attributes)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit as `fit` does, and return `predict(X)`."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    @shortcut
    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest component of each row of X."""
        return self._answer(X, BEST)

    @shortcut
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the components' shares of each row of X."""
        return self._answer(X, SHARES)

    @row_wise
    def score_samples(self, X: Any) -> np.ndarray:
        """Return the log-density of each row of X, or of the values that it has."""
        return self._answer(X, LOG_TOTAL)

    def _likelihood(self, X: Any, sample_weight: Any) -> tuple[float, float]:
        if is_collection(X):
            scores, totals = scores_of(self, X, None, sample_weight)
            return float(scores @ totals), float(totals.sum())
        logs = self.score_samples(X)
        weights = read_weights(sample_weight, len(logs))
        return float((weights * logs).sum()), float(weights.sum())

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the mean of `score_samples`."""
        total, count = self._likelihood(X, sample_weight)
        return total / count


class Likeliest(Mixture):
    """Base class of those that maximise the likelihood, which criteria can then compare."""

    def _count_free(self) -> int:
        raise NotImplementedError

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """Return the Bayesian information criterion on X. Lower is better."""
        total, count = self._likelihood(X, sample_weight)
        return -2 * total + self._count_free() * float(np.log(count))

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Return Akaike's information criterion on X. Lower is better."""
        return -2 * self._likelihood(X, sample_weight)[0] + 2 * self._count_free()
