"""Sending an estimator's small calls on plain arrays straight to its stages."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from sklearn import get_config

from ..parameters import check_jobs
from ..schema import unnamed_warning
from ..sharding.answering import answer_apart, fitting_first
from ._routes import Route, Watch
from .kinds import plan_of
from .linking import link
from .plan import METHODS, Ask

Method = TypeVar("Method", bound=Callable[..., Any])
Kind = TypeVar("Kind", bound=type)

# Nanoseconds. Longer work repays the general route's set-up and its threads.
_LONGEST = 300_000
# Nanoseconds for a value of X, which in a call so long no longer comes from a near cache.
_READING = 0.5
_TRANSFORM = METHODS.index("transform")


def _route(model: Any, method: int, dtype: np.dtype) -> Route:
    state = vars(model)
    # The general route has the words for a model that has been edited into nonsense.
    try:
        check_jobs(model.n_jobs)
        plan = plan_of(model, Ask(METHODS[method], dtype, is_live=True))
        output = state.get("_sklearn_output_config", {})
        watch = Watch(model, (*plan.sources, *[output] * bool(output)))
    except (ArithmeticError, AttributeError, LookupError, MemoryError, TypeError, ValueError):
        return Route(Watch(model, ()))
    is_framed = method == _TRANSFORM and output.get("transform", "default") != "default"
    is_raw = state.get("_column_kinds") or any(own is not None for own in plan.levels.values())
    if is_raw or is_framed or state.get("n_features_in_", plan.n_features) != plan.n_features:
        return Route(watch)
    most_rows = max(int(_LONGEST / (plan.cost + _READING * plan.n_features)), plan.always)
    warning = unnamed_warning(type(model).__name__) if "feature_names_in_" in state else None
    return Route(watch, plan.n_features, most_rows, functools.partial(link, plan, dtype), warning)


def shortcut(method: Method) -> Method:
    """Let one of METHODS take a program where it can. It is also `row_wise`."""
    number = METHODS.index(method.__name__)

    @functools.wraps(method)
    def answer(self: Any, X: Any, *args: Any, **options: Any) -> Any:
        is_plain = number != _TRANSFORM or get_config()["transform_output"] == "default"
        if is_plain and self._routes is not None and not (args or options):
            found = self._routes.answer(self, number, X, _route)
            if found is not None:
                return found
        found = answer_apart(self, method.__name__, X, args, options)
        return method(self, X, *args, **options) if found is None else found

    return answer  # type: ignore[return-value]


def shortcut_transform(kind: Kind) -> Kind:
    """Like `shortcut` for a class's `transform`, outside the wrapper of `set_output`."""
    kind.transform = shortcut(kind.transform)  # type: ignore[attr-defined]
    kind.fit_transform = fitting_first(kind.fit_transform)  # type: ignore[attr-defined]
    return kind
