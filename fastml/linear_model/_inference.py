"""The uncertainty of unpenalised fits. The caller holds BLAS to one thread.

Sums are taken over the whitened design, whose columns are orthonormal, so that they lose no
digits however X is scaled.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special, stats

from .._core.blocks import split, sum_blocks
from .._core.parameters import check_choice, check_fraction
from .._core.rows import Rows, as_dense, row_window
from .._core.targets import read_weights
from .._linalg.factor import Data, already_checked, factorise
from .._linalg.products import linear_scores
from ._summary import Summary

_UNBOUNDED = "Some classes can be told apart perfectly, so their weights are unbounded."
_ROBUST = "HC0", "HC1", "HC2", "HC3"
_DEVIANCES = (
    "    Null deviance: {null_deviance:.6g} on {df_null:.10g} degrees of freedom",
    "Residual deviance: {deviance:.6g} on {df_residual:.10g} degrees of freedom",
)


class _Design:
    """`back` turns the whitened design's coefficients into the intercept and the weights."""

    def __init__(self, model: Any, rows: Rows, weights: np.ndarray) -> None:
        self._rows, self._n_jobs, self._has_intercept = (
            rows,
            model.n_jobs,
            bool(model.fit_intercept),
        )
        self.total, width = float(weights.sum()), rows.shape[1]
        if self.total <= width + self._has_intercept:
            raise ValueError("summary needs more rows than coefficients. Weights count as rows.")
        data = Data(rows, weights, model.n_jobs, already_checked, is_centred=self._has_intercept)
        factor = factorise(data, data.scatter(), 0.0, 1e-12)
        self.names = list(getattr(model, "feature_names_in_", [f"x{j}" for j in range(width)]))
        if len(factor.root) < width:
            spare = np.abs(np.diag(factor.inverse @ factor.root) - 1) > 1e-6
            listed = ", ".join(np.compress(spare, self.names)[:8])
            raise ValueError(f"Some columns are constant or made of others: {listed}. Drop one.")
        self.mean, self._inverse = factor.scatter.mean, factor.inverse
        self.back = self._inverse
        if self._has_intercept:
            self.names.insert(0, "(Intercept)")
            first = np.append(self.total**-0.5, -self.mean @ self._inverse)
            self.back = np.vstack([first, np.c_[np.zeros(width), self._inverse]])

    def sum(
        self, terms: Callable[[slice, np.ndarray], np.ndarray], n_copies: int = 1
    ) -> np.ndarray:
        """Return the sum of what `terms` makes of blocks of rows."""

        def work(part: slice) -> np.ndarray:
            block = (as_dense(row_window(self._rows, part)) - self.mean) @ self._inverse
            ones = np.full((len(block), int(self._has_intercept)), self.total**-0.5)
            return terms(part, np.hstack([ones, block]))

        size = n_copies * len(self.back)
        blocks = split(self._rows.shape[0], 0.1 * size**2, at_most=2**17 // size + size)
        return sum_blocks(work, blocks, self._n_jobs)

    def scores(self, model: Any) -> np.ndarray:
        weights, offsets = model._weights()
        weights = weights.astype(float)
        return linear_scores(
            self._rows, weights, offsets + weights @ self.mean, self._n_jobs, self.mean
        )

    def estimates(self, model: Any) -> np.ndarray:
        weights, offsets = model._weights()
        return np.c_[offsets, weights][:, 1 - self._has_intercept :]


def _check_same_data(possible_gain: float, allowed: float) -> None:
    if not possible_gain <= allowed:
        raise ValueError("summary needs the X, y and sample_weight of a fit that has converged.")


def linear_summary(
    model: Any, rows: Rows, goals: np.ndarray, sample_weight: Any, robust: Any, level: float
) -> Summary:
    """Return the summary of a least-squares fit."""
    kind = (
        None
        if robust is None
        else _ROBUST.index(check_choice("robust", robust, _ROBUST, " or None"))
    )
    level, weights = check_fraction("level", level), read_weights(sample_weight, len(goals))
    design = _Design(model, rows, weights)
    errors, n, size = goals - design.scores(model)[:, 0], design.total, len(design.back)
    n_slopes, freedom, centre = rows.shape[1], n - size, weights @ goals / n * model.fit_intercept
    left, whole = weights @ errors**2, weights @ (goals - centre) ** 2
    if whole <= 1e-28 * (weights @ goals**2):
        raise ValueError("y is constant, so there is nothing to explain.")
    forces = design.sum(lambda part, Z: (weights * errors)[part] @ Z)
    _check_same_data(forces @ forces, 1e-4 * left + 1e-9 * whole + 1e-24 * (weights @ goals**2))

    def spread(part: slice, Z: np.ndarray) -> np.ndarray:
        rest = np.where(weights[part] > 0, 1 - (Z**2).sum(axis=1), 1)
        if robust in _ROBUST[2:] and rest.min() < 1e-9:
            row = part.start + rest.argmin()
            raise ValueError(
                f"Row {row} alone decides a weight, so {robust} is undefined. Use HC1."
            )
        rest **= max((kind or 0) - 1, 0)
        return (Z.T * (weights[part] * errors[part] ** 2 / rest)) @ Z

    inner = left / freedom * np.eye(size) if kind is None else design.sum(spread)
    inner *= n / freedom if kind == 1 else 1
    slopes = np.linalg.solve(
        design.back[-n_slopes:, -n_slopes:], design.estimates(model)[0, -n_slopes:]
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        f_value = slopes @ np.linalg.pinv(inner[-n_slopes:, -n_slopes:]) @ slopes / n_slopes
        found = {
            "residual_std_error": (left / freedom) ** 0.5,
            "df_residual": freedom,
            "r_squared": 1 - left / whole,
            "adjusted_r_squared": 1 - left / freedom / (whole / (n - model.fit_intercept)),
            "f_statistic": f_value if left else np.inf,
        }
    found["f_p_value"] = stats.f.sf(found["f_statistic"], n_slopes, freedom)
    footer = [
        "Residual standard error: {residual_std_error:.4g} "
        "on {df_residual:.10g} degrees of freedom",
        "Multiple R-squared: {r_squared:.4g},  Adjusted R-squared: {adjusted_r_squared:.4g}",
        "F-statistic: {f_statistic:.4g} on {0} and {df_residual:.10g} DF,  "
        "p-value: {f_p_value:.4g}",
    ]
    footer = [line.format(n_slopes, **found) for line in footer] + _note(robust)
    deviations = np.sqrt(((design.back @ inner) * design.back).sum(axis=1))
    found = {name: float(value) for name, value in found.items()}
    return Summary(
        design.names, design.estimates(model)[0], deviations, freedom, level, found, footer
    )


def _note(robust: str | None) -> list[str]:
    return [f"Standard errors are robust to heteroscedasticity ({robust})"] * bool(robust)


def logistic_summary(
    model: Any, rows: Rows, codes: np.ndarray, weights: np.ndarray, robust: Any, level: float
) -> Summary:
    """Return the summary of a logistic fit, with each class against the first."""
    if robust is not None:
        check_choice("robust", robust, _ROBUST[:1], " or None")
    level, design = check_fraction("level", level), _Design(model, rows, weights)
    scores, estimates, k = design.scores(model), design.estimates(model), len(model.classes_) - 1
    logs = special.log_softmax(scores if k > 1 else np.c_[0 * scores, scores], axis=1)
    shares, size = np.exp(logs[:, 1:]), k * len(design.back)
    errors = (codes[:, None] == np.arange(1, k + 1)) - shares

    def sums(part: slice, Z: np.ndarray) -> np.ndarray:
        own, pulls = (
            (by[part, :, None] * Z[:, None]).reshape(len(Z), -1) for by in (shares, errors)
        )
        blocks = np.tile((own.T * weights[part]) @ Z, k) * np.kron(
            np.eye(k), np.ones((Z.shape[1],) * 2)
        )
        information = blocks - (own.T * weights[part]) @ own
        return np.vstack([information, (pulls.T * weights[part]) @ pulls, weights[part] @ pulls])

    information, spread, (forces,) = np.split(design.sum(sums, k), [size, 2 * size])
    deviance, n = -2 * weights @ logs[np.arange(len(codes)), codes], design.total
    if np.linalg.eigvalsh(information)[0] < 1e-13 or deviance < 1e-4:
        raise ValueError(_UNBOUNDED)
    inner = np.linalg.inv(information)
    _check_same_data(forces @ inner @ forces, 1e-4 * deviance)
    # Where there is no optimum, Newton's step still moves some rows' scores by about 1.
    step = (inner @ forces).reshape(k, -1).T
    if design.sum(lambda part, Z: weights[part] @ (np.abs(Z @ step) > 0.5)).any():
        raise ValueError(_UNBOUNDED)
    inner, back = inner @ spread @ inner if robust else inner, np.kron(np.eye(k), design.back)
    totals = np.bincount(codes, weights, k + 1)
    null = special.xlogy(totals, totals / n).sum() if model.fit_intercept else -n * np.log(k + 1)
    found = {
        "null_deviance": -2 * float(null),
        "df_null": n - k * model.fit_intercept,
        "deviance": float(deviance),
        "df_residual": n - size,
        "aic": float(deviance + 2 * size),
    }
    footer = [*_DEVIANCES, "AIC: {aic:.6g}"]
    footer, names = [line.format(**found) for line in footer] + _note(robust), design.names
    if k > 1:
        names = [f"{label}: {name}" for label in model.classes_[1:] for name in names]
        estimates = estimates[1:] - estimates[0]
    deviations = np.sqrt(((back @ inner) * back).sum(axis=1))
    return Summary(names, estimates.ravel(), deviations, None, level, found, footer)


def generalised_summary(
    model: Any, rule: Any, rows: Rows, y: np.ndarray, sample_weight: Any, robust: Any, level: float
) -> Summary:
    """Return the summary of a fit with a `Tweedie` loss, from the expected information."""
    if robust is not None:
        check_choice("robust", robust, _ROBUST[:1], " or None")
    level, weights = check_fraction("level", level), read_weights(sample_weight, len(y))
    design, mean = _Design(model, rows, weights), np.average(y, weights=weights)
    means = np.where(weights > 0, rule.means(design.scores(model)[:, 0]), 1)
    if not (deviance := rule.deviance(y, means, weights)) < np.inf:
        _check_same_data(1, 0)
    bends, size = weights * rule.information(means), len(design.back)
    errors = (y - means) / (means if rule.is_logarithmic else 1)
    pulls, freedom = rule.information(means) * errors, design.total - size

    def sums(part: slice, Z: np.ndarray) -> np.ndarray:
        spread = (Z.T * (weights * pulls**2)[part]) @ Z if robust else np.zeros((size, size))
        return np.vstack([(Z.T * bends[part]) @ Z, spread, (bends * errors)[part] @ Z])

    information, spread, (forces,) = np.split(design.sum(sums), [size, 2 * size])
    inner, pearson = np.linalg.inv(information), bends @ errors**2
    _check_same_data(forces @ inner @ forces, 1e-4 * pearson + 1e-12 * bends.sum())
    step = inner @ forces
    if rule.is_logarithmic and design.sum(
        lambda part, Z: np.array([weights[part] @ (np.abs(Z @ step) > 0.5)])
    ):
        raise ValueError("X tells some zeros of y from all other rows, so weights are unbounded.")
    dispersion = 1.0 if rule.power == 1 else pearson / freedom
    inner = inner @ spread @ inner if robust else dispersion * inner
    found = {
        "dispersion": float(dispersion),
        "null_deviance": rule.deviance(
            y, mean if model.fit_intercept else rule.means([0.0]), weights
        ),
        "df_null": design.total - model.fit_intercept,
        "deviance": deviance,
        "df_residual": freedom,
        "pearson_chi2": float(pearson),
    }
    footer = [line.format(**found) for line in ("Dispersion: {dispersion:.6g}", *_DEVIANCES)]
    deviations = np.sqrt(((design.back @ inner) * design.back).sum(axis=1))
    tested = None if rule.power == 1 else freedom
    return Summary(
        design.names,
        design.estimates(model)[0],
        deviations,
        tested,
        level,
        found,
        footer + _note(robust),
    )
