"""The straight line of each column of a fitted scaler, from its attributes as they are now."""

from typing import Any

import numpy as np

from .._core.arrays import as_numbers
from .._core.parameters import refuse


def standard_line(model: Any) -> tuple[Any, Any]:
    """Return a StandardScaler's shift and unit."""
    if (model.with_mean and model.mean_ is None) or (model.with_std and model.scale_ is None):
        raise ValueError("with_mean or with_std has changed since fit. Fit again.")
    return model.mean_ if model.with_mean else 0.0, model.scale_ if model.with_std else 1.0


def range_line(model: Any) -> tuple[Any, Any, Any]:
    """Return a MinMaxScaler's shift, unit and offset. `min_` would cost digits, unless edited."""
    scale, offset, *exact = model._fitted_line
    if (scale.tobytes(), offset.tobytes()) == (model.scale_.tobytes(), model.min_.tobytes()):
        return exact[0], exact[1], exact[2]
    return 0.0, 1 / model.scale_, model.min_


def range_ends(model: Any) -> tuple[float, float]:
    """Return a MinMaxScaler's `feature_range`, or raise."""
    ends = as_numbers(model.feature_range, "feature_range")
    if ends.shape != (2,) or not -np.inf < ends[0] < ends[1] < np.inf:
        raise refuse("feature_range", model.feature_range, "a minimum and a greater maximum")
    return float(ends[0]), float(ends[1])


def converted_steps(model: Any, dtype: np.dtype) -> list[tuple[np.ufunc, np.ndarray]] | None:
    """Return scikit-learn's own operations, if a scaler was converted from it.

    Its boosters cut at values that occur, so a last bit can send a row the other way.
    """
    if not vars(model).get("_is_converted"):
        return None
    if "min_" in vars(model):
        return [(np.multiply, model.scale_), (np.add, model.min_)]
    mean, scale = standard_line(model)
    steps = [(np.add, -mean)] * model.with_mean + [(np.divide, scale)] * model.with_std
    return [(operation, operands.astype(dtype)) for operation, operands in steps]
