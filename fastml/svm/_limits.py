"""The limits and units of the parameters."""

import numpy as np

HIGHEST_C = 1e100


def centre_and_unit(y: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Return the mean of y, and what `tol` is a share of: its spread, if that is below 1."""
    mean = float(np.average(y, weights=weights))
    return mean, min(float(np.average((y - mean) ** 2, weights=weights)) ** 0.5, 1.0) or 1.0
