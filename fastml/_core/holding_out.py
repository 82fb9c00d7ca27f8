"""Choosing the rows to train on, and those that tell when to stop."""

import math
import numbers
from typing import Any

import numpy as np

from .parameters import check_fraction, check_integer


def count_held_out(validation_fraction: Any, n_rows: int) -> int:
    """Return how many of `n_rows` a `validation_fraction` stands for."""
    if validation_fraction is None:
        return 0
    if isinstance(validation_fraction, numbers.Integral):
        return check_integer("validation_fraction", validation_fraction, 1)
    return math.ceil(check_fraction("validation_fraction", validation_fraction) * n_rows)


def choose_held_out(strata: np.ndarray, n_wanted: int, seed: int) -> np.ndarray:
    """Return a mask of about `n_wanted` rows: the same share of each stratum, but never all."""
    if n_wanted >= len(strata):
        raise ValueError(
            f"validation_fraction leaves no rows to train on: n_samples={len(strata)}."
        )
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    narrow = strata[shuffled].astype(np.min_scalar_type(strata.max()))
    order, counts = shuffled[np.argsort(narrow, kind="stable")], np.bincount(strata)
    is_held = np.zeros(len(strata), bool)
    is_held[order[((np.arange(n_wanted) + 0.5) * (len(strata) / n_wanted)).astype(np.intp)]] = True
    is_held[order[(counts.cumsum() - 1)[counts > 0]]] = False
    if not is_held.any():
        raise ValueError("validation_fraction finds no row to hold out: each class has one.")
    return is_held


def has_stalled(scores: list[float], patience: int, tolerance: float) -> bool:
    """Tell whether none of the last `patience` scores beats the one before them."""
    return (
        len(scores) > patience and not max(scores[-patience:]) > scores[-patience - 1] + tolerance
    )
