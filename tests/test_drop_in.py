"""Each estimator's methods and fitted attributes, beside scikit-learn's."""

import inspect
from pathlib import Path

import numpy as np
import pytest

from .helpers import make
from .test_promises import ESTIMATORS, X, Y, counterpart, suited

PAGE = Path(__file__).parents[1] / "docs/from_sklearn.md"
# What is meant to differ. The page says why.
INTENDED = {"path", "probA_", "probB_", "epsilon_"}


def has_counterpart(kind):
    try:
        return bool(counterpart(kind))
    except AttributeError:
        return False


def arguments(method):
    """Return the named arguments, with their defaults."""
    found = inspect.signature(method).parameters.values()
    return [(own.name, own.default) for own in found if own.kind != own.VAR_KEYWORD]


def takes_as(ours, theirs):
    """Tell whether every call of their method is one of ours, with the same defaults."""
    given, wanted = arguments(ours), arguments(theirs)
    return len(given) >= len(wanted) and all(
        name == own[0] and default in (inspect.Parameter.empty, own[1])
        for own, (name, default) in zip(given, wanted, strict=False)
    )


@pytest.mark.parametrize("kind", list(filter(has_counterpart, ESTIMATORS)))
@pytest.mark.filterwarnings("ignore")
def test_methods_and_fitted_attributes_are_scikit_learns(kind):
    ours, theirs = (make(own).fit(suited(kind, X), Y) for own in (kind, counterpart(kind)))
    differences = set()
    for name in (own for own in dir(theirs) if own[0] != "_" and hasattr(theirs, own)):
        expected = getattr(theirs, name)
        if not (inspect.isroutine(expected) or name.endswith("_")):
            continue
        if not hasattr(ours, name):
            differences.add(name)
        elif inspect.isroutine(expected):
            if not (name.endswith("_request") or takes_as(getattr(ours, name), expected)):
                differences.add(name)
        elif isinstance(expected, np.ndarray | np.number | int | float) and np.shape(
            expected
        ) != np.shape(getattr(ours, name)):
            differences.add(name)
    assert differences <= INTENDED


def test_the_manual_lists_each_intended_difference():
    assert all(f"`{name}`" in PAGE.read_text() for name in INTENDED)
