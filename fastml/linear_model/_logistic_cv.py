"""Logistic regression with its penalty chosen by cross-validation."""

import numbers
from functools import partial
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.callback import with_callbacks
from sklearn.metrics import check_scoring

from .._core.arrays import as_numbers
from .._core.blas import serial_blas
from .._core.blocks import jobs_for, merge_blocks
from .._core.classes import Labels
from .._core.estimator import column_attributes
from .._core.memory import require_memory
from .._core.parameters import check_flag, check_integer, refuse
from .._core.progress import Progress
from .._core.rows import Rows, row_width
from .._core.solving import finish, warn_of_trouble
from .._core.targets import given_weights
from .._linalg.moments import is_narrow
from ._folds import Fold, Scorer, read_folds
from ._likelihood import Likelihood, weights_of
from ._logistic import LogisticRegression, solver_of
from ._row_space import RowSpace, has_row_space
from ._smooth import Solution

_UNSET = "warn"
# Folds are only scored. With the default tol, this leaves 1e-5 of their objective or less.
_FOLD_SLACK = 30


def _is_unset(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value == _UNSET)


def _next_start(
    likelihood: Likelihood, passed: list[tuple[float, np.ndarray]], C: float, ratio: float
) -> np.ndarray | None:
    """Return the last parameters or, if that is better, their course carried on in log C."""
    # On narrow rows, Newton's steps cost less than judging a guess.
    if (
        len(passed) < 2
        or ratio
        or is_narrow(likelihood.rows)
        or not passed[0][0] < passed[1][0] < C < np.inf
    ):
        return passed[-1][1].copy() if passed else None
    (low, before), (high, last) = passed
    starts = last.copy(), last + (last - before) * np.log(C / high) / np.log(high / low)
    return min(
        starts, key=lambda own: likelihood.evaluate(own)[0] + np.square(own[:, :-1]).sum() / (2 * C)
    )


class _Task(NamedTuple):
    """`likelihood` has the `kept` columns of `rows`. `weights` are the user's, without classes'."""

    rows: Rows
    labels: Labels
    weights: np.ndarray
    likelihood: Likelihood
    kept: Any


class LogisticRegressionCV(LogisticRegression):
    """`LogisticRegression` with the `C` and the `l1_ratio` that score best over some folds.

    Parameters
    ----------
    Cs : int or array-like, default=10
        The values to try, or how many from 1e-4 to 1e4.
    l1_ratios : array-like, default="warn"
        The values to try. The default is the L2 penalty alone.
    cv : int, splitter or iterable of (train, test), default=None
        None is five stratified folds.
    scoring : str or callable, default="warn"
        The default is accuracy.
    refit : bool, default=True
        Whether the best values are fitted to all rows, or each fold's best weights are averaged.
    use_legacy_attributes : bool, default="warn"
        Unless it is False, attributes have an entry for each class, as in scikit-learn 1.9.
    fit_intercept, penalty, tol, max_iter, class_weight, n_jobs, verbose
        As for `LogisticRegression`, which also says which others are unused.

    Attributes
    ----------
    C_, l1_ratio_, Cs_, l1_ratios_
    scores_, n_iter_ : ndarray of shape (n_folds, n_l1_ratios, n_Cs)
    coefs_paths_ : ndarray of shape (n_folds, n_l1_ratios, n_Cs, n_classes or 1, n_features + 1)
    coef_, intercept_, classes_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from fastml.linear_model import LogisticRegressionCV
    >>> X, y = load_wine(return_X_y=True)
    >>> model = LogisticRegressionCV(Cs=[1e-9, 1], use_legacy_attributes=False).fit(X, y)
    >>> model.C_, model.scores_.shape
    (1.0, (5, 1, 2))
    """

    C, l1_ratio, warm_start = 1.0, 0.0, False
    Cs: Any
    l1_ratios: Any
    cv: Any
    scoring: Any
    refit: bool
    use_legacy_attributes: Any

    def __init__(
        self,
        *,
        Cs: Any = 10,
        l1_ratios: Any = _UNSET,
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str | None = "deprecated",
        scoring: Any = _UNSET,
        solver: str = "lbfgs",
        tol: float = 1e-4,
        max_iter: int = 100,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        use_legacy_attributes: Any = _UNSET,
    ) -> None:
        self._keep(locals())

    def _grid(self) -> tuple[np.ndarray, np.ndarray]:
        if self._penalties() == (0, 0):
            raise refuse("penalty", self.penalty, "a penalty. For none, set Cs=[np.inf]")
        check_flag("refit", self.refit)
        if not _is_unset(self.use_legacy_attributes):
            check_flag("use_legacy_attributes", self.use_legacy_attributes)
        is_count = isinstance(self.Cs, numbers.Integral)
        Cs = (
            np.logspace(-4, 4, check_integer("Cs", self.Cs, 1))
            if is_count
            else as_numbers(self.Cs, "Cs")
        )
        if Cs.ndim != 1 or not len(Cs) or not Cs.min() > 0:
            raise refuse("Cs", self.Cs, "a count, or numbers above 0")
        ratios = as_numbers([0] if _is_unset(self.l1_ratios) else self.l1_ratios, "l1_ratios")
        if ratios.ndim != 1 or not len(ratios) or not 0 <= ratios.min() <= ratios.max() <= 1:
            raise refuse("l1_ratios", self.l1_ratios, "numbers from 0 to 1")
        ratios = {"l1": np.ones(1), "l2": np.zeros(1)}.get(self.penalty or "", ratios)
        return Cs.astype(float), ratios.astype(float)

    def _solve(
        self, likelihood: Likelihood, C: float, ratio: float, start: Any, slack: float = 1
    ) -> Solution:
        strength, limits = 1 / max(C, 1e-100), (slack * float(self.tol), int(self.max_iter))
        return finish(
            solver_of(likelihood, strength * ratio, strength * (1 - ratio), start, *limits)
        )

    def _scorer(self, task: _Task, test: np.ndarray) -> Any:
        """Return the function from parameters to their score."""
        shares = task.weights[test] if len(task.weights) else None
        if not _is_unset(self.scoring) and self.scoring not in ("accuracy", "neg_log_loss"):
            labels, width = task.labels, task.rows.shape[1]
            score = Scorer(self, task.rows, labels.classes[labels.codes], task.weights, test)
            shell = LogisticRegression()._update(classes_=labels.classes, n_features_in_=width)
            return lambda own: score(
                shell._update(**weights_of(own, task.likelihood, task.kept, width))
            )
        held = task.likelihood.part(test, np.ones(len(test)) if shares is None else shares)
        if self.scoring == "neg_log_loss":
            return lambda own: -held.evaluate(own)[0] / held.weights.sum()

        def accuracy(parameters: np.ndarray) -> float:
            scores = held.scores(parameters)
            found = scores.argmax(axis=1) if len(parameters) > 1 else scores[:, 0] > 0
            return float(np.average(found == held.codes, weights=shares))

        return accuracy

    def _path(
        self, task: _Task, Cs: np.ndarray, job: tuple[Fold, float]
    ) -> list[tuple[Solution, float]]:
        ((train, test), ratio), whole, found = job, task.likelihood, dict[int, Any]()
        part = whole.part(train, whole.weights[train] if len(whole.weights) else whole.weights)
        if (
            len(np.bincount(part.codes, part.weights if len(part.weights) else None).nonzero()[0])
            < 2
        ):
            raise ValueError("The training rows of a fold of cv have only 1 class.")
        score, passed = self._scorer(task, test), list[tuple[float, np.ndarray]]()
        space = RowSpace.of(part, 1 / Cs.max()) if has_row_space(part) and not ratio else None
        part = space.short if space else part
        for k in Cs.argsort(kind="stable").tolist():
            start = _next_start(part, passed[-2:], Cs[k], ratio)
            solution = self._solve(part, Cs[k], ratio, start, _FOLD_SLACK)
            passed.append((Cs[k], solution.parameters))
            solution = space.widened(solution) if space else solution
            found[k] = solution, score(solution.parameters)
        return [found[k] for k in range(len(Cs))]

    def _laid_out(self, found: dict[str, Any], classes: np.ndarray) -> dict[str, Any]:
        """Return attributes in the shapes that `use_legacy_attributes` asks for."""
        if not (_is_unset(self.use_legacy_attributes) or self.use_legacy_attributes):
            return found
        labels, ratios = (
            classes[len(classes) == 2 :],
            0 if _is_unset(self.l1_ratios) else slice(None),
        )
        scores, counts, paths = (
            found[name].swapaxes(1, 2)[:, :, ratios]
            for name in ("scores_", "n_iter_", "coefs_paths_")
        )
        legacy = {name: np.full(len(labels), found[name]) for name in ("C_", "l1_ratio_")}
        return found | legacy | {
            "scores_": {label: scores.copy() for label in labels},
            "coefs_paths_": {label: paths[..., k, :] for k, label in enumerate(labels)},
            "n_iter_": counts[None],
        }  # fmt: skip

    @with_callbacks
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Choose `C_` and `l1_ratio_`, and find the weights.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
        groups : array-like of shape (n_samples,), default=None
            For the splitter.

        Returns
        -------
        self
        """
        (Cs, ratios), (rows, schema, _) = self._grid(), self._read_training(X)
        labels, likelihood, kept = self._read_likelihood(rows, y, sample_weight)
        task = _Task(rows, labels, given_weights(sample_weight, rows.shape[0]), likelihood, kept)
        folds, paths = read_folds(self.cv, X, labels.codes, rows.shape[0], groups, True), []
        shape = len(folds), len(ratios), len(Cs)
        size = np.prod([*shape, likelihood.shape[0], schema.width], dtype=float)
        require_memory(24 * size, "coefs_paths_", "Use fewer Cs, folds or features.")
        whole = Progress.of_fit(self, shape[0] * shape[1], X, y, sample_weight)
        with serial_blas(), whole.running(), whole.bar(shape[0] * shape[1]) as count_step:

            def admit(path: list[tuple[Solution, float]]) -> None:
                with whole.subtask("path").running():
                    paths.extend(path)
                count_step()

            n_jobs = jobs_for(rows.shape[0] * row_width(rows), self.n_jobs)
            merge_blocks(partial(self._path, task, Cs), list(product(folds, ratios)), admit, n_jobs)
            solutions, scores = (
                [own for own, _ in paths],
                np.reshape([own for _, own in paths], shape),
            )
            parameters = np.reshape([own.parameters for own in solutions], shape + likelihood.shape)
            # Ties go to the first C, and then to the first ratio.
            ranks = np.nan_to_num(
                scores.sum(axis=0, keepdims=True) if self.refit else scores, nan=-np.inf
            )
            best_Cs, best_ratios = np.divmod(
                ranks.swapaxes(1, 2).reshape(len(ranks), -1).argmax(axis=1), len(ratios)
            )
            best = parameters[np.arange(len(folds)), best_ratios, best_Cs].mean(axis=0)
            C, ratio = float(Cs[best_Cs].mean()), float(ratios[best_ratios].mean())
            counts = np.reshape([own.n_iter for own in solutions], shape).astype(np.int32)
            tables = [
                weights_of(own.parameters, likelihood, kept, schema.width) for own in solutions
            ]
            lines = np.array(
                [np.column_stack([*own.values()][: 1 + self.fit_intercept]) for own in tables]
            )
            if self.refit:
                solutions.append(self._solve(likelihood, C, ratio, best))
                best = solutions[-1].parameters
            found = {
                "C_": C,
                "l1_ratio_": ratio,
                "Cs_": Cs,
                "l1_ratios_": ratios,
                "scores_": scores,
                "n_iter_": counts,
            }
            found["coefs_paths_"] = lines.reshape(shape + lines.shape[1:])
            found = self._laid_out(found, labels.classes) | weights_of(
                best, likelihood, kept, schema.width
            )
            whole.snapshot = (
                found := found | column_attributes(schema) | {"classes_": labels.classes}
            ).copy
        warn_of_trouble(solutions, "Raise max_iter, or lower Cs.")
        return self._become_fitted(schema, **found)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the score of X by `scoring`."""
        if _is_unset(self.scoring):
            return super().score(X, y, sample_weight)
        options = {} if sample_weight is None else {"sample_weight": sample_weight}
        return check_scoring(self, self.scoring)(self, X, y, **options)
