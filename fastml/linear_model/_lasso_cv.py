"""The lasso with its penalty chosen by cross-validation."""

import numbers
from functools import partial
from typing import Any, Self

import numpy as np

from .._core.arrays import as_numbers
from .._core.blas import serial_blas
from .._core.blocks import merge_blocks
from .._core.estimator import whole_seed
from .._core.parameters import check_choice, check_integer, check_real, check_verbosity, refuse
from .._core.progress import bar
from .._core.rows import take
from .._core.solving import finish, warn_of_trouble
from .._core.targets import read_value_column
from .._linalg.factor import Data
from .._linalg.moments import suits_moments
from .._linalg.products import linear_scores
from .._linalg.proximal import Penalty
from .._linalg.wide import Columns
from ._base import Regression
from ._folds import Fold, Sums, read_folds, shared_sums, weights_in
from ._lasso_path import tall_path, wide_path
from ._net_solvers import OnScatter, Screened, Solution

_LEAST_ALPHA = 1e-300


class LassoCV(Regression):
    """`Lasso` with the `alpha` that has the least mean squared error over some folds.

    Parameters
    ----------
    alphas : int or array-like, default=100
        The penalties to try, or how many: from the least that leaves no weight, to `eps` of it.
    eps : float, default=1e-3
    cv : int, splitter or iterable of (train, test), default=None
        None is five folds, unshuffled.
    fit_intercept, max_iter, tol, positive, n_jobs, verbose
        As for `Lasso`.
    precompute, copy_X, random_state, selection : unused

    Attributes
    ----------
    alpha_ : float
    alphas_ : ndarray of shape (n_alphas,)
    mse_path_ : ndarray of shape (n_alphas, n_folds)
    coef_, intercept_, dual_gap_, n_iter_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fastml.linear_model import LassoCV
    >>> round(LassoCV().fit(*load_diabetes(return_X_y=True)).alpha_, 4)
    0.0038
    """

    eps: float
    alphas: Any
    precompute: Any
    max_iter: int
    tol: float
    cv: Any
    verbose: int
    random_state: Any
    selection: str

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self._keep(locals())

    def _limits(self) -> tuple[float, int]:
        if isinstance(self.precompute, str):
            check_choice("precompute", self.precompute, ["auto"], ", True or False")
        check_choice("selection", self.selection, ("cyclic", "random"))
        check_real("eps", self.eps, positive=True)
        check_verbosity(self.verbose)
        whole_seed(self.random_state or 0)
        return check_real("tol", self.tol), check_integer("max_iter", self.max_iter, 1)

    def _grid(self, pulls: np.ndarray) -> np.ndarray:
        """Return the alphas, falling, given the features' mean products with the targets."""
        if isinstance(self.alphas, numbers.Integral):
            top = max(float((pulls if self.positive else np.abs(pulls)).max()), _LEAST_ALPHA)
            alphas = top * np.geomspace(1, self.eps, check_integer("alphas", self.alphas, 1))
        else:
            alphas = as_numbers(self.alphas, "alphas").astype(float)
        if alphas.ndim != 1 or not len(alphas) or not 0 <= alphas.min() <= alphas.max() < 1e200:
            raise refuse("alphas", self.alphas, "a count, or numbers of at least 0")
        return np.sort(alphas)[::-1].copy()

    def _on_sums(
        self, parts: tuple[Sums, Sums], alphas: np.ndarray
    ) -> tuple[np.ndarray, list[Solution]]:
        coefs, hard = tall_path(
            scatter := parts[0].scatter(), alphas, self.positive, *self._limits()
        )
        return parts[1].mean_squares(coefs, scatter.mean), hard

    def _on_rows(
        self, data: Data, fold: Fold, alphas: np.ndarray
    ) -> tuple[np.ndarray, list[Solution]]:
        train, test = (weights_in(part, data.weights, len(data.targets)) for part in fold)
        columns, picks, errors, hard = (
            Columns.of(data := data._replace(weights=train)),
            test.nonzero()[0],
            [],
            [],
        )
        rows, goals = take(data.rows, picks), data.targets[picks] - columns.mean[-1]
        for found in wide_path(data, columns, alphas, self.positive, *self._limits()):
            scores = linear_scores(
                rows, found.weights[None], np.zeros(1), data.n_jobs, columns.mean[:-1]
            )
            errors.append(np.average((goals - scores)[:, 0] ** 2, weights=test[picks]))
            hard += [found] * bool(found.trouble)
        return np.array(errors), hard

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Choose `alpha_`, and fit all rows with it.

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
        limits, (data, schema, is_matrix) = self._limits(), self._read_data(X, y, sample_weight)
        if is_matrix:
            read_value_column(data.targets, len(data.targets))
        folds = read_folds(self.cv, X, data.targets[:, 0], len(data.targets), groups)
        total, errors, hard = data.weight(), [], []
        with serial_blas(), bar("LassoCV", self.verbose, len(folds)) as count_step:

            def admit(found: tuple[np.ndarray, list[Solution]]) -> None:
                errors.append(found[0])
                hard.extend(found[1])
                count_step()

            solver: Any
            if suits_moments(data.rows):
                whole, parts = shared_sums(data, folds)
                mean, solver = (scatter := whole.scatter()).mean, partial(OnScatter, scatter)
                alphas = self._grid(scatter.matrix[-1, :-1] / total)
                merge_blocks(lambda own: self._on_sums(own, alphas), parts, admit, self.n_jobs)
            else:
                mean, solver = (columns := Columns.of(data)).mean, partial(Screened, data, columns)
                alphas = self._grid(columns.matrix.combined(columns.goals(data)) / total)
                merge_blocks(
                    lambda own: self._on_rows(data, own, alphas), folds, admit, self.n_jobs
                )
            alpha = float(alphas[np.mean(errors, axis=0).argmin()])
            penalty = Penalty.even(schema.width, alpha * total, 0, self.positive)
            best = finish(solver(0, penalty, np.zeros(schema.width), *limits))
        warn_of_trouble([best, *hard], "Raise max_iter or tol.")
        found = self._describe(data, schema, best.weights[None], mean, False)
        found |= {"alpha_": alpha, "alphas_": alphas, "mse_path_": np.transpose(errors).squeeze()}
        return self._become_fitted(schema, dual_gap_=best.gap / total, n_iter_=best.n_iter, **found)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags
