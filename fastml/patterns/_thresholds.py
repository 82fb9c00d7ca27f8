"""Reading thresholds and limits."""

from typing import Any

import numpy as np

from .._core.parameters import check_fraction, check_integer

# Counts, and the numbers of sets, are held in 32 bits.
LONGEST = 2**31 - 1


def check_share(name: str, value: Any, *, positive: bool = False) -> float:
    """Return a number from 0 to 1. A float32 stands for the decimal that it prints as."""
    value = float(str(value)) if isinstance(value, np.floating) else value
    return check_fraction(name, value, positive=positive)


def check_limit(name: str, value: Any) -> int:
    """Return a positive whole number. None is the largest that can be."""
    return LONGEST if value is None else min(check_integer(name, value, 1), LONGEST)
