"""Checks of hyperparameters, whose errors name the parameter."""

import numbers
from collections.abc import Collection
from typing import Any

import numpy as np


class ParameterError(ValueError, TypeError):
    """A parameter of the wrong type or value. Either kind of handler catches it."""


def refuse(name: str, value: Any, wanted: str) -> ParameterError:
    """Return the error for a parameter that is not what is `wanted`."""
    return ParameterError(f"The {name!r} parameter must be {wanted}. Got {value!r}.")


def check_integer(name: str, value: Any, at_least: int) -> int:
    """Return `value` as an int, or raise."""
    if not isinstance(value, numbers.Integral) or int(value) < at_least:
        raise refuse(name, value, f"an integer of at least {at_least}")
    return int(value)


def check_real(name: str, value: Any, *, positive: bool = False) -> float:
    """Return non-negative `value` as a float, or raise."""
    if isinstance(value, numbers.Real):
        number = float(value)
        if number > 0 or (number == 0 and not positive):
            return number
    raise refuse(name, value, "a number above 0" if positive else "a number of at least 0")


def check_fraction(name: str, value: Any, at_most: float = 1, *, positive: bool = True) -> float:
    """Return `value`, which is from 0 to `at_most`, as a float, or raise."""
    if isinstance(value, numbers.Real):
        number = float(value)
        if 0 <= number <= at_most and (number > 0 or not positive):
            return number
    raise refuse(name, value, f"a number in {'(' if positive else '['}0, {at_most:g}]")


def check_flag(name: str, value: Any) -> bool:
    """Return `value` as a bool, or raise."""
    if not isinstance(value, bool | np.bool_):
        raise refuse(name, value, "True or False")
    return bool(value)


def check_verbosity(verbose: Any) -> None:
    """Raise unless `verbose` is a truth value or a count."""
    if not isinstance(verbose, np.bool_):
        check_integer("verbose", verbose, 0)


def check_choice(name: str, value: Any, choices: Collection[str], besides: str = "") -> str:
    """Return `value` if it is one of the `choices`, or raise."""
    if not isinstance(value, str) or value not in choices:
        raise refuse(name, value, f"one of {', '.join(map(repr, choices))}{besides}")
    return value


def check_jobs(n_jobs: Any) -> None:
    """Raise unless `n_jobs` is None or a non-zero integer."""
    if n_jobs is not None and (not isinstance(n_jobs, numbers.Integral) or n_jobs == 0):
        raise refuse("n_jobs", n_jobs, "None or a non-zero integer")
