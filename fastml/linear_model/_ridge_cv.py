"""Ridge regression with its penalty chosen by cross-validation."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring

from .._core.arrays import as_numbers
from .._core.blas import serial_blas
from .._core.blocks import map_blocks, split, sum_blocks
from .._core.memory import require_memory
from .._core.parameters import check_choice, check_flag, refuse
from .._core.rows import take
from .._core.schema import Schema
from .._linalg.factor import Data, by_cholesky, factorise
from .._linalg.moments import suits_moments
from .._linalg.products import linear_scores
from .._linalg.wide import Columns
from ._base import Regression
from ._folds import Fold, Scorer, Sums, read_folds, shared_sums, weights_in
from ._least_squares import least_squares
from ._regression import Ridge
from ._ridge_path import Spectrum, tall_residuals, wide_residuals

_ALLOWED_ERROR = 1e-10
_TOL = 1e-4


class _Echo(RegressorMixin, BaseEstimator):
    """Shows a scorer predictions that are already made."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X


def _is_tall(data: Data) -> bool:
    return suits_moments(data.rows) or data.rows.shape[1] <= data.rows.shape[0]


class RidgeCV(Regression):
    """`Ridge` with the best of some penalties.

    Parameters
    ----------
    alphas : array-like, default=(0.1, 1.0, 10.0)
    fit_intercept : bool, default=True
    scoring : str or callable, default=None
        None is the mean squared error, or with `cv`, R2.
    cv : int, splitter or iterable of (train, test), default=None
        None leaves each row out in turn, at about the cost of two fits.
    store_cv_results : bool, default=False
        Whether to keep each row's squared error, or with `scoring` its prediction. Not with `cv`.
    alpha_per_target : bool, default=False
        Whether each target gets its own penalty. Not with `cv`.
    gcv_mode : unused
    n_jobs : int, default=None
        The number of threads. None is all cores.

    Attributes
    ----------
    alpha_, best_score_ : float or ndarray of shape (n_targets,)
    cv_results_ : ndarray of shape (n_samples, n_alphas) or (n_samples, n_targets, n_alphas)
    coef_, intercept_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fastml.linear_model import RidgeCV
    >>> RidgeCV([1e-3, 1e-2, 1e-1, 1]).fit(*load_diabetes(return_X_y=True)).alpha_
    0.01
    """

    _optional = (*Regression._optional, "cv_results_")
    positive, copy_X = False, True
    alphas: Any
    scoring: Any
    cv: Any
    gcv_mode: str | None
    store_cv_results: bool
    alpha_per_target: bool

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _check_parameters(self) -> np.ndarray:
        alphas = np.ravel(as_numbers(self.alphas, "alphas")).astype(float)
        least = 1e-300 if self.cv is None else 0
        if not len(alphas) or not least <= alphas.min() <= alphas.max() < np.inf:
            raise refuse("alphas", self.alphas, "finite numbers above 0, or with cv at least 0")
        check_choice(
            "gcv_mode", self.gcv_mode or "auto", ("auto", "svd", "eigen", "cov"), " or None"
        )
        for name in ("store_cv_results", "alpha_per_target"):
            if check_flag(name, getattr(self, name)) and self.cv is not None:
                raise ValueError(f"cv!=None and {name}=True are incompatible.")
        return alphas

    def _leave_one_out(
        self, data: Data, alphas: np.ndarray
    ) -> tuple[np.ndarray, Any, np.ndarray, Any]:
        """Return the mean squared residuals, all of them if they are needed, the mean, and what
        gives the weights of an alpha and a target."""
        n_rows, n_targets = data.targets.shape
        weights, shape = (
            data.weights if len(data.weights) else np.ones(n_rows),
            (len(alphas), n_targets, n_rows),
        )
        if np.count_nonzero(weights) < 2:
            raise ValueError("Leaving one row out needs at least 2, but X has 1 sample.")
        is_kept = self.store_cv_results or self.scoring is not None or not _is_tall(data)
        require_memory(
            24 * is_kept * np.prod(shape, dtype=float), "The rows' errors", "Try fewer alphas."
        )
        if not _is_tall(data):
            kept, coef_of = wide_residuals(data, columns := Columns.of(data), alphas)
            return kept**2 @ weights / n_rows, kept, columns.mean, coef_of
        # With the least penalty in the factor, dependent columns need no second pass.
        factor = factorise(data, data.scatter(), least := float(alphas.min()), _ALLOWED_ERROR)
        spectrum, kept = Spectrum.of(factor, least), np.empty(shape if is_kept else (*shape[:2], 0))

        def work(part: slice) -> np.ndarray:
            total = np.zeros(shape[:2])
            for step, residuals in tall_residuals(data, factor, spectrum, alphas, part):
                if is_kept:
                    kept[..., step] = residuals
                total += np.square(residuals, out=residuals) @ weights[step]
            return total

        cost = 5 + 0.02 * data.rows.shape[1] * (data.rows.shape[1] + 2 * shape[0] * n_targets)
        errors, coefs = (
            sum_blocks(work, split(n_rows, cost), self.n_jobs) / n_rows,
            spectrum.coefs(alphas),
        )
        return errors, kept, factor.scatter.mean, lambda a, t: coefs[a, t]

    def _by_rows(
        self, data: Data, alphas: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
        errors, residuals, mean, coef_of = self._leave_one_out(data, alphas)
        n_targets = data.targets.shape[1]
        is_apart = self.alpha_per_target and n_targets > 1
        scores, found = -errors if is_apart else -errors.mean(axis=1, keepdims=True), {}
        if self.scoring is not None:
            score, results = check_scoring(self, self.scoring), data.targets.T - residuals
            options = {"sample_weight": data.weights} if len(data.weights) else {}
            for a, t in np.ndindex(scores.shape):
                own: Any = t if is_apart or n_targets == 1 else slice(None)
                scores[a, t] = score(_Echo(), results[a, own].T, data.targets[:, own], **options)
        if self.store_cv_results:
            if self.scoring is None:
                results = residuals**2 * (data.weights if len(data.weights) else 1)
            found["cv_results_"] = results.T
        best = np.nan_to_num(scores, nan=-np.inf).argmax(axis=0)
        chosen = {"alpha_": alphas[best], "best_score_": scores[best, np.arange(len(best))]}
        found |= chosen if is_apart else {name: float(own[0]) for name, own in chosen.items()}
        return (
            np.array([coef_of(a, t) for t, a in enumerate(np.resize(best, n_targets))]),
            mean,
            found,
        )

    def _path(
        self, data: Data, sums: Sums | None, picks: Any, alphas: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights for each alpha on some rows, and their mean."""
        least = float(alphas.min())
        factor = sums and by_cholesky(sums.scatter(), data.rows.shape[1], least)
        if not factor or factor.error > _ALLOWED_ERROR:
            data = data._replace(weights=weights_in(picks, data.weights, len(data.targets)))
            if not suits_moments(data.rows):
                fits = [least_squares(data, alpha, False, _TOL, None) for alpha in alphas.tolist()]
                return np.array([fit.weights.T for fit in fits]), fits[0].mean
            factor = factorise(
                data, sums.scatter() if sums else data.scatter(), least, _ALLOWED_ERROR
            )
        return Spectrum.of(factor, least).coefs(alphas), factor.scatter.mean

    def _fold_scores(self, data: Data, alphas: np.ndarray, fold: Fold, sums: Any) -> np.ndarray:
        (coefs, mean), width, test = (
            self._path(data, sums[0], fold[0], alphas),
            data.rows.shape[1],
            fold[1],
        )
        n_targets = data.targets.shape[1]
        if self.scoring is not None:
            y = data.targets if n_targets > 1 else data.targets[:, 0]
            score, shell = (
                Scorer(self, data.rows, y, data.weights, test),
                Ridge(fit_intercept=self.fit_intercept),
            )
            fits = (
                self._describe(data, Schema(width), coef, mean, n_targets > 1) for coef in coefs
            )
            return np.array([score(shell._update(**own)) for own in fits])
        # A row that is listed twice has both its shares.
        shares = weights_in(test, data.weights, len(data.targets))[test] / np.bincount(test)[test]
        goals = data.targets[test]
        if sums[1]:
            errors = np.transpose(
                [sums[1].mean_squares(coefs[:, t], mean, t) for t in range(n_targets)]
            )
        else:
            found = linear_scores(
                take(data.rows, test),
                coefs.reshape(-1, width),
                np.zeros(coefs[..., 0].size),
                1,
                mean[:width],
            )
            errors = np.average(
                (found.reshape(len(test), -1, n_targets) + (mean[width:] - goals)[:, None]) ** 2,
                0,
                shares,
            )
        spreads = np.average((goals - np.average(goals, 0, shares)) ** 2, 0, shares)
        if len(test) < 2:
            raise ValueError("R2 needs test parts of at least 2 rows. Set scoring, or cv=None.")
        return np.where(
            spreads > 0, 1 - errors / np.where(spreads > 0, spreads, 1), errors == 0
        ).mean(axis=1)

    def _by_folds(
        self, data: Data, alphas: np.ndarray, folds: list[Fold]
    ) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
        whole, parts = (
            shared_sums(data, folds)
            if suits_moments(data.rows)
            else (None, [(None, None)] * len(folds))
        )
        tasks = list(zip(folds, parts, strict=True))
        scores = np.mean(
            map_blocks(lambda task: self._fold_scores(data, alphas, *task), tasks, self.n_jobs),
            axis=0,
        )
        best = int(np.nan_to_num(scores, nan=-np.inf).argmax())
        coefs, mean = self._path(data, whole, np.arange(len(data.targets)), alphas[best : best + 1])
        return coefs[0], mean, {"alpha_": float(alphas[best]), "best_score_": float(scores[best])}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Choose `alpha_`, and fit all rows with it.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), default=None
        groups : array-like of shape (n_samples,), default=None
            For the splitter.

        Returns
        -------
        self
        """
        alphas, (data, schema, is_matrix) = (
            self._check_parameters(),
            self._read_data(X, y, sample_weight),
        )
        with serial_blas():
            if self.cv is None:
                coef, mean, found = self._by_rows(data, alphas)
            else:
                folds = read_folds(self.cv, X, y, len(data.targets), groups)
                coef, mean, found = self._by_folds(data, alphas, folds)
        if self.store_cv_results and not is_matrix:
            found["cv_results_"] = found["cv_results_"][:, 0]
        return self._become_fitted(
            schema, **found, **self._describe(data, schema, coef, mean, len(coef) > 1)
        )
