"""The classes that a file may name, and making their objects from checked state."""

import functools
import importlib
import inspect
import re
from typing import Any

from .. import FAMILIES
from .._core.inspection import COMMON, State
from .._core.staging.kinds import Saved, family_table, is_model, public_name

_SPLITTERS = (
    *("KFold", "StratifiedKFold", "GroupKFold", "StratifiedGroupKFold", "TimeSeriesSplit"),
    *("ShuffleSplit", "StratifiedShuffleSplit", "GroupShuffleSplit", "LeaveOneOut"),
    *("LeavePOut", "LeaveOneGroupOut", "LeavePGroupsOut", "PredefinedSplit"),
)
# These hold another splitter's class, so they are saved as their own arguments.
_REPEATED = {f"sklearn.model_selection.Repeated{name}" for name in ("KFold", "StratifiedKFold")}
_BUNCH, _PIPELINE = "sklearn.utils.Bunch", "sklearn.pipeline.Pipeline"
_COLUMNS = "sklearn.compose.ColumnTransformer"
# scikit-learn's classes that only hold data, or our models.
_HOLDERS = {
    _BUNCH,
    _PIPELINE,
    _COLUMNS,
    "sklearn.compose.make_column_selector",
    "sklearn.preprocessing.FunctionTransformer",
    "sklearn.preprocessing.LabelEncoder",
    *(f"sklearn.model_selection.{name}" for name in _SPLITTERS),
    *_REPEATED,
}
_TREE = "fastml.tree.Tree"
_RESULTS = _TREE, "fastml.patterns.Itemsets", "fastml.patterns.Rules"
_FAMILIES = {f"fastml.{name}" for name in (*FAMILIES, "feature_extraction.text")}
_MISSING = "pandas.NA"
# The categories that pandas makes, and their arguments.
_PANDAS = {"pandas.Interval": ("left", "right", "closed"), "pandas.Period": ("ordinal", "freqstr")}
_REQUESTS = "_metadata_request"


def _check_of(name: str) -> Any:
    is_ours = name.rpartition(".")[0] in _FAMILIES
    return family_table(name, "_states", "CHECKS") if is_ours else None


def _routed_methods(kind: type) -> list[str]:
    return [found[1] for own in dir(kind) if (found := re.fullmatch(r"set_(\w+)_request", own))]


def _route(model: Any, requests: dict[str, dict[str, Any]]) -> None:
    from sklearn import config_context

    with config_context(enable_metadata_routing=True):
        for method in _routed_methods(type(model)):
            getattr(model, f"set_{method}_request")(**requests.get(method, {}))


def state_of(value: Any, path: str) -> tuple[str, dict[str, Any]]:
    """Return the name of an object's class and its logical state, or refuse it."""
    kind = type(value)
    name = _TREE if kind.__module__ == "fastml._trees.tree" else public_name(kind)
    if kind.__name__ == "NAType" and name.startswith("pandas"):
        return _MISSING, {}
    if name in _PANDAS:
        return name, {key.removesuffix("str"): getattr(value, key) for key in _PANDAS[name]}
    if name in _REPEATED:
        return name, dict(value.cvargs, n_repeats=value.n_repeats, random_state=value.random_state)
    if name in _HOLDERS:
        state = dict(value if name == _BUNCH else vars(value))
        # A folder of cached fits holds pickles, which a later `fit` would load.
        return name, state | {"memory": None} if name == _PIPELINE else state
    if _check_of(name) is None:
        what = f"the function {value.__name__}" if inspect.isroutine(value) else f"a {name}"
        advice = "A model file holds only data and fastml's models. Use pickle for others."
        if hasattr(value, "best_estimator_"):
            advice = "Save its best_estimator_."
        elif name.startswith("sklearn.") and hasattr(value, "fit"):
            advice = "Convert it with fastml.from_sklearn, or use pickle."
        raise TypeError(f"Cannot save {path}, which is {what}. {advice}")
    state = dict(value.__getstate__())
    if _REQUESTS in state:
        routing, methods = state[_REQUESTS], _routed_methods(type(value))
        state[_REQUESTS] = {own: dict(getattr(routing, own).requests) for own in methods}
    check_state(name, state)
    return name, state


def _check_steps(state: State, name: str) -> None:
    for _, step, *_ in state.get(name, list | tuple):
        state.require(is_model(step) or step in (None, "passthrough", "drop"), name, "models")


def check_state(name: str, values: dict[str, Any]) -> None:
    """Raise unless these are the state of a class that a file may name."""
    state = State(name.rpartition(".")[2], values)
    if name == _PIPELINE:
        _check_steps(state, "steps")
        state.require(not state.has("memory"), "memory", "None")
    elif name == _COLUMNS and state.has("transformers_"):
        _check_steps(state, "transformers_")
        state.get("transformer_weights", dict | None)
        state.get("output_indices_", dict)
        state.count("n_features_in_", 1, 2**31)
    if name in _HOLDERS:
        return
    if (check := _check_of(name)) is None:
        raise ValueError(f"it names a class that this fastml does not know: {name!r}")
    own = values.keys() - COMMON
    if name in _RESULTS or any(key.startswith("_") or key.endswith("_") for key in own):
        check(state)
        state.finish()


@functools.cache
def _defaults(kind: type) -> dict[str, Any]:
    parameters = inspect.signature(kind).parameters.values()
    return {own.name: own.default for own in parameters}


def restored(name: str, state: dict[str, Any]) -> Any:
    """Return an object from its state. A parameter that is newer than the file has its default."""
    if name == _MISSING:
        return importlib.import_module("pandas").NA
    if name in _PANDAS:
        return getattr(importlib.import_module("pandas"), name.removeprefix("pandas."))(**state)
    check_state(name, state)
    family, _, own = name.rpartition(".")
    kind = getattr(importlib.import_module("fastml._trees.tree" if name == _TREE else family), own)
    if name == _BUNCH or name in _REPEATED:
        return kind(**state)
    if name not in _RESULTS:
        state = _defaults(kind) | state
        for key, value in state.items():
            if value is inspect.Parameter.empty or callable(getattr(kind, key, None)):
                raise ValueError(f"{key} of {own} is missing, or is in the way of a method")
    made, requests = kind.__new__(kind), state.pop(_REQUESTS, None)
    if name.startswith("fastml.") and hasattr(made, "__setstate__"):
        made.__setstate__(state)
    else:
        vars(made).update(state)
    if requests is not None:
        _route(made, requests)
    return made


def stand_in(name: str, state: dict[str, Any]) -> Any:
    """Like `restored`, without importing any estimator."""
    if name in _RESULTS or name in _PANDAS:
        return restored(name, state)
    if name == _MISSING:
        return None
    check_state(name, state)
    return state if name == _BUNCH else Saved(name, state)
